package oci

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/oci/core"
)

// Host is an existing machine in an account's network. The fleet only uses it as a load balancer backend.
type Host struct {
	Name, Account string
	Address       netip.Addr
	// Offline skips the check that the machine exists, because it may have been terminated.
	Offline bool
}

// existingSubnet is the result of looking up an account's SubnetID.
type existingSubnet struct {
	*core.LookupSubnetResult
	cidr netip.Prefix
}

// lookUpSubnets refuses a subnet in which the fleet could not work.
func (b *builder) lookUpSubnets() error {
	first, last := b.accounts[0], b.accounts[len(b.accounts)-1]
	if (first.SubnetID == "") != (last.SubnetID == "") {
		return errors.New("only one of the two accounts has an existing subnet, and a peering would need a route in its table; give both one, or neither")
	}
	if err := b.checkExistingSubnets(b.lookUpSubnet); err != nil {
		return err
	}
	return b.checkExistingSubnets(b.checkRoutes)
}

func (b *builder) checkExistingSubnets(check func(*account) error) error {
	var errs []error
	for _, a := range b.accounts {
		if a.SubnetID == "" {
			continue
		}
		if err := check(a); err != nil {
			errs = append(errs, fmt.Errorf("account %s: subnetId %s %w", a.Name, a.SubnetID, err))
		}
	}
	return errors.Join(errs...)
}

func (b *builder) lookUpSubnet(a *account) error {
	found, err := core.LookupSubnet(b.ctx, &core.LookupSubnetArgs{SubnetId: a.SubnetID}, pulumi.Provider(a.provider))
	if err := b.checkFound(a, found.State, err); err != nil {
		return err
	}
	cidr, _ := netip.ParsePrefix(found.CidrBlock) // A subnet without an IPv4 range fails the range check below.
	switch {
	case b.stored.withID("Vcn", found.VcnId) != "":
		return errors.New("is in a network that this stack has created, and would delete once it is no longer the account's own; remove subnetId")
	case !a.CIDR.Contains(cidr.Addr()) || cidr.Bits() < a.CIDR.Bits():
		return fmt.Errorf("has the range %s, which the account's cidr %s does not hold; set cidr to the range of the subnet's VCN", found.CidrBlock, a.CIDR)
	case found.ProhibitPublicIpOnVnic && b.createsIn(a):
		return errors.New("is a private subnet, and nodes and load balancers need public addresses; name a public subnet of that VCN")
	}
	a.existing = &existingSubnet{found, cidr}
	return nil
}

// checkFound turns the lifecycle state and the error of a look-up by ID into an error, unless the resource is usable.
func (b *builder) checkFound(a *account, state string, err error) error {
	switch {
	case err != nil:
		return fmt.Errorf("cannot be looked up: %w", err)
	case state == "":
		return fmt.Errorf("is not found; check that it is in the tenancy of account %s and in %s, and that the account's user may read it", a.Name, b.args.Region)
	case state == "TERMINATING" || state == "TERMINATED" || state == "FAULTY":
		return fmt.Errorf("is %s; name another", state)
	}
	return nil
}

// createsIn reports whether the fleet puts any network interface into an account.
func (b *builder) createsIn(a *account) bool {
	return slices.ContainsFunc(b.args.Instances, func(i Instance) bool { return i.Account == a.Name }) ||
		slices.ContainsFunc(b.args.LoadBalancers, func(lb LoadBalancer) bool { return lb.Account == a.Name })
}

type routeRule = core.GetRouteTablesRouteTableRouteRule

