//go:build lab && slow

package test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// proxmoxSettings holds some of a guest's actual settings, which may differ from Pulumi's state.
type proxmoxSettings struct {
	BIOS, Machine, PoolID string
	Tags                  []string
	Startup               *struct{ Order int }
	HostPCIs, USBs        []struct{ Mapping string }
}

func (l *lab) proxmoxSettings(id int) proxmoxSettings {
	l.t.Helper()
	var guest struct{ VM proxmoxSettings }
	require.NoError(l.t, json.Unmarshal([]byte(l.exec("cat", l.path("proxmox", "guests", fmt.Sprint(id, ".json")))), &guest))
	return guest.VM
}

// upRebooting checks that an update reboots exactly these nodes, and that the next preview is empty.
func (l *lab) upRebooting(want ...string) string {
	l.t.Helper()
	const thisBoot = "cat /proc/sys/kernel/random/boot_id"
	before := map[string]string{"gpu": l.onNode("gpu", thisBoot), "server": l.onNode("server", thisBoot)}
	printed := l.up()
	var rebooted []string
	for name, boot := range before {
		if l.onNode(name, thisBoot) != boot {
			rebooted = append(rebooted, name)
		}
	}
	require.ElementsMatch(l.t, want, rebooted)
	l.requireReady("gpu", "server")
	l.requireNoChange()
	return printed
}

func TestSlowProxmoxHardware(t *testing.T) {
	takeLane(t)
	l := newLab(t, "examples/proxmox-devices.yaml")
	const (
		gpu, server = "nodes.gpu.proxmox.", "nodes.server.proxmox."
		device      = "/dev/disk/by-id/virtio-ceph"
		readLabel   = "head -c 22 " + device
		label       = "bluestore block device"
	)

	l.step("the example comes up, from a template with an EFI disk, devices and name servers of its own", func(t *testing.T, l *lab) {
		l.boot()
		l.setOnProxmox(`{"Mappings": {"usb/spare": ["pve2"]}, "Templates": {"9001": {"Node": "pve2", "Storage": "app-1", "Settings": {
			"efiDisk": {"type": "4m", "preEnrolledKeys": true}, "usbs": [{"mapping": "zigbee"}, {"mapping": "spare"}],
			"initialization": {"dns": {"servers": ["192.168.20.1"]}}}}}}`)
		l.up()
		l.requireReady("gpu", "server")
		require.Equal(t, "1450\n9000\n1400", l.onNode("gpu", "cat /sys/class/net/{eth0,eth1,flannel.1}/mtu"))
		require.Regexp(t, `^default via 192.168.20.1 dev eth0[^\n]*$`, l.onNode("gpu", "ip route show default"))
		require.Equal(t, "SSH", l.onNode("gpu", "timeout 5 head -c 3 </dev/tcp/10.20.0.10/22"))
		require.Equal(t, &map[string]string{"ceph": device}, l.outputs().Nodes["gpu"].RawDisks)
		l.onNode("gpu", fmt.Sprintf("cmp -n 1048576 %s /dev/zero; echo %s | dd of=%[1]s conv=fsync status=none", device, label))
		require.Contains(t, l.exec("keelson", "verify"), device+" is attached")
		l.upRebooting()
		l.requireProxmoxSettled("devices", "00000000c0de")
	})

	l.step("tags, the pool and the start order change while a VM runs", func(t *testing.T, l *lab) {
		l.file.Set(server+"tags", nil)
		l.file.Set(server+"pool", "other")
		l.file.Set(gpu+"tags", []string{"gpu", "ceph"})
		l.file.Set(gpu+"startup.order", 2)
		l.upRebooting()
		require.Empty(t, l.proxmoxSettings(200).Tags)
		require.Equal(t, "other", l.proxmoxSettings(200).PoolID)
		require.Equal(t, []string{"ceph", "gpu"}, l.proxmoxSettings(201).Tags)
		require.Equal(t, 2, l.proxmoxSettings(201).Startup.Order)
	})

	l.step("another MTU restarts each VM, and reaches the pods' network", func(t *testing.T, l *lab) {
		l.file.Set("proxmox.network.mtu", nil)
		l.upRebooting("gpu", "server")
		require.Equal(t, "1500\n1450", l.onNode("server", "cat /sys/class/net/{eth0,flannel.1}/mtu"))
	})

	l.step("an interface goes, and comes back with its old address", func(t *testing.T, l *lab) {
		mac := l.onNode("gpu", "cat /sys/class/net/eth1/address")
		l.file.Set(gpu+"interfaces", nil)
		l.upRebooting("gpu")
		l.onNode("gpu", "test ! -e /sys/class/net/eth1")
		l.file.Set(gpu+"interfaces.eth1", map[string]any{"bridge": "vmbr1", "cidr": "10.20.0.0/24", "address": "10.20.0.11"})
		l.upRebooting("gpu")
		require.Equal(t, mac+"SSH", l.onNode("gpu", "tr -d '\\n' </sys/class/net/eth1/address; timeout 5 head -c 3 </dev/tcp/10.20.0.10/22"))
	})

	l.step("a search domain restarts the VMs once", func(t *testing.T, l *lab) {
		l.file.Set("proxmox.network.searchDomain", "lan.example.com")
		l.upRebooting("gpu", "server")
		require.Contains(t, l.onNode("gpu", "cat /run/systemd/netif/state"), "DOMAINS=lan.example.com")
	})

	l.step("a device that the host lacks stops its VM, and undoing the edit starts it", func(t *testing.T, l *lab) {
		l.file.Set(gpu+"pci", []string{"gpu", "nic"})
		l.boot()
		l.setOnProxmox(`{"Mappings": {"pci/nic": ["pve1"]}}`)
		_, err := l.tryExec("pulumi", "up", "--yes", "--skip-preview")
		require.ErrorContains(t, err, "PCI device mapping not found for 'nic'")
		l.file.Set(gpu+"pci", []string{"gpu"})
		l.file.Set(gpu+"usb", nil)
		l.up()
		l.requireReady("gpu", "server")
		require.Len(t, l.proxmoxSettings(201).HostPCIs, 1)
		require.Empty(t, l.proxmoxSettings(201).USBs)
	})

	l.step("a raw disk is not formatted for a mount", func(t *testing.T, l *lab) {
		l.file.Set("nodes.gpu.dataDisks.ceph", map[string]any{"size": "100GiB", "mount": "/mnt/ceph"})
		require.Contains(t, l.upFails(), "has been a raw disk")
		l.file.Set("nodes.gpu.dataDisks.ceph", map[string]any{"size": "100GiB", "raw": true})
		l.upRebooting()
		require.Equal(t, label, l.onNode("gpu", readLabel))
	})

	l.step("another firmware rebuilds the VM, which keeps its raw disk", func(t *testing.T, l *lab) {
		l.file.Set(gpu+"bios", nil)
		require.Contains(t, guestChanges(l.upRebooting("gpu")), "replaced VmLegacy proxmox-gpu")
		require.Equal(t, "seabios", l.proxmoxSettings(201).BIOS)
		require.Equal(t, label, l.onNode("gpu", readLabel))
	})

	l.step("a mounted disk that becomes raw is unmounted, and keeps its files", func(t *testing.T, l *lab) {
		l.onNode("gpu", "mkfs.ext4 -qF "+device)
		l.file.Set("nodes.gpu.dataDisks.ceph", map[string]any{"size": "100GiB", "mount": "/mnt/ceph"})
		l.up()
		l.onNode("gpu", "mountpoint -q /mnt/ceph; echo kept >/mnt/ceph/proof")
		l.file.Set("nodes.gpu.dataDisks.ceph", map[string]any{"size": "100GiB", "raw": true})
		l.upRebooting()
		require.Equal(t, "kept", l.onNode("gpu", "test ! -e /mnt/ceph/proof; debugfs -R 'cat proof' "+device+" 2>/dev/null"))
	})
}

