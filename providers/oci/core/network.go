// Package core binds Oracle Cloud's networks, instances and block volumes.
//
//nolint:revive // The official SDK spells initialisms as Id, Ip and Tcp.
package core

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Vcn is a virtual cloud network.
type Vcn struct {
	pulumi.CustomResourceState
}

// VcnArgs describes a network.
type VcnArgs struct {
	CompartmentId pulumi.StringInput      `pulumi:"compartmentId"`
	DisplayName   pulumi.StringInput      `pulumi:"displayName"`
	CidrBlocks    pulumi.StringArrayInput `pulumi:"cidrBlocks"`
}

// ElementType makes the arguments a Pulumi input.
func (VcnArgs) ElementType() reflect.Type { return reflect.TypeFor[VcnArgs]() }

// NewVcn registers a network.
func NewVcn(ctx *pulumi.Context, name string, args VcnArgs, opts ...pulumi.ResourceOption) (*Vcn, error) {
	network := &Vcn{}
	return network, ctx.RegisterResource("oci:Core/vcn:Vcn", name, args, network, opts...)
}

// Subnet is a range of a network, with its routes and security rules.
type Subnet struct {
	pulumi.CustomResourceState
}

// SubnetArgs describes a subnet that spans the region.
type SubnetArgs struct {
	CompartmentId   pulumi.StringInput      `pulumi:"compartmentId"`
	DisplayName     pulumi.StringInput      `pulumi:"displayName"`
	VcnId           pulumi.StringInput      `pulumi:"vcnId"`
	CidrBlock       pulumi.StringInput      `pulumi:"cidrBlock"`
	RouteTableId    pulumi.StringInput      `pulumi:"routeTableId"`
	SecurityListIds pulumi.StringArrayInput `pulumi:"securityListIds"`
}

// ElementType makes the arguments a Pulumi input.
func (SubnetArgs) ElementType() reflect.Type { return reflect.TypeFor[SubnetArgs]() }

// NewSubnet registers a subnet.
func NewSubnet(ctx *pulumi.Context, name string, args SubnetArgs, opts ...pulumi.ResourceOption) (*Subnet, error) {
	subnet := &Subnet{}
	return subnet, ctx.RegisterResource("oci:Core/subnet:Subnet", name, args, subnet, opts...)
}

// InternetGateway leads from a network to the internet.
type InternetGateway struct {
	pulumi.CustomResourceState
}

// InternetGatewayArgs describes an internet gateway.
type InternetGatewayArgs struct {
	CompartmentId pulumi.StringInput `pulumi:"compartmentId"`
	DisplayName   pulumi.StringInput `pulumi:"displayName"`
	VcnId         pulumi.StringInput `pulumi:"vcnId"`
	Enabled       pulumi.BoolInput   `pulumi:"enabled"`
}

// ElementType makes the arguments a Pulumi input.
func (InternetGatewayArgs) ElementType() reflect.Type { return reflect.TypeFor[InternetGatewayArgs]() }

// NewInternetGateway registers an internet gateway.
func NewInternetGateway(ctx *pulumi.Context, name string, args InternetGatewayArgs, opts ...pulumi.ResourceOption) (*InternetGateway, error) {
	gateway := &InternetGateway{}
	return gateway, ctx.RegisterResource("oci:Core/internetGateway:InternetGateway", name, args, gateway, opts...)
}

// LocalPeeringGateway is one end of a link between two networks. It can be connected only once in its life.
type LocalPeeringGateway struct {
	pulumi.CustomResourceState
}

// LocalPeeringGatewayArgs describes a gateway. Only the end that asks for the link has a PeerId.
type LocalPeeringGatewayArgs struct {
	CompartmentId pulumi.StringInput `pulumi:"compartmentId"`
	DisplayName   pulumi.StringInput `pulumi:"displayName"`
	VcnId         pulumi.StringInput `pulumi:"vcnId"`
	PeerId        pulumi.StringInput `pulumi:"peerId"`
}

// ElementType makes the arguments a Pulumi input.
func (LocalPeeringGatewayArgs) ElementType() reflect.Type {
	return reflect.TypeFor[LocalPeeringGatewayArgs]()
}

// NewLocalPeeringGateway registers a peering gateway.
func NewLocalPeeringGateway(ctx *pulumi.Context, name string, args LocalPeeringGatewayArgs, opts ...pulumi.ResourceOption) (*LocalPeeringGateway, error) {
	gateway := &LocalPeeringGateway{}
	return gateway, ctx.RegisterResource("oci:Core/localPeeringGateway:LocalPeeringGateway", name, args, gateway, opts...)
}

// RouteTable routes what leaves a network.
type RouteTable struct {
	pulumi.CustomResourceState
}

// RouteTableArgs holds all of the rules: an update removes any other.
type RouteTableArgs struct {
	CompartmentId pulumi.StringInput        `pulumi:"compartmentId"`
	DisplayName   pulumi.StringInput        `pulumi:"displayName"`
	VcnId         pulumi.StringInput        `pulumi:"vcnId"`
	RouteRules    []RouteTableRouteRuleArgs `pulumi:"routeRules"`
}

// RouteTableRouteRuleArgs sends a range to a gateway.
type RouteTableRouteRuleArgs struct {
	Destination     pulumi.StringInput `pulumi:"destination"`
	DestinationType pulumi.StringInput `pulumi:"destinationType"`
	NetworkEntityId pulumi.StringInput `pulumi:"networkEntityId"`
}

// ElementType makes the arguments a Pulumi input.
func (RouteTableArgs) ElementType() reflect.Type { return reflect.TypeFor[RouteTableArgs]() }

// NewRouteTable registers a route table.
func NewRouteTable(ctx *pulumi.Context, name string, args RouteTableArgs, opts ...pulumi.ResourceOption) (*RouteTable, error) {
	table := &RouteTable{}
	return table, ctx.RegisterResource("oci:Core/routeTable:RouteTable", name, args, table, opts...)
}

// PublicIp is an address on the internet.
type PublicIp struct {
	pulumi.CustomResourceState

	IpAddress pulumi.StringOutput `pulumi:"ipAddress"`
}

// PublicIpArgs describes an address. Lifetime is RESERVED or EPHEMERAL.
type PublicIpArgs struct {
	CompartmentId pulumi.StringInput `pulumi:"compartmentId"`
	DisplayName   pulumi.StringInput `pulumi:"displayName"`
	Lifetime      pulumi.StringInput `pulumi:"lifetime"`
}

// ElementType makes the arguments a Pulumi input.
func (PublicIpArgs) ElementType() reflect.Type { return reflect.TypeFor[PublicIpArgs]() }

// NewPublicIp registers a public address.
func NewPublicIp(ctx *pulumi.Context, name string, args PublicIpArgs, opts ...pulumi.ResourceOption) (*PublicIp, error) {
	address := &PublicIp{}
	return address, ctx.RegisterResource("oci:Core/publicIp:PublicIp", name, args, address, opts...)
}
