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
	o, dir := healthy(), filepath.Join(t.TempDir(), "etcd")
	o.cfg.K3s.Snapshots.Dir, o.cfg.Nodes[0].K3sConfig = "/overridden", map[string]any{"etcd-snapshot-dir": dir}
	inspectRemedy := func() checklist.Result {
		h := o.hosts["a"]
		h.snapshots = parseHost(shelltest.Run(t, hostScript, call("snapshots", o.snapshotDir(o.cfg.Nodes[0])))).snapshots
		o.hosts["a"] = h
		results := o.checkSnapshots()
		require.Len(t, results, 1, "agents have no snapshots")
		return results[0]
	}
	save := func(name string, age time.Duration) {
		file, then := filepath.Join(dir, name), o.now.Add(-age)
		require.NoError(t, os.WriteFile(file, nil, 0o600))
		require.NoError(t, os.Chtimes(file, then, then))
	}
	result := checklist.Of("snapshot", "a")

	missing := inspectRemedy()
	require.Equal(t, checklist.Fault, missing.Status)
	require.Equal(t, "the folder "+dir+" is missing, so K3s saves no snapshot, and uploads none", missing.Detail)
	require.Contains(t, missing.Remedy, "mkdir")

	require.NoError(t, os.MkdirAll(filepath.Join(dir, "lost+found"), 0o700))
	save("unfinished.part", 0)
	require.Equal(t, result.OK("none in "+dir+" yet, and none has been due"), inspectRemedy())

	save("old", 80*time.Hour)
	require.Equal(t, result.Fail("the newest is 3 days old: old in "+dir+`; the schedule is "0 */12 * * *"`, snapshotRemedy), inspectRemedy())
	save("new", 3*time.Hour+5*time.Minute+2*time.Second)
	require.Equal(t, result.OK("the newest is 3h05m old: new in "+dir), inspectRemedy())
}

func TestANewClusterHasNoSnapshotFolderYet(t *testing.T) {
	o := healthy()
	h := o.hosts["a"]
	h.snapshots = parseHost("no-snapshot-folder\n").snapshots
	o.hosts["a"] = h
	require.Contains(t, fmt.Sprint(o.checkSnapshots()), "ok none in /var/lib/rancher/k3s/server/db/snapshots yet")
	o.cfg.Nodes[0].DataDir = "/mnt/ssd/k3s"
	require.Contains(t, fmt.Sprint(o.checkSnapshots()), "ok none in /mnt/ssd/k3s/server/db/snapshots yet")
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
		o := healthy()
		o.desired["a"] = k3s.Wanted{Config: fmt.Sprintf("etcd-snapshot-schedule-cron: %q", test.schedule)}
		h, node := o.hosts["a"], o.api.nodes["a"]
		h.zone, h.snapshots.newest = parseZone(test.zone, ""), snapshot{}
		if test.age != none {
			h.snapshots.newest = snapshot{"a", o.now.Add(-test.age)}
		}
		node.Metadata.CreationTimestamp = o.now.Add(-test.joined)
		o.hosts["a"], o.api.nodes["a"] = h, node
		assert.Equal(t, test.wanted, o.checkSnapshots()[0].Status, "%+v", test)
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
		o := healthy()
		o.desired["a"] = k3s.Wanted{Config: "{etcd-s3: true, etcd-snapshot-schedule-cron: 30 * * * *}"}
		h := o.hosts["a"]
		stub := fmt.Sprintf("timeout() { [[ '%s' ]] && echo 'Name Location Size Created\n%[1]s'; }", listing)
		h.snapshots = parseHost(shelltest.Run(t, driftScript, stub, "bucket_snapshots")).snapshots
		o.hosts["a"] = h
		assert.Contains(t, fmt.Sprint(o.checkSnapshots()[1]), "snapshot a/s3 "+wanted)
	}
}

func TestADrillNeedsNoSnapshot(t *testing.T) {
	o := healthy()
	o.desired["a"] = k3s.Wanted{Config: "etcd-s3: true", Overrides: "etcd-s3: false\netcd-disable-snapshots: true"}
	assert.Equal(t, checklist.List{checklist.Of("snapshot", "a").OK("the stack file turns them off")}, o.checkSnapshots())
}
