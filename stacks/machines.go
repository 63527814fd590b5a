package stacks

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/components/netbox"
	"github.com/keelson/keelson/components/oci"
	"github.com/keelson/keelson/components/proxmox"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// provider is all that the program knows of one source of machines.
type provider struct {
	// plugin is the Pulumi package that acts on them. Pulumi.yaml disables its default provider.
	plugin string
	// register creates the machines, and what they share.
	register func(*pulumi.Context, providerRequest) (providerResult, error)
	// isNeeded is set for a provider that may have resources, such as balancers, although it creates no machine.
	isNeeded func(*config.Config) bool
	// keys returns, by node name, the keys that register sets on the machines.
	keys func(*config.Config, []config.Node) map[string]machine.Keys
	// compare is the machines' Compare, if they have one.
	compare func(last, next machine.Keys, lastAddress string) machine.Edit
}

var providers = map[config.Provider]provider{
	config.ProviderExisting: {plugin: "command", register: newExistingMachines, keys: existingKeys},
	config.ProviderLibvirt:  {plugin: "keelson-libvirt", register: newLibvirtMachines, keys: libvirtKeys},
	config.ProviderOCI:      {plugin: "oci", register: newOCIMachines, isNeeded: ociIsNeeded, keys: ociKeys, compare: oci.Compare},
	config.ProviderProxmox:  {plugin: "proxmoxve", register: newProxmoxMachines, keys: proxmoxKeys, compare: proxmox.Compare},
}

// plannedMachines returns as much of each machine as is known before anything is registered, in the order of cfg.Nodes.
func plannedMachines(cfg *config.Config) (machines []machine.Machine) {
	keys := map[string]machine.Keys{}
	for name, provider := range providers {
		nodes := cfg.NodesOn(name)
		if len(nodes) > 0 {
			maps.Copy(keys, provider.keys(cfg, nodes))
		}
	}
	for _, node := range cfg.Nodes {
		m := machine.Machine{Name: node.Name, Keys: keys[node.Name], Compare: providers[node.Provider].compare}
		if node.Address.IP.IsValid() {
			m.PrivateIP = pulumi.String(node.Address.IP.String())
		}
		if node.Provider == config.ProviderExisting {
			m = existingHost(node).Machine()
		}
		machines = append(machines, m)
	}
	return machines
}

// providerRequest is what one provider is asked for.
type providerRequest struct {
	cfg     *config.Config
	nodes   []config.Node
	login   *login
	last    outputs.Outputs
	rollout *k3s.Rollout
	// leases holds the addresses from NetBox, by node name.
	leases map[string]netbox.Lease
}

// isProtected reports whether a node's machine must not be deleted or replaced.
func (req providerRequest) isProtected(node config.Node) bool {
	return req.cfg.Protect && node.Role == config.Server && len(req.cfg.Servers()) == 1
}

// prerequisites returns what a node's machine depends on: the node's drain, and its address in NetBox.
// So a restart or replacement waits for the drain, and the address is released only once the machine is gone.
func (req providerRequest) prerequisites(node config.Node) pulumi.ResourceArrayInput {
	var drained pulumi.ResourceArrayInput = pulumi.ResourceArray{}
	if node.Role != config.None {
		drained = req.rollout.Of(node.Name)
	}
	lease, isLeased := req.leases[node.Name]
	if !isLeased {
		return drained
	}
	both := drained.ToResourceArrayOutput().ApplyT(func(steps []pulumi.Resource) []pulumi.Resource {
		return append(slices.Clone(steps), lease.Resource)
	})
	return both.(pulumi.ResourceArrayOutput)
}

// providerResult is what one provider, or all together, have registered.
type providerResult struct {
	machines []machine.Machine
	// plain holds the machines with role: none. Only newMachines sets them apart from the others.
	plain     []machine.Machine
	balancers map[string]LoadBalancer
	// apiHost is nil unless a balancer fronts the Kubernetes API. It depends on no machine.
	apiHost pulumi.StringInput
	// apiReady must be done before apiHost leads to the servers.
	apiReady []pulumi.Resource
}

func (p provider) hasWork(req providerRequest) bool {
	return len(req.nodes) > 0 || p.isNeeded != nil && p.isNeeded(req.cfg)
}

// newMachines asks each provider for its nodes, and joins the results. The machines are in the order of cfg.Nodes.
func newMachines(ctx *pulumi.Context, req providerRequest) (providerResult, error) {
	all := providerResult{balancers: map[string]LoadBalancer{}}
	for _, name := range sorted.Keys(providers) {
		req.nodes = req.cfg.NodesOn(name)
		if !providers[name].hasWork(req) {
			continue
		}
		result, err := providers[name].register(ctx, req)
		if err != nil {
			return all, err
		}
		for i, m := range result.machines {
			if req.nodes[i].Role == config.None {
				all.plain = append(all.plain, m)
			} else {
				all.machines = append(all.machines, m)
			}
		}
		maps.Copy(all.balancers, result.balancers)
		if result.apiHost != nil {
			all.apiHost, all.apiReady = result.apiHost, result.apiReady
		}
	}
	slices.SortFunc(all.machines, func(a, b machine.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}
