package main

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/keelson/keelson/lab/internal/world"
)

// host names the container of an instance, its VNIC, or a balancer.
func (c *cloud) host(id string) string {
	return cmp.Or(c.Objects[id].Container, fmt.Sprint("oci-", c.Objects[id].Serial))
}

// topology returns the networks that the kernel must have for this state.
func (c *cloud) topology() (networks []world.VCN) {
	for id, s := range all[subnet](c) {
		network := world.VCN{Number: c.Objects[s.VCNID].Serial, Subnet: s.CIDRBlock, Interfaces: c.interfaces(id), Routes: map[netip.Prefix]int{}}
		for _, rule := range get[routeTable](c, s.RouteTableID).RouteRules {
			gateway := get[localPeeringGateway](c, rule.NetworkEntityID)
			if get[internetGateway](c, rule.NetworkEntityID).IsEnabled {
				network.Routes[rule.Destination] = world.Internet
			} else if gateway.PeeringStatus == peered && c.hasSubnet(gateway.PeerVCN) {
				network.Routes[rule.Destination] = c.Objects[gateway.PeerVCN].Serial
			}
		}
		networks = append(networks, network)
	}
	return networks
}

func (c *cloud) interfaces(subnetID string) (found []world.VNIC) {
	lists := get[subnet](c, subnetID).SecurityListIDs
	for id, v := range all[vnic](c) {
		if v.SubnetID != subnetID {
			continue
		}
		n := world.VNIC{Container: c.host(id), Private: v.PrivateIP, Public: v.PublicIP}
		// A stopped instance must not answer, but its network namespace alone would refuse connections.
		if get[instance](c, ocid[instance](c.Objects[id].Serial)).LifecycleState != stopped {
			n.Ingress, n.Egress = c.admitted(lists, v.GroupIDs)
		}
		found = append(found, n)
	}
	for id, b := range all[networkLoadBalancer](c) {
		if b.SubnetID != subnetID {
			continue
		}
		n := world.VNIC{Container: c.host(id), Private: b.IPAddresses[0].IPAddress, Public: c.addressOf(id).IPAddress}
		n.Ingress, n.Egress = c.admitted(lists, b.GroupIDs)
		found = append(found, n)
	}
	return found
}
