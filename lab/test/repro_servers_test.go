//go:build lab

package test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	model "github.com/keelson/keelson/lab/internal/edits"
	"github.com/keelson/keelson/stacks/config"
)

// TestServersKeepTheirData follows a cluster without agents.
func TestServersKeepTheirData(t *testing.T) {
	takeLane(t)
	c := newEditedCluster(t)
	c.scenario("destroy resets a host whose install has failed", destroyFailedInstall)
	c.scenario("the snapshot folder on a data disk is made", func(t *testing.T, c *editedCluster, _ model.File) {
		assert.Equal(t, "directory", c.at(firstServerIP, "stat -c %F "+snapshotFolder))
	})
	c.scenario("a growth that fails on the third server can be undone", undoFailedGrowth)
	c.scenario("three servers become one", func(_ *testing.T, c *editedCluster, f model.File) {
		c.succeeds(withServers(f, 3))
		c.succeeds(f)
	})
	c.scenario("a restore that has failed is not taken for done", repeatFailedRestore)
	c.scenario("a version that has failed is not taken for installed", correctMistypedVersion)
	c.scenario("a mistyped snapshot leaves the only server untouched", rebuildFromMistypedSnapshot)
	c.scenario("the only server comes back after losing its system disk", restoreLostServer)
}

const snapshotFolder = model.Mount + "/etcd"

func destroyFailedInstall(t *testing.T, c *editedCluster, _ model.File) {
	f := model.NewFile(config.ProviderExisting, 1, 0)
	f.Protect, f.Nodes[0].HasDisk = false, true
	c.overrides["k3s.snapshots.dir"] = snapshotFolder
	misspelt := f.Clone()
	misspelt.Nodes[0].Settings = model.Settings{"misspelt": true}
	assert.Contains(t, c.fails(misspelt), "has no server setting called: misspelt")

	c.exec("pulumi", "destroy", "--yes", "--skip-preview")
	assert.Empty(t, c.at(firstServerIP, "ls -d /usr/local/bin/k3s /var/lib/rancher/k3s /etc/rancher/k3s 2>/dev/null || true"))
	c.succeeds(f)
}

func undoFailedGrowth(t *testing.T, c *editedCluster, f model.File) {
	grown := withServers(f, 3)
	grown.Node("server-3").Settings = model.Settings{"misspelt": true}
	assert.Contains(t, c.fails(grown), "server-3")
	assert.Contains(t, c.observeHosts()[firstServerIP].members(), "192.168.50.12", "the second server has joined")
	c.succeeds(f)
}

func repeatFailedRestore(t *testing.T, c *editedCluster, f model.File) {
	f.Restore = "/root/snapshot-late"
	assert.Contains(t, c.refuses(f, "--continue-on-error"), f.Restore)
	c.takeSnapshot(f.Restore)
	c.succeeds(f)
}

func correctMistypedVersion(t *testing.T, c *editedCluster, f model.File) {
	running := f.Version.String()
	f.Version = model.Version{Minor: 37, Patch: 22}
	c.run(model.Step{Before: []model.Action{{Verb: model.WithholdRelease}}, File: f, Flags: []string{"--continue-on-error"}, Expect: model.Fails})
	assert.Equal(t, running, c.outputs().K3sVersion)
	f.Version.Patch = 2
	c.succeeds(f)
}

func rebuildFromMistypedSnapshot(t *testing.T, c *editedCluster, f model.File) {
	f.Nodes[0].Generation++
	f.Restore = "on-demand-server-1766829000"
	assert.Contains(t, c.refuses(f), f.Restore)
}

func restoreLostServer(_ *testing.T, c *editedCluster, f model.File) {
	lost := f.Nodes[0]
	// The refused rebuild before this one has pinned the old system's key for the next generation.
	f.Nodes[0].Generation += 2
	f.Restore = model.Mount + "/snapshot-last"
	c.run(model.Step{Before: []model.Action{{Verb: model.TakeSnapshot}, {Verb: model.Reinstall, Node: lost}}, File: f, Expect: model.Succeeds})
}
