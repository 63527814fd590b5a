package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The network is K3s's default range for pods, which is nothing to a stack without a cluster.
const machinesAlone = `config:
  keelson:libvirt: {image: /centos.qcow2, network: {cidr: 10.42.0.0/24}}
  keelson:nodes:
    a: {role: none, memory: 256MiB}
    b: {role: none, address: 10.42.0.9}
`

func TestPlainMachinesNeedNoCluster(t *testing.T) {
	cfg := configOf(t, machinesAlone)
	assert.False(t, cfg.HasCluster())
	assert.Len(t, cfg.PlainMachines, 2)
	assert.Len(t, cfg.NodesOn(ProviderLibvirt), 2)

	cfg = configOf(t, netboxStack)
	require.Len(t, cfg.PlainMachines, 1)
	assert.Equal(t, "nfs", cfg.PlainMachines[0].Name)
	assert.Len(t, cfg.Nodes, 2)
}

func TestPlainMachineFaults(t *testing.T) {
	const memory, nodes = "memory: 256MiB", "  keelson:nodes:"
	for wanted, edits := range map[string][]string{
		"a.labels: has no effect with role: none":          {memory, "labels: {a: b}"},
		"a.host: has no effect with role: none":            {memory, "host: {packages: [jq]}"},
		"a.offline: has no effect with role: none":         {memory, "offline: true"},
		"d.mount: is not possible with role: none":         {memory, "dataDisks: {d: {size: 1GiB, mount: /mnt/d}}"},
		"e.mount: is not possible with role: none":         {memory, "dataDisks: {d: {size: 1GiB, raw: true}, e: {size: 1GiB}}"},
		"a.memory: 64MiB is too small for a system":        {"256", "64"},
		"would do nothing on an existing host":             {memory, "provider: existing, address: 10.0.0.1"},
		"b gets the address 10.42.0.9, which a has too":    {memory, "address: 10.42.0.9"},
		"keelson:k3s: needs a cluster":                     {nodes, "  keelson:k3s: {version: v1.36.5+k3s1}\n" + nodes},
		"keelson:host: needs a cluster":                    {nodes, "  keelson:host: {packages: [jq]}\n" + nodes},
		"keelson:k3s.version: is missing":                  {"none, " + memory, "server", "10.42.", "10.0."},
		"keelson:libvirt.image: is missing":                {"image: /centos.qcow2, ", "", memory, "libvirt: {image: /a.qcow2}"},
		`a.libvirt.image: "/a.iso" is an archive or insta`: {memory, "libvirt: {image: /a.iso}"},
		"libvirt.guestPassword: holds a line end":          {"image:", `guestPassword: "canary\tcanary", image:`},
	} {
		requireOneFault(t, wanted, machinesAlone, edits...)
	}
	requireOneFault(t, "nfs gets the vmId 201, which fixed has too", netboxStack, "202", "201")
	requireOneFault(t, "all machines in Oracle Cloud have role: none", "config:\n  "+vipOnOracle,
		"role: server", "role: none", "accounts:", "loadBalancers: {web: {account: main, listeners: {https: {port: 443}}}}, accounts:")
}

func TestNodesWithTheirOwnImagesNeedNoOther(t *testing.T) {
	cfg := configOf(t, edited(t, machinesAlone, "image: /centos.qcow2, ", "", "role: none", "role: none, libvirt: {image: \"file:///own.qcow2\"}"))
	assert.Equal(t, "/own.qcow2", cfg.PlainMachines[1].Libvirt.Image)
}
