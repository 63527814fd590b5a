//go:build lab

package test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProxmoxHardwareWithNetBox(t *testing.T) { testHardwareWithNetBox(t, "") }

// testHardwareWithNetBox is the same for the stand-in and for NetBox itself.
func testHardwareWithNetBox(t *testing.T, kind string) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/proxmox-hardware.yaml")
	l.env = []string{"KEELSON_LAB_NETBOX=" + kind, "KEELSON_LAB_KUBELET=reporting"}
	records := []string{"192.168.20.2/24 gpu", "192.168.20.3/24 nfs", "192.168.20.4/24 server"}

	l.step("the nodes join at their addresses from NetBox, and the plain machine does not", func(t *testing.T, l *lab) {
		require.Contains(t, l.report(), "`server` gets the next free address")
		l.up()
		l.requireReady("gpu", "server")
		require.Equal(t, records, l.recorded())
		require.Equal(t, "192.168.20.2 192.168.20.4", l.kubectl("get", "nodes", "-o", `jsonpath={.items[*].status.addresses[?(@.type=="InternalIP")].address}`))
		require.Equal(t, "1450", l.onNode("gpu", "test -b /dev/disk/by-id/virtio-ceph; cat /sys/class/net/eth0/mtu"))
		nfs := l.outputs().Nodes["nfs"]
		require.Equal(t, []any{"none", "192.168.20.3", 210}, []any{nfs.Role, nfs.PrivateIP, nfs.VMID})
		require.Equal(t, "nfs", l.on(nfs.SSHCommand, "test ! -e /var/lib/keelson; test ! -e /etc/rancher; hostname"))
		l.requireFaults(map[string]string{})
		l.requireProxmoxSettled("hardware", "canary-netbox-token", "00000000c0de")
	})
	l.step("a rebuilt node has the same address", long(func(t *testing.T, l *lab) {
		l.file.Set("nodes.gpu.generation", 1)
		require.Contains(t, guestChanges(l.up()), "replaced VmLegacy proxmox-gpu")
		l.requireReady("gpu", "server")
		require.Equal(t, records, l.recorded())
	}))
	l.step("they are free again after a destroy", func(t *testing.T, l *lab) {
		l.shell("pulumi state unprotect --all --yes && pulumi destroy --yes --skip-preview")
		require.Empty(t, l.recorded())
	})
}
