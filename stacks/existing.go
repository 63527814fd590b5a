package stacks

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/existing"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

func newExistingMachines(_ *pulumi.Context, req providerRequest) (provided providerResult, _ error) {
	for _, node := range req.nodes {
		host := existingHost(node)
		host.PrivateKey = req.login.given
		if node.SSH.PrivateKey != "" {
			host.PrivateKey = secret(node.SSH.PrivateKey)
		}
		m := host.Machine()
		m.Account = req.cfg.OCI.AccountOf(node)
		provided.machines = append(provided.machines, m)
	}
	return provided, nil
}

func existingKeys(_ *config.Config, nodes []config.Node) map[string]machine.Keys {
	keys := map[string]machine.Keys{}
	for _, node := range nodes {
		keys[node.Name] = existingHost(node).Keys()
	}
	return keys
}

func existingHost(node config.Node) existing.Host {
	host := existing.Host{
		Name:          node.Name,
		Address:       node.Address.IP,
		PublicAddress: node.PublicAddress,
		SSHHost:       node.SSH.Host,
		SSHPort:       *node.SSH.Port,
		User:          node.SSH.User,
		HostKey:       node.SSH.HostKey,
	}
	for _, name := range sorted.Keys(node.DataDisks) {
		disk := node.DataDisks[name]
		host.DataDisks = append(host.DataDisks, machine.DataDisk{Name: name, Device: disk.Device, Mount: disk.Mount})
	}
	return host
}
