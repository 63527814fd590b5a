package oci

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/oci/core"
	"github.com/keelson/keelson/providers/oci/networkloadbalancer"
)

// LoadBalancer passes TCP from a reserved public address to instances of either account.
type LoadBalancer struct {
	Name, Account string
	Listeners     []Listener
}

// Listener is one port of a load balancer.
type Listener struct {
	Port, TargetPort int
	// Instances names the backends.
	Instances []string
	// Public opens the port to everyone. Otherwise it is as open as the same port of the instances.
	Public bool
}

// Balancer is a load balancer that has been registered.
type Balancer struct {
	// PublicIP depends on no machine, and outlives the balancer's replacement.
	PublicIP pulumi.StringOutput
	// Ready is the last of its resources: after it, all listeners have their backends.
	Ready pulumi.Resource
}

// balancer registers the parts of one load balancer.
type balancer struct {
	*builder
	LoadBalancer
	owner        *account
	resourceName string

	id      pulumi.IDOutput
	address pulumi.StringOutput
	// last is the part that the next one waits for: Oracle refuses a change to a balancer while another is under way.
	last pulumi.Resource
}

func (b *builder) addBalancers() error {
	for _, spec := range b.args.LoadBalancers {
		owner, err := b.account(spec.Account)
		if err == nil {
			// Neither the balancer nor its address can move to another account, so there they are other resources.
			err = (&balancer{builder: b, LoadBalancer: spec, owner: owner, resourceName: owner.resourceName + "." + spec.Name}).add()
		}
		if err != nil {
			return fmt.Errorf("registering the load balancer %s: %w", spec.Name, err)
		}
	}
	return nil
}

func (lb *balancer) add() error {
	// The balancer sets privateIpId. After a refresh the plugin would clear it, and so detach the address.
	address, addressErr := core.NewPublicIp(lb.ctx, lb.resourceName, core.PublicIpArgs{
		CompartmentId: lb.owner.compartment,
		DisplayName:   lb.displayName(lb.Name),
		Lifetime:      pulumi.String("RESERVED"),
	}, lb.owner.options, pulumi.Protect(lb.args.Protect), pulumi.IgnoreChanges([]string{"privateIpId"}))
	group, groupErr := lb.addSecurityGroup()
	if err := cmp.Or(addressErr, groupErr); err != nil {
		return err
	}
	created, err := networkloadbalancer.NewNetworkLoadBalancer(lb.ctx, lb.resourceName, networkloadbalancer.NetworkLoadBalancerArgs{
		CompartmentId:               lb.owner.compartment,
		DisplayName:                 lb.displayName(lb.Name),
		SubnetId:                    lb.owner.subnet.ID(),
		IsPrivate:                   pulumi.Bool(false),
		IsPreserveSourceDestination: pulumi.Bool(false),
		NetworkSecurityGroupIds:     pulumi.StringArray{group.ID()},
		ReservedIps:                 []networkloadbalancer.NetworkLoadBalancerReservedIpArgs{{Id: address.ID()}},
	}, lb.owner.options, pulumi.DeleteBeforeReplace(true)) // The address serves one balancer at a time.
	if err != nil {
		return err
	}
	lb.id, lb.last = created.ID(), created
	lb.address, lb.balancers = address.IpAddress, append(lb.balancers, lb)
	return nil
}

// afterBalancers holds an instance back until the balancers are there, without their parts. Replacing either first
// deletes the backends between them, and if both did so at once, Pulumi could delete a backend set before its backends.
func (b *builder) afterBalancers() pulumi.ResourceOption {
	var created []pulumi.Resource
	for _, lb := range b.balancers {
		created = append(created, lb.last)
	}
	return pulumi.DependsOn(created)
}

func (b *builder) addBackends() error {
	for _, lb := range b.balancers {
		if err := lb.addParts(); err != nil {
			return fmt.Errorf("registering the load balancer %s: %w", lb.Name, err)
		}
		b.fleet.Balancers[lb.Name] = Balancer{PublicIP: lb.address, Ready: lb.last}
	}
	return nil
}

