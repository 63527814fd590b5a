//go:build lab

package test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const laterK3s = "v1.36.6+k3s1"

// accept runs the acceptance script on the lab's stack file, and checks that the script restores the file.
func (l *lab) accept(options ...string) (string, error) {
	l.t.Helper()
	script, err := filepath.Abs("../../acceptance/run.sh")
	require.NoError(l.t, err)
	const stackFiles = "cat Pulumi.test.*"
	before := l.shell(stackFiles)
	printed, err := l.tryExec(append([]string{script, "--upgrade-to", laterK3s, "Pulumi.test.yaml"}, options...)...)
	assert.Equal(l.t, before, l.shell(stackFiles))
	return printed, err
}

func TestAcceptance(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/one-server.yaml")
	// No controller would sync a root app here.
	l.file.Set("argocd", map[string]any{"anonymous": true})
	l.requireAccepted("acceptance server")
	for _, host := range []string{serverSSH, worker1SSH} {
		l.on(host, "test ! -e /usr/local/bin/k3s")
	}
}

// requireAccepted runs the whole script. nodes lists the nodes that the cluster must have after its upgrade.
func (l *lab) requireAccepted(nodes string) {
	t := l.t
	t.Helper()
	// Boot the final file first: the lab starts only the hosts, and publishes only the K3s release, that a file names.
	version := l.file.Get("k3s.version")
	l.file.Set("k3s.version", laterK3s)
	l.file.Set("nodes.spare", map[string]any{"role": "agent", "address": "192.168.50.21"})
	l.boot()
	l.file.Set("k3s.version", version)
	l.file.Set("nodes.spare", nil)
	l.boot()

	printed, err := l.accept("--spare", "192.168.50.21")
	require.NoError(t, err)
	assert.Contains(t, printed, "the nodes are "+nodes+", each Ready and schedulable at "+laterK3s)
	assert.Contains(t, printed, "All steps passed")
}

// TestAcceptanceChecksItsInputs boots no host.
func TestAcceptanceChecksItsInputs(t *testing.T) {
	takeLane(t)
	for file, options := range map[string][]string{
		"acceptance/libvirt.yaml":      nil,
		"Pulumi.prod.yaml":             nil,
		"examples/libvirt-bridge.yaml": {"--spare", "dhcp"},
		"examples/proxmox-lxc.yaml":    {"--spare", "192.168.137.20", "--set", "proxmox.vmId=120"},
	} {
		t.Run(file, func(t *testing.T) {
			l := newLab(t, file)
			l.must("open", l.save())
			_, err := l.accept(append(options, "--check")...)
			assert.NoError(t, err)
		})
	}

	l := newLab(t, "examples/existing-ha.yaml")
	l.must("open", l.save())
	refused := func(wanted string, options ...string) {
		t.Helper()
		_, err := l.accept(options...)
		assert.ErrorContains(t, err, wanted)
	}
	refused("Give its address with --spare")
	refused("is no upgrade of v1.36.5+k3s1", "--spare", "192.168.50.31", "--upgrade-to", "v1.36.4+k3s1")

	released := newReleasedLab(t, "testdata/released/1/existing-ha.yaml")
	_, err := released.accept("--spare", "192.168.50.31")
	assert.ErrorContains(t, err, "and this run would destroy them")
}
