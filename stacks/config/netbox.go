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

// NetBox allocates an address to each node without one, on Proxmox VE and on a libvirt bridge.
type NetBox struct {
	// URL is that of NetBox's start page, with or without /api. Required.
	URL string `json:"url"`
	// Token is an API token with write enabled. Its user must view prefixes, and view, add, change and delete IP addresses. Required.
	Token Secret `json:"token"`
	// CACertificate is the authority, in PEM, that has signed NetBox's certificate. Default: the system's authorities.
	CACertificate Text `json:"caCertificate"`
	// Insecure accepts any certificate.
	Insecure bool `json:"insecure"`
	// Prefix is one that NetBox has, within the range of the nodes' network. Required.
	Prefix netip.Prefix `json:"prefix"`
	// VRF is the name of the prefix's VRF. Default: the global table, or else the only VRF with that prefix.
	VRF string `json:"vrf"`
	// Retain leaves the record of a node that leaves in NetBox, and so lets it leave while NetBox is gone.
	Retain bool `json:"retain"`
}

var netboxToken = regexp.MustCompile(`^[!-~]+$`)

func (n *NetBox) check(c *checker) {
	at := keyPath("netbox")
	n.URL = strings.TrimSuffix(strings.TrimRight(n.URL, "/"), "/api")
	if c.require(at.key("url"), n.URL != "", "give the address of NetBox, such as https://netbox.example.com") {
		switch parsed := c.checkURL(at.key("url"), n.URL, "https", "http"); {
		case parsed == nil:
		case parsed.RawQuery != "" || parsed.Fragment != "":
			c.fault(at.key("url"), "is the address of a page in NetBox; give that of its start page, such as %s://%s", parsed.Scheme, parsed.Host)
		case parsed.Scheme == "http":
			c.warn(at.key("url"), "%s gets the token unencrypted; use https", n.URL)
		}
	}
	n.checkToken(c, at.key("token"))
	if n.CACertificate != "" {
		c.refuse(at.key("insecure"), n.Insecure, "would leave caCertificate unused")
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(n.CACertificate)) {
			c.fault(at.key("caCertificate"), "holds no certificate; give the text from BEGIN CERTIFICATE to END CERTIFICATE, not a file's name")
		}
	}
	if c.require(at.key("prefix"), n.Prefix.IsValid(), "name the prefix in NetBox that addresses come from, such as 192.168.20.0/24") {
		c.checkPrefixLength(at.key("prefix"), n.Prefix, 8, 30)
	}
}

func (n *NetBox) checkToken(c *checker, at path) {
	// NetBox shows a new token as a whole header.
	token := strings.TrimSpace(string(n.Token))
	for _, word := range []string{"Authorization: ", "Bearer ", "Token "} {
		token = strings.TrimPrefix(token, word)
	}
	n.Token = Secret(token)
	if c.require(at, token != "", "set an API token with `pulumi config set --secret --path keelson:netbox.token`") && !netboxToken.MatchString(token) {
		c.fault(at, "holds a space or a character that no token has; set it again as NetBox has shown it")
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

// leaveToNetBox marks a node whose address is to come from there.
func (cfg *Config) leaveToNetBox(c *checker, n *Node) {
	_, _, isServed := cfg.servedNetwork(n.Provider)
	hasSection := c.given("netbox", cfg.NetBox != nil)
	n.Address.NetBox = isServed && hasSection && !c.given(n.at("address"), n.Address != Address{})
}

// checkNetBox holds the prefix against the networks of the nodes that draw on it.
func (cfg *Config) checkNetBox(c *checker) {
	if cfg.NetBox == nil {
		return
	}
	servesAny := false
	for _, provider := range Providers() {
		at, cidr, isServed := cfg.servedNetwork(provider)
		servesAny = servesAny || isServed || c.isUnknown(path(provider)) || c.isUnknown(keyPath(string(provider), "network", "bridge"))
		if !slices.ContainsFunc(cfg.NodesOn(provider), func(n Node) bool { return n.Address.NetBox }) {
			continue
		}
		if prefix := cfg.NetBox.Prefix; prefix.IsValid() && cidr.IsValid() && (prefix.Bits() < cidr.Bits() || !cidr.Contains(prefix.Addr())) {
			c.fault(keyPath("netbox", "prefix"), "%s is not within %s of %s; use that range, or a part of it", prefix, cidr, at.key("cidr"))
		}
		if provider == ProviderProxmox && cfg.Proxmox.Network.DHCP {
			c.fault(at.key("dhcp"), "is true, but the DHCP server has no reservation for an address that NetBox has just allocated; "+
				"take it out, or give each node an address")
		}
	}
	if !servesAny {
		c.conflict("netbox", "allocates addresses only on Proxmox VE and on a libvirt bridge, and the file has neither; take it out")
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

// NamedAddresses returns the addresses that the stack file has a use for, and that NetBox therefore must not allocate.
func (cfg *Config) NamedAddresses() []netip.Addr {
	return slices.SortedFunc(maps.Keys(cfg.reservedAddresses()), netip.Addr.Compare)
}

// reservedAddresses says what each of them belongs to.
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

// CheckAllocated refuses a stack file that has come to use an address that NetBox had allocated to a node.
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