// addSecurityGroup opens ports on the balancer alone. The subnet's security list would open them on every instance too.
func (lb *balancer) addSecurityGroup() (*core.NetworkSecurityGroup, error) {
	group, err := core.NewNetworkSecurityGroup(lb.ctx, lb.resourceName, core.NetworkSecurityGroupArgs{
		CompartmentId: lb.owner.compartment,
		DisplayName:   lb.displayName(lb.Name),
		VcnId:         lb.owner.network.ID(),
	}, lb.owner.options)
	for _, listener := range lb.Listeners {
		if err != nil || !listener.Public {
			continue
		}
		port := pulumi.Int(listener.Port)
		_, err = core.NewNetworkSecurityGroupSecurityRule(lb.ctx, lb.partName(listener), core.NetworkSecurityGroupSecurityRuleArgs{
			NetworkSecurityGroupId: group.ID(),
			Direction:              pulumi.String("INGRESS"),
			Protocol:               tcp,
			Source:                 pulumi.String(everywhere.String()),
			SourceType:             pulumi.String("CIDR_BLOCK"),
			TcpOptions: &core.NetworkSecurityGroupSecurityRuleTcpOptionsArgs{
				DestinationPortRange: &core.NetworkSecurityGroupSecurityRuleTcpOptionsDestinationPortRangeArgs{Min: port, Max: port},
			},
		}, lb.owner.options)
	}
	return group, err
}

// addParts takes the backends instance by instance, so that in a roll none waits for an instance after its own.
func (lb *balancer) addParts() error {
	for _, listener := range lb.Listeners {
		if err := lb.addListener(listener); err != nil {
			return err
		}
	}
	for _, instance := range lb.args.Instances {
		for _, listener := range lb.Listeners {
			if !slices.Contains(listener.Instances, instance.Name) {
				continue
			}
			if err := lb.addBackend(listener, instance.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// Parts are named by port, so that no edit has two listeners want the same port or the same name.
func (lb *balancer) partName(l Listener) string { return lb.resourceName + "." + strconv.Itoa(l.Port) }

func (l Listener) oracleName() pulumi.String { return pulumi.String("tcp-" + strconv.Itoa(l.Port)) }

func (lb *balancer) inTurn() pulumi.ResourceOption {
	return pulumi.Composite(lb.owner.options, pulumi.DependsOn([]pulumi.Resource{lb.last}), pulumi.DeleteBeforeReplace(true))
}

func (lb *balancer) addListener(l Listener) (err error) {
	lb.last, err = networkloadbalancer.NewBackendSet(lb.ctx, lb.partName(l), networkloadbalancer.BackendSetArgs{
		NetworkLoadBalancerId: lb.id,
		Name:                  l.oracleName(),
		Policy:                pulumi.String("FIVE_TUPLE"),
		IsPreserveSource:      pulumi.Bool(false), // Or backends could not be given by address, as the other account's must.
		HealthChecker:         &networkloadbalancer.BackendSetHealthCheckerArgs{Protocol: pulumi.String("TCP")},
	}, lb.inTurn())
	if err != nil {
		return err
	}
	lb.last, err = networkloadbalancer.NewListener(lb.ctx, lb.partName(l), networkloadbalancer.ListenerArgs{
		NetworkLoadBalancerId: lb.id,
		Name:                  l.oracleName(),
		DefaultBackendSetName: l.oracleName(),
		Port:                  pulumi.Int(l.Port),
		Protocol:              pulumi.String("TCP"),
	}, lb.inTurn())
	return err
}

func (lb *balancer) addBackend(l Listener, instance string) (err error) {
	address := lb.privateIPs[instance]
	lb.last, err = networkloadbalancer.NewBackend(lb.ctx, lb.partName(l)+"."+instance, networkloadbalancer.BackendArgs{
		NetworkLoadBalancerId: lb.id,
		Name:                  pulumi.Sprintf("%s:%d", address, l.TargetPort),
		BackendSetName:        l.oracleName(),
		IpAddress:             address,
		Port:                  pulumi.Int(l.TargetPort),
	}, lb.inTurn(), pulumi.DependsOn(lb.connected))
	return err
}
