package oci

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/oci/core"
)

var everywhere = netip.MustParsePrefix("0.0.0.0/0")

// Security rules name IP protocols by number.
const (
	anyProtocol pulumi.String = "all"
	icmp        pulumi.String = "1"
	tcp         pulumi.String = "6"
	udp         pulumi.String = "17"
)

const (
	sshPort       = 22
	apiPort       = 6443
	vxlanPort     = 8472
	wireGuardPort = 51820
)

func (b *builder) addNetworks() (err error) {
	for _, a := range b.accounts {
		cidr := pulumi.String(a.CIDR.String())
		// The plugin would try to change the range in place, which Oracle refuses while anything has an address in it.
		a.network, err = core.NewVcn(b.ctx, a.resourceName, core.VcnArgs{
			CompartmentId: a.compartment,
			DisplayName:   b.displayName(a.Name),
			CidrBlocks:    pulumi.StringArray{cidr},
		}, a.options, pulumi.ReplacementTrigger(cidr))
		if err != nil {
			return fmt.Errorf("registering the network of account %s: %w", a.Name, err)
		}
		gateway, err := core.NewInternetGateway(b.ctx, a.resourceName, core.InternetGatewayArgs{
			CompartmentId: a.compartment,
			DisplayName:   b.displayName(a.Name),
			VcnId:         a.network.ID(),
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
		DestinationType: pulumi.String("CIDR_BLOCK"),
		NetworkEntityId: gateway.ID(),
	})
}

func (b *builder) addSubnets() error {
	for _, a := range b.accounts {
		if err := b.addSubnet(a); err != nil {
			return fmt.Errorf("registering the subnet of account %s: %w", a.Name, err)
		}
	}
	return nil
}

func (b *builder) addSubnet(a *account) error {
	routes, routesErr := core.NewRouteTable(b.ctx, a.resourceName, core.RouteTableArgs{
		CompartmentId: a.compartment,
		DisplayName:   b.displayName(a.Name),
		VcnId:         a.network.ID(),
		RouteRules:    a.routes,
	}, a.options)
	rules, rulesErr := core.NewSecurityList(b.ctx, a.resourceName, core.SecurityListArgs{
		CompartmentId:        a.compartment,
		DisplayName:          b.displayName(a.Name),
		VcnId:                a.network.ID(),
		IngressSecurityRules: b.ingressRules(),
		EgressSecurityRules:  []core.SecurityListEgressSecurityRuleArgs{{Protocol: anyProtocol, Destination: pulumi.String(everywhere.String())}},
	}, a.options)
	err := cmp.Or(routesErr, rulesErr)
	if err != nil {
		return err
	}
	b.connected = append(b.connected, routes, rules)
	a.subnet, err = core.NewSubnet(b.ctx, a.resourceName, core.SubnetArgs{
		CompartmentId:   a.compartment,
		DisplayName:     b.displayName(a.Name),
		VcnId:           a.network.ID(),
		CidrBlock:       pulumi.String(a.CIDR.String()),
		RouteTableId:    routes.ID(),
		SecurityListIds: pulumi.StringArray{rules.ID()},
	}, a.options)
	return err
}

type ingressRule = core.SecurityListIngressSecurityRuleArgs

func (b *builder) ingressRules() []ingressRule {
	const unreachable, fragmentationNeeded = 3, 4
	// Instances have an MTU of 9000, and the internet one of 1500.
	pathMTU := admit("Path MTU discovery", everywhere, icmp)
	pathMTU.IcmpOptions = &core.SecurityListIngressSecurityRuleIcmpOptionsArgs{Type: pulumi.Int(unreachable), Code: pulumi.Int(fragmentationNeeded)}
	rules := []ingressRule{pathMTU}

	for _, source := range slices.Compact(slices.SortedFunc(slices.Values(b.args.AdminCIDRs), netip.Prefix.Compare)) {
		rules = append(rules, admitTCP("SSH", source, sshPort), admitTCP("Kubernetes API", source, apiPort))
	}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(b.args.PublicPorts))) {
		rules = append(rules, admitTCP("Public port", everywhere, port))
	}
	for _, a := range b.accounts {
		rules = append(rules, admit("Nodes and load balancers", a.CIDR, anyProtocol),
			admitUDP("VXLAN", a.CIDR, vxlanPort), admitUDP("WireGuard", a.CIDR, wireGuardPort))
	}
	for _, source := range b.args.ClusterCIDRs {
		rules = append(rules, admit("Pods and services", source, anyProtocol))
	}
	return rules
}

func admit(purpose string, source netip.Prefix, protocol pulumi.String) ingressRule {
	return ingressRule{Description: pulumi.String(purpose), Source: pulumi.String(source.String()), Protocol: protocol}
}

func admitTCP(purpose string, source netip.Prefix, port int) ingressRule {
	rule := admit(purpose, source, tcp)
	rule.TcpOptions = &core.SecurityListIngressSecurityRuleTcpOptionsArgs{Min: pulumi.Int(port), Max: pulumi.Int(port)}
	return rule
}

func admitUDP(purpose string, source netip.Prefix, port int) ingressRule {
	rule := admit(purpose, source, udp)
	rule.UdpOptions = &core.SecurityListIngressSecurityRuleUdpOptionsArgs{Min: pulumi.Int(port), Max: pulumi.Int(port)}
	return rule
}
