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
	// APIToken is an API token, as USER@REALM!ID=SECRET. Default: PROXMOX_VE_API_TOKEN, unless username or password is set.
	APIToken Secret `json:"apiToken"`
	// Username is the user for a password login, as USER@REALM. Containers need root@pam. Default: PROXMOX_VE_USERNAME.
	Username string `json:"username"`
	// Password is that user's password. Default: PROXMOX_VE_PASSWORD.
	Password Secret `json:"password"`
	// Insecure accepts a self-signed certificate. Default: PROXMOX_VE_INSECURE, or false.
	Insecure bool `json:"insecure"`
	// SSH is the SSH login to the Proxmox hosts, needed for containers and to install the guest agent. Default: root with the API's password, if
	// the username is root@pam.
	SSH *ProxmoxSSH `json:"ssh"`
	// Node is the Proxmox host that runs the guests. Required.
	Node string `json:"node"`
	// Datastore is the storage for the guests' disks. Required.
	Datastore string `json:"datastore"`
	// FileDatastore is the storage for downloaded images and for the cloud-init snippet that installs the guest agent. Default: local.
	FileDatastore string `json:"fileDatastore"`
	// Template is the VM template to clone, unless a node has its own.
	Template *ProxmoxTemplate `json:"template"`
	// ContainerTemplate is the Debian or Ubuntu archive that containers are made from: a volume ID or a URL.
	ContainerTemplate string `json:"containerTemplate"`
	// ContainerTemplateChecksum is the SHA-256 or SHA-512 of a containerTemplate URL, in hex.
	ContainerTemplateChecksum string `json:"containerTemplateChecksum"`
	// CPUType is the VMs' CPU model, such as host. Default: x86-64-v2-AES.
	CPUType string `json:"cpuType"`
	// Console is the VMs' display: serial or vga. Default: serial.
	Console ProxmoxConsole `json:"console"`
	// GuestPassword is the password of new guests: of the login user in a VM, and of root in a container. Default: SSH keys only.
	GuestPassword Secret `json:"guestPassword"`
	// DiscoveryTimeout is how long a VM with address: dhcp may take to report its address. Default: 5m.
	DiscoveryTimeout Duration `json:"discoveryTimeout"`
	// Network is the network that the guests attach to.
	Network ProxmoxNetwork `json:"network"`

	// CredentialInEnv says that the token or password came from the environment, where the plugin finds it too.
	CredentialInEnv bool `json:"-"`
}

// ProxmoxTemplate is a VM template with cloud-init and its system disk on scsi0.
type ProxmoxTemplate struct {
	// VMID is the template's ID. Required.
	VMID *int `json:"vmId"`
	// Node is the Proxmox host that has the template. Default: proxmox.node, or for a node's own template that node's host.
	Node string `json:"node"`
	// Image is the URL of a cloud image, qcow2 or raw, from which Keelson builds the template. Without it, the template must exist.
	Image string `json:"image"`
	// ImageChecksum is the image's SHA-256 or SHA-512, in hex.
	ImageChecksum string `json:"imageChecksum"`
	// Disk is the disk size of a template that is built from image. The unpacked image must fit. Default: 4GiB.
	Disk Size `json:"disk"`
	// Linked makes linked clones, which share the template's disk. Default: full clones.
	Linked bool `json:"linked"`
	// Shared says that the template is on storage that all Proxmox hosts share. This decides how it is cloned to another host.
	Shared bool `json:"shared"`
	// GuestAgent says that the template or image runs the QEMU guest agent.
	GuestAgent bool `json:"guestAgent"`
}

// ProxmoxNetwork is a bridge or an SDN VNet.
type ProxmoxNetwork struct {
	// Bridge is the name of the bridge or VNet. Required.
	Bridge string `json:"bridge"`
	// VLAN is the VLAN tag. Default: untagged.
	VLAN int `json:"vlan"`
	// MTU is the MTU of the guests' interface, at most that of the bridge. Default: the bridge's, or 1500 for a VM on Proxmox VE 8.
	MTU int `json:"mtu"`
	// CIDR is the network's address range. Static addresses and firewallGroup need it.
	CIDR netip.Prefix `json:"cidr"`
	// Gateway is the default gateway. Static addresses need it.
	Gateway netip.Addr `json:"gateway"`
	// DNS lists the guests' name servers. Default: those of the Proxmox host, or of DHCP.
	DNS []netip.Addr `json:"dns"`
	// SearchDomain is the DNS search domain of the guests and their pods. Default: that of the Proxmox host, or of DHCP.
	SearchDomain string `json:"searchDomain"`
	// DHCP says that the nodes' addresses are reservations on the network's DHCP server, and not configured statically.
	DHCP bool `json:"dhcp"`
	// FirewallGroup is a security group. Setting it turns on each guest's firewall, with the rules that K3s needs followed by this group.
	FirewallGroup string `json:"firewallGroup"`
	// AdminCIDRs lists the CIDRs that may reach SSH and the Kubernetes API through that firewall. Default: everyone.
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
	minVMID, maxVMID = 100, 999_999_999
	onlyForDownloads = "applies only to a URL that is downloaded"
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
	if c.require(at.Key("node"), p.Node != "", "name the Proxmox host that runs the guests") {
		c.checkProxmoxNode(at.Key("node"), p.Node)
	}
	p.checkSSH(c)
	c.require(at.Key("datastore"), p.Datastore != "", "name the storage for the guests' disks")
	p.FileDatastore = cmp.Or(p.FileDatastore, "local")
	c.checkProxmoxID(at.Key("datastore"), p.Datastore, "a storage, such as local-zfs")
	c.checkProxmoxID(at.Key("fileDatastore"), p.FileDatastore, "a storage, such as local")
	c.checkCPUType(at.Key("cpuType"), p.CPUType)
	const shortestPassword = 5
	if length := len(p.GuestPassword); length > 0 && length < shortestPassword {
		c.Fault(at.Key("guestPassword"), "is shorter than Proxmox VE allows; use at least %d characters", shortestPassword)
	}
	p.DiscoveryTimeout = cmp.Or(p.DiscoveryTimeout, Duration(5*time.Minute))
	if p.Template != nil {
		p.Template.check(c, func(key string) path { return at.Key("template", key) }, p.Node)
	}
	p.checkContainerTemplate(c)
	p.Network.check(c, at.Key("network"))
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
		c.Fault(at, "%q is not the name of a Proxmox host; write it as the web interface lists it, such as pve1", name)
	}
}

