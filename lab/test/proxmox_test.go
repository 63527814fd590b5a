//go:build lab

package test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// guestChanges returns the changes that an `up` made to Proxmox guests.
func guestChanges(printed string) []string {
	list := slices.DeleteFunc(changes(printed), func(change string) bool {
		return !strings.Contains(change, " VmLegacy ") && !strings.Contains(change, " ContainerLegacy ")
	})
	slices.Sort(list)
	return slices.Compact(list)
}

// requireProxmoxSettled also checks that the state has no plain credentials, and exports it if KEELSON_LAB_EXPORTS is set.
func (l *lab) requireProxmoxSettled(name string, credentials ...string) {
	l.t.Helper()
	l.requireNoDrift()
	l.requireNoChange()
	state := l.exportState("proxmox-" + name)
	for _, credential := range credentials {
		require.NotContains(l.t, state+l.printed.String(), credential)
	}
}

// reaches reports whether a connection from a host gets as far as being accepted or refused.
func (l *lab) reaches(sshCommand, address string, port int) bool {
	l.t.Helper()
	return l.on(sshCommand, fmt.Sprintf("timeout 3 bash -c ': >/dev/tcp/%s/%d' || echo $?", address, port)) != "124"
}

// awkwardTemplate has every setting that a clone inherits and the plugin reads back. Its system does not find a cloud-init drive on IDE.
const awkwardTemplate = `{"Templates": {"9000": {"Node": "pve1", "Storage": "app-1", "MissesIDE": true, "Settings": {
	"cpu": {"limit": 1.5, "hotplugged": 1, "affinity": "0-1", "architecture": "x86_64"},
	"memory": {"shared": 16, "hugepages": "2", "keepHugepages": true}, "watchdog": {"enabled": true}, "disks": [{"queues": 4}],
	"initialization": {"dns": {"domain": "lan"}, "ipConfigs": [{}, {"ipv4": {"address": "dhcp"}}]}}}}}`

// setOnProxmox changes the cluster as its administrator might.
func (l *lab) setOnProxmox(settings string) {
	l.t.Helper()
	l.exec("pulumi-resource-proxmoxve", "set", settings)
}

