package config

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Proxmox describes a Proxmox VE cluster.
type Proxmox struct {
	// Endpoint is the API's URL, with or without /api2/json. Default: PROXMOX_VE_ENDPOINT.
	Endpoint string `json:"endpoint"`
	// APIToken is USER@REALM!ID=SECRET. Default, without a username or password here: PROXMOX_VE_API_TOKEN.
	APIToken Secret `json:"apiToken"`
	// Username is USER@REALM, for a login by password. Containers need root@pam. Default: PROXMOX_VE_USERNAME.
	Username string `json:"username"`
	// Password belongs to the username. Default: PROXMOX_VE_PASSWORD.
	Password Secret `json:"password"`
	// Insecure accepts a self-signed certificate. Default: PROXMOX_VE_INSECURE, or false.
	Insecure bool `json:"insecure"`
	// SSH is a login at the Proxmox hosts, for containers and to install the guest agent. Default: root@pam's password, if that is the login.
	SSH *ProxmoxSSH `json:"ssh"`
	// Node is the Proxmox host that runs the guests. Required.
	Node string `json:"node"`
	// Datastore holds the guests' disks. Required.
	Datastore string `json:"datastore"`
	// FileDatastore holds downloaded images and the guest agent's snippet. Default: local.
	FileDatastore string `json:"fileDatastore"`
	// Template is cloned for each VM that names none of its own.
	Template *ProxmoxTemplate `json:"template"`
	// ContainerTemplate is the Debian or Ubuntu archive that containers are made from: a volume ID or a URL.
	ContainerTemplate string `json:"containerTemplate"`
	// ContainerTemplateChecksum is the SHA-256 or SHA-512 of a containerTemplate URL, in hex.
	ContainerTemplateChecksum string `json:"containerTemplateChecksum"`
	// CPUType is the VMs' CPU model, such as host. Default: x86-64-v2-AES.
	CPUType string `json:"cpuType"`
	// Console is the VMs' display: serial or vga. Default: serial.
	Console ProxmoxConsole `json:"console"`
	// GuestPassword is set on new guests: for the login of a VM, for root in a container. Default: keys only.
	GuestPassword Secret `json:"guestPassword"`
	// DiscoveryTimeout is how long a VM with address: dhcp may take to report its address. Default: 5m.
	DiscoveryTimeout Duration `json:"discoveryTimeout"`
	// Network is what the guests are plugged into.
	Network ProxmoxNetwork `json:"network"`

	// CredentialInEnv says that the token or password came from the environment, where the plugin finds it too.
	CredentialInEnv bool `json:"-"`
}

// ProxmoxTemplate is a VM template with cloud-init and its system disk on scsi0.
type ProxmoxTemplate struct {
	// VMID is the template's ID. Required.
	VMID *int `json:"vmId"`
	// Node is the Proxmox host that has it. Default: proxmox.node, or for a node's own template that node's host.
	Node string `json:"node"`
	// Image is the URL of a cloud image, qcow2 or raw, to build it from. Default: the template exists.
	Image string `json:"image"`
	// ImageChecksum is the image's SHA-256 or SHA-512, in hex.
	ImageChecksum string `json:"imageChecksum"`
	// Disk is the size of a built template's disk, which must hold the unpacked image. Default: 4GiB.
	Disk Size `json:"disk"`
	// Linked makes clones that share the template's disk. Default: full clones.
	Linked bool `json:"linked"`
	// Shared says that its disks are on storage that all hosts share, which decides how it is cloned to another host.
	Shared bool `json:"shared"`
	// GuestAgent says that the template or image runs the QEMU guest agent.
	GuestAgent bool `json:"guestAgent"`
}

