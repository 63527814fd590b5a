package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"slices"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/lab/internal/world"
)

// createExisting reads a list of world.ExistingResources, and creates them as their owner would have.
// It neither changes a resource that exists, nor recreates one that was deleted.
func (o *oracle) createExisting(ctx context.Context, input io.Reader) error {
	var accounts []world.ExistingResources
	if err := json.NewDecoder(input).Decode(&accounts); err != nil {
		return err
	}
	return o.change(ctx, func(c *cloud) error {
		var owners, withNewNetwork []*owner
		for _, existing := range accounts {
			existing.CompartmentID = cmp.Or(existing.CompartmentID, existing.TenancyID)
			own := &owner{ExistingResources: existing, request: request{cloud: c, oracle: o, caller: caller{existing.TenancyID, o.tenancy(existing.TenancyID)}}}
			owners = append(owners, own)
			if own.SubnetID != "" && !c.knows(own.SubnetID) {
				own.addNetwork(accounts)
				withNewNetwork = append(withNewNetwork, own)
			}
			own.addContents()
			if own.err != nil {
				return own.err
			}
		}
		if len(owners) == 2 && len(withNewNetwork) > 0 {
			if err := peer(owners[0], owners[1]); err != nil {
				return err
			}
		}
		if !slices.ContainsFunc(accounts, func(existing world.ExistingResources) bool { return len(existing.Hosts) > 0 }) {
			return nil
		}
		// A host that was wiped has lost its interface, although the cloud is the same.
		return o.hardware().Rewire(ctx, nil, c.topology())
	})
}

func (c *cloud) knows(id string) bool { return c.Objects[id] != nil || c.Ended[id] != nil }

// owner creates one account's objects through the API's own handlers. After the first error it does nothing.
type owner struct {
	world.ExistingResources
	request
	err error
}

// add returns the new object's ID, which is the given one unless that is empty.
func (o *owner) add(create handler, id string, details members) string {
	if o.err != nil {
		return ""
	}
	details["compartmentId"] = o.CompartmentID
	o.id = id
	if o.body, o.err = json.Marshal(details); o.err == nil {
		_, o.err = create(&o.request)
	}
	return o.id
}

// addNetwork allows all traffic from the accounts' own ranges, and SSH and the API from the administrators. The stack must open the rest.
func (o *owner) addNetwork(accounts []world.ExistingResources) {
	var ingress []members
	for _, existing := range accounts {
		ingress = append(ingress, members{"protocol": "all", "source": existing.CIDR})
	}
	for _, source := range o.AdminCIDRs {
		for _, port := range []int{22, 6443} {
			ingress = append(ingress, members{"protocol": "6", "source": source, "tcpOptions": members{"destinationPortRange": members{"min": port, "max": port}}})
		}
	}
	const everywhere = "0.0.0.0/0"
	network := o.add(vcns.create, "", members{"cidrBlocks": []netip.Prefix{o.CIDR}})
	gateway := o.add(internetGateways.create, "", members{"vcnId": network, "isEnabled": true})
	table := o.add(routeTables.create, "", members{"vcnId": network, "routeRules": []members{{"destination": everywhere, "networkEntityId": gateway}}})
	list := o.add(securityLists.create, "", members{
		"vcnId": network, "ingressSecurityRules": ingress, "egressSecurityRules": []members{{"protocol": "all", "destination": everywhere}},
	})
	o.add(subnets.create, o.SubnetID, members{"vcnId": network, "cidrBlock": o.CIDR, "routeTableId": table, "securityListIds": []string{list}})
}

func (o *owner) addContents() {
	for _, id := range o.PublicIPs {
		if !o.knows(id) {
			o.add(publicIPs.create, id, members{"lifetime": "RESERVED"})
		}
	}
	for _, id := range o.BackupPolicies {
		if !o.knows(id) {
			o.add(backupPolicies.create, id, members{"displayName": "the owner's"})
		}
	}
	domains := o.domains()
	for _, id := range sorted.Keys(o.Volumes) {
		if !o.knows(id) {
			o.add(volumes.create, id, members{"availabilityDomain": domains[min(o.Volumes[id], len(domains))-1].Name, "sizeInGBs": leastVolumeGBs})
		}
	}
	for _, host := range o.Hosts {
		if o.err == nil && has[subnet](o.cloud, o.SubnetID) && !o.hasHad(host) {
			o.err = o.addHost(host)
		}
	}
}

func (o *owner) hasHad(host world.ExistingInstance) bool {
	for _, ended := range o.Ended {
		if ended.Container == host.Private.String() {
			return true
		}
	}
	return slices.ContainsFunc(o.interfaces(o.SubnetID), func(n world.VNIC) bool { return n.Private == host.Private })
}

// addHost records a running instance. The lab boots it, as it does any existing host.
func (o *owner) addHost(host world.ExistingInstance) error {
	if _, err := o.allocate(o.SubnetID, host.Private); err != nil {
		return fmt.Errorf("%s: %w", host.Name, err)
	}
	o.Serial++
	o.id = ocid[instance](o.Serial)
	o.Objects[o.id] = &object{Kind: kindOf[instance](), Tenancy: o.tenancyID, Serial: o.Serial, Container: host.Private.String()}
	in := instance{
		resource:           resource{ID: o.id, CompartmentID: o.CompartmentID, DisplayName: host.Name, LifecycleState: running},
		AvailabilityDomain: o.domains()[0].Name, Shape: ampereShape,
	}
	o.put(o.id, in)
	primary := vnic{resource: attachedTo[vnic](o.cloud, in), SubnetID: o.SubnetID, PrivateIP: host.Private, PublicIP: host.Public, IsPrimary: true}
	o.addAttached(kindOf[vnic](), primary.ID, primary, []string{o.SubnetID})
	boot := bootVolume{attachedTo[bootVolume](o.cloud, in), leastVolumeGBs}
	o.addAttached(kindOf[bootVolume](), boot.ID, boot, nil)
	return nil
}

// peer joins two existing networks, and routes each one's range to the other.
func peer(a, b *owner) error {
	if !has[subnet](a.cloud, a.SubnetID) || !has[subnet](b.cloud, b.SubnetID) {
		return nil
	}
	var gateways []localPeeringGateway
	for _, ends := range [][2]*owner{{a, b}, {b, a}} {
		own := ends[0]
		network := get[subnet](own.cloud, own.SubnetID)
		gateway := own.add(peeringGateways.create, "", members{"vcnId": network.VCNID})
		if own.err != nil {
			return own.err
		}
		gateways = append(gateways, get[localPeeringGateway](own.cloud, gateway))

		table := get[routeTable](own.cloud, network.RouteTableID)
		table.RouteRules = append(table.RouteRules, routeRule{ends[1].CIDR, cidrBlock, gateway, "STATIC"})
		own.put(table.ID, table)
		own.Objects[table.ID].Uses = routeTables.uses(table)
	}
	a.link(gateways[0], gateways[1])
	a.link(gateways[1], gateways[0])
	return nil
}
