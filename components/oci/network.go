package oci

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/oci/core"
)

var everywhere = netip.MustParsePrefix("0.0.0.0/0")

const cidrBlock pulumi.String = "CIDR_BLOCK"

func (b *builder) addNetworks() error {
	for _, a := range b.accounts {
		if a.existing != nil {
			a.networkID, a.subnetID = pulumi.String(a.existing.VcnId), pulumi.String(a.SubnetID)
			continue
		}
		cidr := pulumi.String(a.CIDR.String())
		// The plugin would try to change the range in place, which Oracle refuses while anything has an address in it.
		network, err := core.NewVcn(b.ctx, a.resourceName, core.VcnArgs{
			CompartmentId: a.compartment,
			DisplayName:   b.displayName(a.Name),
			CidrBlocks:    pulumi.StringArray{cidr},
		}, a.options, pulumi.ReplacementTrigger(cidr))
		if err != nil {
			return fmt.Errorf("registering the network of account %s: %w", a.Name, err)
		}
		a.networkID = network.ID()
		gateway, err := core.NewInternetGateway(b.ctx, a.resourceName, core.InternetGatewayArgs{
			CompartmentId: a.compartment,
			DisplayName:   b.displayName(a.Name),
			VcnId:         a.networkID,
			Enabled:       pulumi.Bool(true),
		}, a.options)
		if err != nil {
			return fmt.Errorf("registering the internet gateway of account %s: %w", a.Name, err)
		}
		a.route(everywhere, gateway)
	}
	return nil
}

func (a *account) route(destination netip.Prefix, gateway pulumi.CustomResource) {
	a.routes = append(a.routes, core.RouteTableRouteRuleArgs{
		Destination:     pulumi.String(destination.String()),
		DestinationType: cidrBlock,
		NetworkEntityId: gateway.ID(),
	})
}

func (b *builder) addSubnets() error {
	for _, a := range b.accounts {
		var err error
		switch {
		case a.existing == nil:
			err = b.addSubnet(a)
		case b.createsIn(a):
			err = b.addAccountGroup(a)
		}
		if err != nil {
			return fmt.Errorf("registering the subnet of account %s: %w", a.Name, err)
		}
	}
	return nil
}

func (b *builder) addSubnet(a *account) error {
	routes, routesErr := core.NewRouteTable(b.ctx, a.resourceName, core.RouteTableArgs{
		CompartmentId: a.compartment,
		DisplayName:   b.displayName(a.Name),
		VcnId:         a.networkID,
		RouteRules:    a.routes,
	}, a.options)
	rules, rulesErr := core.NewSecurityList(b.ctx, a.resourceName, core.SecurityListArgs{
		CompartmentId:        a.compartment,
		DisplayName:          b.displayName(a.Name),
		VcnId:                a.networkID,
		IngressSecurityRules: b.listRules(),
		EgressSecurityRules:  []core.SecurityListEgressSecurityRuleArgs{{Protocol: anyProtocol, Destination: pulumi.String(everywhere.String())}},
	}, a.options)
	err := cmp.Or(routesErr, rulesErr)
	if err != nil {
		return err
	}
	b.connectivity = append(b.connectivity, routes, rules)
	subnet, err := core.NewSubnet(b.ctx, a.resourceName, core.SubnetArgs{
		CompartmentId:   a.compartment,
		DisplayName:     b.displayName(a.Name),
		VcnId:           a.networkID,
		CidrBlock:       pulumi.String(a.CIDR.String()),
		RouteTableId:    routes.ID(),
		SecurityListIds: pulumi.StringArray{rules.ID()},
	}, a.options)
	if err != nil {
		return err
	}
	a.subnetID = subnet.ID()
	return nil
}
