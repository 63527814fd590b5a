package host

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/shelltest"
)

const oneDisk = `DISK_NAMES=(data) DISK_DEVICES=(/no/such/disk) DISK_MOUNTS=(/mnt/data)
	retry() { "${@:2}"; }`

func TestAMissingDiskIsNamed(t *testing.T) {
	assert.Equal(t, "Data disk data is missing: there is no /no/such/disk. Attach it, or correct its device.",
		shelltest.Run(t, disksSource, oneDisk, "check_disk 0 echo"))
}

func TestOnlyABlankDiskIsFormatted(t *testing.T) {
	const stubs = `TYPE='' BLANK=true
		signature() { echo "$TYPE"; }
		is_blank() { "$BLANK"; }
		mountpoint() { false; }
		mkfs.ext4() { echo "formatted ${*: -3}"; }
		systemd-escape() { :; }; systemctl() { :; }; put() { :; }; grow_filesystem() { :; }`
	for disk, wanted := range map[string]string{":": "formatted -L data /no/such/disk", "TYPE=ext4": "", "BLANK=false": ""} {
		assert.Equal(t, wanted, shelltest.Run(t, disksSource, oneDisk, stubs, disk, "mount_disk 0"), disk)
	}
}

func TestTheKernelModulesAreLoadedNowAndAtEachBoot(t *testing.T) {
	const stubs = `put() { [[ $1 == *modules-load* ]] || exit 0; echo "at boot ${*:3}"; }; modprobe() { echo "now ${*:2}"; }`
	assert.Equal(t, "at boot overlay br_netfilter\nnow overlay br_netfilter", shelltest.Run(t, prepareSource, stubs, "configure_kernel"))
}
