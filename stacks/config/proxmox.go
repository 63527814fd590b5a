package config

import "net/netip"

// Proxmox describes a Proxmox VE cluster.
type Proxmox struct {
	// Endpoint is the API's URL.
	Endpoint string `json:"endpoint"`
	// APIToken is USER@REALM!ID=SECRET.
	APIToken Secret `json:"apiToken"`
	// Username and Password log in where a token may not.
	Username string `json:"username"`
	Password Secret `json:"password"`
	// Insecure accepts a self-signed certificate.
	Insecure bool `json:"insecure"`
	// Node is the Proxmox host that runs the guests. Required.
	Node string `json:"node"`
	// Datastore holds the guests' disks. Required.
	Datastore string `json:"datastore"`
	// Template is cloned for each VM.
	Template *ProxmoxTemplate `json:"template"`
	// ContainerTemplate is the volume that containers are made from.
	ContainerTemplate string `json:"containerTemplate"`
	// Network is what the guests are plugged into.
	Network ProxmoxNetwork `json:"network"`
}

// ProxmoxTemplate is a VM template.
type ProxmoxTemplate struct {
	VMID int `json:"vmId"`
}

// ProxmoxNetwork is a bridge or an SDN VNet.
type ProxmoxNetwork struct {
	// Bridge is its name. Required.
	Bridge string `json:"bridge"`
	// CIDR is its range.
	CIDR netip.Prefix `json:"cidr"`
	// Gateway is its router.
	Gateway netip.Addr `json:"gateway"`
	// DHCP says that the nodes' addresses are reservations on the network's DHCP server.
	DHCP bool `json:"dhcp"`
	// FirewallGroup is a security group for each guest.
	FirewallGroup string `json:"firewallGroup"`
}

// ProxmoxNode places a node in Proxmox VE.
type ProxmoxNode struct {
	// Kind is vm or container. Default: vm.
	Kind GuestKind `json:"kind"`
	// VMID is the guest's ID. Required.
	VMID *int `json:"vmId"`
	// Swap is a container's swap.
	Swap Size `json:"swap"`
}

// GuestKind is vm or container.
type GuestKind string

// The kinds of Proxmox guest.
const (
	GuestVM        GuestKind = "vm"
	GuestContainer GuestKind = "container"
)

// UnmarshalText also takes Proxmox's own names.
func (k *GuestKind) UnmarshalText(text []byte) error {
	synonyms := map[string]GuestKind{"qemu": GuestVM, "lxc": GuestContainer, "ct": GuestContainer}
	return parseChoice(k, text, synonyms, GuestVM, GuestContainer)
}

const leastVMID, mostVMID = 100, 999_999_999

func (p *Proxmox) check(c *checker, _ func(string) string) {
	at := keyPath("proxmox")
	if p.Endpoint != "" {
		c.checkURL(at.key("endpoint"), p.Endpoint, "https")
	}
	c.require(at.key("node"), p.Node != "", "name the Proxmox host that runs the guests")
	c.require(at.key("datastore"), p.Datastore != "", "name the storage for the guests' disks")
	c.require(at.key("network", "bridge"), p.Network.Bridge != "", "name a bridge or VNet, such as vmbr0")
	c.checkHostIn(at.key("network", "gateway"), p.Network.Gateway, p.Network.CIDR, netip.Addr{})
	if p.Template != nil {
		c.checkRange(at.key("template", "vmId"), p.Template.VMID, leastVMID, mostVMID)
	}
}

func (p *Proxmox) checkNode(c *checker, n *Node) {
	if n.Proxmox == nil {
		n.Proxmox = &ProxmoxNode{}
	}
	guest, at := n.Proxmox, n.at("proxmox", "vmId")
	if c.require(at, guest.VMID != nil, "give a free guest ID") {
		c.checkRange(at, *guest.VMID, leastVMID, mostVMID)
		if p.Template != nil && *guest.VMID == p.Template.VMID {
			c.fault(at, "%s gets %d, which is the template's vmId; use a free one", n.Name, *guest.VMID)
		}
	}
	switch {
	case c.isUnknown(n.at("proxmox", "kind")):
	case guest.Kind == GuestContainer:
		c.require(keyPath("proxmox", "containerTemplate"), p.ContainerTemplate != "", "name the volume that containers are made from")
	default:
		guest.Kind = GuestVM
		c.require(keyPath("proxmox", "template"), p.Template != nil, "give the vmId of the template to clone")
		c.refuse(n.at("proxmox", "swap"), guest.Swap != 0, "applies only to a container")
	}
	c.checkHostIn(n.at("address"), n.Address.IP, p.Network.CIDR, p.Network.Gateway)
}
