// Package networkloadbalancer binds Oracle Cloud's layer-4 load balancers. Each takes one change at a time.
//
//nolint:revive // The official SDK spells initialisms as Id, Ip and Tcp.
package networkloadbalancer

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// NetworkLoadBalancer is a load balancer.
type NetworkLoadBalancer struct {
	pulumi.CustomResourceState
}

// NetworkLoadBalancerArgs describes a balancer. IsPrivate defaults to true.
type NetworkLoadBalancerArgs struct {
	CompartmentId               pulumi.StringInput                  `pulumi:"compartmentId"`
	DisplayName                 pulumi.StringInput                  `pulumi:"displayName"`
	SubnetId                    pulumi.StringInput                  `pulumi:"subnetId"`
	IsPrivate                   pulumi.BoolInput                    `pulumi:"isPrivate"`
	IsPreserveSourceDestination pulumi.BoolInput                    `pulumi:"isPreserveSourceDestination"`
	NetworkSecurityGroupIds     pulumi.StringArrayInput             `pulumi:"networkSecurityGroupIds"`
	ReservedIps                 []NetworkLoadBalancerReservedIpArgs `pulumi:"reservedIps"`
}

// NetworkLoadBalancerReservedIpArgs names a reserved public address.
type NetworkLoadBalancerReservedIpArgs struct {
	Id pulumi.StringInput `pulumi:"id"`
}

// ElementType makes the arguments a Pulumi input.
func (NetworkLoadBalancerArgs) ElementType() reflect.Type {
	return reflect.TypeFor[NetworkLoadBalancerArgs]()
}

// NewNetworkLoadBalancer registers a balancer.
func NewNetworkLoadBalancer(ctx *pulumi.Context, name string, args NetworkLoadBalancerArgs, opts ...pulumi.ResourceOption) (*NetworkLoadBalancer, error) {
	balancer := &NetworkLoadBalancer{}
	return balancer, ctx.RegisterResource("oci:NetworkLoadBalancer/networkLoadBalancer:NetworkLoadBalancer", name, args, balancer, opts...)
}

// BackendSet is a group of backends.
type BackendSet struct {
	pulumi.CustomResourceState
}

// BackendSetArgs describes a set. IsPreserveSource defaults to true.
type BackendSetArgs struct {
	NetworkLoadBalancerId pulumi.StringInput           `pulumi:"networkLoadBalancerId"`
	Name                  pulumi.StringInput           `pulumi:"name"`
	Policy                pulumi.StringInput           `pulumi:"policy"`
	IsPreserveSource      pulumi.BoolInput             `pulumi:"isPreserveSource"`
	HealthChecker         *BackendSetHealthCheckerArgs `pulumi:"healthChecker"`
}

// BackendSetHealthCheckerArgs probes each backend at its own port, unless Port is given.
type BackendSetHealthCheckerArgs struct {
	Protocol pulumi.StringInput `pulumi:"protocol"`
	Port     pulumi.IntInput    `pulumi:"port"`
}

// ElementType makes the arguments a Pulumi input.
func (BackendSetArgs) ElementType() reflect.Type { return reflect.TypeFor[BackendSetArgs]() }

// NewBackendSet registers a backend set.
func NewBackendSet(ctx *pulumi.Context, name string, args BackendSetArgs, opts ...pulumi.ResourceOption) (*BackendSet, error) {
	set := &BackendSet{}
	return set, ctx.RegisterResource("oci:NetworkLoadBalancer/backendSet:BackendSet", name, args, set, opts...)
}

// Listener passes a port to a backend set.
type Listener struct {
	pulumi.CustomResourceState
}

// ListenerArgs describes a listener. One that has had IsPpv2enabled keeps it when the input is left out.
type ListenerArgs struct {
	NetworkLoadBalancerId pulumi.StringInput `pulumi:"networkLoadBalancerId"`
	Name                  pulumi.StringInput `pulumi:"name"`
	DefaultBackendSetName pulumi.StringInput `pulumi:"defaultBackendSetName"`
	Port                  pulumi.IntInput    `pulumi:"port"`
	Protocol              pulumi.StringInput `pulumi:"protocol"`
	IsPpv2enabled         pulumi.BoolInput   `pulumi:"isPpv2enabled"`
}

// ElementType makes the arguments a Pulumi input.
func (ListenerArgs) ElementType() reflect.Type { return reflect.TypeFor[ListenerArgs]() }

// NewListener registers a listener.
func NewListener(ctx *pulumi.Context, name string, args ListenerArgs, opts ...pulumi.ResourceOption) (*Listener, error) {
	listener := &Listener{}
	return listener, ctx.RegisterResource("oci:NetworkLoadBalancer/listener:Listener", name, args, listener, opts...)
}

// Backend is one destination of a backend set.
type Backend struct {
	pulumi.CustomResourceState
}

// BackendArgs describes a backend. The plugin finds it again only if Name is ADDRESS:PORT.
type BackendArgs struct {
	NetworkLoadBalancerId pulumi.StringInput `pulumi:"networkLoadBalancerId"`
	Name                  pulumi.StringInput `pulumi:"name"`
	BackendSetName        pulumi.StringInput `pulumi:"backendSetName"`
	IpAddress             pulumi.StringInput `pulumi:"ipAddress"`
	Port                  pulumi.IntInput    `pulumi:"port"`
}

// ElementType makes the arguments a Pulumi input.
func (BackendArgs) ElementType() reflect.Type { return reflect.TypeFor[BackendArgs]() }

// NewBackend registers a backend.
func NewBackend(ctx *pulumi.Context, name string, args BackendArgs, opts ...pulumi.ResourceOption) (*Backend, error) {
	backend := &Backend{}
	return backend, ctx.RegisterResource("oci:NetworkLoadBalancer/backend:Backend", name, args, backend, opts...)
}
