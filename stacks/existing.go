package stacks

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/existing"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/sorted"
)

//nolint:unparam // Every provider has this signature.
func existingSite(_ *pulumi.Context, o order) (s site, _ error) {
	for _, node := range o.nodes {
		host := existing.Host{
			Name:          node.Name,
			Address:       node.Address.IP,
			PublicAddress: node.PublicAddress,
			SSHHost:       node.SSH.Host,
			SSHPort:       *node.SSH.Port,
			User:          node.SSH.User,
			HostKey:       node.SSH.HostKey,
			PrivateKey:    o.login.given,
		}
		for _, name := range sorted.Keys(node.DataDisks) {
			disk := node.DataDisks[name]
			host.DataDisks = append(host.DataDisks, machine.DataDisk{Name: name, Device: disk.Device, Mount: disk.Mount})
		}
		s.machines = append(s.machines, host.Machine())
	}
	return s, nil
}
