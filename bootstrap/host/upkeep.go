package host

import (
	_ "embed"
	"strings"

	"github.com/keelson/keelson/components/machine"
)

var (
	//go:embed boot.sh
	bootSource string
	//go:embed patch.sh
	patchSource string
	//go:embed reboot.sh
	rebootSource string
	//go:embed rebootcheck.sh
	rebootCheckSource string
)

// RebootCheckSource defines asks_for_reboot, which prints why the system asks for a reboot, or fails.
// It needs no other code and no privileges.
func RebootCheckSource() string { return rebootCheckSource }

// UpkeepSources returns the code that upgrades a host's packages and reboots it. It needs that of Prepare.
func UpkeepSources() []string { return []string{rebootCheckSource, patchSource, rebootSource} }

// Pinned returns the packages that name a version, which an upgrade leaves as they are.
func (s Settings) Pinned() (pinned []string) {
	for _, entry := range s.Packages {
		if strings.Contains(entry, "=") {
			pinned = append(pinned, entry)
		}
	}
	return pinned
}

// Boot is how far a host has come with an upgrade or a reboot.
type Boot struct {
	// IsIdle says that no step, upgrade or shutdown is under way.
	IsIdle bool
	// IsSameBoot says that the host has been told to reboot, and has not done so.
	IsSameBoot bool
	// Unmounted lists the mount points that lack their data disk.
	Unmounted string
	// K3sStarts says that systemd is about to start K3s or waits for it, and K3sIsStopped that it is not active.
	K3sStarts, K3sIsStopped bool
}

// BootVisit returns the source and the values with which a remote.Visit reports a host's Boot. The unit is K3s's.
func BootVisit(m machine.Machine, unit string) (source string, values map[string]string) {
	var mounts []string
	for _, disk := range m.DataDisks {
		if !disk.IsRaw() {
			mounts = append(mounts, disk.Mount)
		}
	}
	return bootSource, map[string]string{"UNIT": unit, "MOUNTS": strings.Join(mounts, "\n")}
}

// ParseBoot reads the results of a BootVisit.
func ParseBoot(results map[string]string) Boot {
	return Boot{
		IsIdle:       results["idle"] != "",
		IsSameBoot:   results["same-boot"] != "",
		Unmounted:    results["unmounted"],
		K3sStarts:    results["k3s-starts"] != "",
		K3sIsStopped: results["k3s-stopped"] != "",
	}
}
