package host

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/shelltest"
)

// Ubuntu 22.04 has coreutils 8.32, whose stat prints ?r for %Hr and succeeds.
func TestAMountedDiskIsRecognisedWithAnOldStat(t *testing.T) {
	const stubs = `
DISK_NAMES=(data) DISK_DEVICES=(/dev/disk) DISK_MOUNTS=(/mnt/data)
test() { :; }
stat() { sed 's/%[HL]r/?r/g; s/%t/fd/; s/%T/10/' <<<"$2"; }
findmnt() { echo 253:16 "$AT"; }
signature() { :; }
mountpoint() { :; }
disk_units() { :; }
check_disk 0 echo`
	assert.Empty(t, shelltest.Run(t, disksSource, "AT=/mnt/data", stubs))
	assert.Contains(t, shelltest.Run(t, disksSource, "AT=/srv", stubs), "is already mounted at /srv")
}

func TestARawDiskIsOnlyLookedFor(t *testing.T) {
	const stubs = `
RAW_RECORD=$(mktemp -u "$TMPDIR/raw.XXXX") RAW_NAMES=(ceph) RAW_DEVICES=(/dev/raw) DISK_NAMES=(data) DISK_DEVICES=(/dev/disk)
retry() { "${@:2}"; }
test() { [[ $2 != "$MISSING" ]]; }
device_number() { echo "${ONE_NUMBER:-$1}"; }
fail() { echo "$@"; }
on_prepare_raw_disks; on_prepare_raw_disks; cat "$RAW_RECORD"`
	run := func(values string) string {
		return shelltest.Run(t, disksSource, rawDisksSource, "TMPDIR="+t.TempDir()+" MISSING= "+values, stubs)
	}
	assert.Equal(t, "/dev/raw", strings.TrimSpace(run("")))
	assert.Contains(t, run("MISSING=/dev/raw"), "Raw disk ceph is missing: there is no /dev/raw")
	assert.Contains(t, run("ONE_NUMBER=8:16"), "Raw disk ceph (/dev/raw) is also data disk data (/dev/disk)")
}

func TestWhatHasBeenOnARawDiskIsNeverFormatted(t *testing.T) {
	const stubs = `
cd "$FOLDER"; RAW_RECORD=record DISK_NAMES=(data) DISK_DEVICES=(disk) DISK_MOUNTS=(mount)
truncate -s 1M disk; ln -s disk link
retry() { :; }
findmnt() { :; }
blockdev() { stat -Lc %s "$2"; }
signature() { [[ $2 != TYPE ]] || echo "${TYPE-}"; }
mountpoint() { false; }`
	const label = `printf 'bluestore block device\n' | dd of=disk conv=notrunc status=none;`
	for before, complaint := range map[string]string{
		"":                              "",
		"echo other >record;":           "",
		"echo disk >record; TYPE=ext4;": "",
		"echo disk >record;":            "has been a raw disk, so it is not formatted",
		"echo link >record;":            "has been a raw disk, so it is not formatted",
		// A rebuilt node has no record, and an old blkid does not know the label.
		label:                          "holds data (of no known kind)",
		label + "TYPE=ceph_bluestore;": "holds data (ceph_bluestore)",
	} {
		said := shelltest.Run(t, disksSource, "FOLDER="+t.TempDir(), stubs, before+"check_disk 0 echo")
		assert.Equal(t, complaint == "", said == "", "%s: %s", before, said)
		assert.Contains(t, said, complaint, before)
	}
}

func TestRawDisksStayOutOfTheListsThatAreMounted(t *testing.T) {
	m := machine.Machine{DataDisks: []machine.DataDisk{{Name: "ceph", Device: "/dev/raw"}, {Name: "data", Device: "/dev/disk", Mount: "/mnt/data"}}}
	lists := describe(m).Lists
	assert.Equal(t, pulumi.ToStringArray([]string{"/dev/disk"}), lists["DISK_DEVICES"])
	assert.Equal(t, pulumi.ToStringArray([]string{"/dev/raw"}), lists["RAW_DEVICES"])
	_, values := BootVisit(m, "k3s")
	assert.Equal(t, "/mnt/data", values["MOUNTS"])
}
