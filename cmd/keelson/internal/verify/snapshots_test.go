package verify

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/shelltest"
)

func TestSnapshots(t *testing.T) {
	s, dir := healthy(), filepath.Join(t.TempDir(), "etcd")
	s.cfg.K3s.Snapshots.Dir, s.cfg.Nodes[0].K3sConfig = "/overridden", map[string]any{"etcd-snapshot-dir": dir}
	look := func() checklist.Result {
		h := s.hosts["a"]
		h.snapshots = parseHost(shelltest.Run(t, hostScript, call("snapshots", s.snapshotDir(s.cfg.Nodes[0])))).snapshots
		s.hosts["a"] = h
		results := s.judgeSnapshots()
		require.Len(t, results, 1, "agents have no snapshots")
		return results[0]
	}
	save := func(name string, age time.Duration) {
		file, then := filepath.Join(dir, name), s.now.Add(-age)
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
	require.Equal(t, result.OK("none in "+dir+" yet, and none has been due"), look())

	save("old", 80*time.Hour)
	require.Equal(t, result.Fail("the newest is 3 days old: old in "+dir+`; the schedule is "0 */12 * * *"`, takeSnapshot), look())
	save("new", 3*time.Hour+5*time.Minute+2*time.Second)
	require.Equal(t, result.OK("the newest is 3h05m old: new in "+dir), look())
}

func TestANewClusterHasNoSnapshotFolderYet(t *testing.T) {
	s := healthy()
	h := s.hosts["a"]
	h.snapshots = parseHost("no-snapshot-folder\n").snapshots
	s.hosts["a"] = h
	require.Contains(t, fmt.Sprint(s.judgeSnapshots()), "ok none in /var/lib/rancher/k3s/server/db/snapshots yet")
	s.cfg.Nodes[0].DataDir = "/mnt/ssd/k3s"
	require.Contains(t, fmt.Sprint(s.judgeSnapshots()), "ok none in /mnt/ssd/k3s/server/db/snapshots yet")
}

// TestSnapshotsAreHeldAgainstTheSchedule is at midnight UTC, and K3s has started at 21:00.
func TestSnapshotsAreHeldAgainstTheSchedule(t *testing.T) {
	const none = 0
	for _, test := range []struct {
		schedule, zone string
		age, joined    time.Duration
		wanted         checklist.Status
	}{
		{"0 * * * *", "+0000", time.Hour, 0, checklist.OK}, // The run at midnight has yet to end.
		{"50 * * * *", "+0000", 70 * time.Minute, 0, checklist.Fault},
		{"0 22 * * *", "+0000", none, 0, checklist.Fault},
		{"0 22 * * *", "+0900", none, 0, checklist.OK},
		{"0 7 * * *", "+0900", none, 0, checklist.Fault},
		{"0 20 * * *", "+0000", none, 5 * time.Hour, checklist.Warning},
		{"0 20 * * *", "+0000", 28 * time.Hour, 0, checklist.Warning},
		{"0 20 * * *", "+0000", 52 * time.Hour, 0, checklist.Fault},
		{"0 0 1 1 *", "+0000", 300 * 24 * time.Hour, 0, checklist.OK},
		{"@every 1h", "+0000", 2 * time.Hour, 0, checklist.Fault},
		{"0 * * * *", "", time.Hour, 0, checklist.Skipped},
	} {
		s := healthy()
		s.contents["a"] = k3s.Wanted{Config: fmt.Sprintf("etcd-snapshot-schedule-cron: %q", test.schedule)}
		h, node := s.hosts["a"], s.api.nodes["a"]
		h.zone, h.snapshots.newest = parseZone(test.zone, ""), snapshot{}
		if test.age != none {
			h.snapshots.newest = snapshot{"a", s.now.Add(-test.age)}
		}
		node.Metadata.CreationTimestamp = s.now.Add(-test.joined)
		s.hosts["a"], s.api.nodes["a"] = h, node
		assert.Equal(t, test.wanted, s.judgeSnapshots()[0].Status, "%+v", test)
	}
}

func TestTheBucketIsJudgedByItself(t *testing.T) {
	const row = "%s s3://backups/prod/%[1]s 42 2029-12-31T%s:00Z\n"
	for wanted, listing := range map[string]string{
		"ok the newest is 0h30m old: restored-1-a-2.zip in the bucket": fmt.Sprintf(row, "etcd-snapshot-a-1", "01:00") + fmt.Sprintf(row, "restored-1-a-2.zip", "23:30"),
		"fault the newest is 23h00m old":                               fmt.Sprintf(row, "etcd-snapshot-a-1", "01:00") + fmt.Sprintf(row, "etcd-snapshot-other-2", "23:30"),
		"fault none in the bucket":                                     "etcd-snapshot-a-1 file:///etcd-snapshot-a-1 42 2029-12-31T23:30:00Z\n",
		"fault K3s cannot list the bucket":                             "",
	} {
		s := healthy()
		s.contents["a"] = k3s.Wanted{Config: "{etcd-s3: true, etcd-snapshot-schedule-cron: 30 * * * *}"}
		h := s.hosts["a"]
		stub := fmt.Sprintf("timeout() { [[ '%s' ]] && echo 'Name Location Size Created\n%[1]s'; }", listing)
		h.snapshots = parseHost(shelltest.Run(t, driftScript, stub, "bucket_snapshots")).snapshots
		s.hosts["a"] = h
		assert.Contains(t, fmt.Sprint(s.judgeSnapshots()[1]), "snapshot a/s3 "+wanted)
	}
}

func TestADrillNeedsNoSnapshot(t *testing.T) {
	s := healthy()
	s.contents["a"] = k3s.Wanted{Config: "etcd-s3: true", Overrides: "etcd-s3: false\netcd-disable-snapshots: true"}
	assert.Equal(t, checklist.List{checklist.Of("snapshot", "a").OK("the stack file turns them off")}, s.judgeSnapshots())
}
