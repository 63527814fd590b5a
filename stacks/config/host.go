package config

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// Host holds operating system settings. They are applied before K3s starts, in the order of these keys.
type Host struct {
	// Proxy is an HTTP proxy for outbound access by apt, the K3s download, K3s and containerd. A node's own proxy replaces the stack's.
	Proxy *Proxy `json:"proxy"`
	// Packages lists apt packages to install, each as NAME or NAME=VERSION. Removing an entry does not uninstall the package.
	Packages []string `json:"packages"`
	// Files holds the files to write, by absolute path. Removing an entry deletes the file, or restores the one that it had replaced.
	Files map[string]HostFile `json:"files"`
	// Modules lists kernel modules to load, now and at each boot.
	Modules []string `json:"modules"`
	// Sysctls holds kernel parameters to set, now and at each boot. Removing an entry restores the earlier value.
	Sysctls map[string]string `json:"sysctls"`
	// Services lists systemd units to enable and start. Removing an entry does not stop the unit.
	Services []string `json:"services"`
	// Run lists bash commands to run as root. Each runs once per installation of a node, and again when its text changes.
	Run []Text `json:"run"`
	// AdminCIDRs lists the CIDRs that may reach the Kubernetes API, besides the nodes, on a server whose host firewall blocks inbound traffic.
	// Default: everyone, with a warning.
	AdminCIDRs []netip.Prefix `json:"adminCidrs"`
	// Patch is a one-time action: drains one node at a time, upgrades its packages, and reboots it if the upgrade requires that. The stack's
	// value and a node's own each trigger it.
	Patch string `json:"patch"`
	// Reboot is a one-time action: drains and reboots one node at a time.
	Reboot string `json:"reboot"`
	// Reapply is a one-time action: reverts drift, so that the nodes match the stack file again. K3s restarts only where its own settings had
	// drifted.
	Reapply string `json:"reapply"`
}

// HostOf returns a node's operating system settings: the stack's host section, overlaid with the node's own. It omits Patch, Reboot and
// Reapply, which each section triggers separately.
func (cfg *Config) HostOf(n Node) Host {
	all, own := cfg.Host, n.Host
	return Host{
		Proxy:    cmp.Or(own.Proxy, all.Proxy),
		Packages: overlayPackages(all.Packages, own.Packages),
		Files:    overlay(all.Files, own.Files),
		Modules:  union(all.Modules, own.Modules),
		Sysctls:  overlay(all.Sysctls, own.Sysctls),
		Services: union(all.Services, own.Services),
		Run:      slices.Concat(all.Run, own.Run),

		AdminCIDRs: union(all.AdminCIDRs, own.AdminCIDRs),
	}
}

func overlay[T any](base, over map[string]T) map[string]T {
	merged := map[string]T{}
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	return merged
}

// union keeps the order, in which modules are loaded and services started.
func union[T comparable](lists ...[]T) (all []T) {
	seen := map[T]bool{}
	for _, item := range slices.Concat(lists...) {
		if !seen[item] {
			seen[item] = true
			all = append(all, item)
		}
	}
	return all
}

// overlayPackages lets a node ask for another version of a package than the stack does.
func overlayPackages(base, over []string) []string {
	byName := map[string]string{}
	for _, entry := range slices.Concat(base, over) {
		name, _, _ := strings.Cut(entry, "=")
		byName[name] = entry
	}
	return slices.Sorted(maps.Values(byName))
}

// locator returns where a key of a section is written. For a node, that is in its pool or in its member entry.
type locator func(keys ...string) path

func (l locator) below(prefix ...string) locator {
	return func(keys ...string) path { return l(slices.Concat(prefix, keys)...) }
}

var (
	// apt reads a closing '-' as an order to remove the package.
	packageName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]*[a-z0-9+](=[0-9][A-Za-z0-9.+~:-]*[A-Za-z0-9.+~]|=[0-9])?$`)
	moduleName  = regexp.MustCompile(`^\w[\w-]*$`)
	unitName    = regexp.MustCompile(`^\w[\w:.@\\-]{0,254}$`)
	sysctlName  = regexp.MustCompile(`^[a-z][a-z0-9_]*(\.[\w@:-]+(/[\w@:-]+)*)+$`)
)

func (h *Host) check(c *checker, at locator) {
	if h.Proxy != nil {
		h.Proxy.check(c, at.below("proxy"))
	}
	for i, name := range h.Packages {
		if !packageName.MatchString(name) {
			c.Fault(at("packages").Index(i), "%q is not a package; write one NAME or NAME=VERSION in each entry, as in [nfs-common, jq]", name)
		}
	}
	h.checkFiles(c, at.below("files"))
	for i, name := range h.Modules {
		if !moduleName.MatchString(name) {
			c.Fault(at("modules").Index(i), "%q is not a module; write one name in each entry, and its options in a file in /etc/modprobe.d", name)
		}
	}
	for _, name := range sorted.Keys(h.Sysctls) {
		c.checkSysctl(at("sysctls", name), name, h.Sysctls[name])
	}
	for i, unit := range h.Services {
		c.checkUnit(at("services").Index(i), unit)
		if IsK3sUnit(unit) {
			c.Fault(at("services").Index(i), "%q is started by Keelson, after the other services; remove it", unit)
		}
	}
	for i, command := range h.Run {
		c.require(at("run").Index(i), strings.TrimSpace(string(command)) != "", "write a command, or remove the entry")
	}
	c.checkAdminCIDRs(at("adminCidrs"), h.AdminCIDRs)
	c.checkOneTimeAction(at("patch"), &h.Patch)
	c.checkOneTimeAction(at("reboot"), &h.Reboot)
	c.checkOneTimeAction(at("reapply"), &h.Reapply)
}

func (c *checker) checkUnit(at path, unit string) {
	if !unitName.MatchString(unit) || unit == "true" || unit == "false" {
		c.Fault(at, "%q is not a systemd unit; write one name in each entry, as in [iscsid, fstrim.timer]", unit)
	}
}

// IsK3sUnit reports whether a name stands for K3s's own systemd unit, in either role.
func IsK3sUnit(unit string) bool {
	name := strings.TrimSuffix(unit, ".service")
	return name == "k3s" || name == "k3s-agent"
}

// neededSysctls must be 1 for pods to have a network.
var neededSysctls = []string{"net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables", "net.bridge.bridge-nf-call-ip6tables"}

// kubeletSysctls are set by the kubelet at each of its starts.
var kubeletSysctls = map[string]string{
	"vm.overcommit_memory": "1", "vm.panic_on_oom": "0", "kernel.panic": "10", "kernel.panic_on_oops": "1",
	"kernel.keys.root_maxkeys": "1000000", "kernel.keys.root_maxbytes": "25000000",
}

func (c *checker) checkSysctl(at path, name, value string) {
	kubeletValue, isSetByKubelet := kubeletSysctls[name]
	switch {
	case !sysctlName.MatchString(name):
		c.Fault(at, "%q is not a sysctl; write its whole name with dots, such as vm.max_map_count", name)
	case value == "":
		c.Fault(at, "is missing; give its value, or remove it")
	case value == "true" || value == "false":
		c.Fault(at, "%s is not a value that the kernel takes; write 1 or 0", value)
	case slices.Contains(neededSysctls, name) && value != "1":
		c.Fault(at, "%q would leave pods without a network; remove it, as Keelson sets it to 1", value)
	case isSetByKubelet && value != kubeletValue:
		c.Warn(at, "%q does not last, as the kubelet sets this to %s whenever it starts", value, kubeletValue)
	}
}
