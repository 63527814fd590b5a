//go:build lab

package test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// TestReportKnowsEachHypervisor checks the report's table of names and types against the engine's previews.
func TestReportKnowsEachHypervisor(t *testing.T) {
	takeLane(t)
	for file, node := range map[string]string{"Pulumi.dev.yaml": "server", "examples/proxmox-vms.yaml": "k3s-master", "examples/proxmox-lxc.yaml": "k8s-master"} {
		l := newLab(t, file)
		l.file.Set("nodes."+node+".cpus", 3)
		l.file.Set("nodes."+node+".memory", "3GiB")
		l.file.Set("nodes."+node+".disk", "30GiB")
		l.file.Set("nodes."+node+".dataDisks.logs", map[string]any{"size": "5GiB", "mount": "/mnt/logs"})
		comment := l.report()
		template := map[string]string{"k3s-master": ", template `9000`"}[node]
		require.Contains(t, comment, "- `"+node+"` is **created**: CPUs 3, memory 3GiB, disk 30GiB"+template+"\n")
		require.Contains(t, comment, "- The data disk `logs` of `"+node+"` is created\n")
		require.NotRegexp(t, "CAUTION|failed|Restarts|joins", comment)
	}
}
