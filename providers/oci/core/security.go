//nolint:revive // The official SDK spells initialisms as Id, Ip and Tcp.
package core

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// SecurityList admits traffic to and from every interface in a subnet.
type SecurityList struct {
	pulumi.CustomResourceState
}

// SecurityListArgs holds all of the rules: an update removes any other.
type SecurityListArgs struct {
	CompartmentId        pulumi.StringInput                    `pulumi:"compartmentId"`
	DisplayName          pulumi.StringInput                    `pulumi:"displayName"`
	VcnId                pulumi.StringInput                    `pulumi:"vcnId"`
	IngressSecurityRules []SecurityListIngressSecurityRuleArgs `pulumi:"ingressSecurityRules"`
	EgressSecurityRules  []SecurityListEgressSecurityRuleArgs  `pulumi:"egressSecurityRules"`
}

// SecurityListIngressSecurityRuleArgs admits a source. Protocol is an IP protocol's number, or "all".
type SecurityListIngressSecurityRuleArgs struct {
	Description pulumi.StringInput                              `pulumi:"description"`
	Protocol    pulumi.StringInput                              `pulumi:"protocol"`
	Source      pulumi.StringInput                              `pulumi:"source"`
	TcpOptions  *SecurityListIngressSecurityRuleTcpOptionsArgs  `pulumi:"tcpOptions"`
	UdpOptions  *SecurityListIngressSecurityRuleUdpOptionsArgs  `pulumi:"udpOptions"`
	IcmpOptions *SecurityListIngressSecurityRuleIcmpOptionsArgs `pulumi:"icmpOptions"`
}

// SecurityListIngressSecurityRuleTcpOptionsArgs is a range of destination ports.
type SecurityListIngressSecurityRuleTcpOptionsArgs struct {
	Min pulumi.IntInput `pulumi:"min"`
	Max pulumi.IntInput `pulumi:"max"`
}

// SecurityListIngressSecurityRuleUdpOptionsArgs is a range of destination ports.
type SecurityListIngressSecurityRuleUdpOptionsArgs struct {
	Min pulumi.IntInput `pulumi:"min"`
	Max pulumi.IntInput `pulumi:"max"`
}

// SecurityListIngressSecurityRuleIcmpOptionsArgs is a kind of ICMP message.
type SecurityListIngressSecurityRuleIcmpOptionsArgs struct {
	Type pulumi.IntInput `pulumi:"type"`
	Code pulumi.IntInput `pulumi:"code"`
}

// SecurityListEgressSecurityRuleArgs admits a destination.
type SecurityListEgressSecurityRuleArgs struct {
	Protocol    pulumi.StringInput `pulumi:"protocol"`
	Destination pulumi.StringInput `pulumi:"destination"`
}

// ElementType makes the arguments a Pulumi input.
func (SecurityListArgs) ElementType() reflect.Type { return reflect.TypeFor[SecurityListArgs]() }

// NewSecurityList registers a security list.
func NewSecurityList(ctx *pulumi.Context, name string, args SecurityListArgs, opts ...pulumi.ResourceOption) (*SecurityList, error) {
	list := &SecurityList{}
	return list, ctx.RegisterResource("oci:Core/securityList:SecurityList", name, args, list, opts...)
}

// NetworkSecurityGroup admits further traffic to the interfaces that join it.
type NetworkSecurityGroup struct {
	pulumi.CustomResourceState
}

// NetworkSecurityGroupArgs describes a group.
type NetworkSecurityGroupArgs struct {
	CompartmentId pulumi.StringInput `pulumi:"compartmentId"`
	DisplayName   pulumi.StringInput `pulumi:"displayName"`
	VcnId         pulumi.StringInput `pulumi:"vcnId"`
}

// ElementType makes the arguments a Pulumi input.
func (NetworkSecurityGroupArgs) ElementType() reflect.Type {
	return reflect.TypeFor[NetworkSecurityGroupArgs]()
}

