package oci

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/portrange"
	"github.com/keelson/keelson/providers/oci/core"
)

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

// The only ICMP message that a rule admits.
const (
	unreachable         pulumi.Int = 3
	fragmentationNeeded pulumi.Int = 4
)

// ingressRule admits a source. TCP and UDP have a range of ports.
type ingressRule struct {
	purpose     pulumi.String
	source      netip.Prefix
	protocol    pulumi.String
	first, last pulumi.Int
}

// These rules are redundant, because the accounts' ranges may already send anything.
const vxlan, wireGuard pulumi.String = "VXLAN", "WireGuard"

func (b *builder) ingressRules() []ingressRule {
	// Instances have an MTU of 9000, and the internet one of 1500.
	rules := []ingressRule{{"Path MTU discovery", everywhere, icmp, 0, 0}}
	for _, source := range slices.SortedFunc(slices.Values(b.args.AdminCIDRs), netip.Prefix.Compare) {
		rules = append(rules, ingressRule{"SSH", source, tcp, sshPort, sshPort}, ingressRule{"Kubernetes API", source, tcp, apiPort, apiPort})
	}
	for _, port := range slices.Sorted(slices.Values(b.args.PublicPorts)) {
		rules = append(rules, Port{Port: port}.rules()...)
	}
	for _, port := range b.args.Ports {
		rules = append(rules, port.rules()...)
	}
	for _, a := range b.accounts {
		rules = append(rules, ingressRule{"Nodes and load balancers", a.CIDR, anyProtocol, 0, 0},
			ingressRule{vxlan, a.CIDR, udp, vxlanPort, vxlanPort}, ingressRule{wireGuard, a.CIDR, udp, wireGuardPort, wireGuardPort})
	}
	for _, source := range b.args.ClusterCIDRs {
		rules = append(rules, ingressRule{"Pods and services", source, anyProtocol, 0, 0})
	}
	return distinct(rules)
}

// distinct removes each rule that allows the same traffic as an earlier one.
func distinct(rules []ingressRule) (kept []ingressRule) {
	seen := map[string]bool{}
	for _, rule := range rules {
		if !seen[rule.name()] {
			kept = append(kept, rule)
		}
		seen[rule.name()] = true
	}
	return kept
}

func (b *builder) listRules() (rules []core.SecurityListIngressSecurityRuleArgs) {
	for _, rule := range b.ingressRules() {
		args := core.SecurityListIngressSecurityRuleArgs{Description: rule.purpose, Source: pulumi.String(rule.source.String()), Protocol: rule.protocol}
		switch rule.protocol {
		case icmp:
			args.IcmpOptions = &core.SecurityListIngressSecurityRuleIcmpOptionsArgs{Type: unreachable, Code: fragmentationNeeded}
		case tcp:
			args.TcpOptions = &core.SecurityListIngressSecurityRuleTcpOptionsArgs{Min: rule.first, Max: rule.last}
		case udp:
			args.UdpOptions = &core.SecurityListIngressSecurityRuleUdpOptionsArgs{Min: rule.first, Max: rule.last}
		}
		rules = append(rules, args)
	}
	return rules
}

// inGroup converts the rule for a network security group. It sets no description.
func (r ingressRule) inGroup(group *core.NetworkSecurityGroup) core.NetworkSecurityGroupSecurityRuleArgs {
	args := core.NetworkSecurityGroupSecurityRuleArgs{
		NetworkSecurityGroupId: group.ID(),
		Direction:              pulumi.String("INGRESS"),
		Protocol:               r.protocol,
		Source:                 pulumi.String(r.source.String()),
		SourceType:             cidrBlock,
	}
	switch r.protocol {
	case icmp:
		args.IcmpOptions = &core.NetworkSecurityGroupSecurityRuleIcmpOptionsArgs{Type: unreachable, Code: fragmentationNeeded}
	case tcp:
		args.TcpOptions = &core.NetworkSecurityGroupSecurityRuleTcpOptionsArgs{
			DestinationPortRange: &core.NetworkSecurityGroupSecurityRuleTcpOptionsDestinationPortRangeArgs{Min: r.first, Max: r.last},
		}
	case udp:
		args.UdpOptions = &core.NetworkSecurityGroupSecurityRuleUdpOptionsArgs{
			DestinationPortRange: &core.NetworkSecurityGroupSecurityRuleUdpOptionsDestinationPortRangeArgs{Min: r.first, Max: r.last},
		}
	}
	return args
}

// name describes all the traffic that the rule allows. An edit therefore never changes a rule in place:
// Pulumi creates the new rules first, and deletes the old ones at the end of the update.
func (r ingressRule) name() string {
	ports := portrange.Range{First: int(r.first), Last: int(r.last)}.Numbers()
	switch r.protocol {
	case icmp:
		return "path-mtu"
	case tcp:
		return fmt.Sprintf("tcp-%s-from-%s", ports, r.source)
	case udp:
		return fmt.Sprintf("udp-%s-from-%s", ports, r.source)
	}
	return "all-from-" + r.source.String()
}

// addAccountGroup puts the rules into a network security group, because an existing subnet's security lists are the user's.
// Only the fleet's own instances and balancers join the group.
func (b *builder) addAccountGroup(a *account) error {
	group, err := core.NewNetworkSecurityGroup(b.ctx, a.resourceName, core.NetworkSecurityGroupArgs{
		CompartmentId: a.compartment,
		DisplayName:   b.displayName(a.Name),
		VcnId:         a.networkID,
	}, a.options)
	if err != nil {
		return err
	}
	a.groupIDs = pulumi.StringArray{group.ID()}

	add := func(name string, args core.NetworkSecurityGroupSecurityRuleArgs) error {
		rule, err := core.NewNetworkSecurityGroupSecurityRule(b.ctx, a.resourceName+"/"+name, args, a.options)
		b.connectivity = append(b.connectivity, rule)
		return err
	}
	for _, rule := range b.ingressRules() {
		// A group has room for only 120 rules, so the redundant ones are skipped.
		if rule.purpose == vxlan || rule.purpose == wireGuard {
			continue
		}
		args := rule.inGroup(group)
		args.Description = rule.purpose
		if err := add(rule.name(), args); err != nil {
			return err
		}
	}
	return add("egress", core.NetworkSecurityGroupSecurityRuleArgs{
		NetworkSecurityGroupId: group.ID(),
		Direction:              pulumi.String("EGRESS"),
		Protocol:               anyProtocol,
		Destination:            pulumi.String(everywhere.String()),
		DestinationType:        cidrBlock,
	})
}