// checkRoutes makes sure that the subnet has the routes that the fleet needs. The table is the user's, so it adds none.
func (b *builder) checkRoutes(a *account) error {
	subnet := a.existing
	found, err := core.GetRouteTables(b.ctx, &core.GetRouteTablesArgs{CompartmentId: subnet.CompartmentId, VcnId: subnet.VcnId}, pulumi.Provider(a.provider))
	if err != nil {
		return fmt.Errorf("has a route table that cannot be looked up: %w", err)
	}
	i := slices.IndexFunc(found.RouteTables, func(table core.GetRouteTablesRouteTable) bool { return table.Id == subnet.RouteTableId })
	if i < 0 {
		return b.ctx.Log.Warn(fmt.Sprintf("the routes of account %s are not checked: its user cannot list %s in the subnet's compartment",
			a.Name, subnet.RouteTableId), nil)
	}
	rules := found.RouteTables[i].RouteRules
	hasInternetRoute := slices.ContainsFunc(rules, func(rule routeRule) bool { return isKind(rule.NetworkEntityId, "internetgateway") })
	if b.createsIn(a) && !hasInternetRoute {
		return fmt.Errorf("has no route to an internet gateway, so its public addresses would not answer; add one to %s", subnet.RouteTableId)
	}
	for _, peer := range b.accounts {
		if peer.existing.VcnId == subnet.VcnId {
			continue
		}
		target := routeTo(peer.existing.cidr.Addr(), rules)
		if target == "" || isKind(target, "internetgateway") || isKind(target, "natgateway") {
			return fmt.Errorf("has no route to %s of account %s; peer the two networks, and add the route to %s", peer.existing.cidr, peer.Name, subnet.RouteTableId)
		}
	}
	return nil
}

func isKind(ocid, kind string) bool { return strings.HasPrefix(ocid, "ocid1."+kind+".") }

// routeTo returns the target of the most specific rule that matches an address, or an empty string.
func routeTo(address netip.Addr, rules []routeRule) (target string) {
	longest := -1
	for _, rule := range rules {
		for _, text := range []string{rule.Destination, rule.CidrBlock} {
			if destination, err := netip.ParsePrefix(text); err == nil && destination.Contains(address) && destination.Bits() > longest {
				target, longest = rule.NetworkEntityId, destination.Bits()
			}
		}
	}
	return target
}

// checkFitsSubnet refuses an instance that Oracle could not launch in the existing subnet.
// It runs before anything changes, because an instance is terminated before its replacement is launched.
func (b *builder) checkFitsSubnet(instance Instance) error {
	subnet, address := instance.account.existing, instance.Address
	switch {
	case subnet == nil:
		return nil
	case subnet.AvailabilityDomain != "" && subnet.AvailabilityDomain != instance.domain:
		return fmt.Errorf("subnetId %s %w", instance.account.SubnetID, wrongDomainError(subnet.AvailabilityDomain, instance))
	case !address.IsValid():
		return nil
	// Oracle reserves a subnet's first two addresses and its last.
	case !subnet.cidr.Contains(address.Prev().Prev()) || !subnet.cidr.Contains(address.Next()):
		return fmt.Errorf("address %s is not one that an instance can have in the subnet %s; choose another, or remove the address", address, subnet.cidr)
	case b.stored.instanceAt(address) != "":
		return nil
	}
	inUse, err := b.privateIPsAt(instance.account, address)
	if err == nil && len(inUse) > 0 {
		return fmt.Errorf("address %s is in use by %q; free it, or choose another", address, inUse[0].DisplayName)
	}
	return err
}

func wrongDomainError(domain string, instance Instance) error {
	return fmt.Errorf("is in the availability domain %s, and the machine in %s; give the node oci.availabilityDomain: %s",
		domain, instance.domain, domain[strings.LastIndex(domain, "-")+1:])
}

func (b *builder) checkHost(host Host) error {
	a, err := b.account(host.Account)
	switch {
	case err != nil:
		return err
	case a.existing == nil:
		return fmt.Errorf("account %s has no existing subnet", a.Name)
	case b.stored.instanceAt(host.Address) != "":
		return fmt.Errorf("address %s is that of %s, which this stack has created and would now terminate; keep the node as provider: oci",
			host.Address, b.stored.instanceAt(host.Address))
	// The host may be in another subnet of the VCN, which the fleet cannot check.
	case host.Offline || !a.existing.cidr.Contains(host.Address):
		return nil
	}
	inUse, err := b.privateIPsAt(a, host.Address)
	if err == nil && len(inUse) == 0 {
		return fmt.Errorf("nothing in the subnet of account %s has the address %s; correct it, or set offline: true if the machine is gone", a.Name, host.Address)
	}
	return err
}

func (b *builder) privateIPsAt(a *account, address netip.Addr) ([]core.GetPrivateIpsPrivateIp, error) {
	found, err := core.GetPrivateIps(b.ctx, &core.GetPrivateIpsArgs{SubnetId: a.SubnetID, IpAddress: address.String()}, pulumi.Provider(a.provider))
	if err != nil {
		return nil, fmt.Errorf("address %s cannot be looked up: %w", address, err)
	}
	return found.PrivateIps, nil
}
