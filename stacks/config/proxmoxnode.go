package config

import (
	"cmp"

	"github.com/keelson/keelson/internal/sorted"
)

// ProxmoxNode holds a node's settings in Proxmox VE.
type ProxmoxNode struct {
	// Kind is the type of guest: a QEMU VM or an LXC container. Default: vm.
	Kind GuestKind `json:"kind"`
	// VMID is the guest's ID. Required.
	VMID *int `json:"vmId"`
	// Node is the Proxmox host that runs the guest. Default: proxmox.node.
	Node string `json:"node"`
	// Datastore is the storage for the guest's disks. Default: proxmox.datastore.
	Datastore string `json:"datastore"`
	// Swap is a container's swap. Default: none.
	Swap Size `json:"swap"`
	// Privileged makes a privileged container, in which root is root on the Proxmox host. Default: false.
	Privileged bool `json:"privileged"`
	// Template replaces the whole of proxmox.template for this VM.
	Template *ProxmoxTemplate `json:"template"`
	// CPUType is a VM's CPU model. Default: proxmox.cpuType.
	CPUType string `json:"cpuType"`
	// Machine is a VM's machine type: q35, pc, or one with a version. Default: the template's.
	Machine string `json:"machine"`
	// BIOS is a VM's firmware; ovmf is UEFI. Changing it rebuilds the VM. Default: the template's.
	BIOS ProxmoxBIOS `json:"bios"`
	// Pool is an existing resource pool to put the guest in. Changing it rebuilds a container.
	Pool string `json:"pool"`
	// Startup orders the guest's start when its Proxmox host boots.
	Startup *ProxmoxStartup `json:"startup"`

	// The lists and the map are pointers, so that two of these structs can be compared.

	// PCI lists devices to pass through to a VM: resource mappings or, with the password of root@pam, addresses such as 0000:01:00.
	PCI *[]string `json:"pci"`
	// USB lists devices to pass through to a VM: resource mappings or, with the password of root@pam, IDs such as 1a86:7523 or ports such as 1-2.
	USB *[]string `json:"usb"`
	// Tags lists the guest's tags, which replace any others. Default: its tags are left alone.
	Tags *[]string `json:"tags"`
	// Interfaces are additional network interfaces, by their names in the guest: eth1, eth2 and so on.
	Interfaces *map[string]ProxmoxInterface `json:"interfaces"`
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

// checkNode checks one guest. defaultUser is its SSH user unless it sets its own.
func (p *Proxmox) checkNode(c *checker, n *Node, defaultUser string) {
	n.Proxmox = cmp.Or(n.Proxmox, &ProxmoxNode{})
	guest, at := n.Proxmox, n.at("proxmox", "vmId")
	if c.require(at, guest.VMID != nil, "give a free guest ID") {
		c.checkRange(at, *guest.VMID, minVMID, maxVMID)
	}
	if guest.Node != "" {
		c.checkProxmoxNode(n.at("proxmox", "node"), guest.Node)
	}
	c.checkProxmoxID(n.at("proxmox", "datastore"), guest.Datastore, "a storage, such as local-zfs")
	guest.Node, guest.Datastore = cmp.Or(guest.Node, p.Node), cmp.Or(guest.Datastore, p.Datastore)
	c.checkWholeGiB(n.at("disk"), *n.Disk)
	for _, name := range sorted.Keys(n.DataDisks) {
		c.checkWholeGiB(n.at("dataDisks", name, "size"), n.DataDisks[name].Size)
	}
	p.Network.checkAddress(c, n)
	p.Network.checkInterfaces(c, n)
	n.checkOptions(c)

	switch {
	case c.IsUnknown(n.at("proxmox", "kind")):
	case guest.Kind == GuestContainer:
		p.checkContainer(c, n, defaultUser)
	default:
		guest.Kind = GuestVM
		p.checkVM(c, n)
	}
}

func (network ProxmoxNetwork) checkAddress(c *checker, n *Node) {
	at := keyPath("proxmox", "network")
	c.require(n.at("address"), n.Address != Address{}, "Proxmox VE allocates none: write one, or dhcp to discover a VM's, or add a netbox section")
	c.checkHostIn(n.at("address"), n.Address.IP, network.CIDR, network.Gateway)
	if n.Address.isFixed() && !c.Given(at.Key("dhcp"), network.DHCP) {
		const orDHCP = ", or dhcp: true if the addresses are reservations"
		c.require(at.Key("cidr"), network.CIDR.IsValid(), "a static address needs the network's range"+orDHCP)
		c.require(at.Key("gateway"), network.Gateway.IsValid(), "a static address needs the network's router"+orDHCP)
	}
}

func (p *Proxmox) checkVM(c *checker, n *Node) {
	const reason = "applies only to a container"
	c.refuse(n.at("proxmox", "swap"), n.Proxmox.Swap != 0, reason)
	c.refuse(n.at("proxmox", "privileged"), n.Proxmox.Privileged, reason)
	n.checkCreatedUser(c)
	p.checkHardware(c, n)
	if own := n.Proxmox.Template; own != nil {
		own.check(c, func(key string) path { return n.templateKey(key) }, n.Proxmox.Node)
	}
	template := p.TemplateOf(*n)
	if !c.require(n.templateKey(), template != nil, "give the vmId of the template to clone") {
		return
	}
	if *n.Disk < template.Disk {
		c.Fault(n.at("disk"), "%s is less than the template's disk, which cannot shrink; use at least %s", *n.Disk, template.Disk)
	}
	if template.Linked && n.Proxmox.Datastore != p.TemplateDatastore(*n) {
		c.Fault(n.at("proxmox", "datastore"), "%q is not where the template is, and a linked clone stays there; remove it, or use full clones", n.Proxmox.Datastore)
	}
	if template.Linked && n.Proxmox.Node != template.Node && !c.Given(n.templateKey("shared"), template.Shared) {
		c.Warn(n.templateKey("linked"), "%s is on another host than the template, where a linked clone of a local disk cannot go; "+
			"set template.shared if the template is on shared storage, or use full clones", n.Name)
	}
	if n.Address.DHCP && !c.Given(n.templateKey("guestAgent"), template.GuestAgent) {
		p.requireSSH(c, n, "to install the guest agent, which reports its address; add this section, "+
			"set template.guestAgent if the template has the agent, or give the node an address")
	}
}

func (p *Proxmox) checkContainer(c *checker, n *Node, defaultUser string) {
	c.require(keyPath("proxmox", "containerTemplate"), p.ContainerTemplate != "", "name the volume that containers are made from")
	if n.Address.DHCP {
		c.Fault(n.at("address"), `"dhcp" cannot find a container; write a static address, or a reserved one with network.dhcp: true`)
	}
	if n.SSH.User != "root" && n.SSH.User != defaultUser {
		c.Fault(n.at("ssh", "user"), "%q does not exist in a container, whose only login is root; remove it", n.SSH.User)
	}
	n.SSH.User = "root"
	n.refuseHardware(c)
	for _, name := range sorted.Keys(n.DataDisks) {
		if n.DataDisks[name].Raw {
			c.Fault(n.at("dataDisks", name, "raw"), "is true, and Proxmox VE gives a container only mounted filesystems; give the disk a mount, or use a VM")
		}
	}
	if n.Role == None {
		c.refuse(n.at("proxmox", "privileged"), n.Proxmox.Privileged, "lifts limits for K3s, which a machine with role: none does not run")
		return
	}
	if n.Proxmox.Privileged {
		c.Warn(n.at("proxmox", "privileged"), "root in this container, and so any privileged pod, is root on the Proxmox host; use a VM to isolate them")
	}
	if !p.isRoot(c) {
		c.Conflict("proxmox", "logs in as someone other than root@pam or with a token, and Proxmox VE lets only root@pam's password give "+
			"a container the features that K3s needs (keyctl, or nesting when privileged); set username: root@pam and its password, or use VMs")
		return
	}
	p.requireSSH(c, n, "to load kernel modules; add this section")
	key := keyPath("proxmox", "ssh", "hosts", n.Proxmox.Node, "hostKey")
	// With insecure, the password already goes to an unverified API, so a warning would add nothing.
	byPassword := !c.Given(keyPath("proxmox", "ssh", "privateKey"), p.SSH.PrivateKey != "") && (p.SSH.User == "root" || p.SSH.Password != "")
	if byPassword && !p.Insecure && !c.Given(key, p.SSH.Hosts[n.Proxmox.Node].HostKey != "") {
		c.Warn(key, "is not set, so the first SSH contact sends a password to a host that is not verified; set it, or give ssh.privateKey")
	}
}
