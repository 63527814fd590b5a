package config

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// ProxmoxBIOS is seabios or ovmf.
type ProxmoxBIOS string

// The firmwares of a VM.
const (
	BIOSSeaBIOS ProxmoxBIOS = "seabios"
	BIOSOVMF    ProxmoxBIOS = "ovmf"
)

// UnmarshalText also takes uefi.
func (b *ProxmoxBIOS) UnmarshalText(text []byte) error {
	return parseChoice(b, text, map[string]ProxmoxBIOS{"uefi": BIOSOVMF}, BIOSSeaBIOS, BIOSOVMF)
}

// ProxmoxStartup is a guest's place in the order in which its Proxmox host starts guests at boot. Shutdown is in reverse order.
type ProxmoxStartup struct {
	// Order is the guest's position: lower numbers start first, and guests without a number last. Required.
	Order *int `json:"order"`
	// UpDelay is how long the host waits before it starts the next guest. Default: no delay.
	UpDelay Duration `json:"upDelay"`
	// DownDelay is how long the guest may take to shut down. Default: Proxmox VE's.
	DownDelay Duration `json:"downDelay"`
}

var (
	// These are the plugin's, less the types for ARM.
	machineType = regexp.MustCompile(`^(pc|q35(,viommu=(intel|virtio))?|pc(-i440fx|-q35)?-\d+(\.\d+)+(\+pve\d+)?)$`)
	proxmoxTag  = regexp.MustCompile(`^[a-z0-9_][a-z0-9_+.-]*$`)
	proxmoxPool = regexp.MustCompile(`^[\w.-]+(/[\w.-]+){0,2}$`)
)

func listed[T any](list *[]T) []T {
	if list == nil {
		return nil
	}
	return *list
}

// TagList returns the guest's tags, sorted as Proxmox VE reports them.
func (g *ProxmoxNode) TagList() []string {
	return slices.Compact(slices.Sorted(slices.Values(listed(g.Tags))))
}

func (c *checker) checkCPUType(at path, model string) {
	if strings.ContainsAny(model, " ,=") {
		c.Fault(at, "%q is not a CPU model; write one such as host or x86-64-v3, without flags", model)
	}
}

func (p *Proxmox) checkHardware(c *checker, n *Node) {
	c.checkCPUType(n.at("proxmox", "cpuType"), n.Proxmox.CPUType)
	if machine := n.Proxmox.Machine; machine != "" && !machineType.MatchString(machine) {
		c.Fault(n.at("proxmox", "machine"), "%q is not a machine type; write q35, pc for i440FX, or one with a version, such as pc-q35-9.2", machine)
	}
	for _, bus := range deviceBuses {
		p.checkDevices(c, n, bus)
	}
}

func (n *Node) refuseHardware(c *checker) {
	const reason = "applies only to a VM"
	guest := n.Proxmox
	c.refuse(n.at("proxmox", "template"), guest.Template != nil, reason)
	c.refuse(n.at("proxmox", "cpuType"), guest.CPUType != "", reason)
	c.refuse(n.at("proxmox", "machine"), guest.Machine != "", reason)
	c.refuse(n.at("proxmox", "bios"), guest.BIOS != "", reason)
	for _, bus := range deviceBuses {
		c.refuse(n.at("proxmox", bus.key), len(bus.devices(guest)) > 0, reason)
	}
}

// checkOptions checks the settings that VMs and containers share, and that change nothing inside the guest.
func (n *Node) checkOptions(c *checker) {
	guest := n.Proxmox
	for i, tag := range listed(guest.Tags) {
		// Unless the datacenter says otherwise, Proxmox VE stores a tag in lower case, which every preview would show as a change.
		if !proxmoxTag.MatchString(tag) {
			c.Fault(n.at("proxmox", "tags").Index(i), "%q is not a tag; use lower-case letters, digits and '_', and after the first also '-', '+' and '.'", tag)
		}
	}
	if guest.Pool != "" && !proxmoxPool.MatchString(guest.Pool) {
		c.Fault(n.at("proxmox", "pool"), "%q is not the name of a pool; write one that `pveum pool list` shows", guest.Pool)
	}
	if guest.Startup == nil {
		return
	}
	at := func(key string) path { return n.at("proxmox", "startup", key) }
	if c.require(at("order"), guest.Startup.Order != nil, "give a number; lower ones start first") {
		c.checkRange(at("order"), *guest.Startup.Order, 0, 1_000_000)
	}
	c.checkWholeSeconds(at("upDelay"), time.Duration(guest.Startup.UpDelay))
	c.checkWholeSeconds(at("downDelay"), time.Duration(guest.Startup.DownDelay))
}

func (c *checker) checkWholeSeconds(at path, delay time.Duration) {
	if delay%time.Second != 0 {
		c.Fault(at, "%s is not a whole number of seconds, which Proxmox VE counts in; write %s", delay, delay.Truncate(time.Second)+time.Second)
	}
}