// NewNetworkSecurityGroup registers a security group.
func NewNetworkSecurityGroup(ctx *pulumi.Context, name string, args NetworkSecurityGroupArgs, opts ...pulumi.ResourceOption) (*NetworkSecurityGroup, error) {
	group := &NetworkSecurityGroup{}
	return group, ctx.RegisterResource("oci:Core/networkSecurityGroup:NetworkSecurityGroup", name, args, group, opts...)
}

// NetworkSecurityGroupSecurityRule is one rule of a group.
type NetworkSecurityGroupSecurityRule struct {
	pulumi.CustomResourceState
}

// NetworkSecurityGroupSecurityRuleArgs describes a rule.
type NetworkSecurityGroupSecurityRuleArgs struct {
	NetworkSecurityGroupId pulumi.StringInput                               `pulumi:"networkSecurityGroupId"`
	Direction              pulumi.StringInput                               `pulumi:"direction"`
	Protocol               pulumi.StringInput                               `pulumi:"protocol"`
	Source                 pulumi.StringInput                               `pulumi:"source"`
	SourceType             pulumi.StringInput                               `pulumi:"sourceType"`
	Destination            pulumi.StringInput                               `pulumi:"destination"`
	DestinationType        pulumi.StringInput                               `pulumi:"destinationType"`
	Description            pulumi.StringInput                               `pulumi:"description"`
	IcmpOptions            *NetworkSecurityGroupSecurityRuleIcmpOptionsArgs `pulumi:"icmpOptions"`
	TcpOptions             *NetworkSecurityGroupSecurityRuleTcpOptionsArgs  `pulumi:"tcpOptions"`
	UdpOptions             *NetworkSecurityGroupSecurityRuleUdpOptionsArgs  `pulumi:"udpOptions"`
}

// NetworkSecurityGroupSecurityRuleIcmpOptionsArgs narrows a rule to a kind of ICMP message.
type NetworkSecurityGroupSecurityRuleIcmpOptionsArgs struct {
	Type pulumi.IntInput `pulumi:"type"`
	Code pulumi.IntInput `pulumi:"code"`
}

// NetworkSecurityGroupSecurityRuleTcpOptionsArgs narrows a rule to some ports.
type NetworkSecurityGroupSecurityRuleTcpOptionsArgs struct {
	DestinationPortRange *NetworkSecurityGroupSecurityRuleTcpOptionsDestinationPortRangeArgs `pulumi:"destinationPortRange"`
}

// NetworkSecurityGroupSecurityRuleTcpOptionsDestinationPortRangeArgs is a range of ports.
type NetworkSecurityGroupSecurityRuleTcpOptionsDestinationPortRangeArgs struct {
	Min pulumi.IntInput `pulumi:"min"`
	Max pulumi.IntInput `pulumi:"max"`
}

// NetworkSecurityGroupSecurityRuleUdpOptionsArgs narrows a rule to some ports.
type NetworkSecurityGroupSecurityRuleUdpOptionsArgs struct {
	DestinationPortRange *NetworkSecurityGroupSecurityRuleUdpOptionsDestinationPortRangeArgs `pulumi:"destinationPortRange"`
}

// NetworkSecurityGroupSecurityRuleUdpOptionsDestinationPortRangeArgs is a range of ports.
type NetworkSecurityGroupSecurityRuleUdpOptionsDestinationPortRangeArgs struct {
	Min pulumi.IntInput `pulumi:"min"`
	Max pulumi.IntInput `pulumi:"max"`
}

// ElementType makes the arguments a Pulumi input.
func (NetworkSecurityGroupSecurityRuleArgs) ElementType() reflect.Type {
	return reflect.TypeFor[NetworkSecurityGroupSecurityRuleArgs]()
}

// NewNetworkSecurityGroupSecurityRule registers a rule.
func NewNetworkSecurityGroupSecurityRule(ctx *pulumi.Context, name string, args NetworkSecurityGroupSecurityRuleArgs, opts ...pulumi.ResourceOption) (*NetworkSecurityGroupSecurityRule, error) {
	rule := &NetworkSecurityGroupSecurityRule{}
	return rule, ctx.RegisterResource("oci:Core/networkSecurityGroupSecurityRule:NetworkSecurityGroupSecurityRule", name, args, rule, opts...)
}
