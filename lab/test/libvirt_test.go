//go:build lab

package test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/components/libvirt"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/lab/internal/tools"
)

// TestLibvirtGuestBootsToSSH checks that Linux and cloud-init accept what the plugin gives a guest. Slow tests cover whole clusters.
func TestLibvirtGuestBootsToSSH(t *testing.T) {
	takeLane(t)
	const mac = "52:54:00:00:00:0a"
	f := newFleetLab(t, "qemu:///system", map[string]any{"cidr": fleetRange.String()})
	*f.key = f.exec("ssh-add", "-L")
	f.args.Network.CIDR = fleetRange
	f.args.Image = libvirt.Image{Source: "http://" + tools.MirrorAddress + "/image.qcow2"}
	f.args.Guests = []libvirt.Guest{{
		Name: "server", Login: machine.Login{User: "ops"}, MAC: mac, CPUs: 1, MemoryBytes: 1 << 30, DiskBytes: 20 << 30,
		DataDisks: []libvirt.DataDisk{{Name: "data", Bytes: 16 << 20}},
	}}

	f.step("the guest has its name, login, address and disks", func(t *testing.T, f fleetLab) {
		f.apply()
		require.Equal(t, "192.168.77.2", f.exec("pulumi", "stack", "output", "server"))
		// Retry even after a successful login: cloud-init restarts sshd while the guest boots.
		var facts string
		f.eventually("the guest takes a login", func() bool {
			var err error
			facts, err = f.tryOn("ssh ops@192.168.77.2",
				"hostname; nproc; df -h --output=size / | tail -n 1 | tr -d ' '; cat /sys/class/net/eth0/address; blockdev --getsize64 /dev/vdc")
			return err == nil
		})
		require.Regexp(t, `^server\n1\n(19|20)G\n`+mac+"\n16777216$", facts)
	})
	f.step("a refresh changes nothing", func(t *testing.T, f fleetLab) {
		require.Empty(t, changes(f.apply("--refresh", "--expect-no-changes")))
	})
	f.step("down leaves nothing", func(t *testing.T, f fleetLab) {
		// Destroy explicitly: removing the lab would hide whatever the stack leaves behind.
		f.destroy()
		require.Empty(t, f.inventory())
		f.requireDownLeavesNothing()
	})
}

// requireDownLeavesNothing ends the lab as a user does, and looks for its processes, its folder and its mounts.
func (l *lab) requireDownLeavesNothing() {
	l.t.Helper()
	namespaces := strings.Fields(l.exec("ps", "-o", "pidns=,netns=,mntns=", "1"))
	require.NotZero(l.t, processesIn(l.t, namespaces))
	l.must("down")
	require.Zero(l.t, processesIn(l.t, namespaces))
	require.NoDirExists(l.t, l.path())
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	require.NoError(l.t, err)
	require.NotContains(l.t, string(mounts), l.dir)
}

// processesIn counts the machine's processes that are in all of these namespaces. One namespace would not be enough,
// as the kernel soon reuses its number.
func processesIn(t *testing.T, namespaces []string) int {
	t.Helper()
	args := []string{"ps", "-e", "-o", "pidns=,netns=,mntns="}
	if os.Geteuid() != 0 {
		args = append([]string{"sudo"}, args...)
	}
	listing, err := exec.Command(args[0], args[1:]...).Output()
	require.NoError(t, err)
	count := 0
	for line := range strings.Lines(string(listing)) {
		if slices.Equal(strings.Fields(line), namespaces) {
			count++
		}
	}
	return count
}
