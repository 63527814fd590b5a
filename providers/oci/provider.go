// Package oci binds the official Oracle Cloud provider; its subpackages bind the resources that Keelson uses.
// Packages, types and fields are named as in the official SDK, so that moving to it changes no state.
package oci

import (
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// version is the plugin's. Before 4.10 it lets changes to one load balancer overlap.
const version = "4.20.0"

// Provider signs requests as one user of one tenancy. Every resource and look-up needs an explicit one.
type Provider struct {
	pulumi.ProviderResourceState
}

// ProviderArgs holds the credentials. The plugin fills each that is nil from the environment, and then from profiles.
type ProviderArgs struct {
	Auth              pulumi.StringInput `pulumi:"auth"`
	Region            pulumi.StringInput `pulumi:"region"`
	TenancyOcid       pulumi.StringInput `pulumi:"tenancyOcid"`
	ConfigFileProfile pulumi.StringInput `pulumi:"configFileProfile"`
	UserOcid          pulumi.StringInput `pulumi:"userOcid"`
	Fingerprint       pulumi.StringInput `pulumi:"fingerprint"`
	PrivateKey        pulumi.StringInput `pulumi:"privateKey"`
}

// ElementType makes the arguments a Pulumi input.
func (ProviderArgs) ElementType() reflect.Type { return reflect.TypeFor[ProviderArgs]() }

// NewProvider registers a provider.
func NewProvider(ctx *pulumi.Context, name string, args ProviderArgs, opts ...pulumi.ResourceOption) (*Provider, error) {
	if args.PrivateKey != nil {
		args.PrivateKey = pulumi.ToSecret(args.PrivateKey).(pulumi.StringOutput)
	}
	provider := &Provider{}
	return provider, ctx.RegisterResource("pulumi:providers:oci", name, args, provider,
		append(slices.Clip(opts), pulumi.Version(version), pulumi.AdditionalSecretOutputs([]string{"privateKey"}))...)
}
