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
	// PublicIP does not depend on any machine, and survives the balancer's replacement.
	PublicIP pulumi.StringOutput
	// Ready is the balancer's last resource. Once it exists, all listeners have their backends.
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

// afterBalancers makes an instance wait for the balancers themselves, though not for their listeners and backends.
// Replacing an instance or a balancer first deletes the backends that link the two. If both were replaced
// at the same time, Pulumi could delete a backend set before its backends.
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

// ruleName returns a resource name, which is stored and must never change. A rule that opens one TCP port to everyone
// is named by the port number alone.
func (lb *balancer) ruleName(rule ingressRule) string {
	if rule.protocol == tcp && rule.first == rule.last && rule.source == everywhere {
		return lb.partName(int(rule.first))
	}
	return lb.resourceName + "/" + rule.name()
}

// addParts registers the listeners, and then the backends machine by machine. Each part waits for the one before it,
// so with this order no backend waits for an instance that comes later in a rolling update.
// Existing hosts come first, because they are already serving.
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
	// name is the suffix of the backend's resource name. formerName is optional, and becomes an alias: Oracle identifies
	// a backend by its address, so creating one under a new resource name would conflict with the old one at that address.
	name, formerName string
}

func (b *builder) targets() (targets []target) {
	for _, host := range b.args.Hosts {
		targets = append(targets, target{machine: host.Name, address: pulumi.String(host.Address.String()), name: host.Address.String()})
	}
	for _, instance := range b.args.Instances {
		created := target{machine: instance.Name, address: b.privateIPs[instance.Name], name: instance.Name}
		if instance.account.existing != nil && instance.Address.IsValid() {
			created.formerName = instance.Address.String() // The instance may replace a terminated host at the same address.
		}
		targets = append(targets, created)
	}
	return targets
}

// partName names a part by its port. A renamed listener therefore stays the same resource, and never competes with itself for the port.
func (lb *balancer) partName(port int) string { return fmt.Sprintf("%s.%d", lb.resourceName, port) }

// setName starts the resource names of a listener's backend set and its backends.
func (lb *balancer) setName(l Listener) string { return lb.partName(l.Port) + l.checkSuffix() }

func (lb *balancer) afterLastPart() pulumi.ResourceOption {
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
		IsPreserveSource:      pulumi.Bool(false), // Otherwise a backend cannot be given by address, which the other account's need.
		HealthChecker:         health,
	}, lb.afterLastPart())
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
	lb.last, err = networkloadbalancer.NewListener(lb.ctx, lb.partName(l.Port), args, lb.afterLastPart())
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
	}, lb.afterLastPart(), pulumi.DependsOn(lb.connectivity), pulumi.Aliases(aliases))
	return err
}
