package config

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/keelson/keelson/internal/libvirturi"
)

// Libvirt describes a hypervisor.
type Libvirt struct {
	// URI is qemu:///system or qemu+ssh://[user@]host[:port]/system. Default: LIBVIRT_DEFAULT_URI, or else qemu:///system.
	URI string `json:"uri"`
	// Pool is the storage pool for all volumes. Default: default.
	Pool string `json:"pool"`
	// Image is a cloud image in qcow2 or raw format: a URL, or a file on the machine that runs Pulumi.
	Image string `json:"image"`
	// ImageChecksum is the image's SHA-256 or SHA-512, in hex.
	ImageChecksum string `json:"imageChecksum"`
	// ImageVolume is an existing volume in the pool, to use instead of image. Keelson never changes or deletes it.
	ImageVolume string `json:"imageVolume"`
	// Arch is the image's architecture. Default: the hypervisor's.
	Arch Arch `json:"arch"`
	// Graphics adds a display that listens on the hypervisor's loopback. Default: a serial console only.
	Graphics Graphics `json:"graphics"`
	// GuestPassword is the console password of new guests. SSH still accepts only keys. Default: no password.
	GuestPassword Secret `json:"guestPassword"`
	// Network is the network that the guests attach to.
	Network LibvirtNetwork `json:"network"`
}

// LibvirtNode overrides the libvirt section's image for one node.
type LibvirtNode struct {
	// Image is a cloud image in qcow2 or raw format: a URL, or a file on the machine that runs Pulumi.
	Image string `json:"image"`
	// ImageChecksum is the image's SHA-256 or SHA-512, in hex.
	ImageChecksum string `json:"imageChecksum"`
	// ImageVolume is an existing volume in the pool, to use instead of image. Keelson never changes or deletes it.
	ImageVolume string `json:"imageVolume"`
}

// LibvirtNetwork is a bridge, an existing libvirt network or, if only cidr is set, a NAT network that Keelson creates. With no keys, it is
// the existing network "default".
type LibvirtNetwork struct {
	// Name is an existing libvirt network with DHCP.
	Name string `json:"name"`
	// Bridge is an existing bridge on the hypervisor.
	Bridge string `json:"bridge"`
	// CIDR is the network's address range.
	CIDR netip.Prefix `json:"cidr"`
	// Gateway is the default gateway on a bridge, for nodes with a static address.
	Gateway netip.Addr `json:"gateway"`
	// DNS lists the name servers of nodes with a static address. Default: the gateway.
	DNS []netip.Addr `json:"dns"`
}

// IsOwn reports whether Keelson creates the network.
func (n LibvirtNetwork) IsOwn() bool { return n.Name == "" && n.Bridge == "" }

// IsRemote reports whether the hypervisor is reached over SSH.
func (l *Libvirt) IsRemote() bool {
	uri, err := libvirturi.Parse(l.URI)
	return err == nil && uri.Host != ""
}

// Arch is a CPU architecture, as libvirt names it.
type Arch string

// UnmarshalText also takes the names that Debian and Go use.
func (a *Arch) UnmarshalText(text []byte) error {
	return parseChoice(a, text, map[string]Arch{"amd64": "x86_64", "x86-64": "x86_64", "arm64": "aarch64"}, "x86_64", "aarch64")
}

// Graphics is a remote display protocol, or none.
type Graphics string

// UnmarshalText reads spice, vnc or none.
func (g *Graphics) UnmarshalText(text []byte) error {
	return parseChoice(g, text, map[string]Graphics{"false": "none", "no": "none", "off": "none"}, "spice", "vnc", "none")
}

var (
	compressedImage = regexp.MustCompile(`\.(xz|gz|bz2|zst|zip|tar|iso)$`)
	interfaceName   = regexp.MustCompile(`^[\w.-]{1,15}$`)
)

func (l *Libvirt) check(c *checker, getenv func(string) string) {
	at := keyPath("libvirt")
	origin := ""
	if l.URI == "" {
		l.URI, origin = cmp.Or(getenv("LIBVIRT_DEFAULT_URI"), "qemu:///system"), " (from LIBVIRT_DEFAULT_URI)"
	}
	if _, err := libvirturi.Parse(l.URI); err != nil {
		c.Fault(at.Key("uri"), "%q%s %v", hideUserinfo(l.URI), origin, err)
	}
	l.Pool = cmp.Or(l.Pool, "default")
	if l.Graphics == "none" {
		l.Graphics = ""
	}
	if strings.ContainsFunc(string(l.GuestPassword), unicode.IsControl) {
		c.Fault(at.Key("guestPassword"), "holds a line end or another control character, which cannot be typed at a login; set it again without that")
	}
	shared := LibvirtNode{Image: l.Image, ImageChecksum: l.ImageChecksum, ImageVolume: l.ImageVolume}
	// The section may have no image. checkNode then requires one of each node.
	if shared != (LibvirtNode{}) {
		shared.check(c, locator(keyPath).below("libvirt"))
		l.Image, l.ImageChecksum = shared.Image, shared.ImageChecksum
	}
	l.Network.check(c, at.Key("network"))
}

const giveImage = "give the URL or file of a cloud image, or name an imageVolume"

