//go:build lab && slow

package test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSlowLibvirtDevStack(t *testing.T) {
	l := newLab(t, "Pulumi.dev.yaml")
	l.step("up ends with Ready nodes and the root app", func(t *testing.T, l *lab) {
		l.up()
		l.requireReady("server", "worker-1", "worker-2")
		require.Equal(t, "https://github.com/argoproj/argocd-example-apps apps",
			l.kubectl("get", "application", "root", "--namespace", "argocd", "-o", "jsonpath={.spec.source.repoURL} {.spec.source.path}"))
		server := l.outputs().Nodes["server"]
		require.Equal(t, "192.168.77.2", server.PrivateIP)
		require.Regexp(t, `^server\n2\n(19|20)G\n`+server.MAC+"$",
			l.on(server.SSHCommand, "hostname; nproc; df -h --output=size / | tail -n 1 | tr -d ' '; cat /sys/class/net/eth0/address"))
	})
	l.step("a second up and a refresh change nothing", func(t *testing.T, l *lab) {
		require.Empty(t, changes(l.up()))
		l.requireSettled()
		l.exportState("dev")
	})
	l.step("down leaves nothing", func(t *testing.T, l *lab) {
		// Destroy explicitly: removing the lab would hide whatever the stack leaves behind.
		l.exec("pulumi", "destroy", "--yes", "--skip-preview")
		require.Empty(t, l.inventory())
		l.requireDownLeavesNothing()
	})
}

func TestSlowLibvirtBridgeOverSSH(t *testing.T) {
	l := newLab(t, "examples/libvirt-bridge.yaml")
	l.step("both addresses are right", upOnABridge)
	l.step("a data disk grows with its filesystem, while the guest runs", func(t *testing.T, l *lab) {
		const thisBoot = "cat /proc/sys/kernel/random/boot_id"
		boot := l.onNode("worker", "echo kept >/mnt/data/file; "+thisBoot)
		l.file.Set("nodes.worker.dataDisks.data.size", "256MiB")
		l.up()
		require.Regexp(t, `^`+boot+`\skept\s+Size\s+2\d\dM$`, l.onNode("worker", thisBoot+"; cat /mnt/data/file; df -h --output=size /mnt/data"))
	})
}

