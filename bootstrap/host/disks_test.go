package host

import (
	"testing"

	"github.com/stretchr/testify/assert"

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
