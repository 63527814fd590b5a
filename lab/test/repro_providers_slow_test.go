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

// The manual's remedies must recover from the changes that Oracle makes by itself.
func TestSlowOracleStopsAndFails(t *testing.T) {
	takeLane(t)
	c := newEditedCluster(t)
	f := model.NewFile(config.ProviderOCI, 1, 1)
	f.Node("agent-1").HasDisk = true
	c.succeeds(f)
	c.scenario("the only server is stopped", startStoppedServer)
	c.scenario("an offline node stays stopped", leaveOfflineNodeStopped)
	c.scenario("a launch fails after the instance has its ID", failLaunch)
	c.scenario("an instance is terminated by hand", func(_ *testing.T, c *editedCluster, f model.File) {
		c.console("terminate", "keelson-test-agent-1")
		c.refreshOracle()
		c.succeeds(f)
	})
	c.scenario("a balancer fails after it has its ID", failBalancer)
}

// upAndAwait is for an update that starts an instance, and does not wait for its node.
func (c *editedCluster) upAndAwait(f model.File) string {
	c.t.Helper()
	c.use(f)
	c.boot()
	printed := c.exec("pulumi", "up", "--yes", "--skip-preview")
	c.eventually("the cluster equals the file", func() bool {
		_, err := c.checkEquals(f)
		return err == nil
	})
	return printed
}

func startStoppedServer(t *testing.T, c *editedCluster, f model.File) {
	c.console("stop", "keelson-test-server-1")
	c.refreshOracle()
	assert.Equal(t, []string{"updated Instance oci-server-1"}, changes(c.upAndAwait(f)))
}

func leaveOfflineNodeStopped(t *testing.T, c *editedCluster, f model.File) {
	c.console("stop", "keelson-test-agent-1")
	c.refreshOracle()
	offline := f.Clone()
	offline.Node("agent-1").Offline = true
	c.use(offline)
	assert.Empty(t, changed(c.up(), "Instance"))
	assert.Equal(t, []string{"updated oci-agent-1"}, changed(c.upAndAwait(f), "Instance"))
}

func failLaunch(t *testing.T, c *editedCluster, f model.File) {
	c.console("fail-next", "instance")
	f.Node("agent-1").Generation++
	assert.Contains(t, c.fails(f), "work request did not succeed")
	assert.Contains(t, c.fails(f), "NotAuthorizedOrNotFound")
	c.refreshOracle()
	c.succeeds(f)
}

func failBalancer(t *testing.T, c *editedCluster, f model.File) {
	c.overrides["oci.loadBalancers.web.listeners.https.port"] = 443
	c.console("fail-next", "networkLoadBalancer")
	assert.Contains(t, c.fails(f), "work request did not succeed")
	c.succeeds(f, "--replace", "**:NetworkLoadBalancer::oci-main.web")
	out := c.outputs()
	c.serve(out.Nodes["agent-1"].SSHCommand, 443)
	c.awaitAnswers(out.LoadBalancers["web"].PublicIP, 443, "agent-1:443")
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
