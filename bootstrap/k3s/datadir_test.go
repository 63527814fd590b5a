package k3s

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/shelltest"
)

// withDataDir runs steps on a host whose dataDir is the folder disk. There `fill` leaves what K3s would, and `list` shows its files.
func withDataDir(t *testing.T, steps string) string {
	t.Helper()
	const stubs = `DATA_DIR=$ROOT/disk OWNER_LIFE=life MOUNTS='' OPTIONS=rw
		put() { mkdir -p "${1%/*}"; printf '%s\n' "${@:3}" >"$1"; }
		systemctl() { :; }
		findmnt() { [[ $1 == -rn ]] && echo "$MOUNTS" || echo "$OPTIONS"; }
		fill() { local file; for file in agent/key data/k3s server/token server/db/etcd/wal server/db/snapshots/daily storage/volume; do put "disk/$file" 600; done; }
		list() { find disk -type f ! -name keelson-owner | sort | xargs; }`
	return shelltest.Run(t, emptyHost, dataDirSource, stubs, steps)
}

const keptInDataDir = "disk/server/db/snapshots/daily disk/storage/volume"

func TestADataDirLosesAllButItsVolumesAndSnapshots(t *testing.T) {
	for name, steps := range map[string]string{
		"at an uninstall":             "on_removal_data_dir",
		"at a reinstall":              "LIFE=next; on_mounted_data_dir; list | grep -q etcd; on_claim_data_dir",
		"on a new machine":            `rm "$STATE/data-dir"; DATA=/var/lib/rancher/k3s LIFE=next OWNER_LIFE=next; on_mounted_data_dir`,
		"when K3s moves on":           `LIFE=next DATA_DIR=$ROOT/other; on_claim_data_dir; grep -qx "$ROOT/other" "$STATE/data-dir"`,
		"when K3s moves back":         `LIFE=next DATA_DIR=''; on_claim_data_dir; [[ ! -e $STATE/data-dir && $DB == /var/lib/rancher/k3s/server/db ]]`,
		"and then serves a new stack": "on_removal_data_dir; CLUSTER=theirs; on_mounted_data_dir",
	} {
		assert.Equal(t, keptInDataDir, withDataDir(t, "on_mounted_data_dir; fill\n"+steps+"\nlist"), name)
	}
}

func TestADataDirStaysWholeThroughAnEdit(t *testing.T) {
	assert.Contains(t, withDataDir(t, `on_mounted_data_dir; fill; touch "$STATE/started"; on_mounted_data_dir; on_claim_data_dir; list`), "etcd/wal")
}

func TestADataDirThatIsNotSafeIsRefused(t *testing.T) {
	for steps, want := range map[string]string{
		"fill; on_mounted_data_dir":                                                             "already has",
		"on_mounted_data_dir; fill; CLUSTER=theirs; on_mounted_data_dir":                        "holds the K3s data of another stack",
		"OPTIONS=rw,noexec; on_mounted_data_dir":                                                "is mounted noexec",
		"touch disk; on_mounted_data_dir":                                                       "is a file",
		`touch "$STATE/started"; on_mounted_data_dir`:                                           "raise its generation too",
		"on_mounted_data_dir; fill; MOUNTS=$ROOT/disk/agent/containerd; on_removal_data_dir":    "disk/agent/containerd is a mount point",
		"on_mounted_data_dir; fill; MOUNTS=$ROOT/disk/server/db LIFE=next; on_mounted_data_dir": "disk/server/db is a mount point",
	} {
		assert.Contains(t, withDataDir(t, steps), want, steps)
	}
}
