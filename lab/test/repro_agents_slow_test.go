//go:build lab && slow

package test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	model "github.com/keelson/keelson/lab/internal/edits"
	"github.com/keelson/keelson/stacks/config"
)

func TestSlowAgentsFindTheirWayBack(t *testing.T) {
	takeLane(t)
	c := newEditedCluster(t)
	f := model.NewFile(config.ProviderExisting, 1, 2)
	f.Node("agent-1").HasDisk, f.PublicKeys = true, model.PublicKeys[:1]
	c.succeeds(f)
	c.scenario("the last public key is revoked", func(_ *testing.T, c *editedCluster, f model.File) {
		f.PublicKeys = nil
		c.succeeds(f)
	})
	c.scenario("a reinstalled agent rejoins with a new generation", func(_ *testing.T, c *editedCluster, f model.File) {
		c.act(model.Action{Verb: model.Reinstall, Node: *f.Node("agent-1")}, f)
		f.Node("agent-1").Generation++
		c.succeeds(f)
	})
	c.scenario("a host whose sshd is down can be removed and put back, or marked offline", removeUnreachableAgent)
	c.scenario("a disk that a host has lost can leave the file", dropMissingDisk)
	c.scenario("a host that was only prepared is cleaned when its node moves on", leavePreparedHosts)
	c.scenario("a blocked removal stores no outputs under --continue-on-error", continueAfterBlockedDrain)
	c.scenario("a targeted upgrade stores no outputs", targetUpgradeAtAgent)
}

func removeUnreachableAgent(_ *testing.T, c *editedCluster, f model.File) {
	offline := f.Clone()
	offline.Node("agent-1").Offline = true
	for _, meanwhile := range []model.File{f.Without("agent-1"), offline} {
		c.at(firstAgentIP, "systemctl stop ssh.socket ssh")
		c.mayKeepK3s[firstAgentIP] = true
		c.succeeds(meanwhile)
		c.at(firstAgentIP, "systemctl start ssh")
		c.succeeds(f)
	}
}

func dropMissingDisk(t *testing.T, c *editedCluster, f model.File) {
	c.must("host", "off", firstAgentIP)
	c.exec("sh", "-c", `rm "$0"/options/disk-*`, c.path("hosts", firstAgentIP))
	c.must("host", "on", firstAgentIP)
	c.upkeep["agent-1"].mayBoot[powerCut] = true
	assert.NotEqual(t, "active", c.at(firstAgentIP, "systemctl show -P ActiveState k3s-agent"), "K3s has started without its disk")
	f.Node("agent-1").HasDisk = false
	c.succeeds(f)
}

// leavePreparedHosts relies on the rule that a host which is not in the file has no files of the stack.
func leavePreparedHosts(_ *testing.T, c *editedCluster, f model.File) {
	failOn := func(host int) {
		broken := f.Clone()
		agent := broken.Node("agent-2")
		agent.Host, agent.HostSection.Banner, agent.HostSection.Fails = host, "written before the command fails", true
		c.fails(broken)
	}
	// A move that is undone.
	failOn(31)
	c.succeeds(f)
	// A new node whose address is corrected.
	c.succeeds(f.Without("agent-2"))
	failOn(32)
	c.succeeds(f)
}

func continueAfterBlockedDrain(t *testing.T, c *editedCluster, f model.File) {
	c.act(model.Action{Verb: model.BlockDrain, Node: *f.Node("agent-2")}, f)
	blocked := f.Without("agent-2")
	blocked.TimeoutSeconds = shortTimeout
	assert.Contains(t, c.refuses(blocked, "--continue-on-error"), "agent-2")
	assert.Contains(t, c.outputs().Nodes, "agent-2")
	c.act(model.Action{Verb: model.UnblockDrain}, f)
	c.succeeds(f.Without("agent-2"))
}

func targetUpgradeAtAgent(t *testing.T, c *editedCluster, f model.File) {
	newer := f.Clone()
	newer.Version = model.Version{Minor: 37, Patch: 2}
	c.fails(newer, "--target", "**k3s-agent-1-*")
	assert.Equal(t, f.Version.String(), c.outputs().K3sVersion)
	c.succeeds(f)
	c.succeeds(newer)
}
