//go:build lab && slow

package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	model "github.com/keelson/keelson/lab/internal/edits"
	"github.com/keelson/keelson/stacks/config"
)

func TestSlowProxmoxKeepsItsMachines(t *testing.T) {
	takeLane(t)
	c := newEditedCluster(t)
	c.overrides["proxmox.network"] = map[string]any{"bridge": "vmbr0", "cidr": "192.168.50.0/24", "dhcp": true}
	f := model.NewFile(config.ProviderProxmox, 1, 1)
	f.Protect, f.Node("server-1").HasDisk = false, true
	c.succeeds(f)
	c.scenario("a larger data disk does not destroy the only server", growOnlyServersDisk)
	c.scenario("a renamed stack keeps its MAC addresses", renameProxmoxStack)
}

func growOnlyServersDisk(t *testing.T, c *editedCluster, f model.File) {
	const size = `nodes["server-1"].dataDisks.data.size`
	c.overrides[size] = "60GiB"
	assert.Contains(t, c.refuses(withServers(f, 3)), "k3s.restore")
	delete(c.overrides, size)
	c.succeeds(f)
}

// renameProxmoxStack runs Pulumi by itself, as the lab knows its stack by name.
func renameProxmoxStack(t *testing.T, c *editedCluster, f model.File) {
	macs := func() (all []string) {
		for _, n := range f.Nodes {
			all = append(all, c.at(f.Address(n), "cat /sys/class/net/eth0/address"))
		}
		return all
	}
	before := macs()
	c.exec("pulumi", "stack", "rename", "homelab")
	if result := c.pulumiUp(nil, 0); result.exit != 0 {
		assert.Contains(t, result.errors(), "keelson:name", "a refusal names the key that keeps the addresses")
	}
	assert.Equal(t, before, macs())
	_, err := c.checkEquals(f)
	require.NoError(t, err)

	c.exec("pulumi", "stack", "rename", "test")
	c.succeeds(f)
}

// A new range replaces the network and every machine in it. That is either done or refused, and can be undone.
func TestSlowOracleRangeChangesUnderAllServers(t *testing.T) {
	takeLane(t)
	c := newEditedCluster(t)
	f := model.NewFile(config.ProviderOCI, 3, 0)
	c.succeeds(f)
	c.overrides["oci.accounts.main.cidr"] = "10.0.0.0/20"
	c.run(model.Step{File: f, Expect: model.Either, Untouched: &f})
	clear(c.overrides)
	c.succeeds(f)
}