func (l *LibvirtNode) check(c *checker, at locator) {
	if c.Given(at("imageVolume"), l.ImageVolume != "") {
		c.refuse(at("image"), l.Image != "", "cannot be used beside imageVolume")
		c.refuse(at("imageChecksum"), l.ImageChecksum != "", "is not checked for an imageVolume")
		return
	}
	c.require(at("image"), l.Image != "", giveImage)
	l.Image = strings.TrimPrefix(l.Image, "file://")
	if strings.Contains(l.Image, "://") {
		c.checkURL(at("image"), l.Image, "https", "http")
	}
	if file, _, _ := strings.Cut(strings.ToLower(l.Image), "?"); compressedImage.MatchString(file) {
		c.Fault(at("image"), "%q is an archive or installer; use a cloud image in qcow2 or raw form", hideUserinfo(l.Image))
	}
	c.checkChecksum(at("imageChecksum"), &l.ImageChecksum)
}

func (n *LibvirtNetwork) check(c *checker, at path) {
	if n.CIDR.IsValid() {
		c.checkPrefixLength(at.Key("cidr"), n.CIDR, 8, 29)
	}
	switch {
	case c.Given(at.Key("bridge"), n.Bridge != ""):
		c.refuse(at.Key("name"), n.Name != "", "cannot be used beside bridge")
		if !interfaceName.MatchString(n.Bridge) {
			c.Fault(at.Key("bridge"), "%q is not an interface name; write one such as br0", n.Bridge)
		}
		c.checkHostIn(at.Key("gateway"), n.Gateway, n.CIDR, netip.Addr{})
	case n.Name == "" && n.CIDR.IsValid():
		first := n.CIDR.Addr().Next()
		if n.Gateway.IsValid() && n.Gateway != first {
			c.Fault(at.Key("gateway"), "%s cannot be the gateway of a NAT network, where the hypervisor takes %s; remove it, or name a bridge", n.Gateway, first)
		}
		n.Gateway = first
	case c.IsUnknown(at.Key("cidr")):
	default:
		n.Name = cmp.Or(n.Name, "default")
		c.refuse(at.Key("gateway"), n.Gateway.IsValid(), "comes from the existing network's DHCP server")
		c.refuse(at.Key("dns"), n.DNS != nil, "comes from the existing network's DHCP server")
	}
	if len(n.DNS) == 0 && n.Gateway.IsValid() {
		n.DNS = []netip.Addr{n.Gateway}
	}
}

func (l *Libvirt) checkNode(c *checker, n *Node, _ string) {
	network, at := l.Network, keyPath("libvirt", "network")
	c.checkHostIn(n.at("address"), n.Address.IP, network.CIDR, network.Gateway)
	n.checkCreatedUser(c)
	if n.Libvirt != nil {
		n.Libvirt.check(c, locator(n.at).below("libvirt"))
	} else if !c.Given(keyPath("libvirt", "imageVolume"), l.ImageVolume != "") && !c.IsUnknown(n.at("libvirt")) {
		c.require(keyPath("libvirt", "image"), l.Image != "", giveImage)
	}
	if network.Bridge == "" {
		return
	}
	c.require(n.at("address"), n.Address != Address{}, "nothing allocates addresses on a bridge: write one, or dhcp, or add a netbox section")
	if n.Address.isFixed() {
		c.require(at.Key("cidr"), network.CIDR.IsValid(), "a fixed address on a bridge needs the network's range")
		c.require(at.Key("gateway"), network.Gateway.IsValid(), "a fixed address on a bridge needs the network's router")
	}
}

func (l *Libvirt) ranges() []addressRange {
	return []addressRange{{at: keyPath("libvirt", "network", "cidr"), prefix: l.Network.CIDR, lan: !l.Network.IsOwn()}}
}

func (l *Libvirt) checkFleet(c *checker, cfg *Config) {
	l.checkAPI(c, cfg)
	l.checkRoom(c, len(cfg.NodesOn(ProviderLibvirt)))
}

// checkAPI only warns: most libvirt networks are NAT, but the stack file does not show whether this one is.
func (l *Libvirt) checkAPI(c *checker, cfg *Config) {
	if cfg.apiUser() == "" || !l.IsRemote() || l.Network.Name == "" || cfg.K3s.ProxyURL != "" || cfg.K3s.APIHost != "" {
		return
	}
	if slices.ContainsFunc(cfg.Servers(), func(n Node) bool { return n.Provider == ProviderLibvirt }) {
		c.Warn(cfg.apiUser(), "needs a route from here into the remote hypervisor's network %q; if that is behind NAT, set k3s.proxyUrl", l.Network.Name)
	}
}

// checkRoom checks that the stack's own network has an address for each of its nodes.
func (l *Libvirt) checkRoom(c *checker, nodes int) {
	const reserved = 3 // The network, its gateway and its broadcast address.
	if cidr := l.Network.CIDR; l.Network.IsOwn() && cidr.IsValid() {
		if room := 1<<(32-cidr.Bits()) - reserved; nodes > room {
			c.Fault(keyPath("libvirt", "network", "cidr"), "%s has room for %d of the %d nodes; use a wider range", cidr, room, nodes)
		}
	}
}
