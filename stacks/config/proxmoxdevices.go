package config

import (
	"regexp"
	"strings"
)

// HostDevice is a PCI or USB device of a Proxmox host, by the name of a resource mapping or by its ID.
type HostDevice string

var mappingName = regexp.MustCompile(`^[A-Za-z][\w-]+$`)

// IsMapping tells a mapping from an ID, which holds a colon or starts with a digit.
func (d HostDevice) IsMapping() bool { return mappingName.MatchString(string(d)) }

// overlaps knows that a PCI address without a function stands for all of the card's.
func (d HostDevice) overlaps(other HostDevice) bool {
	isWholeCard := func(card, function HostDevice) bool {
		return strings.Contains(string(card), ":") && strings.HasPrefix(string(function), string(card)+".")
	}
	return d == other || isWholeCard(d, other) || isWholeCard(other, d)
}

// deviceBus holds what differs between PCI and USB.
type deviceBus struct {
	key, example string
	most         int
	list         func(*ProxmoxNode) *[]string
	// id matches an ID in lower case, and normalize returns the form in which two IDs are compared.
	id        *regexp.Regexp
	normalize func(id string) string
}

var (
	pciBus = deviceBus{
		key: "pci", example: "0000:01:00.0, or 0000:01:00 for all of a card's functions", most: 16,
		list: func(g *ProxmoxNode) *[]string { return g.PCI },
		id:   regexp.MustCompile(`^([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}(\.[0-9a-f])?$`),
		normalize: func(id string) string {
			if strings.Count(id, ":") == 1 {
				return "0000:" + id
			}
			return id
		},
	}
	usbBus = deviceBus{
		// The plugin neither reads nor removes a fifth.
		key: "usb", example: "1a86:7523, or the port 1-2.3", most: 4,
		list:      func(g *ProxmoxNode) *[]string { return g.USB },
		id:        regexp.MustCompile(`^((0x)?[0-9a-f]{4}:(0x)?[0-9a-f]{4}|\d+-\d+(\.\d+)*)$`),
		normalize: func(id string) string { return strings.ReplaceAll(id, "0x", "") },
	}
	deviceBuses = []deviceBus{pciBus, usbBus}
)

// PCIDevices returns the guest's PCI devices, in the order of their slots.
func (g *ProxmoxNode) PCIDevices() []HostDevice { return pciBus.devices(g) }

// USBDevices returns the guest's USB devices, in the order of their slots.
func (g *ProxmoxNode) USBDevices() []HostDevice { return usbBus.devices(g) }

func (b deviceBus) devices(guest *ProxmoxNode) (devices []HostDevice) {
	for _, text := range listed(b.list(guest)) {
		if id := strings.ToLower(text); b.id.MatchString(id) {
			text = b.normalize(id)
		}
		devices = append(devices, HostDevice(text))
	}
	return devices
}

func (p *Proxmox) checkDevices(c *checker, n *Node, bus deviceBus) {
	at, devices := n.at("proxmox", bus.key), bus.devices(n.Proxmox)
	if len(devices) > bus.most {
		c.Fault(at, "%d devices are too many; list at most %d", len(devices), bus.most)
	}
	for i, device := range devices {
		switch {
		case device.IsMapping():
		case !bus.id.MatchString(string(device)):
			c.Fault(at.Index(i), "%q is not a device; write the name of a resource mapping, or an ID such as %s", device, bus.example)
		case !p.isRoot(c):
			c.Fault(at.Index(i), "%q is a device's ID, which Proxmox VE takes only with the password of root@pam, and never with a token; "+
				"map the device under Datacenter > Resource Mappings, and write the mapping's name", device)
		}
	}
}

// checkDeviceClaims refuses two VMs with one device. It compares per Proxmox host, as a mapping or an ID names a different device on each.
func (c *checker) checkDeviceClaims(guests []Node, bus deviceBus) {
	type claim struct {
		node   string
		device HostDevice
	}
	byHost := map[string][]claim{}
	for _, n := range guests {
		host := n.Proxmox.Node
		for i, device := range bus.devices(n.Proxmox) {
			at := n.at("proxmox", bus.key).Index(i)
			for _, earlier := range byHost[host] {
				switch {
				case !device.overlaps(earlier.device):
				case earlier.node == n.Name:
					c.Fault(at, "%q is listed already, as %q; remove one", device, earlier.device)
				default:
					c.Fault(at, "%s claims %q on %s, where %s has %q, and a device serves one VM; give each node its own, or another proxmox.node",
						n.Name, device, host, earlier.node, earlier.device)
				}
			}
			if !c.IsUnknown(at) {
				byHost[host] = append(byHost[host], claim{n.Name, device})
			}
		}
	}
}
