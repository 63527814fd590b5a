// Package firewall binds pulumi-proxmoxve's guest firewall, under the official SDK's names.
//
//nolint:revive // The official SDK spells initialisms as Vm and Id.
package firewall

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// RulesLegacy is all of a guest's rules. It cannot be created where there are some.
type RulesLegacy struct {
	pulumi.CustomResourceState
}

// RulesLegacyArgs takes either a VmId or a ContainerId. With neither, the rules would be the host's.
type RulesLegacyArgs struct {
	NodeName    pulumi.StringInput    `pulumi:"nodeName"`
	VmId        pulumi.IntInput       `pulumi:"vmId"`
	ContainerId pulumi.IntInput       `pulumi:"containerId"`
	Rules       []RulesLegacyRuleArgs `pulumi:"rules"`
}

// RulesLegacyRuleArgs is a rule, or a SecurityGroup of them. The first that matches decides.
type RulesLegacyRuleArgs struct {
	SecurityGroup pulumi.StringInput `pulumi:"securityGroup"`
	Type          pulumi.StringInput `pulumi:"type"`
	Action        pulumi.StringInput `pulumi:"action"`
	Proto         pulumi.StringInput `pulumi:"proto"`
	Source        pulumi.StringInput `pulumi:"source"`
	Dest          pulumi.StringInput `pulumi:"dest"`
	Dport         pulumi.StringInput `pulumi:"dport"`
	Comment       pulumi.StringInput `pulumi:"comment"`
}

// ElementType makes the arguments a Pulumi input.
func (RulesLegacyArgs) ElementType() reflect.Type { return reflect.TypeFor[RulesLegacyArgs]() }

// NewRulesLegacy registers a guest's rules.
func NewRulesLegacy(ctx *pulumi.Context, name string, args *RulesLegacyArgs, opts ...pulumi.ResourceOption) (*RulesLegacy, error) {
	rules := &RulesLegacy{}
	return rules, ctx.RegisterResource("proxmoxve:firewall/rulesLegacy:RulesLegacy", name, args, rules, opts...)
}

// OptionsLegacy switches a guest's firewall on. Deleting it changes nothing.
type OptionsLegacy struct {
	pulumi.CustomResourceState
}

// OptionsLegacyArgs takes either a VmId or a ContainerId. Enabled, Dhcp and Ndp default to false, and Radv to true.
type OptionsLegacyArgs struct {
	NodeName     pulumi.StringInput `pulumi:"nodeName"`
	VmId         pulumi.IntInput    `pulumi:"vmId"`
	ContainerId  pulumi.IntInput    `pulumi:"containerId"`
	Enabled      pulumi.BoolInput   `pulumi:"enabled"`
	Dhcp         pulumi.BoolInput   `pulumi:"dhcp"`
	Ndp          pulumi.BoolInput   `pulumi:"ndp"`
	Radv         pulumi.BoolInput   `pulumi:"radv"`
	Ipfilter     pulumi.BoolInput   `pulumi:"ipfilter"`
	InputPolicy  pulumi.StringInput `pulumi:"inputPolicy"`
	OutputPolicy pulumi.StringInput `pulumi:"outputPolicy"`
}

// ElementType makes the arguments a Pulumi input.
func (OptionsLegacyArgs) ElementType() reflect.Type { return reflect.TypeFor[OptionsLegacyArgs]() }

// NewOptionsLegacy registers a guest's firewall options.
func NewOptionsLegacy(ctx *pulumi.Context, name string, args *OptionsLegacyArgs, opts ...pulumi.ResourceOption) (*OptionsLegacy, error) {
	options := &OptionsLegacy{}
	return options, ctx.RegisterResource("proxmoxve:firewall/optionsLegacy:OptionsLegacy", name, args, options, opts...)
}
