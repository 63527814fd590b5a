package oci

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/oci/core"
	"github.com/keelson/keelson/providers/oci/networkloadbalancer"
)

// LoadBalancer passes TCP and UDP from a reserved public address to instances of either account.
type LoadBalancer struct {
	Name, Account string
	Listeners     []Listener
	// PublicIPID names an existing reserved address, which is used in place of a new one and never released.
	PublicIPID string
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
	for _, lb := range b.balancers {
		if err := lb.add(); err != nil {
			return fmt.Errorf("registering the load balancer %s: %w", lb.Name, err)
		}
	}
	return nil
}

func (lb *balancer) add() error {
	addressID, addressErr := lb.addAddress()
	group, groupErr := lb.addSecurityGroup()
	if err := cmp.Or(addressErr, groupErr); err != nil {
		return err
	}
	created, err := networkloadbalancer.NewNetworkLoadBalancer(lb.ctx, lb.resourceName, networkloadbalancer.NetworkLoadBalancerArgs{
		CompartmentId:               lb.owner.compartment,
		DisplayName:                 lb.displayName(lb.Name),
		SubnetId:                    lb.owner.subnetID,
		IsPrivate:                   pulumi.Bool(false),
		IsPreserveSourceDestination: pulumi.Bool(false),
		NetworkSecurityGroupIds:     append(pulumi.StringArray{group.ID()}, lb.owner.groupIDs...),
		ReservedIps:                 []networkloadbalancer.NetworkLoadBalancerReservedIpArgs{{Id: addressID}},
	}, lb.owner.options, pulumi.DeleteBeforeReplace(true)) // The address serves one balancer at a time.
	if err != nil {
		return err
	}
	lb.id, lb.last = created.ID(), created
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
		VcnId:         lb.owner.networkID,
	}, lb.owner.options)
	if err != nil {
		return nil, err
	}
	for _, listener := range lb.Listeners {
		for _, rule := range listener.rules() {
			_, err := core.NewNetworkSecurityGroupSecurityRule(lb.ctx, lb.ruleName(rule), rule.inGroup(group), lb.owner.options)
			if err != nil {
				return nil, err
			}
		}
	}
	return group, nil
}

// ruleName is stored, and for one TCP port that is open to everyone it has only the number.
func (lb *balancer) ruleName(rule ingressRule) string {
	if rule.protocol == tcp && rule.first == rule.last && rule.source == everywhere {
		return lb.partName(int(rule.first))
	}
	return lb.resourceName + "/" + rule.name()
}

// addParts takes the backends machine by machine, so that in a roll none waits for an instance after its own.
// Hosts come first: they are serving already, and need wait for no instance.
func (lb *balancer) addParts() error {
	var listeners []Listener
	for _, listener := range lb.Listeners {
		listeners = append(listeners, listener.eachPort()...)
	}
	for _, listener := range listeners {
		if err := lb.addListener(listener); err != nil {
			return err
		}
	}
	for _, target := range lb.targets() {
		for _, listener := range listeners {
			if !slices.Contains(listener.Instances, target.machine) {
				continue
			}
			if err := lb.addBackend(listener, target); err != nil {
				return err
			}
		}
	}
	return nil
}

// target is a machine as a backend.
type target struct {
	machine string
	address pulumi.StringInput
	// name ends the backend's resource name, and formerName is optional. Oracle knows a backend by its address,
	// so one that kept its address under a new resource name would be created while it is still there.
	name, formerName string
}

func (b *builder) targets() (targets []target) {
	for _, host := range b.args.Hosts {
		targets = append(targets, target{machine: host.Name, address: pulumi.String(host.Address.String()), name: host.Address.String()})
	}
	for _, instance := range b.args.Instances {
		created := target{machine: instance.Name, address: b.privateIPs[instance.Name], name: instance.Name}
		if instance.account.existing != nil && instance.Address.IsValid() {
			created.formerName = instance.Address.String() // It may take the place of a host that has been terminated.
		}
		targets = append(targets, created)
	}
	return targets
}

// Parts are named by port, so that no edit has two listeners want the same port or the same name.
func (lb *balancer) partName(port int) string { return fmt.Sprintf("%s.%d", lb.resourceName, port) }

// setName starts the resource names of a listener's backend set and its backends.
func (lb *balancer) setName(l Listener) string { return lb.partName(l.Port) + l.checkSuffix() }

func (lb *balancer) inTurn() pulumi.ResourceOption {
	return pulumi.Composite(lb.owner.options, pulumi.DependsOn([]pulumi.Resource{lb.last}), pulumi.DeleteBeforeReplace(true))
}

func (lb *balancer) addListener(l Listener) (err error) {
	health := &networkloadbalancer.BackendSetHealthCheckerArgs{Protocol: pulumi.String("TCP")}
	if l.HealthCheckPort != 0 {
		health.Port = pulumi.Int(l.HealthCheckPort)
	}
	lb.last, err = networkloadbalancer.NewBackendSet(lb.ctx, lb.setName(l), networkloadbalancer.BackendSetArgs{
		NetworkLoadBalancerId: lb.id,
		Name:                  l.oracleSetName(),
		Policy:                pulumi.String("FIVE_TUPLE"),
		IsPreserveSource:      pulumi.Bool(false), // Or backends could not be given by address, as the other account's must.
		HealthChecker:         health,
	}, lb.inTurn())
	if err != nil {
		return err
	}
	args := networkloadbalancer.ListenerArgs{
		NetworkLoadBalancerId: lb.id,
		Name:                  l.oracleName(),
		DefaultBackendSetName: l.oracleSetName(),
		Port:                  pulumi.Int(l.Port),
		Protocol:              pulumi.String(l.protocol()),
	}
	if l.ProxyProtocol {
		args.IsPpv2enabled = pulumi.Bool(true)
	}
	lb.last, err = networkloadbalancer.NewListener(lb.ctx, lb.partName(l.Port), args, lb.inTurn())
	return err
}

func (lb *balancer) addBackend(l Listener, to target) (err error) {
	var aliases []pulumi.Alias
	if to.formerName != "" {
		aliases = append(aliases, pulumi.Alias{Name: pulumi.String(lb.setName(l) + "." + to.formerName)})
	}
	lb.last, err = networkloadbalancer.NewBackend(lb.ctx, lb.setName(l)+"."+to.name, networkloadbalancer.BackendArgs{
		NetworkLoadBalancerId: lb.id,
		Name:                  pulumi.Sprintf("%s:%d", to.address, l.TargetPort),
		BackendSetName:        l.oracleSetName(),
		IpAddress:             to.address,
		Port:                  pulumi.Int(l.TargetPort),
	}, lb.inTurn(), pulumi.DependsOn(lb.connected), pulumi.Aliases(aliases))
	return err
}
