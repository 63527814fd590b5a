package verify

import (
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// This file holds the remedies that differ from node to node, mostly with its provider.

const applyEdit = "Run `pulumi up` to its end, or check out the stack file that was last applied."

// refreshOracle leaves out the Kubernetes resources, whose refresh fails while the API cannot be reached.
const refreshOracle = "`pulumi refresh --target '**:oci:**'` and then `pulumi up`"

func (s *survey) provider(name string) config.Provider {
	return config.Provider(s.out.Nodes[name].Provider)
}

// throughUpdate completes a remedy that needs an update to run on the node.
func (s *survey) throughUpdate(name, remedy string) string {
	if node, _ := s.wanted(name); node.Offline {
		return "First take `offline` off the node. " + remedy
	}
	return remedy
}

func (s *survey) reapply(name string) string {
	return s.throughUpdate(name, "Change host.reapply, for the stack or the node, and run `pulumi up`.")
}

func (s *survey) restartK3s(name string) string {
	if s.isServer(name) {
		return "`systemctl restart k3s` there, on one server at a time"
	}
	return "`systemctl restart k3s-agent` there"
}

// rebuild is the last resort, and says what it costs.
func (s *survey) rebuild(name string) string {
	switch {
	case s.isServer(name) && len(s.cfg.Servers()) == 1:
		return "As the only server, it can be rebuilt only from a snapshot: raise its generation and set k3s.restore."
	case s.provider(name) == config.ProviderExisting:
		return "If nothing helps, raise its generation, which uninstalls K3s there, with its local volumes, and installs it anew."
	}
	return "If nothing helps, raise its generation, which replaces the machine and keeps its data disks."
}

func (s *survey) deadMachineRemedy(name string) string {
	if node, _ := s.wanted(name); node.Offline {
		return "It is marked offline. Bring it back and take that key out, or remove the node."
	}
	switch s.provider(name) {
	case config.ProviderOCI:
		return "Run " + refreshOracle + ", which starts a stopped instance and makes a terminated one anew."
	case config.ProviderProxmox:
		return "Start the guest in Proxmox VE. If it was deleted, run `pulumi refresh --target '**:proxmox:**'` and then `pulumi up`."
	case config.ProviderLibvirt:
		return "Run `pulumi refresh --target '**:libvirt:**'` and then `pulumi up`, which starts a stopped domain and makes a deleted one anew."
	}
	return "Start the machine. If it is lost, give the node another host's address, or remove it; `offline: true` lets other nodes change meanwhile."
}

// movedRemedy is for a node that is no longer at the address in the outputs.
func (s *survey) movedRemedy(name string) string {
	if node, _ := s.wanted(name); node.Address.IP.IsValid() && s.provider(name) != config.ProviderOCI {
		return "If the machine has another address now, give it back the one in the stack file."
	}
	return "If the machine has another address now, give it the old one back, or run `pulumi up --refresh`, which follows it; etcd cannot follow a server's private address."
}

// accessRemedy is for a port of these nodes, or of their balancer, that is closed to the operator.
func (s *survey) accessRemedy(names ...string) string {
	var remedies []string
	for _, name := range names {
		switch provider := s.provider(name); {
		case provider == config.ProviderOCI:
			remedies = append(remedies, "Check that oci.adminCidrs holds your address; "+refreshOracle+" put back a security rule that was tightened by hand.")
		case provider == config.ProviderProxmox && s.hasProxmoxFirewall():
			remedies = append(remedies, "Check that proxmox.network.adminCidrs holds your address; `pulumi up --refresh` puts back a guest's firewall rules.")
		default:
			remedies = append(remedies, "Check the routes, proxies and firewalls between you and the nodes.")
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(remedies))), " ")
}

func (s *survey) apiAccessRemedy() string {
	servers := slices.DeleteFunc(sorted.Keys(s.out.Nodes), func(name string) bool { return !s.isServer(name) })
	remedy := s.accessRemedy(servers...)
	if slices.ContainsFunc(s.cfg.Servers(), func(n config.Node) bool { return len(s.cfg.HostOf(n).AdminCIDRs) > 0 }) {
		remedy += " Check that host.adminCidrs holds your address."
	}
	return remedy
}

func (s *survey) hasProxmoxFirewall() bool {
	return s.cfg.Proxmox != nil && s.cfg.Proxmox.Network.FirewallGroup != ""
}

// blockedRemedy is for traffic that does not reach these nodes from others.
func (s *survey) blockedRemedy(names []string) string {
	remedy := "For a host's own firewall, change host.reapply and run `pulumi up`, which opens K3s's ports in ufw, iptables and nftables; " +
		"a rule of yours against one port or address still holds, so delete that."
	isOn := func(provider config.Provider) bool {
		return slices.ContainsFunc(names, func(name string) bool { return s.provider(name) == provider })
	}
	switch {
	case isOn(config.ProviderOCI):
		return "`pulumi up --refresh` puts back a security rule that was changed by hand. " + remedy
	case isOn(config.ProviderProxmox) && s.hasProxmoxFirewall():
		return "`pulumi up --refresh` puts back a guest's firewall rules. " + remedy
	}
	return "Open those ports in the firewalls between the nodes. " + remedy
}

func (s *survey) unmountedRemedy(node config.Node) string {
	mount := s.reapply(node.Name) + " That mounts it, once you have moved away what has been written there meanwhile."
	switch {
	case node.Provider == config.ProviderExisting:
		return "See that its device is attached. " + mount
	case node.Provider == config.ProviderProxmox && node.Proxmox.Kind == config.GuestContainer:
		return "Proxmox VE mounts it as the container starts. If its mount point was removed, `pulumi up --refresh` puts that back; else run `pct reboot VMID`."
	}
	return "If the disk was detached, `pulumi up --refresh` attaches it. " + mount
}