// ProxmoxNetwork is a bridge or an SDN VNet.
type ProxmoxNetwork struct {
	// Bridge is its name. Required.
	Bridge string `json:"bridge"`
	// VLAN tags the guests' traffic. Default: untagged.
	VLAN int `json:"vlan"`
	// MTU is that of the guests' interface, and at most the bridge's. Default: the bridge's; for a VM on Proxmox VE 8, 1500.
	MTU int `json:"mtu"`
	// CIDR is its range. Required for static addresses and with a firewallGroup.
	CIDR netip.Prefix `json:"cidr"`
	// Gateway is its router. Required for static addresses.
	Gateway netip.Addr `json:"gateway"`
	// DNS lists the guests' name servers. Default: those of the Proxmox host, or of DHCP.
	DNS []netip.Addr `json:"dns"`
	// SearchDomain completes short names, in the guests and in their pods. Default: that of the Proxmox host, or of DHCP.
	SearchDomain string `json:"searchDomain"`
	// DHCP says that the nodes' addresses are reservations on the network's DHCP server.
	DHCP bool `json:"dhcp"`
	// FirewallGroup turns each guest's firewall on: first what K3s needs, then this security group.
	FirewallGroup string `json:"firewallGroup"`
	// AdminCIDRs may reach SSH and the Kubernetes API through the firewall. Default: anyone.
	AdminCIDRs []netip.Prefix `json:"adminCidrs"`
}

// ProxmoxConsole is serial or vga.
type ProxmoxConsole string

// ConsoleVGA is a standard display.
const ConsoleVGA ProxmoxConsole = "vga"

// UnmarshalText also takes Proxmox's own names.
func (p *ProxmoxConsole) UnmarshalText(text []byte) error {
	return parseChoice(p, text, map[string]ProxmoxConsole{"serial0": "serial", "std": ConsoleVGA}, "serial", ConsoleVGA)
}

const (
	leastVMID, mostVMID = 100, 999_999_999
	onlyForDownloads    = "applies only to a URL that is downloaded"
)