func TestSlowProxmoxContainerOptions(t *testing.T) {
	takeLane(t)
	l := newLab(t, "examples/proxmox-lxc.yaml")
	const node = "nodes.k8s-node.proxmox."

	l.step("a container comes up with tags, a start order and a second interface", func(t *testing.T, l *lab) {
		l.file.Set("nodes.k8s-node.count", 1)
		l.file.Set(node+"tags", []string{"k3s"})
		l.file.Set(node+"startup.order", 2)
		l.file.Set(node+"interfaces.eth1", map[string]any{"bridge": "vmbr1", "cidr": "10.20.0.0/24", "address": "10.20.0.11", "mtu": 9000})
		l.up()
		l.requireReady("k8s-master", "k8s-node-1")
		require.Regexp(t, `(?s)mtu 9000.*10\.20\.0\.11/24`, l.onNode("k8s-node-1", "ip address show eth1"))
		l.requireProxmoxSettled("container-options")
	})

	l.step("it loses them in place, and a pool rebuilds it", func(t *testing.T, l *lab) {
		for _, key := range []string{"tags", "startup", "interfaces"} {
			l.file.Set(node+key, nil)
		}
		require.Equal(t, []string{"updated ContainerLegacy proxmox-k8s-node-1"}, guestChanges(l.up()))
		require.Zero(t, l.proxmoxSettings(102))
		l.onNode("k8s-node-1", "test ! -e /sys/class/net/eth1")
		l.file.Set(node+"pool", "k3s")
		require.Contains(t, guestChanges(l.up()), "replaced ContainerLegacy proxmox-k8s-node-1")
		l.requireReady("k8s-master", "k8s-node-1")
		l.requireNoChange()
	})
}
