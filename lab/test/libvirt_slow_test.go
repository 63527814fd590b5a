//go:build lab && slow

package test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLibvirtLifeOfANode(t *testing.T) {
	l := newLab(t, "examples/libvirt-bridge.yaml")
	l.step("up", upOnABridge)

	l.step("one node is rebuilt with its data disk, and another added", func(t *testing.T, l *lab) {
		before := l.outputs().Nodes["worker"]
		l.on(before.SSHCommand, "echo kept >/mnt/data/file; touch /root/first-life")
		l.file.Set("nodes.worker.generation", 1)
		l.file.Set("nodes.worker.dataDisks.data.size", "256MiB")
		l.file.Set("nodes.extra", map[string]any{"role": "agent", "address": "198.51.100.200", "cpus": 1, "memory": "1GiB"})
		require.Subset(t, changes(l.up()), []string{"replaced Domain libvirt-worker", "created Domain libvirt-extra"})
		l.requireReady("extra", "server", "worker")

		after := l.outputs().Nodes["worker"]
		require.Equal(t, before.PrivateIP, after.PrivateIP)
		require.NotEqual(t, before.HostKey, after.HostKey)
		require.Regexp(t, `^kept\s+Size\s+2\d\dM$`, l.on(after.SSHCommand, "test ! -e /root/first-life; cat /mnt/data/file; df -h --output=size /mnt/data"))
	})
	l.step("a node is removed", func(t *testing.T, l *lab) {
		l.file.Set("nodes.extra", nil)
		l.up()
		l.requireReady("server", "worker")
		for _, name := range l.inventory() {
			require.NotContains(t, name, "extra")
		}
		l.requireSettled()
	})
}
