package main

import (
	"hash/crc32"
	"net/netip"
	"slices"

	"github.com/keelson/keelson/lab/internal/world"
)

type vcn struct {
	resource
	CIDRBlocks []netip.Prefix `json:"cidrBlocks"`
	// CIDRBlock is the first of them.
	CIDRBlock netip.Prefix `json:"cidrBlock"`
}

func (v vcn) holds(inner netip.Prefix) bool {
	return slices.ContainsFunc(v.CIDRBlocks, func(p netip.Prefix) bool { return p.Contains(inner.Addr()) && p.Bits() <= inner.Bits() })
}

func (v vcn) overlaps(others ...netip.Prefix) bool {
	return slices.ContainsFunc(v.CIDRBlocks, func(p netip.Prefix) bool { return slices.ContainsFunc(others, p.Overlaps) })
}

var vcns = kind[vcn]{
	path: coreAPI + "/vcns", ready: available, ended: terminated,
	uses: func(in vcn) []string { return []string{in.CompartmentID} },
	save: func(_ *request, _, in *vcn) error {
		if len(in.CIDRBlocks) == 0 || slices.ContainsFunc(in.CIDRBlocks, func(p netip.Prefix) bool { return p.Bits() < 16 || p.Bits() > 30 }) {
			return invalid("a VCN needs ranges from /16 to /30, not %v", in.CIDRBlocks)
		}
		in.CIDRBlock = in.CIDRBlocks[0]
		return nil
	},
}

// inVCN holds the members that the parts of a network share.
type inVCN struct {
	resource
	VCNID string `json:"vcnId"`
}

func (in inVCN) ids(more ...string) []string { return append(more, in.CompartmentID, in.VCNID) }

// sameVCN refuses objects that belong to another VCN.
func (r *request) sameVCN(vcnID string, ids ...string) error {
	for _, id := range ids {
		if found := r.Objects[id]; found == nil || !slices.Contains(found.Uses, vcnID) {
			return invalid("%s is not in the VCN %s", id, vcnID)
		}
	}
	return nil
}

type subnet struct {
	inVCN
	CIDRBlock       netip.Prefix `json:"cidrBlock"`
	RouteTableID    string       `json:"routeTableId"`
	SecurityListIDs []string     `json:"securityListIds"`
	IsPrivate       bool         `json:"prohibitPublicIpOnVnic"`
}

func (s subnet) parts() []string { return append([]string{s.RouteTableID}, s.SecurityListIDs...) }

var subnets = kind[subnet]{
	path: coreAPI + "/subnets", ready: available, ended: terminated,
	updatable: []string{"cidrBlock", "routeTableId", "securityListIds"},
	uses:      func(in subnet) []string { return in.ids(in.parts()...) },
	save: func(r *request, was, in *subnet) error {
		if !get[vcn](r.cloud, in.VCNID).holds(in.CIDRBlock) {
			return invalid("%s is outside the VCN", in.CIDRBlock)
		}
		if was == nil && r.hasSubnet(in.VCNID) || was != nil && was.CIDRBlock != in.CIDRBlock {
			return invalid("in the lab a VCN has one subnet, which keeps its range")
		}
		return r.sameVCN(in.VCNID, in.parts()...)
	},
}

func (c *cloud) hasSubnet(vcnID string) bool {
	for _, s := range all[subnet](c) {
		if s.VCNID == vcnID {
			return true
		}
	}
	return false
}

// allocate validates a requested address, or else picks a free one. Like Oracle, it does not pick the lowest.
func (r *request) allocate(subnetID string, wanted netip.Addr) (netip.Addr, error) {
	cidr := get[subnet](r.cloud, subnetID).CIDRBlock
	interfaces := r.interfaces(subnetID)
	isFree := func(address netip.Addr) bool {
		isReserved := !cidr.Contains(address.Prev().Prev()) || !cidr.Contains(address.Next())
		return !isReserved && !slices.ContainsFunc(interfaces, func(n world.VNIC) bool { return n.Private == address })
	}
	if wanted.IsValid() {
		if !isFree(wanted) {
			return wanted, invalid("the address %s is in use, reserved, or outside %s", wanted, cidr)
		}
		return wanted, nil
	}
	size := 1 << (32 - cidr.Bits())
	for i := range size {
		if address := world.NthAddress(cidr, (int(crc32.ChecksumIEEE([]byte(r.id)))+i)%size); isFree(address) {
			return address, nil
		}
	}
	return wanted, invalid("%s has no address left", cidr)
}

type internetGateway struct {
	inVCN
	IsEnabled bool `json:"isEnabled"`
}

var internetGateways = kind[internetGateway]{
	path: coreAPI + "/internetGateways", ready: available, ended: terminated,
	updatable: []string{"isEnabled"},
	uses:      func(in internetGateway) []string { return in.ids() },
}

type routeTable struct {
	inVCN
	RouteRules []routeRule `json:"routeRules"`
}

type routeRule struct {
	Destination     netip.Prefix `json:"destination"`
	DestinationType string       `json:"destinationType"`
	NetworkEntityID string       `json:"networkEntityId"`
	RouteType       string       `json:"routeType"`
}

func (t routeTable) gateways() (ids []string) {
	for _, rule := range t.RouteRules {
		ids = append(ids, rule.NetworkEntityID)
	}
	return ids
}

var routeTables = kind[routeTable]{
	path: coreAPI + "/routeTables", ready: available, ended: terminated,
	updatable: []string{"routeRules"},
	uses:      func(in routeTable) []string { return in.ids(in.gateways()...) },
	save: func(r *request, _, in *routeTable) error {
		for i, rule := range in.RouteRules {
			if rule.Destination.Bits() >= 16 && get[vcn](r.cloud, in.VCNID).overlaps(rule.Destination) {
				return invalid("%s is inside the VCN, and cannot be routed to a gateway", rule.Destination)
			}
			in.RouteRules[i].DestinationType = cidrBlock
			in.RouteRules[i].RouteType = "STATIC"
		}
		return r.sameVCN(in.VCNID, in.gateways()...)
	},
}

type publicIP struct {
	resource
	Lifetime  string     `json:"lifetime"`
	IPAddress netip.Addr `json:"ipAddress"`
	// PrivateIPID is what it is assigned to. An update with an empty one unassigns it.
	PrivateIPID string `json:"privateIpId,omitempty"`
	// AssignedEntityID says the same, and cannot be changed.
	AssignedEntityID string `json:"assignedEntityId,omitempty"`
}

var publicIPs = kind[publicIP]{
	path: coreAPI + "/publicIps", ready: available, ended: terminated,
	updatable: []string{"privateIpId"},
	uses:      func(in publicIP) []string { return []string{in.CompartmentID} },
	save: func(r *request, _, in *publicIP) error {
		if in.Lifetime != "RESERVED" {
			return invalid("a public IP that is made on its own is RESERVED, not %q", in.Lifetime)
		}
		if in.PrivateIPID != "" && !r.owns(balancerOf(in.PrivateIPID)) {
			return notFound(in.PrivateIPID)
		}
		in.IPAddress = r.publicAddress(r.id)
		return nil
	},
	view: func(_ *cloud, _ string, address *publicIP) {
		if address.PrivateIPID != "" {
			address.LifecycleState = "ASSIGNED"
			address.AssignedEntityID = address.PrivateIPID
		}
	},
}

func (c *cloud) publicAddress(id string) netip.Addr {
	return world.NthAddress(world.PublicRange, c.Objects[id].Serial)
}
