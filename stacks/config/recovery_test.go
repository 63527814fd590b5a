package config

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func stackWithK3s(keys, node string) string {
	return "config:\n  keelson:k3s: {version: v1.36.5+k3s1, " + keys + "}\n  keelson:nodes:\n    one: {role: server, address: 192.168.50.11, " + node + "}\n"
}

func TestASnapshotOnThisMachineStartsWithADot(t *testing.T) {
	for restore, isLocal := range map[string]bool{"nightly": false, "/mnt/nightly": false, "./my backups/nightly": true, "../nightly.zip": true} {
		file := configOf(t, stackWithK3s("restore: "+restore, "")).K3s.RestoreFile
		assert.Equal(t, isLocal, filepath.IsAbs(file) && filepath.Base(file) == filepath.Base(restore), restore)
	}
}

func TestADrillDeploysNothing(t *testing.T) {
	const more = "  keelson:argocd: {}\n  keelson:addons: {web: {chart: {source: 'oci://example.com/web', version: 1.0.0}}}\n"
	recovered := configOf(t, stackWithK3s("restore: nightly", "")+more)
	assert.NotNil(t, recovered.ArgoCD)
	assert.Len(t, recovered.Addons, 1)
	drill := configOf(t, stackWithK3s("restore: nightly, drill: true", "")+more)
	assert.Nil(t, drill.ArgoCD)
	assert.Empty(t, drill.Addons)
}

func TestFaultsOfTheRecoveryKeys(t *testing.T) {
	const shared = ": cannot be set in a drill, as it may be the original's; remove it"
	for stack, want := range map[string]string{
		stackWithK3s("drill: true, vip: 192.168.50.240", ""):      "2: keelson:k3s.vip" + shared,
		stackWithK3s("drill: true, apiHost: api.example.com", ""): "2: keelson:k3s.apiHost" + shared,
		stackWithK3s("drill: true, token: x", "adopt: true"):      "4: keelson:nodes.one.adopt: cannot be set in a drill, which needs machines of its own; remove it",
		strings.Replace(stackWithK3s("drill: true", ""), "36", "29", 1): "2: keelson:k3s.drill: is true, and v1.29.5+k3s1 cannot hold the snapshot's workloads back; " +
			"use v1.30 or later",
		stackWithK3s("restore: backups/nightly", ""): "2: keelson:k3s.restore: \"backups/nightly\" names no snapshot; write a name that `k3s etcd-snapshot ls` lists, " +
			"an absolute path on the lead server, or ./FILE for one on this machine",
		stackWithK3s("tokenGeneration: monthly", ""): `2: keelson:k3s.tokenGeneration: "monthly" reads as a switch or a schedule, ` +
			`but this key acts once for each change of its value; write a number or a date, such as 1 or "2026-12", or remove the key`,
		stackWithK3s("snapshots: {beforeChanges: -1}", ""): "2: keelson:k3s.snapshots.beforeChanges: -1 is out of range; use 0 to 100",
	} {
		_, faults := faultsOf(t, stack)
		assert.Equal(t, []string{want}, faults)
	}
}