var (
	proxmoxNodeName  = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?$`)
	proxmoxID        = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)
	containerArchive = regexp.MustCompile(`\.tar\.(gz|xz|zst|bz2)$`)
	containerVolume  = regexp.MustCompile(`^[A-Za-z][\w.-]*:vztmpl/[^/\s]+$`)
)

func (p *Proxmox) check(c *checker, getenv func(string) string) {
	at := keyPath("proxmox")
	p.checkEndpoint(c, getenv)
	p.checkLogin(c, getenv)
	if c.require(at.key("node"), p.Node != "", "name the Proxmox host that runs the guests") {
		c.checkProxmoxNode(at.key("node"), p.Node)
	}
	p.checkSSH(c)
	c.require(at.key("datastore"), p.Datastore != "", "name the storage for the guests' disks")
	p.FileDatastore = cmp.Or(p.FileDatastore, "local")
	c.checkProxmoxID(at.key("datastore"), p.Datastore, "a storage, such as local-zfs")
	c.checkProxmoxID(at.key("fileDatastore"), p.FileDatastore, "a storage, such as local")
	c.checkCPUType(at.key("cpuType"), p.CPUType)
	const shortestPassword = 5
	if length := len(p.GuestPassword); length > 0 && length < shortestPassword {
		c.fault(at.key("guestPassword"), "is shorter than Proxmox VE allows; use at least %d characters", shortestPassword)
	}
	p.DiscoveryTimeout = cmp.Or(p.DiscoveryTimeout, Duration(5*time.Minute))
	if p.Template != nil {
		p.Template.check(c, func(key string) path { return at.key("template", key) }, p.Node)
	}
	p.checkContainerTemplate(c)
	p.Network.check(c, at.key("network"))
}

func (p *Proxmox) ranges() []addressRange {
	return []addressRange{{at: keyPath("proxmox", "network", "cidr"), prefix: p.Network.CIDR, lan: true}}
}

func (p *Proxmox) checkFleet(c *checker, cfg *Config) {
	// A node whose provider is faulty has not been given its defaults.
	guests := slices.DeleteFunc(cfg.NodesOn(ProviderProxmox), func(n Node) bool { return n.Proxmox == nil })
	p.checkTemplates(c, guests)
	p.checkInterfaceRanges(c, cfg, guests)
	for _, bus := range deviceBuses {
		c.checkDeviceClaims(guests, bus)
	}
}

func (c *checker) checkProxmoxNode(at path, name string) {
	if !proxmoxNodeName.MatchString(name) {
		c.fault(at, "%q is not the name of a Proxmox host; write it as the web interface lists it, such as pve1", name)
	}
}

func (c *checker) checkProxmoxID(at path, id, what string) {
	if id != "" && !proxmoxID.MatchString(id) {
		c.fault(at, "%q is not a name in Proxmox VE; write that of %s", id, what)
	}
}

func (t *ProxmoxTemplate) check(c *checker, at func(key string) path, defaultNode string) {
	if c.require(at("vmId"), t.VMID != nil, "give the ID of the template, or a free one to build it under") {
		c.checkRange(at("vmId"), *t.VMID, leastVMID, mostVMID)
	}
	if t.Node != "" {
		c.checkProxmoxNode(at("node"), t.Node)
	}
	t.Node = cmp.Or(t.Node, defaultNode)
	isBuilt := c.given(at("image"), t.Image != "")
	c.refuse(at("imageChecksum"), t.ImageChecksum != "" && !isBuilt, onlyForDownloads)
	c.checkChecksum(at("imageChecksum"), &t.ImageChecksum)
	if !isBuilt {
		c.refuse(at("disk"), t.Disk != 0, "applies only to a template that is built from an image")
		return
	}
	t.Disk = cmp.Or(t.Disk, 4*GiB)
	c.checkWholeGiB(at("disk"), t.Disk)
	if parsed := c.checkURL(at("image"), t.Image, "https", "http"); parsed != nil && compressedImage.MatchString(parsed.Path) {
		c.fault(at("image"), "%q is an archive or installer, which Proxmox VE cannot import; use a cloud image in qcow2 or raw form", t.Image)
	}
}

func (p *Proxmox) checkContainerTemplate(c *checker) {
	at, name := keyPath("proxmox", "containerTemplate"), p.ContainerTemplate
	isURL := strings.Contains(name, "://")
	checksum := keyPath("proxmox", "containerTemplateChecksum")
	c.refuse(checksum, p.ContainerTemplateChecksum != "" && !c.given(at, isURL), onlyForDownloads)
	c.checkChecksum(checksum, &p.ContainerTemplateChecksum)
	if isURL {
		if parsed := c.checkURL(at, name, "https", "http"); parsed != nil {
			name = parsed.Path
		}
	}
	if name != "" && (!containerArchive.MatchString(name) || !isURL && !containerVolume.MatchString(name)) {
		c.fault(at, "%q is not a container template; write a volume as `pveam list local` shows it, "+
			"such as local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst, or the URL of such an archive", p.ContainerTemplate)
	}
}

func (n *ProxmoxNetwork) check(c *checker, at path) {
	c.checkLink(func(key string) path { return at.key(key) }, n.Bridge, n.VLAN, n.MTU)
	n.SearchDomain = strings.TrimSuffix(strings.ToLower(n.SearchDomain), ".")
	if n.SearchDomain != "" && !isDNSName(n.SearchDomain) {
		c.fault(at.key("searchDomain"), "%q is not a domain; write one, such as lan.example.com", n.SearchDomain)
	}
	if n.CIDR.IsValid() {
		c.checkPrefixLength(at.key("cidr"), n.CIDR, 8, 30)
	}
	c.checkHostIn(at.key("gateway"), n.Gateway, n.CIDR, netip.Addr{})
	if !c.given(at.key("firewallGroup"), n.FirewallGroup != "") {
		c.refuse(at.key("adminCidrs"), n.AdminCIDRs != nil, "has no effect without a firewallGroup")
		return
	}
	c.checkProxmoxID(at.key("firewallGroup"), n.FirewallGroup, "a security group")
	c.require(at.key("cidr"), n.CIDR.IsValid(), "the firewall lets the cluster's traffic in from the network's range")
	if n.AdminCIDRs != nil && len(n.AdminCIDRs) == 0 {
		c.fault(at.key("adminCidrs"), "is empty, so Pulumi could reach no node; list the range that it runs in")
	}
}
