package main

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"

	"github.com/keelson/keelson/lab/internal/world"
)

type vcn struct {
	placed
	CIDRBlocks []netip.Prefix `json:"cidrBlocks"`
}

func (v vcn) holds(inner netip.Prefix) bool {
	return slices.ContainsFunc(v.CIDRBlocks, func(p netip.Prefix) bool { return p.Contains(inner.Addr()) && p.Bits() <= inner.Bits() })
}

func (v vcn) overlaps(others ...netip.Prefix) bool {
	return slices.ContainsFunc(v.CIDRBlocks, func(p netip.Prefix) bool { return slices.ContainsFunc(others, p.Overlaps) })
}

var vcns = kind[vcn, vcn]{
	uses: func(in vcn) []string { return []string{in.CompartmentID} },
	save: func(r *request, _ *vcn, in vcn) (vcn, error) {
		if len(in.CIDRBlocks) == 0 || slices.ContainsFunc(in.CIDRBlocks, func(p netip.Prefix) bool { return p.Bits() < 16 || p.Bits() > 30 }) {
			return in, invalid("a VCN needs ranges from /16 to /30, not %v", in.CIDRBlocks)
		}
		for id, s := range all[subnet](r.cloud) {
			if s.VCNID == r.id && !in.holds(s.CIDRBlock) {
				return in, invalid("%v would leave out the subnet %s", in.CIDRBlocks, id)
			}
		}
		return in, nil
	},
}

type subnet struct {
	inVCN
	CIDRBlock       netip.Prefix `json:"cidrBlock"`
	RouteTableID    string       `json:"routeTableId"`
	SecurityListIDs []string     `json:"securityListIds"`
}

func (s subnet) parts() []string { return append([]string{s.RouteTableID}, s.SecurityListIDs...) }

var subnets = kind[subnet, subnet]{
	replaces: []string{"vcnId"},
	uses:     func(in subnet) []string { return in.ids(in.parts()...) },
	save: func(r *request, known *subnet, in subnet) (subnet, error) {
		if !get[vcn](r.cloud, in.VCNID).holds(in.CIDRBlock) {
			return in, invalid("%s is outside the VCN", in.CIDRBlock)
		}
		for id, other := range all[subnet](r.cloud) {
			if other.VCNID == in.VCNID && (id != r.id || known.CIDRBlock != in.CIDRBlock) {
				return in, invalid("in the lab a VCN has one subnet, which keeps its range")
			}
		}
		return in, r.sameVCN(in.VCNID, in.parts()...)
	},
}

// allocate checks an address that is asked for, or else picks one; like Oracle, not the lowest.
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
	Enabled *bool `json:"enabled,omitempty"`
}

var internetGateways = kind[internetGateway, internetGateway]{
	replaces: []string{"vcnId"},
	uses:     func(in internetGateway) []string { return in.ids() },
}

type routeTable struct {
	inVCN
	RouteRules []routeRule `json:"routeRules,omitempty"`
}

type routeRule struct {
	Destination     netip.Prefix `json:"destination"`
	DestinationType string       `json:"destinationType,omitempty"`
	NetworkEntityID string       `json:"networkEntityId"`
}

func (t routeTable) gateways() (ids []string) {
	for _, rule := range t.RouteRules {
		ids = append(ids, rule.NetworkEntityID)
	}
	return ids
}

var routeTables = kind[routeTable, routeTable]{
	replaces: []string{"vcnId"},
	uses:     func(in routeTable) []string { return in.ids(in.gateways()...) },
	save: func(r *request, _ *routeTable, in routeTable) (routeTable, error) {
		for _, rule := range in.RouteRules {
			if rule.Destination.Bits() >= 16 && get[vcn](r.cloud, in.VCNID).overlaps(rule.Destination) {
				return in, invalid("%s is inside the VCN, and cannot be routed to a gateway", rule.Destination)
			}
		}
		return in, r.sameVCN(in.VCNID, in.gateways()...)
	},
}

type publicIPArgs struct {
	placed
	Lifetime string `json:"lifetime"`
	// PrivateIPID is optional but not computed: once a refresh has seen it set, leaving it out clears it.
	PrivateIPID string `json:"privateIpId,omitempty"`
}

type publicIP struct {
	publicIPArgs
	IPAddress netip.Addr `json:"ipAddress"`
}

var publicIPs = kind[publicIPArgs, publicIP]{
	replaces: []string{"lifetime"},
	stable:   []string{"ipAddress"},
	uses:     func(in publicIPArgs) []string { return []string{in.CompartmentID} },
	save: func(r *request, known *publicIP, in publicIPArgs) (publicIP, error) {
		if in.Lifetime != "RESERVED" {
			return publicIP{}, invalid("a public IP that is made on its own is RESERVED, not %q", in.Lifetime)
		}
		if known != nil && known.PrivateIPID == in.PrivateIPID {
			in.PrivateIPID = get[publicIP](r.cloud, r.id).PrivateIPID
		}
		return publicIP{in, r.publicAddress(r.id)}, nil
	},
}

func (c *cloud) publicAddress(id string) netip.Addr {
	return world.NthAddress(world.PublicRange, c.Objects[id].Serial)
}

// host names the container of an instance or a balancer.
func (c *cloud) host(id string) string { return fmt.Sprint("oci-", c.Objects[id].Serial) }

// topology is what the kernel is to make of the cloud.
func (c *cloud) topology() (networks []world.VCN) {
	for id, s := range all[subnet](c) {
		network := world.VCN{Number: c.Objects[s.VCNID].Serial, Subnet: s.CIDRBlock, Interfaces: c.interfaces(id), Routes: map[netip.Prefix]int{}}
		for _, rule := range get[routeTable](c, s.RouteTableID).RouteRules {
			gateway := get[peeringGateway](c, rule.NetworkEntityID)
			if has[internetGateway](c, rule.NetworkEntityID) && *cmp.Or(get[internetGateway](c, rule.NetworkEntityID).Enabled, new(true)) {
				network.Routes[rule.Destination] = world.Internet
			} else if gateway.PeeringStatus == peered && c.hasSubnet(gateway.PeerVCN) {
				network.Routes[rule.Destination] = c.Objects[gateway.PeerVCN].Serial
			}
		}
		networks = append(networks, network)
	}
	return networks
}

func (c *cloud) hasSubnet(vcnID string) bool {
	for _, s := range all[subnet](c) {
		if s.VCNID == vcnID {
			return true
		}
	}
	return false
}

func (c *cloud) interfaces(subnetID string) (found []world.VNIC) {
	add := func(id string, private, public netip.Addr, groups []string) {
		ingress, egress := c.admitted(get[subnet](c, subnetID).SecurityListIDs, groups)
		found = append(found, world.VNIC{Container: c.host(id), Private: private, Public: public, Ingress: ingress, Egress: egress})
	}
	for id, i := range all[instance](c) {
		if i.CreateVNICDetails.SubnetID == subnetID {
			add(id, i.PrivateIP, i.PublicIP, nil)
		}
	}
	for id, b := range all[balancer](c) {
		if b.SubnetID == subnetID {
			_, address := c.addressOf(id)
			add(id, b.PrivateIP, address.IPAddress, b.NetworkSecurityGroupIDs)
		}
	}
	return found
}
