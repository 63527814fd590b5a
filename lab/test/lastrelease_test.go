//go:build lab

package test

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/sorted"
)

//go:embed testdata/released/commit
var lastRelease string

func TestUpdateFromTheLastRelease(t *testing.T) {
	takeLane(t)
	l := newLab(t, "examples/existing-ha.yaml")
	l.file.Set("nodes.worker.count", 1)
	l.file.Set("nodes.worker.dataDisks.data", map[string]any{"device": "/dev/disk/by-id/virtio-data", "mount": "/mnt/data"})
	l.upAtLastRelease()
	l.onNode("worker-1", "mountpoint -q /mnt/data; echo kept >/mnt/data/ledger")
	l.requireQuietUpdate("worker-1")
	require.Equal(t, "kept", l.onNode("worker-1", "mountpoint -q /mnt/data; cat /mnt/data/ledger"))
	require.Equal(t, []string{"server-1", "server-2", "server-3"}, l.etcdMembers())
}

// program returns the binary that the lab's next `pulumi` command would run.
func (l *lab) program() string {
	l.t.Helper()
	return l.exec("readlink", "program")
}

func (l *lab) upAtLastRelease() {
	l.t.Helper()
	l.up("--at", strings.TrimSpace(lastRelease))
	require.Contains(l.t, l.program(), lastRelease[:7])
}

// requireQuietUpdate applies the same stack file with the current program, and checks that this disturbs neither the cluster nor a pod.
func (l *lab) requireQuietUpdate(worker string) {
	l.t.Helper()
	released := l.program()
	l.must("preview", l.save())
	require.Equal(l.t, released, l.program(), "a preview leaves the program as it was")

	l.runOn(worker, "bystander")
	pod, boots := l.uid("pod", "bystander"), l.bootIDs()
	var seen observation
	restarted, _ := l.restarts(func() { seen = l.upWatched() })
	require.NotEqual(l.t, released, l.program())

	assert.Empty(l.t, restarted, "K3s restarted")
	assert.Empty(l.t, seen.cordoned, "nodes were cordoned")
	assert.Equal(l.t, pod, l.uid("pod", "bystander"))
	assert.Equal(l.t, boots, l.bootIDs())
	for _, change := range changes(seen.printed) {
		assert.Regexp(l.t, `^(\w+ (Command|Stash)|updated OptionsLegacy) `, change)
	}
	l.requireReady(sorted.Keys(boots)...)
	l.requireNoChange()
}

// bootIDs maps each node to an ID that changes when its machine restarts.
func (l *lab) bootIDs() map[string]string {
	l.t.Helper()
	ids := map[string]string{}
	for name, node := range l.outputs().Nodes {
		ids[name] = l.on(node.SSHCommand, "cat /proc/sys/kernel/random/boot_id")
	}
	return ids
}
