package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/keelson/keelson/internal/portrange"
	"github.com/keelson/keelson/internal/sorted"
)

// OCIProtocol is what a port carries.
type OCIProtocol string

// The protocols.
const (
	OCITCP       OCIProtocol = "tcp"
	OCIUDP       OCIProtocol = "udp"
	OCITCPAndUDP OCIProtocol = "both"
)

// UnmarshalText reads a protocol, also by Oracle's name.
func (p *OCIProtocol) UnmarshalText(text []byte) error {
	return parseChoice(p, text, map[string]OCIProtocol{"tcp_and_udp": OCITCPAndUDP}, OCITCP, OCIUDP, OCITCPAndUDP)
}

// HasTCP is also true of the zero value.
func (p OCIProtocol) HasTCP() bool { return p != OCIUDP }

// HasUDP reports whether datagrams pass.
func (p OCIProtocol) HasUDP() bool { return p == OCIUDP || p == OCITCPAndUDP }

// OCIPort opens a port, or a range of ports, on the nodes.
type OCIPort struct {
	// Port is the port, or the first of a range. Required.
	Port int `json:"port"`
	// EndPort is the last port of a range. Default: port.
	EndPort *int `json:"endPort"`
	// Protocol is the protocol to allow. Default: tcp.
	Protocol OCIProtocol `json:"protocol"`
	// Sources lists the CIDRs that may connect. Default: everyone.
	Sources []netip.Prefix `json:"sources"`
}

// Ports returns the range from Port to EndPort.
func (p OCIPort) Ports() portrange.Range {
	return portrange.Range{First: p.Port, Last: *cmp.Or(p.EndPort, &p.Port), TCP: p.Protocol.HasTCP(), UDP: p.Protocol.HasUDP()}
}

// rules counts security rules, each of which has one protocol and one source.
func (p OCIPort) rules() int {
	if p.Protocol == OCITCPAndUDP {
		return 2 * max(len(p.Sources), 1)
	}
	return max(len(p.Sources), 1)
}

// check reports whether all of the port's keys are known and valid.
func (p *OCIPort) check(c *checker, at path, remedy string) bool {
	p.Protocol = cmp.Or(p.Protocol, OCITCP)
	c.require(at.Key("port"), p.Port != 0, remedy)
	c.checkRange(at.Key("port"), p.Port, 1, maxPort)
	if p.EndPort != nil && !c.IsUnknown(at.Key("port")) {
		c.checkRange(at.Key("endPort"), *p.EndPort, p.Port, maxPort)
	}
	if p.Sources != nil && len(p.Sources) == 0 {
		c.Fault(at.Key("sources"), "[] names no range, and without one the port is open to everyone; list the ranges, or remove the port")
	}
	for i, source := range p.Sources {
		if source.Addr().IsUnspecified() && source.IsSingleIP() {
			c.Fault(at.Key("sources").Index(i), "%s admits nobody; write 0.0.0.0/0 for everyone, or list your own ranges", source)
		}
	}
	return p.isKnown(c, at)
}

func (p OCIPort) isKnown(c *checker, at path) bool {
	isUnknown := func(key string) bool { return c.IsUnknown(at.Key(key)) }
	return !slices.ContainsFunc([]string{"port", "endPort", "protocol", "sources"}, isUnknown) && !slices.Contains(p.Sources, netip.Prefix{})
}

// adminPortIn returns SSH's or the API's port if a range holds it, or 0.
func adminPortIn(ports portrange.Range) int {
	for _, port := range []int{defaultSSHPort, kubernetesAPIPort} {
		if ports.Holds(port) {
			return port
		}
	}
	return 0
}

func (o *OCI) checkPorts(c *checker, section path) {
	for _, name := range sorted.Keys(o.Ports) {
		port, at := o.Ports[name], section.Key(name)
		c.checkName(at, name, maxLabelLength)
		isKnown := port.check(c, at, "give the port, such as 8080; for a range also its endPort")
		if admin := adminPortIn(port.Ports()); isKnown && port.Protocol.HasTCP() && admin != 0 {
			c.Fault(at.Key("port"), "%s would open %d, which is for oci.adminCidrs alone; leave that port out", port.Ports(), admin)
		}
		o.Ports[name] = port
	}
}

// These are Oracle's limits. A list's is for ingress alone, and a group's for both directions.
const maxListRules, maxGroupRules = 200, 120

// checkRuleRoom counts the rules of a network's security list, or of the group that stands in for it in an existing subnet.
func (o *OCI) checkRuleRoom(c *checker, section path) {
	// Keelson's own are one for each of four ranges and one for path MTU discovery. A list has four for the overlay, and a group one for egress.
	room, holder := maxListRules-9, "a security list"
	if len(o.accountsWithSubnet()) > 0 {
		room, holder = maxGroupRules-6, "an existing subnet"
	}
	needed := 2*len(o.AdminCIDRs) + len(o.PublicPorts)
	if needed > room {
		// A security list overflows only if one of the two keys is over its own limit, which has been reported.
		if len(o.accountsWithSubnet()) > 0 {
			c.Fault(section.Key("adminCidrs"), "%d ranges and %d publicPorts need %d rules, and in an existing subnet there is room for %d; merge some ranges",
				len(o.AdminCIDRs), len(o.PublicPorts), needed, room)
		}
		return
	}
	more := 0
	for _, port := range o.Ports {
		more += port.rules()
	}
	if needed+more > room {
		c.Conflict(section.Key("ports"), "need %s, one for each source and protocol, and beside adminCidrs and publicPorts %s has room for %d; "+
			"merge some sources, or some ports into a range", plural(more, "rule"), holder, room-needed)
	}
}

// describeSources names who is admitted.
func describeSources(sources []netip.Prefix) string {
	if isEveryone(sources) {
		return "everyone"
	}
	return fmt.Sprint(sources)
}

// isEveryone also counts a range that is larger than any one organisation's, such as 0.0.0.0/1.
func isEveryone(sources []netip.Prefix) bool {
	const largestNetwork = 8
	return len(sources) == 0 || slices.ContainsFunc(sources, func(source netip.Prefix) bool { return source.Bits() < largestNetwork })
}