func (c *checker) checkProxmoxID(at path, id, what string) {
	if id != "" && !proxmoxID.MatchString(id) {
		c.Fault(at, "%q is not a name in Proxmox VE; write that of %s", id, what)
	}
}

func (t *ProxmoxTemplate) check(c *checker, at func(key string) path, defaultNode string) {
	if c.require(at("vmId"), t.VMID != nil, "give the ID of the template, or a free one to build it under") {
		c.checkRange(at("vmId"), *t.VMID, minVMID, maxVMID)
	}
	if t.Node != "" {
		c.checkProxmoxNode(at("node"), t.Node)
	}
	t.Node = cmp.Or(t.Node, defaultNode)
	isBuilt := c.Given(at("image"), t.Image != "")
	c.refuse(at("imageChecksum"), t.ImageChecksum != "" && !isBuilt, onlyForDownloads)
	c.checkChecksum(at("imageChecksum"), &t.ImageChecksum)
	if !isBuilt {
		c.refuse(at("disk"), t.Disk != 0, "applies only to a template that is built from an image")
		return
	}
	t.Disk = cmp.Or(t.Disk, 4*GiB)
	c.checkWholeGiB(at("disk"), t.Disk)
	if parsed := c.checkURL(at("image"), t.Image, "https", "http"); parsed != nil && compressedImage.MatchString(parsed.Path) {
		c.Fault(at("image"), "%q is an archive or installer, which Proxmox VE cannot import; use a cloud image in qcow2 or raw form", t.Image)
	}
}

func (p *Proxmox) checkContainerTemplate(c *checker) {
	at, name := keyPath("proxmox", "containerTemplate"), p.ContainerTemplate
	isURL := strings.Contains(name, "://")
	checksum := keyPath("proxmox", "containerTemplateChecksum")
	c.refuse(checksum, p.ContainerTemplateChecksum != "" && !c.Given(at, isURL), onlyForDownloads)
	c.checkChecksum(checksum, &p.ContainerTemplateChecksum)
	if isURL {
		if parsed := c.checkURL(at, name, "https", "http"); parsed != nil {
			name = parsed.Path
		}
	}
	if name != "" && (!containerArchive.MatchString(name) || !isURL && !containerVolume.MatchString(name)) {
		c.Fault(at, "%q is not a container template; write a volume as `pveam list local` shows it, "+
			"such as local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst, or the URL of such an archive", p.ContainerTemplate)
	}
}

func (n *ProxmoxNetwork) check(c *checker, at path) {
	c.checkLink(func(key string) path { return at.Key(key) }, n.Bridge, n.VLAN, n.MTU)
	n.SearchDomain = strings.TrimSuffix(strings.ToLower(n.SearchDomain), ".")
	if n.SearchDomain != "" && !isDNSName(n.SearchDomain) {
		c.Fault(at.Key("searchDomain"), "%q is not a domain; write one, such as lan.example.com", n.SearchDomain)
	}
	if n.CIDR.IsValid() {
		c.checkPrefixLength(at.Key("cidr"), n.CIDR, 8, 30)
	}
	c.checkHostIn(at.Key("gateway"), n.Gateway, n.CIDR, netip.Addr{})
	if !c.Given(at.Key("firewallGroup"), n.FirewallGroup != "") {
		c.refuse(at.Key("adminCidrs"), n.AdminCIDRs != nil, "has no effect without a firewallGroup")
		return
	}
	c.checkProxmoxID(at.Key("firewallGroup"), n.FirewallGroup, "a security group")
	c.require(at.Key("cidr"), n.CIDR.IsValid(), "the firewall lets the cluster's traffic in from the network's range")
	if n.AdminCIDRs != nil && len(n.AdminCIDRs) == 0 {
		c.Fault(at.Key("adminCidrs"), "is empty, so Pulumi could reach no node; list the range that it runs in")
	}
}
