package verify

import (
	"cmp"
	"fmt"
	slashpath "path"
	"time"

	"github.com/keelson/keelson/internal/checklist"
	"github.com/keelson/keelson/stacks/config"
)

// defaultSnapshotDir is the only folder that K3s makes, with its first snapshot. It leads from a server's working directory.
const defaultSnapshotDir = "db/snapshots"

// snapshots is what a server's snapshot folder holds.
type snapshots struct {
	folderIsMissing bool
	// newest is empty where there is none. Its age is by the server's own clock.
	newest string
	age    time.Duration
}

func (s *survey) snapshotDir(server config.Node) string {
	dir := cmp.Or(s.cfg.SnapshotDir(server), defaultSnapshotDir)
	if !slashpath.IsAbs(dir) {
		return slashpath.Join(cmp.Or(server.DataDir, config.DefaultDataDir), "server", dir)
	}
	return dir
}

func (s *survey) judgeSnapshots() (results checklist.List) {
	for _, server := range s.cfg.Servers() {
		result, dir := checklist.Of("snapshot", server.Name), s.snapshotDir(server)
		switch h, exists := s.hosts[server.Name]; {
		case !exists || h.err != nil:
			result = result.Skip("the node was not reached")
		case h.snapshots.folderIsMissing && s.cfg.SnapshotDir(server) != "":
			result = result.Fail(fmt.Sprintf("the folder %s is missing, so K3s saves no snapshot, and uploads none", dir),
				"Check that its disk is mounted. Then run `mkdir -p -m 700 FOLDER` and `k3s etcd-snapshot save` on the server.")
		case h.snapshots.newest == "":
			result = result.OK("none in " + dir + " yet")
		default:
			result = result.OK(fmt.Sprintf("the newest is %s old: %s", describeAge(h.snapshots.age), slashpath.Join(dir, h.snapshots.newest)))
		}
		results = append(results, result)
	}
	return results
}

func describeAge(age time.Duration) string {
	const day = 24 * time.Hour
	if age >= 2*day {
		return fmt.Sprintf("%d days", age/day)
	}
	age = max(age, 0)
	return fmt.Sprintf("%dh%02dm", age/time.Hour, age%time.Hour/time.Minute)
}
