package stacks

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/existing"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/stacks/config"
)

// provision returns one machine for each of a provider's nodes.
type provision func(*pulumi.Context, *config.Config, []config.Node, *login) ([]machine.Machine, error)

var providers = map[config.Provider]provision{
	config.ProviderExisting: existingMachines,
	config.ProviderLibvirt:  libvirtMachines,
}

// newMachines returns the cluster's machines by name.
func newMachines(ctx *pulumi.Context, cfg *config.Config, l *login) (map[string]machine.Machine, error) {
	for _, node := range cfg.Nodes {
		if providers[node.Provider] == nil {
			return nil, fmt.Errorf("this release cannot create the %s machine %s; use libvirt or existing machines", node.Provider, node.Name)
		}
	}
	machines := map[string]machine.Machine{}
	for _, provider := range slices.Sorted(maps.Keys(providers)) {
		nodes := cfg.NodesOn(provider)
		if len(nodes) == 0 {
			continue
		}
		made, err := providers[provider](ctx, cfg, nodes, l)
		if err != nil {
			return nil, err
		}
		for _, m := range made {
			machines[m.Name] = m
		}
	}
	return machines, nil
}

// isProtected reports whether a node's machine must not be deleted or replaced.
func isProtected(cfg *config.Config, node config.Node) bool {
	return cfg.Protect && node.Role == config.Server && len(cfg.Servers()) == 1
}

func existingMachines(_ *pulumi.Context, _ *config.Config, nodes []config.Node, l *login) ([]machine.Machine, error) {
	machines := make([]machine.Machine, len(nodes))
	for i, node := range nodes {
		host := existing.Host{
			Name:          node.Name,
			Address:       node.Address.IP,
			PublicAddress: node.PublicAddress,
			SSHHost:       node.SSH.Host,
			SSHPort:       *node.SSH.Port,
			User:          node.SSH.User,
			HostKey:       node.SSH.HostKey,
			PrivateKey:    l.given,
		}
		for _, name := range sortedKeys(node.DataDisks) {
			disk := node.DataDisks[name]
			host.DataDisks = append(host.DataDisks, machine.DataDisk{Name: name, Device: disk.Device, Mount: disk.Mount})
		}
		machines[i] = host.Machine()
	}
	return machines, nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