// grantAsDocumented gives the token of proxmox-vms.yaml the privileges that the manual lists, except one.
func (l *lab) grantAsDocumented(except string) {
	l.t.Helper()
	manual, err := os.ReadFile("../../docs/proxmox.md")
	require.NoError(l.t, err)
	commands := regexp.MustCompile(`(?s)pveum role add Keelson --privs "(.*?)".*?for path in (.*?); do`).FindStringSubmatch(string(manual))
	require.NotNil(l.t, commands)
	filled := strings.NewReplacer(`\`, "", except, "", "TEMPLATE_ZONE/TEMPLATE_BRIDGE", "localnetwork/vmbr0", "ZONE/BRIDGE", "lab/vnetsvc", "DATASTORE", "app-1")
	grants := map[string][]string{}
	for _, path := range strings.Fields(filled.Replace(commands[2])) {
		grants[path] = strings.Fields(filled.Replace(commands[1]))
	}
	settings, err := json.Marshal(map[string]any{"Grants": grants})
	require.NoError(l.t, err)
	l.setOnProxmox(string(settings))
}

func TestProxmoxVMs(t *testing.T) {
	takeLane(t)
	l := newLab(t, "examples/proxmox-vms.yaml")

	l.step("a missing privilege leaves clones without their settings", func(t *testing.T, l *lab) {
		l.file.Set("proxmox.network.dns", []string{"192.168.20.1"})
		l.boot()
		l.setOnProxmox(awkwardTemplate)
		l.grantAsDocumented("VM.Config.Cloudinit")
		_, err := l.tryExec("pulumi", "up", "--yes", "--skip-preview", "--continue-on-error")
		require.ErrorContains(t, err, "Permission check failed (/vms/200, VM.Config.Cloudinit)", "that one is protected")
	})

	l.step("with the documented token, clones come up at their reservations, behind their firewall", func(t *testing.T, l *lab) {
		l.grantAsDocumented("nothing")
		require.NotContains(t, l.up(), "iothread")
		l.requireReady("k3s-master", "k3s-worker-1", "k3s-worker-2")
		worker := l.outputs().Nodes["k3s-worker-2"]
		require.Equal(t, []any{"192.168.20.12", "02:00:00:00:20:12", 202}, []any{worker.PrivateIP, worker.MAC, worker.VMID})
		require.True(t, l.reaches(worker.SSHCommand, "192.168.20.11", 10250))
		require.False(t, l.reaches(worker.SSHCommand, "192.168.20.11", 8080), "the security group isolates the guests")

		// The template's second ipconfig is known only once a clone exists, so the next update is the first that can ignore it.
		require.Contains(t, l.exec("pulumi", "refresh", "--preview-only", "--diff"), "~ ipConfigs: [")
		require.Empty(t, changes(l.up()))
		l.requireProxmoxSettled("vms", "00000000c0de")
	})

	l.step("a larger pool creates two machines and changes no other", func(t *testing.T, l *lab) {
		l.file.Set("nodes.k3s-worker.count", 4)
		printed := l.up()
		require.Equal(t, []string{"created VmLegacy proxmox-k3s-worker-3", "created VmLegacy proxmox-k3s-worker-4"}, guestChanges(printed))
		for _, change := range changes(printed) {
			require.Regexp(t, `^created \S+ \S+worker-[34]\b|k3s-(rollout|reconcile)$`, change)
		}
		l.requireReady("k3s-master", "k3s-worker-1", "k3s-worker-2", "k3s-worker-3", "k3s-worker-4")
	})

	const disk = "nodes.k3s-worker.members.k3s-worker-2.dataDisks.data"
	l.step("a smaller pool takes out a living and a dead node, and a first data disk is attached in place", func(t *testing.T, l *lab) {
		l.exec("pulumi-resource-proxmoxve", "stop", "204")
		l.file.Set("nodes.k3s-worker.count", 2)
		l.file.Set(disk, map[string]any{"size": "10GiB", "mount": "/mnt/data"})
		require.Equal(t, []string{
			"created VmLegacy proxmox-k3s-worker-2.data", "deleted VmLegacy proxmox-k3s-worker-3", "deleted VmLegacy proxmox-k3s-worker-4",
			"updated VmLegacy proxmox-k3s-worker-2",
		}, guestChanges(l.up()))
		l.requireReady("k3s-master", "k3s-worker-1", "k3s-worker-2")
	})

	l.step("a pool with more memory restarts one machine at a time", func(t *testing.T, l *lab) {
		l.file.Set("nodes.k3s-worker.memory", "3GiB")
		var seen observation
		restarted, _ := l.restarts(func() { seen = l.upWatched() })
		require.ElementsMatch(t, []string{"k3s-worker-1", "k3s-worker-2"}, restarted)
		require.Equal(t, []string{"k3s-worker-1", "k3s-worker-2"}, seen.cordoned)
		require.Equal(t, 1, seen.maxCordoned)
		l.requireNoChange()
	})

	l.step("a larger data disk rebuilds its VM and keeps its data, whichever step fails on the way", func(t *testing.T, l *lab) {
		worker := l.outputs().Nodes["k3s-worker-2"].SSHCommand
		l.on(worker, "mountpoint -q /mnt/data; echo kept >/mnt/data/proof; sync -f /mnt/data")
		l.file.Set(disk+".size", "12GiB")
		l.setOnProxmox(`{"Grants": {"/storage/app-1": []}}`)
		require.Contains(t, l.upFails(), "Permission check failed (/storage/app-1, Datastore.AllocateSpace)")
		l.grantAsDocumented("nothing")
		require.Contains(t, l.upFails(), "the data disk data of k3s-worker-2 still has 10GiB")

		l.setOnProxmox(`{"Grants": {"/sdn/zones/lab/vnetsvc": []}}`)
		printed := l.upFails()
		require.Contains(t, printed, "Permission check failed (/sdn/zones/lab/vnetsvc, SDN.Use)")
		require.Contains(t, guestChanges(printed), "updated VmLegacy proxmox-k3s-worker-2.data")
		l.grantAsDocumented("nothing")
		l.exec("pulumi", "refresh", "--yes", "--skip-preview")
		require.Contains(t, guestChanges(l.up()), "replaced VmLegacy proxmox-k3s-worker-2")
		require.Equal(t, "kept\n24M", l.on(worker, "cat /mnt/data/proof; "+dataDeviceSize("/mnt/data")), "in the lab a GiB is 2 MiB")
		l.requireReady("k3s-master", "k3s-worker-1", "k3s-worker-2")
		require.False(t, l.reaches(l.outputs().Nodes["k3s-worker-1"].SSHCommand, "192.168.20.12", 8080))
		l.requireNoChange()
	})
}

func TestProxmoxContainers(t *testing.T) {
	takeLane(t)
	l := newLab(t, "examples/proxmox-lxc.yaml")
	const host = "/proxmox/hosts/pve1"

	l.step("containers come up", func(_ *testing.T, l *lab) {
		l.up()
		l.requireReady("k8s-master", "k8s-node-1", "k8s-node-2")
		l.requireProxmoxSettled("lxc", "canary-pve-55d0")
	})

	l.step("a privileged one is unconfined on its host, and another's disk grows while it runs", func(t *testing.T, l *lab) {
		const thisBoot = "cat /proc/sys/kernel/random/boot_id"
		before := l.onNode("k8s-node-1", thisBoot)
		l.file.Set("nodes.k8s-node.members.k8s-node-1.disk", "12GiB")
		l.file.Set("nodes.k8s-node.members.k8s-node-2.proxmox.privileged", true)
		require.Subset(t, guestChanges(l.up()), []string{"updated ContainerLegacy proxmox-k8s-node-1", "replaced ContainerLegacy proxmox-k8s-node-2"})
		require.Equal(t, before, l.onNode("k8s-node-1", thisBoot))
		l.requireReady("k8s-master", "k8s-node-1", "k8s-node-2")
		require.Contains(t, l.exec("cat", l.path(host, "conf/103.conf")), "lxc.apparmor.profile: unconfined")
		require.NotContains(t, l.exec("cat", l.path(host, "conf/102.conf")), "lxc.")
	})

	l.step("what a kubelet needs outlasts reboots of host and container", func(t *testing.T, l *lab) {
		// So far the host accepts only a password, which the test cannot pass to ssh.
		l.exec("sh", "-c", `ssh-add -L >>"$0"`, l.path("hosts/192.168.137.100/root/root/.ssh/authorized_keys"))
		const login, thisBoot = "ssh root@192.168.137.100", "cat /proc/sys/kernel/random/boot_id"
		before := l.on(login, thisBoot+"; systemd-run -q --on-active=0.1 --timer-property=AccuracySec=1ms systemctl reboot")
		l.eventually("the host is back", func() bool {
			after, err := l.tryOn(login, thisBoot)
			return err == nil && after != before
		})
		require.Equal(t, "8192\n4194304", l.on(login, "test -f /opt/kernel/br_netfilter.ko; sysctl -n fs.inotify.max_user_instances; sysctl -n fs.inotify.max_user_watches"),
			"a limit is raised, and never lowered")
		node := l.outputs().Nodes["k8s-node-2"].SSHCommand
		l.reboot(node)
		require.Equal(t, "shared", l.on(node, "test -e /dev/kmsg; findmnt -no PROPAGATION /"))
	})
}

func TestProxmoxImageAndDiscovery(t *testing.T) {
	takeLane(t)
	l := newLab(t, "examples/proxmox-image.yaml")

	l.step("a VM without an address fails soon, and says why", func(t *testing.T, l *lab) {
		l.file.Set("proxmox.discoveryTimeout", "10s")
		l.file.Set("nodes.worker.count", 0)
		l.boot()
		signalDHCP := func(signal string) {
			l.exec("sh", "-c", `kill -s "$0" "$(cat "$1")"`, signal, l.path("proxmox/dhcp/pid"))
		}
		signalDHCP("STOP")
		printed := l.upFails()
		signalDHCP("CONT")
		require.Regexp(t, `server \(VM 300\) reported no IPv4 address for \S+ within 10s: no DHCP server answered on vmbr0`, printed)
		l.eventually("a refresh finds the address", func() bool {
			l.exec("pulumi", "refresh", "--yes", "--skip-preview")
			return strings.Contains(l.exec("pulumi", "stack", "export"), `"eth0"`)
		})
	})

	l.step("from an image URL to nodes at discovered addresses", func(t *testing.T, l *lab) {
		l.file.Set("proxmox.discoveryTimeout", "10m")
		l.file.Set("nodes.worker.count", 1)
		l.up()
		l.requireReady("server", "worker-1")
		before := l.outputs().Nodes
		l.requireProxmoxSettled("image")
		require.Contains(t, l.exec("pulumi", "stack", "export"), `"flannel.1"`, "the agent reports K3s's interfaces by now")
		require.Regexp(t, `^192\.168\.30\.\d+$`, before["worker-1"].PrivateIP)
	})

	l.step("a new image and a stopped VM change no address and replace no node", func(t *testing.T, l *lab) {
		before := l.outputs().Nodes
		l.exec("pulumi-resource-proxmoxve", "stop", "301")
		l.exec("pulumi", "refresh", "--yes", "--skip-preview")
		l.file.Set("proxmox.template.image", "https://images.example.com/newer.img")
		require.NotRegexp(t, `command:remote:Command|privateIp`, l.must("preview", l.save()))
		require.Subset(t, []string{
			"created VmLegacy proxmox.template-9100", "deleted VmLegacy proxmox.template-9100", "replaced VmLegacy proxmox.template-9100",
			"updated VmLegacy proxmox-worker-1",
		}, guestChanges(l.up()))
		require.Equal(t, before, l.outputs().Nodes)
		require.Contains(t, l.exec("sh", "-c", `cat "$0"/*`, l.path("proxmox/hosts/pve1/import")), "newer.img")
	})
}

func TestProxmoxMixed(t *testing.T) {
	takeLane(t)
	l := newLab(t, "examples/mixed.yaml")
	all := []string{"metal", "server", "small", "storage"}
	mounts := map[string]string{"storage": "/mnt/minio-data", "small": "/mnt/cache"}
	requireRebuiltWithData := func(l *lab, name string) {
		l.t.Helper()
		require.Equal(l.t, name, l.on(l.outputs().Nodes[name].SSHCommand, "test ! -e /root/old; touch /root/old; cat "+mounts[name]+"/proof"))
	}

	l.step("VMs, a container and an existing host make one cluster", func(_ *testing.T, l *lab) {
		l.up()
		l.requireReady(all...)
		l.requireProxmoxSettled("mixed", "not-the-real-password")
		nodes := l.outputs().Nodes
		for name, mount := range mounts {
			l.on(nodes[name].SSHCommand, fmt.Sprintf("mountpoint -q %s; echo %s >%[1]s/proof; touch /root/old; sync -f %[1]s", mount, name))
		}
	})

	l.step("a new generation, from a template on shared storage, keeps the data disk and gets its firewall back", func(t *testing.T, l *lab) {
		l.setOnProxmox(`{"Templates": {"9000": {"Node": "pve1", "Storage": "nas"}}, "StorageTypes": {"nas": "nfs"}}`)
		l.file.Set("proxmox.template.shared", true)
		l.file.Set("nodes.storage.generation", 1)
		l.file.Set("nodes.small.generation", 1)
		done := guestChanges(l.up())
		require.Subset(t, done, []string{"replaced VmLegacy proxmox-storage", "replaced ContainerLegacy proxmox-small"})
		require.NotRegexp(t, `server|minio|cache`, strings.Join(done, " "))
		l.requireReady(all...)
		requireRebuiltWithData(l, "storage")
		requireRebuiltWithData(l, "small")
		require.False(t, l.reaches(l.outputs().Nodes["metal"].SSHCommand, "192.168.41.11", 8080))
	})

	l.step("a guest that was deleted by hand comes back as a new machine, behind its firewall", func(t *testing.T, l *lab) {
		l.exec("pulumi-resource-proxmoxve", "destroy", "412")
		l.exec("pulumi", "refresh", "--yes", "--skip-preview")
		l.up()
		l.requireReady(all...)
		requireRebuiltWithData(l, "small")
		l.on(l.outputs().Nodes["small"].SSHCommand, "systemctl -q is-active k3s-agent")
		require.False(t, l.reaches(l.outputs().Nodes["metal"].SSHCommand, "192.168.41.12", 8080))
	})

	l.step("protect refuses to delete a data disk", func(t *testing.T, l *lab) {
		l.file.Set("nodes.storage.dataDisks", nil)
		_, err := l.try("preview", l.save())
		require.ErrorContains(t, err, "proxmox-storage.minio")
		require.ErrorContains(t, err, "protect")
	})
}
