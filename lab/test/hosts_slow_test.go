//go:build lab && slow

package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The stack file knows nothing of this proxy.
func TestSlowHostsKeepTheirOwnProxy(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/hosts/two-agents.yaml")
	l.file.Set("k3s.timeout", "4m")
	l.boot()
	l.runScript(worker2SSH, "proxy-server.sh")
	l.runScript(serverSSH, "proxy-client.sh")
	l.up()
	l.runScript(worker1SSH, "proxy-upgrade.sh")

	l.file.Set("k3s.version", "v1.36.6+k3s1")
	l.up()
	l.requireReady("server", "worker-1", "worker-2")
	assert.Contains(t, l.on(worker2SSH, "journalctl -u proxy"), "/v1.36.6%2Bk3s1/k3s ")
	assert.Contains(t, l.on(worker1SSH, "cat /etc/systemd/system/k3s-agent.service.env"), "HTTPS_PROXY=http://proxy.example.test:3128")
}

func TestSlowServerOnAnotherDisk(t *testing.T) {
	takeLane(t)
	const snapshots = "/mnt/ssd/k3s/server/db/snapshots"
	l := newLab(t, "lab/test/testdata/one-server.yaml")
	l.file.Set("argocd", nil)
	l.file.Set("protect", false)
	l.file.Set("nodes.server.dataDir", "/mnt/ssd/k3s")
	l.file.Set("nodes.server.dataDisks.ssd", map[string]string{"device": dataDevice, "mount": "/mnt/ssd"})
	l.up()
	snapshot, uid := l.snapshotThenDelete()

	l.step("verify finds its snapshots and certificates", func(t *testing.T, l *lab) {
		assert.Equal(t, snapshot, l.on(serverSSH, "test ! -e /var/lib/rancher/k3s; ls "+snapshots))
		l.requireFaults(nil)
		assert.Regexp(t, `(?m)^ok .*snapshot`, l.exec("keelson", "verify"))
	})
	l.step("K3s comes back after a reboot", func(_ *testing.T, l *lab) {
		l.reboot(serverSSH)
		l.awaitNoFault()
	})
	l.step("a rebuild restores the snapshot that the disk has kept", func(t *testing.T, l *lab) {
		l.file.Set("nodes.server.generation", 1)
		l.file.Set("k3s.restore", snapshot)
		l.up()
		assert.Equal(t, uid, l.uid("configmap", "precious"))
		l.on(serverSSH, "test ! -e /var/lib/rancher/k3s")
		l.requireNoChange()
	})
	l.step("an uninstall leaves only the snapshots", func(t *testing.T, l *lab) {
		l.exec("pulumi", "destroy", "--yes", "--skip-preview")
		assert.Equal(t, snapshots+"/"+snapshot, l.on(serverSSH, "find /mnt/ssd/k3s -type f -size +0"))
	})
}
