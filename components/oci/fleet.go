// Package oci creates machines and load balancers in one Oracle Cloud account, or in two with peered networks.
package oci

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
)

// Args describes everything in one region.
type Args struct {
	Region string
	// Prefix starts the display name of everything that is created.
	Prefix string
	// Accounts holds one or two.
	Accounts []Account
	// Peering applies to two accounts.
	Peering Peering

	// AdminCIDRs may reach SSH and the Kubernetes API.
	AdminCIDRs []netip.Prefix
	// ClusterCIDRs, such as the ranges of pods and services, may reach everything, as the accounts' own ranges do.
	ClusterCIDRs []netip.Prefix
	// PublicPorts are TCP ports of the instances that everyone may reach.
	PublicPorts []int
	// Ports opens more ports. Like PublicPorts, they are open on the load balancers too.
	Ports []Port

	Instances []Instance
	// Hosts may be backends too.
	Hosts         []Host
	LoadBalancers []LoadBalancer
	// Protect guards data disks and reserved addresses against deletion and replacement.
	Protect bool
	// StackExists says that the stack is known to have a state. The fleet normally finds that out from a stash of its own,
	// which the state of an earlier release does not have.
	StackExists bool
}

const fleetType = "keelson:oci:Fleet"

// Fleet is the machines and load balancers of all accounts.
type Fleet struct {
	pulumi.ResourceState

	// Machines is in the order of Args.Instances.
	Machines []machine.Machine
	// Balancers holds the load balancers by name.
	Balancers map[string]Balancer
}

// builder registers a fleet's children.
type builder struct {
	ctx   *pulumi.Context
	name  string
	args  Args
	fleet *Fleet

	stored   stored
	accounts []*account
	// connectivity holds the routes and security rules that must exist before an instance can reach the other account's.
	connectivity []pulumi.Resource
	balancers    []*balancer
	// privateIPs holds each instance's address as an output of the instance, so that its backends are deleted with it.
	privateIPs map[string]pulumi.StringOutput
	// backupPolicies holds the OCID of each policy that has been looked up.
	backupPolicies map[backupPolicy]string
}

// NewFleet registers the networks, machines and load balancers. It first logs in to each account, also in a preview.
func NewFleet(ctx *pulumi.Context, name string, args Args, opts ...pulumi.ResourceOption) (*Fleet, error) {
	if len(args.Accounts) < 1 || len(args.Accounts) > 2 {
		return nil, errors.New("an Oracle Cloud fleet needs one account or two")
	}
	if err := args.checkPorts(); err != nil {
		return nil, err
	}
	fleet := &Fleet{Balancers: map[string]Balancer{}}
	if err := ctx.RegisterComponentResource(fleetType, name, fleet, opts...); err != nil {
		return nil, fmt.Errorf("registering %s: %w", name, err)
	}
	b := &builder{ctx: ctx, name: name, args: args, fleet: fleet, privateIPs: map[string]pulumi.StringOutput{}, backupPolicies: map[backupPolicy]string{}}
	// All look-ups and checks come before anything is created.
	for _, stage := range []func() error{
		b.logIn, b.readStored, b.lookUpSubnets, b.lookUp,
		b.addNetworks, b.addPeering, b.addSubnets, b.addBalancers, b.addInstances, b.addBackends,
	} {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	return fleet, ctx.RegisterResourceOutputs(fleet, pulumi.Map{})
}

func (b *builder) account(name string) (*account, error) {
	i := slices.IndexFunc(b.accounts, func(a *account) bool { return a.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("there is no account %q", name)
	}
	return b.accounts[i], nil
}

func (b *builder) displayName(name string) pulumi.String {
	return pulumi.String(b.args.Prefix + "-" + name)
}
