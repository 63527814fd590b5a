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
	// site registers the machines.
	site func(*pulumi.Context, order) (site, error)
	// isNeeded is for a provider whose site may have work without a machine of its own.
	isNeeded func(*config.Config) bool
	// keys returns, by node name, the keys that site sets on the machines.
	keys func(*config.Config, []config.Node) map[string]machine.Keys
	// compare is the machines' Compare, if they have one.
	compare func(last, next machine.Keys, lastAddress string) machine.Edit
}

var providers = map[config.Provider]provider{
	config.ProviderExisting: {plugin: "command", site: existingSite, keys: existingKeys},
	config.ProviderLibvirt:  {plugin: "keelson-libvirt", site: libvirtSite, keys: libvirtKeys},
	config.ProviderOCI:      {plugin: "oci", site: ociSite, isNeeded: ociIsNeeded, keys: ociKeys, compare: oci.Compare},
	config.ProviderProxmox:  {plugin: "proxmoxve", site: proxmoxSite, keys: proxmoxKeys, compare: proxmox.Compare},
}

// plannedMachines returns as much of each machine as is known before anything is registered, in the order of cfg.Nodes.
func plannedMachines(cfg *config.Config) (machines []machine.Machine) {
	keys := map[string]machine.Keys{}
	for name, provider := range providers {
		if nodes := cfg.NodesOn(name); len(nodes) > 0 {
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

// order is what one provider is asked for.
type order struct {
	cfg     *config.Config
	nodes   []config.Node
	login   *login
	last    outputs.Outputs
	rollout *k3s.Rollout
	// leases holds the addresses from NetBox, by node name.
	leases map[string]netbox.Lease
}

// isProtected reports whether a node's machine must not be deleted or replaced.
func (o order) isProtected(node config.Node) bool {
	return o.cfg.Protect && node.Role == config.Server && len(o.cfg.Servers()) == 1
}

// turn returns what must be done before a node's machine is restarted or replaced. The machine is deleted before any of that.
func (o order) turn(node config.Node) pulumi.ResourceArrayInput {
	var drained pulumi.ResourceArrayInput = pulumi.ResourceArray{}
	if node.Role != config.None {
		drained = o.rollout.Of(node.Name)
	}
	lease, isLeased := o.leases[node.Name]
	if !isLeased {
		return drained
	}
	both := drained.ToResourceArrayOutput().ApplyT(func(steps []pulumi.Resource) []pulumi.Resource {
		return append(slices.Clone(steps), lease.Resource)
	})
	return both.(pulumi.ResourceArrayOutput)
}

// site is what providers deliver.
type site struct {
	machines []machine.Machine
	// plain holds those with role: none.
	plain     []machine.Machine
	balancers map[string]balancer
	// apiHost is nil unless a balancer fronts the Kubernetes API. It depends on no machine.
	apiHost pulumi.StringInput
	// apiReady must be done before apiHost leads to the servers.
	apiReady []pulumi.Resource
}

type balancer struct {
	publicIP  pulumi.StringInput
	listeners map[string]outputs.Listener
}

// newSite joins all providers' sites. Its machines are in the order of cfg.Nodes.
func newSite(ctx *pulumi.Context, o order) (site, error) {
	whole := site{balancers: map[string]balancer{}}
	for _, provider := range sorted.Keys(providers) {
		o.nodes = o.cfg.NodesOn(provider)
		if isNeeded := providers[provider].isNeeded; len(o.nodes) == 0 && (isNeeded == nil || !isNeeded(o.cfg)) {
			continue
		}
		part, err := providers[provider].site(ctx, o)
		if err != nil {
			return whole, err
		}
		for i, m := range part.machines {
			if o.nodes[i].Role == config.None {
				whole.plain = append(whole.plain, m)
			} else {
				whole.machines = append(whole.machines, m)
			}
		}
		maps.Copy(whole.balancers, part.balancers)
		if part.apiHost != nil {
			whole.apiHost, whole.apiReady = part.apiHost, part.apiReady
		}
	}
	slices.SortFunc(whole.machines, func(a, b machine.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return whole, nil
}
