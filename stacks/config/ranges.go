package config

import "net/netip"

// addressRange is a range that the stack file reserves for one purpose.
type addressRange struct {
	at     path
	prefix netip.Prefix
	// lan marks a network that exists already, and that two providers may both be plugged into.
	lan bool
}

func (cfg *Config) clusterRanges() []addressRange {
	if cfg.isPlainOnly() {
		return nil
	}
	return []addressRange{
		{at: keyPath("k3s", "podCidr"), prefix: cfg.K3s.PodCIDR},
		{at: keyPath("k3s", "serviceCidr"), prefix: cfg.K3s.ServiceCIDR},
	}
}

// Networks returns the ranges that the provider sections name for their machines.
func (cfg *Config) Networks() (networks []netip.Prefix) {
	for _, section := range cfg.sortedSections() {
		for _, r := range section.ranges() {
			if r.prefix.IsValid() {
				networks = append(networks, r.prefix)
			}
		}
	}
	return networks
}

func (cfg *Config) checkRanges(c *checker) {
	ranges := cfg.clusterRanges()
	for _, section := range cfg.sortedSections() {
		ranges = append(ranges, section.ranges()...)
	}
	for i, later := range ranges {
		for _, earlier := range ranges[:i] {
			if later.prefix.Overlaps(earlier.prefix) && (!later.lan || !earlier.lan) && !c.IsUnknown(earlier.at) {
				c.Conflict(later.at, "%s overlaps %s of %s; move one of them", later.prefix, earlier.prefix, earlier.at)
			}
		}
	}
}

func (cfg *Config) checkNodeAddresses(c *checker) {
	for _, n := range cfg.Machines() {
		for _, reserved := range cfg.clusterRanges() {
			if reserved.prefix.Contains(n.Address.IP) && !c.IsUnknown(reserved.at) {
				c.Fault(n.at("address"), "%s is in %s of %s; move that range", n.Address.IP, reserved.prefix, reserved.at)
			}
		}
	}
}

func (c *checker) defaultRange(at path, prefix netip.Prefix, fallback string, widest, narrowest int) netip.Prefix {
	if prefix.IsValid() && c.checkPrefixLength(at, prefix, widest, narrowest) {
		return prefix
	}
	return netip.MustParsePrefix(fallback)
}

func (c *checker) checkPrefixLength(at path, prefix netip.Prefix, widest, narrowest int) bool {
	fits := prefix.Bits() >= widest && prefix.Bits() <= narrowest
	if !fits {
		c.Fault(at, "%s is too wide or too narrow; use a prefix from /%d to /%d", prefix, widest, narrowest)
	}
	return fits
}

// checkHostIn checks that a fixed address is one that a host in the network can have.
func (c *checker) checkHostIn(at path, ip netip.Addr, network netip.Prefix, gateway netip.Addr) {
	switch {
	case !ip.IsValid() || !network.IsValid():
	case !network.Contains(ip):
		c.Fault(at, "%s is outside the network %s; use an address inside it", ip, network)
	case ip == network.Addr() || !network.Contains(ip.Next()):
		c.Fault(at, "%s is the first or last address of %s, which no host can have; use one between them", ip, network)
	case ip == gateway:
		c.Fault(at, "%s is the network's gateway; use another address", ip)
	}
}
