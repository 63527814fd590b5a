package stacks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/config"
)

func TestARawDiskKeepsItsVolumeOnEveryProvider(t *testing.T) {
	tried := map[config.Provider]bool{}
	for name, text := range editedStacks {
		mounted, _ := loadEdited(t, text, "")
		raw, report := loadEdited(t, text, "nodes.z.dataDisks.m.raw=true; nodes.z.dataDisks.m.mount=null")
		switch {
		case len(mounted.Nodes[1].DataDisks) == 0:
			continue
		case name == "proxmox container":
			require.ErrorContains(t, report.Err(), "nodes.z.dataDisks.m.raw: is true, and Proxmox VE gives a container only mounted filesystems")
			continue
		}
		require.NoError(t, report.Err(), name)
		tried[raw.Nodes[1].Provider] = true
		for _, edit := range [][2]*config.Config{{mounted, raw}, {raw, mounted}} {
			before := planMachines(t, edit[0], nil)
			after := planMachines(t, edit[1], before)
			assert.Len(t, after.steps, len(before.steps), name)
			for resource, step := range after.steps {
				// This plan ignores no change of a guest's notes, which one of its stashes follows.
				assert.False(t, step.isNew && step.TypeToken != "pulumi:index:Stash", "%s: %s", name, resource)
			}
		}
	}
	assert.Len(t, tried, len(config.Providers()))
}

func TestARawDiskHasNoMount(t *testing.T) {
	_, report := loadEdited(t, editedStacks["proxmox vm"], "nodes.z.dataDisks.m.raw=true")
	require.ErrorContains(t, report.Err(), "nodes.z.dataDisks.m.mount: has no effect on a raw disk")
}

func TestNoSnapshotOutlivesARebuildOnARawDisk(t *testing.T) {
	server := config.Node{NodeSpec: config.NodeSpec{Provider: config.ProviderProxmox, DataDisks: map[string]config.DataDisk{"ceph": {Raw: true}}}}
	assert.False(t, outlivesRebuild(server, "/root/snapshot"))
}
