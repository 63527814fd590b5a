package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// NetBox allocates an address to each node that has none, on Proxmox VE and on a libvirt bridge.
type NetBox struct {
	// URL is NetBox's base URL, with or without /api. Required.
	URL string `json:"url"`
	// Token is an API token with write enabled. Its user needs permission to view prefixes, and to view, add, change and delete IP addresses.
	// Required.
	Token Secret `json:"token"`
	// CACertificate is the CA certificate that verifies NetBox, in PEM. Default: the system's CAs.
	CACertificate Text `json:"caCertificate"`
	// Insecure accepts any certificate.
	Insecure bool `json:"insecure"`
	// Prefix is the NetBox prefix to allocate from. It must exist, and be within the nodes' network. Required.
	Prefix netip.Prefix `json:"prefix"`
	// VRF is the name of the prefix's VRF. Default: the global table, or else the only VRF with that prefix.
	VRF string `json:"vrf"`
	// Retain keeps a node's IP address in NetBox when the node is removed. A node can then be removed while NetBox is unreachable.
	Retain bool `json:"retain"`
}

var netboxToken = regexp.MustCompile(`^[!-~]+$`)

func (n *NetBox) check(c *checker) {
	at := keyPath("netbox")
	n.URL = strings.TrimSuffix(strings.TrimRight(n.URL, "/"), "/api")
	if c.require(at.Key("url"), n.URL != "", "give the address of NetBox, such as https://netbox.example.com") {
		parsed := c.checkURL(at.Key("url"), n.URL, "https", "http")
		switch {
		case parsed == nil:
		case parsed.RawQuery != "" || parsed.Fragment != "":
			c.Fault(at.Key("url"), "is the address of a page in NetBox; give its base URL, such as %s://%s", parsed.Scheme, parsed.Host)
		case parsed.Scheme == "http":
			c.Warn(at.Key("url"), "%s gets the token unencrypted; use https", n.URL)
		}
	}
	n.checkToken(c, at.Key("token"))
	if n.CACertificate != "" {
		c.refuse(at.Key("insecure"), n.Insecure, "would leave caCertificate unused")
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(n.CACertificate)) {
			c.Fault(at.Key("caCertificate"), "holds no certificate; give the text from BEGIN CERTIFICATE to END CERTIFICATE, not a file's name")
		}
	}
	if c.require(at.Key("prefix"), n.Prefix.IsValid(), "name the prefix in NetBox that addresses come from, such as 192.168.20.0/24") {
		c.checkPrefixLength(at.Key("prefix"), n.Prefix, 8, 30)
	}
}

func (n *NetBox) checkToken(c *checker, at path) {
	// NetBox shows a new token as a whole header.
	token := strings.TrimSpace(string(n.Token))
	for _, word := range []string{"Authorization: ", "Bearer ", "Token "} {
		token = strings.TrimPrefix(token, word)
	}
	n.Token = Secret(token)
	c.require(at, token != "", "set an API token with `pulumi config set --secret --path keelson:netbox.token`")
	if !netboxToken.MatchString(token) {
		c.Fault(at, "holds a space or a character that no token has; set it again as NetBox has shown it")
	}
}

// servedNetwork returns the network in which a provider's nodes can have addresses from NetBox, and its key.
func (cfg *Config) servedNetwork(provider Provider) (at path, cidr netip.Prefix, isServed bool) {
	switch {
	case provider == ProviderProxmox && cfg.Proxmox != nil:
		return keyPath("proxmox", "network"), cfg.Proxmox.Network.CIDR, true
	case provider == ProviderLibvirt && cfg.Libvirt != nil && cfg.Libvirt.Network.Bridge != "":
		return keyPath("libvirt", "network"), cfg.Libvirt.Network.CIDR, true
	}
	return "", cidr, false
}

