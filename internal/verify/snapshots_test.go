package verify

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/shelltest"
)

func TestSnapshots(t *testing.T) {
	s, dir := healthy(), filepath.Join(t.TempDir(), "etcd")
	s.cfg.K3s.Snapshots.Dir, s.cfg.Nodes[0].K3sConfig = "/overridden", map[string]any{"etcd-snapshot-dir": dir}
	look := func() checklist.Result {
		s.hosts["a"] = parseHost(shelltest.Run(t, hostScript, call("snapshots", s.snapshotDir(s.cfg.Nodes[0]))))
		results := s.judgeSnapshots()
		require.Len(t, results, 1, "agents have no snapshots")
		return results[0]
	}
	save := func(name string, age time.Duration) {
		file, then := filepath.Join(dir, name), time.Now().Add(-age)
		require.NoError(t, os.WriteFile(file, nil, 0o600))
		require.NoError(t, os.Chtimes(file, then, then))
	}
	result := checklist.Of("snapshot", "a")

	missing := look()
	require.Equal(t, checklist.Fault, missing.Status)
	require.Equal(t, "the folder "+dir+" is missing, so K3s saves no snapshot, and uploads none", missing.Detail)
	require.Contains(t, missing.Remedy, "mkdir")

	require.NoError(t, os.MkdirAll(filepath.Join(dir, "lost+found"), 0o700))
	save("unfinished.part", 0)
	require.Equal(t, result.OK("none in "+dir+" yet"), look())

	save("old", 80*time.Hour)
	require.Equal(t, result.OK("the newest is 3 days old: "+dir+"/old"), look())
	save("new", 3*time.Hour+5*time.Minute+2*time.Second)
	require.Equal(t, result.OK("the newest is 3h05m old: "+dir+"/new"), look())
}

func TestANewClusterHasNoSnapshotFolderYet(t *testing.T) {
	s := healthy()
	s.hosts["a"] = parseHost("no-snapshot-folder\n")
	require.Equal(t, checklist.List{checklist.Of("snapshot", "a").OK("none in /var/lib/rancher/k3s/server/db/snapshots yet")}, s.judgeSnapshots())
	s.cfg.Nodes[0].DataDir = "/mnt/ssd/k3s"
	require.Equal(t, checklist.List{checklist.Of("snapshot", "a").OK("none in /mnt/ssd/k3s/server/db/snapshots yet")}, s.judgeSnapshots())
}
