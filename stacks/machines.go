package stacks

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

var providers = map[config.Provider]func(*pulumi.Context, order) (site, error){
	config.ProviderExisting: existingSite,
	config.ProviderLibvirt:  libvirtSite,
	config.ProviderOCI:      ociSite,
	config.ProviderProxmox:  proxmoxSite,
}

// order is what one provider is asked for.
type order struct {
	cfg   *config.Config
	nodes []config.Node
	login *login
	last  outputs.Outputs
	turns *k3s.Turns
}

// isProtected reports whether a node's machine must not be deleted or replaced.
func (o order) isProtected(node config.Node) bool {
	return o.cfg.Protect && node.Role == config.Server && len(o.cfg.Servers()) == 1
}

// turn returns what must be done before a node's machine is restarted or replaced.
func (o order) turn(node config.Node) pulumi.ResourceArrayInput { return o.turns.Of(node.Name) }

// site is what providers deliver.
type site struct {
	machines  []machine.Machine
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
		if o.nodes = o.cfg.NodesOn(provider); len(o.nodes) == 0 {
			continue
		}
		part, err := providers[provider](ctx, o)
		if err != nil {
			return whole, err
		}
		whole.machines = append(whole.machines, part.machines...)
		maps.Copy(whole.balancers, part.balancers)
		if part.apiHost != nil {
			whole.apiHost, whole.apiReady = part.apiHost, part.apiReady
		}
	}
	slices.SortFunc(whole.machines, func(a, b machine.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return whole, nil
}
