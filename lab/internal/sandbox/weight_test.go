package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/lab/internal/run"
)

func TestALabsWeightGrowsWithItsServers(t *testing.T) {
	s := Sandbox{Dir: t.TempDir()}
	shares, weight, limit := s.Path("cpu", "cpu.shares"), s.Path("unified", "cpu.weight"), s.Path("memory", "memory.limit_in_bytes")
	var cgroups []string
	for _, file := range []string{shares, weight, limit} {
		require.NoError(t, run.WriteFile(file, "", 0o600))
		cgroups = append(cgroups, filepath.Dir(file))
	}
	require.NoError(t, run.WriteFile(s.Path("cgroups"), strings.Join(cgroups, "\n"), 0o600))

	for _, test := range []struct {
		servers, agents int
		weight, shares  string
	}{
		{1, 0, "100", "1024"},
		{1, 3, "108", "1105"},
		{3, 1, "228", "2334"},
		{5, 1995, "10000", "102400"},
	} {
		require.NoError(t, s.SetWeight(test.servers, test.agents))
		for file, want := range map[string]string{weight: test.weight, shares: test.shares} {
			got, err := os.ReadFile(file)
			require.NoError(t, err)
			assert.Equal(t, want, string(got), "%d servers and %d agents", test.servers, test.agents)
		}
	}
	assert.NoFileExists(t, s.Path("memory", "cpu.shares"))
}

func TestALabWithoutKubeletsHasAShareOfTheProcessorToo(t *testing.T) {
	parent := t.TempDir()
	assert.False(t, isAlwaysWanted("cpu", parent), "it runs without one where it can have none")

	require.NoError(t, run.WriteFile(filepath.Join(parent, "cgroup.procs"), "", 0o600))
	for hierarchy, want := range map[string]bool{"cpu": true, "cpu,cpuacct": true, "systemd": true, "unified": true, "cpuset": false, "memory": false} {
		assert.Equal(t, want, isAlwaysWanted(hierarchy, parent), hierarchy)
	}
}
