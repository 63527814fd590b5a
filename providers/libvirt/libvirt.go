// Package libvirt binds the resources of keelson-libvirt, Keelson's own Pulumi plugin.
//
// The plugin manages only what it has created: it finds networks and domains by UUID, and gives volumes a random suffix.
package libvirt

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Provider is a connection to one hypervisor. A preview does not open it.
type Provider struct {
	pulumi.ProviderResourceState
}

// ProviderArgs locates a hypervisor.
type ProviderArgs struct {
	// URI is qemu:///system or qemu+ssh://[user@]host[:port]/system.
	URI pulumi.StringInput `pulumi:"uri"`
}

// ElementType makes the arguments a Pulumi input.
func (ProviderArgs) ElementType() reflect.Type { return reflect.TypeFor[ProviderArgs]() }

// NewProvider registers a provider. It names no version: the plugin is built from the same source as the program.
func NewProvider(ctx *pulumi.Context, name string, args ProviderArgs, opts ...pulumi.ResourceOption) (*Provider, error) {
	provider := &Provider{}
	return provider, ctx.RegisterResource("pulumi:providers:keelson-libvirt", name, args, provider, opts...)
}

// JumpHost is a remote hypervisor's SSH server, as the SSH config of whoever first ran the stack resolves it.
// The state keeps it, so that a preview is the same for every operator.
type JumpHost struct {
	pulumi.CustomResourceState

	Host    pulumi.StringOutput `pulumi:"host"`
	Port    pulumi.IntOutput    `pulumi:"port"`
	User    pulumi.StringOutput `pulumi:"user"`
	HostKey pulumi.StringOutput `pulumi:"hostKey"`
}

// NewJumpHost registers the jump host of a provider that has the same arguments.
func NewJumpHost(ctx *pulumi.Context, name string, args ProviderArgs, opts ...pulumi.ResourceOption) (*JumpHost, error) {
	jump := &JumpHost{}
	return jump, ctx.RegisterResource("keelson-libvirt:index:JumpHost", name, args, jump, opts...)
}

// Network is a NAT network with DNS and without DHCP. The hypervisor takes its first address.
type Network struct {
	pulumi.CustomResourceState

	// Addresses holds each host's address. One that was allocated stays for as long as its host is listed.
	Addresses pulumi.StringMapOutput `pulumi:"addresses"`
}

// NetworkArgs describes a network. Only Hosts can change.
type NetworkArgs struct {
	Name pulumi.StringInput `pulumi:"name"`
	CIDR pulumi.StringInput `pulumi:"cidr"`
	// Hosts maps names to a fixed address, or to an empty string to have one allocated.
	Hosts pulumi.StringMapInput `pulumi:"hosts"`
}

// ElementType makes the arguments a Pulumi input.
func (NetworkArgs) ElementType() reflect.Type { return reflect.TypeFor[NetworkArgs]() }

// NewNetwork registers a network.
func NewNetwork(ctx *pulumi.Context, name string, args NetworkArgs, opts ...pulumi.ResourceOption) (*Network, error) {
	network := &Network{}
	return network, ctx.RegisterResource("keelson-libvirt:index:Network", name, args, network, opts...)
}
