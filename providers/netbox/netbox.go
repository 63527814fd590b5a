// Package netbox binds the resources of keelson-netbox, Keelson's own Pulumi plugin for addresses from NetBox.
//
// The plugin changes and deletes only records whose description ends with a mark of its own.
package netbox

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Provider is a login at one NetBox. A preview does not use it.
type Provider struct {
	pulumi.ProviderResourceState
}

// ProviderArgs locates a NetBox.
type ProviderArgs struct {
	// URL is that of the web interface, without /api.
	URL   pulumi.StringInput `pulumi:"url"`
	Token pulumi.StringInput `pulumi:"token"`
	// CACertificate is in PEM, and takes the place of the system's authorities.
	CACertificate pulumi.StringInput `pulumi:"caCertificate"`
	Insecure      pulumi.BoolInput   `pulumi:"insecure"`
}

// ElementType makes the arguments a Pulumi input.
func (ProviderArgs) ElementType() reflect.Type { return reflect.TypeFor[ProviderArgs]() }

// NewProvider registers a provider. It names no version: the plugin is built from the same source as the program.
func NewProvider(ctx *pulumi.Context, name string, args ProviderArgs, opts ...pulumi.ResourceOption) (*Provider, error) {
	provider := &Provider{}
	args.Token = pulumi.ToSecret(args.Token).(pulumi.StringOutput)
	return provider, ctx.RegisterResource("pulumi:providers:keelson-netbox", name, args, provider, opts...)
}

// Claim is a random ID that marks one node's records in NetBox. It is stored in the state before any record is created,
// so a record can be found again even if the update that created it was killed. Deleting the claim deletes all of its records.
type Claim struct {
	pulumi.CustomResourceState
}

// ClaimArgs names the prefix that a new claim looks up, to check that the login works.
type ClaimArgs struct {
	Prefix pulumi.StringInput `pulumi:"prefix"`
	VRF    pulumi.StringInput `pulumi:"vrf"`
}

// ElementType makes the arguments a Pulumi input.
func (ClaimArgs) ElementType() reflect.Type { return reflect.TypeFor[ClaimArgs]() }

// NewClaim registers a claim.
func NewClaim(ctx *pulumi.Context, name string, args ClaimArgs, opts ...pulumi.ResourceOption) (*Claim, error) {
	claim := &Claim{}
	return claim, ctx.RegisterResource("keelson-netbox:index:Claim", name, args, claim, opts...)
}

// AddressType is the type token of an Address.
const AddressType = "keelson-netbox:index:Address"

// Address is the record of one IP address.
type Address struct {
	pulumi.CustomResourceState

	IP pulumi.StringOutput `pulumi:"ip"`
}

// AddressArgs describes an address. Another prefix or VRF replaces it.
type AddressArgs struct {
	// Claim is the ID of a Claim.
	Claim  pulumi.StringInput `pulumi:"claim"`
	Prefix pulumi.StringInput `pulumi:"prefix"`
	// VRF is a name. Default: the global table, or else the only VRF with that prefix.
	VRF pulumi.StringInput `pulumi:"vrf"`
	// Node and Stack go into the record's description.
	Node  pulumi.StringInput `pulumi:"node"`
	Stack pulumi.StringInput `pulumi:"stack"`
	// Keep is the address to record, or empty to allocate the next free one. It is used at creation only.
	Keep pulumi.StringInput `pulumi:"keep"`
	// Avoid lists addresses that are in use, whatever NetBox says. It is used at creation only.
	Avoid pulumi.StringArrayInput `pulumi:"avoid"`
}

// ElementType makes the arguments a Pulumi input.
func (AddressArgs) ElementType() reflect.Type { return reflect.TypeFor[AddressArgs]() }

// NewAddress registers an address.
func NewAddress(ctx *pulumi.Context, name string, args AddressArgs, opts ...pulumi.ResourceOption) (*Address, error) {
	address := &Address{}
	return address, ctx.RegisterResource(AddressType, name, args, address, opts...)
}