func upOnABridge(t *testing.T, l *lab) {
	l.file.Set("nodes.worker.dataDisks.data", map[string]any{"size": "64MiB", "mount": "/mnt/data"})
	l.up()
	l.requireReady("server", "worker")
	nodes := l.outputs().Nodes
	require.Equal(t, "198.51.100.199", nodes["server"].PrivateIP)
	leases := l.exec("cat", l.path("hypervisor", "root", "var", "lib", "misc", "dnsmasq.leases"))
	require.Contains(t, leases, nodes["worker"].MAC+" "+nodes["worker"].PrivateIP+" ", "the LAN's DHCP server disagrees")
	require.NotContains(t, leases, nodes["server"].MAC)
	for name, node := range nodes {
		require.Contains(t, l.on(node.SSHCommand, "ip -4 -o address show eth0"), " "+node.PrivateIP+"/24 ")
		require.Equal(t, node.PrivateIP, l.kubectl("get", "node", name, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`))
	}
	l.requireSettled()
	l.exportState("libvirt-bridge")
}

func TestSlowLibvirtLifeOfANode(t *testing.T) {
	l := newLab(t, "examples/libvirt-bridge.yaml")
	l.step("up", upOnABridge)

	l.step("one node is rebuilt with its data disk, and another added", func(t *testing.T, l *lab) {
		before := l.outputs().Nodes["worker"]
		l.on(before.SSHCommand, "echo kept >/mnt/data/file; touch /root/first-life")
		l.file.Set("nodes.worker.generation", 1)
		l.file.Set("nodes.worker.dataDisks.data.size", "256MiB")
		l.file.Set("nodes.extra", map[string]any{"role": "agent", "address": "198.51.100.200", "cpus": 1, "memory": "1GiB"})
		require.Subset(t, changes(l.up()), []string{"replaced Domain libvirt-worker", "created Domain libvirt-extra"})
		l.requireReady("extra", "server", "worker")

		after := l.outputs().Nodes["worker"]
		require.Equal(t, before.PrivateIP, after.PrivateIP)
		require.NotEqual(t, before.HostKey, after.HostKey)
		require.Regexp(t, `^kept\s+Size\s+2\d\dM$`, l.on(after.SSHCommand, "test ! -e /root/first-life; cat /mnt/data/file; df -h --output=size /mnt/data"))
	})
	l.step("a node is removed", func(t *testing.T, l *lab) {
		l.file.Set("nodes.extra", nil)
		l.up()
		l.requireReady("server", "worker")
		for _, name := range l.inventory() {
			require.NotContains(t, name, "extra")
		}
		l.requireSettled()
	})
}

// TestSlowLibvirtPlainMachines runs examples/libvirt-plain.yaml on a bridge, with addresses from NetBox. Both images are the lab's Debian.
func TestSlowLibvirtPlainMachines(t *testing.T) {
	const password = "pa$$ 'word' \"#1\""
	l := newLab(t, "examples/libvirt-plain.yaml")
	l.file.Set("libvirt.guestPassword", password)
	l.file.Set("libvirt.network", map[string]any{"bridge": "br0", "cidr": "198.51.100.0/24", "gateway": "198.51.100.1"})
	l.file.Set("netbox", map[string]any{"url": "https://netbox.example.com", "token": "canary-netbox-token", "prefix": "198.51.100.128/25"})
	l.file.Set("nodes.debian.libvirt.image", "/images/debian.qcow2")
	backingOf := func(l *lab, node string) string {
		return regexp.MustCompile(`(?s)<backingStore>\s*<path>(.*?)</path>`).FindStringSubmatch(l.virsh("vol-dumpxml " + l.diskOf("keelson-test-"+node, "vda")))[1]
	}

	l.step("each guest has its own image, and its address from NetBox", func(t *testing.T, l *lab) {
		require.Contains(t, l.report(), "`debian` is **created**")
		l.up()
		require.Equal(t, []string{"198.51.100.129/25 centos", "198.51.100.130/25 debian"}, l.recorded())
		require.NotEqual(t, backingOf(l, "centos"), backingOf(l, "debian"))
		for name, node := range l.outputs().Nodes {
			l.eventually(name+" has its address", func() bool {
				shown, _ := l.tryExec("keelson", "ssh", name, "cloud-init status --wait >/dev/null; ip -4 -o address show eth0")
				return strings.Contains(shown, " "+node.PrivateIP+"/24 ")
			})
		}
		l.requireSettled()
		require.NotContains(t, l.exportState("libvirt-plain")+l.printed.String(), "$6$")
	})
	l.step("the console takes the password, and SSH does not", func(t *testing.T, l *lab) {
		require.Equal(t, "root", l.logInAtConsole("keelson-test-centos", "root", password))
		require.Equal(t, "keelson", l.logInAtConsole("keelson-test-debian", "keelson", password))
		require.Equal(t, "refused", l.logInAtConsole("keelson-test-debian", "keelson", "wrong"))
		require.Equal(t, "passwordauthentication no", l.exec("keelson", "ssh", "centos", "sshd -T | grep ^passwordauth"))
		require.Contains(t, l.virsh("domdisplay keelson-test-centos"), "spice://127.0.0.1")
	})
	l.step("cloud-init finds the seed valid, and can write CentOS's network files from it", func(t *testing.T, l *lab) {
		files := l.exec("keelson", "ssh", "centos", `mount -r -L cidata /mnt && cloud-init schema --config-file /mnt/user-data &&
			cloud-init devel net-convert -p /mnt/network-config -k yaml -D centos -O sysconfig -d /tmp/centos &&
			cat /tmp/centos/etc/sysconfig/network-scripts/*-eth0`)
		require.Subset(t, strings.Fields(files), []string{"IPADDR=198.51.100.129", "NETMASK=255.255.255.0", "GATEWAY=198.51.100.1"})
	})
	l.step("an image that leaves the file stays under its disk", func(t *testing.T, l *lab) {
		own := backingOf(l, "debian")
		l.file.Set("nodes.debian.libvirt", nil)
		require.Equal(t, []string{"updated Image libvirt"}, changes(l.up()))
		l.exec("test", "-e", filepath.Join(l.poolFolder(), filepath.Base(own)))
	})
	l.step("destroy leaves nothing", func(t *testing.T, l *lab) {
		l.exec("pulumi", "destroy", "--yes", "--skip-preview")
		require.Empty(t, l.inventory())
		require.Empty(t, l.recorded())
	})
}