// leaveToNetBox marks a node whose address NetBox is to allocate.
func (cfg *Config) leaveToNetBox(c *checker, n *Node) {
	_, _, isServed := cfg.servedNetwork(n.Provider)
	hasSection := c.Given("netbox", cfg.NetBox != nil)
	n.Address.NetBox = isServed && hasSection && !c.Given(n.at("address"), n.Address != Address{})
}

// checkNetBox checks that the prefix is within the network of each node that gets an address from it.
func (cfg *Config) checkNetBox(c *checker) {
	if cfg.NetBox == nil {
		return
	}
	servesAny := false
	for _, provider := range Providers() {
		at, cidr, isServed := cfg.servedNetwork(provider)
		servesAny = servesAny || isServed || c.IsUnknown(path(provider)) || c.IsUnknown(keyPath(string(provider), "network", "bridge"))
		if !slices.ContainsFunc(cfg.NodesOn(provider), func(n Node) bool { return n.Address.NetBox }) {
			continue
		}
		if prefix := cfg.NetBox.Prefix; prefix.IsValid() && cidr.IsValid() && (prefix.Bits() < cidr.Bits() || !cidr.Contains(prefix.Addr())) {
			c.Fault(keyPath("netbox", "prefix"), "%s is not within %s of %s; use that range, or a part of it", prefix, cidr, at.Key("cidr"))
		}
		if provider == ProviderProxmox && cfg.Proxmox.Network.DHCP {
			c.Fault(at.Key("dhcp"), "is true, but the DHCP server has no reservation for an address that NetBox has just allocated; "+
				"remove it, or give each node an address")
		}
	}
	if !servesAny {
		c.Conflict("netbox", "allocates addresses only on Proxmox VE and on a libvirt bridge, and the file has neither; remove it")
	}
}

// SetAddress fills in the address that NetBox has allocated to a machine.
func (cfg *Config) SetAddress(name string, ip netip.Addr) {
	for _, nodes := range [][]Node{cfg.Nodes, cfg.PlainMachines} {
		if i := slices.IndexFunc(nodes, func(n Node) bool { return n.Name == name }); i >= 0 && nodes[i].Address.NetBox {
			nodes[i].Address.IP = ip
		}
	}
}

// NamedAddresses returns the addresses that the stack file uses, and that NetBox therefore must not allocate.
func (cfg *Config) NamedAddresses() []netip.Addr {
	return slices.SortedFunc(maps.Keys(cfg.reservedAddresses()), netip.Addr.Compare)
}

// reservedAddresses maps each of those addresses to a description of its use.
func (cfg *Config) reservedAddresses() map[netip.Addr]string {
	owners := cfg.addressOwners()
	owners[cfg.K3s.VIP] = "the virtual IP"
	// NetBox offers these two where the prefix is a pool, or a part of the network.
	for _, provider := range Providers() {
		if _, cidr, _ := cfg.servedNetwork(provider); cidr.IsValid() {
			owners[cidr.Addr()], owners[lastAddress(cidr)] = "the network's own address", "the network's broadcast address"
		}
	}
	delete(owners, netip.Addr{})
	return owners
}

func lastAddress(cidr netip.Prefix) netip.Addr {
	octets := cidr.Addr().As4()
	for bit := cidr.Bits(); bit < 32; bit++ {
		octets[bit/8] |= 0x80 >> (bit % 8)
	}
	return netip.AddrFrom4(octets)
}

// CheckAllocated refuses a stack file that now uses an address which NetBox has allocated to a node.
func (cfg *Config) CheckAllocated() error {
	var faults []error
	owners := cfg.reservedAddresses()
	for _, n := range cfg.Machines() {
		if owner := owners[n.Address.IP]; n.Address.NetBox && owner != "" {
			faults = append(faults, fmt.Errorf("%s:nodes: %s has the address %s from NetBox, which is now also %s; use another address for that",
				Namespace, n.Name, n.Address.IP, owner))
		}
	}
	return errors.Join(faults...)
}
