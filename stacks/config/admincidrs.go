package config

import "net/netip"

// maxHostAdminCIDRs bounds an update's time: ufw takes each range as a command of its own.
const maxHostAdminCIDRs = 100

func (c *checker) checkAdminCIDRs(at path, ranges []netip.Prefix) {
	if ranges != nil && len(ranges) == 0 {
		c.Fault(at, "[] names no range, and without one the API is open to everyone; list the ranges that you run pulumi and kubectl from")
	}
	if len(ranges) > maxHostAdminCIDRs {
		c.Fault(at, "%d ranges are too many for a host's firewall; merge them into at most %d", len(ranges), maxHostAdminCIDRs)
	}
	for i, cidr := range ranges {
		if cidr.Addr().IsUnspecified() && cidr.IsSingleIP() {
			c.Fault(at.Index(i), "%s admits nobody; write 0.0.0.0/0 for everyone, or list your own ranges", cidr)
		}
	}
}
