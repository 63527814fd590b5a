//go:build lab && slow

package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/sorted"
)

const (
	firstVIP, secondVIP = "192.168.50.9", "192.168.50.8"
	vipExample          = "examples/virtual-ip.yaml"
	// ownersVIP is held by the host owner's keepalived, which uses firstVIP's router ID and VRRP's default multicast group.
	ownersVIP        = "192.168.50.200"
	ownersKeepalived = `DEBIAN_FRONTEND=noninteractive; apt-get -qq update; apt-get -qqy install --no-install-recommends keepalived >/dev/null
		printf '%s\n' 'vrrp_instance theirs {' 'interface eth0' 'virtual_router_id 60' 'virtual_ipaddress {' ` + ownersVIP + ` '}' '}' >/etc/keepalived/keepalived.conf
		systemctl start keepalived; until ip -4 address show | grep -qF ` + ownersVIP + `; do sleep 1; done`
	joinSetting = "sed -n 's/^server: //p' /etc/rancher/k3s/config.yaml.d/20-keelson-join.yaml"
)

// TestSlowVIPOnARunningCluster sets, changes and removes the key, each after an update that has failed.
func TestSlowVIPOnARunningCluster(t *testing.T) {
	takeLane(t)
	l := newLab(t, vipExample)
	// Debian 12 and 13 have different versions of keepalived.
	l.env = []string{"KEELSON_LAB_KUBELET=reporting", "KEELSON_LAB_DEBIAN=12,13"}
	l.file.Set("k3s.vip", nil)
	l.up()
	l.onNode("server-1", ownersKeepalived)
	theirs := l.onNode("server-1", "systemctl show -P InvocationID keepalived")

	l.step("an address that cannot work is refused before any host changes", refuseVIPs)
	l.step("a server that hears no adverts stops the update, and the undo leaves no holder", blockAdverts)
	l.step("the key is set", func(_ *testing.T, l *lab) {
		l.upWithVIP(firstVIP)
		l.requireFaults(map[string]string{"app root": "Argo CD has not reconciled it"})
	})
	l.step("a change that fails at the agent keeps the former address, and is undone", failToChangeVIP)
	l.step("the key is changed", func(t *testing.T, l *lab) {
		l.upWithVIP(secondVIP)
		assert.Empty(t, l.vipHolders(firstVIP))
	})
	l.step("verify finds a second holder", func(t *testing.T, l *lab) {
		l.onNode("agent", "ip address add "+secondVIP+"/32 dev lo; sysctl -q net.ipv4.conf.all.arp_ignore=1")
		assert.Regexp(t, "is held by agent and server-. at once", l.faults()["vip "+secondVIP])
		l.onNode("agent", "ip address delete "+secondVIP+"/32 dev lo")
	})
	l.step("a restored server takes the address from those that leave", restoreWithoutVIPHolder)
	l.step("the key is removed, without a restart", func(t *testing.T, l *lab) {
		restarted, _ := l.restarts(func() { l.upWithVIP(nil) })
		assert.Empty(t, restarted)
		assert.Empty(t, l.vipHolders(secondVIP))
		l.requireNoVIPFiles(l.outputs().Nodes["server-1"].SSHCommand)
	})
	l.step("the owner's keepalived has noticed nothing", func(t *testing.T, l *lab) {
		assert.Equal(t, theirs, l.onNode("server-1", "systemctl show -P InvocationID keepalived"))
		assert.Equal(t, []string{"server-1"}, l.vipHolders(ownersVIP))
		assert.NotRegexp(t, "(?i)advert|invalid|auth", l.onNode("server-1", "journalctl -u keepalived -o cat"))
	})
}

// upWithVIP sets k3s.vip to an address or nil. It checks that the agent and the kubeconfig follow, and that no Kubernetes resource changes.
func (l *lab) upWithVIP(vip any) {
	l.t.Helper()
	l.file.Set("k3s.vip", vip)
	assert.NotRegexp(l.t, `kubernetes:\S+ \S+ (created|updated|replaced|deleted)|providers:kubernetes \S+ replaced`, l.up())
	out := l.outputs()
	wanted := out.Nodes[out.LeadServer].PrivateIP
	if vip != nil {
		wanted = vip.(string)
		l.vipHolder()
	}
	wanted = "https://" + wanted + ":6443"
	assert.Equal(l.t, []string{wanted, wanted}, []string{out.APIURL, l.onNode("agent", joinSetting)})
	l.requireReady(sorted.Keys(out.Nodes)...)
	l.requireNoChange()
}

func refuseVIPs(t *testing.T, l *lab) {
	const other = "192.168.50.201"
	l.onNode("agent", "ip address add "+other+"/24 dev eth0")
	restarted, _ := l.restarts(func() {
		for vip, reason := range map[string]string{
			other:          "it is in use, by the machine with the MAC",
			ownersVIP:      "something else, such as kube-vip or another keepalived",
			"192.168.50.1": "that is its gateway",
			"192.168.51.9": "that is outside its subnet",
		} {
			l.file.Set("k3s.vip", vip)
			printed := l.upFails()
			assert.Contains(t, printed, "cannot hold k3s.vip "+vip+", and was not changed: "+reason)
			assert.NotContains(t, printed, "-prepare")
		}
		l.upWithVIP(nil)
	})
	assert.Empty(t, restarted)
	l.onNode("agent", "ip address delete "+other+"/24 dev eth0")
}

func blockAdverts(t *testing.T, l *lab) {
	const rule = " INPUT -p 112 -j DROP"
	l.onNode("server-2", "iptables -I"+rule)
	l.file.Set("k3s.vip", firstVIP)
	assert.Contains(t, l.upFails(), "server-2: does not hear the server that holds k3s.vip "+firstVIP)
	assert.Equal(t, []string{"server-1"}, l.vipHolders(firstVIP))
	l.upWithVIP(nil)
	assert.Empty(t, l.vipHolders(firstVIP))
	l.onNode("server-2", "iptables -D"+rule)
}

func failToChangeVIP(t *testing.T, l *lab) {
	l.file.Set("k3s.vip", secondVIP)
	l.file.Set("nodes.agent.host.run", "false")
	l.upFails()
	assert.Equal(t, "https://"+firstVIP+":6443", l.onNode("agent", joinSetting))
	assert.True(t, l.isReadyAt(firstVIP) && l.isReadyAt(secondVIP))
	l.exec("pulumi", "refresh", "--yes", "--skip-preview")

	l.file.Set("nodes.agent.host", nil)
	l.upWithVIP(firstVIP)
	assert.Empty(t, l.vipHolders(secondVIP))
}

// TestSlowVIPMoves has a second cluster on the same network, whose address must stay where it is.
func TestSlowVIPMoves(t *testing.T) {
	takeLane(t)
	l := newLab(t, vipExample)
	l.env = []string{"KEELSON_LAB_KUBELET=reporting"}
	l.file.Set("argocd", nil)
	servers := l.file.Get("nodes")

	const neighbour = "ssh admin@192.168.50.31"
	l.file.Set("k3s.vip", secondVIP)
	l.file.Set("nodes", map[string]any{"other": map[string]any{"role": "server", "address": "192.168.50.31"}})
	l.boot()
	l.exec("bash", "-ec", `cp Pulumi.test.yaml Pulumi.other.yaml; pulumi stack init other --no-select; pulumi up --stack other --yes --skip-preview`)

	l.file.Set("nodes", servers)
	l.step("the other cluster's address is refused", func(t *testing.T, l *lab) {
		assert.Contains(t, l.upFails(), "cannot hold k3s.vip "+secondVIP+", and was not changed: it is in use")
	})
	l.file.Set("k3s.vip", firstVIP)
	l.up()

	l.step("the holder is powered off", powerOffVIPHolder)
	l.step("the holder's K3s hangs", freezeVIPHolder)
	l.step("the holder restarts", restartVIPHolder)
	l.step("the holder is rebuilt", rebuildVIPHolder)
	l.step("the holder is removed", removeVIPHolder)
	l.step("the other cluster has noticed nothing", func(t *testing.T, l *lab) {
		journal := l.on(neighbour, "journalctl -o cat -u keelson-vip-"+secondVIP)
		assert.Equal(t, 1, strings.Count(journal, "Entering MASTER STATE"), journal)
		assert.NotRegexp(t, "(?i)advert|invalid|auth", journal)
		assert.Contains(t, l.on(neighbour, "ip -4 -o address show"), secondVIP+"/32")
	})
}

// freezeVIPHolder freezes K3s and its API server, so that only the health check can tell.
func freezeVIPHolder(t *testing.T, l *lab) {
	holder := l.vipHolder()
	_, gap := l.vipGaps(func() { l.onNode(holder, "systemctl kill -s STOP k3s") })
	assert.Less(t, gap, longestFailover)
	assert.NotEqual(t, holder, l.vipHolder())
	l.onNode(holder, "systemctl kill -s CONT k3s; systemctl restart k3s")
	l.eventually("it is ready again", func() bool { return l.isReadyAt(l.outputs().Nodes[holder].PrivateIP) })
}

func rebuildVIPHolder(t *testing.T, l *lab) {
	holder := l.vipHolder()
	l.file.Set("nodes.server.members."+holder+".generation", 1)
	gap, _ := l.vipGaps(func() { l.up() })
	assert.Less(t, gap, longestPlannedGap)
	assert.NotEqual(t, holder, l.vipHolder())
	l.requireHandedOver(l.outputs().Nodes[holder].SSHCommand, firstVIP)
}

// restoreWithoutVIPHolder keeps only the lead. Unless Keelson stops them, the other two keep a quorum on the old data.
func restoreWithoutVIPHolder(t *testing.T, l *lab) {
	out := l.outputs()
	l.onNode(out.LeadServer, "systemctl restart keelson-vip-"+out.VIP)
	l.eventually("another server holds the address", func() bool { return len(l.vipHolders(out.VIP, out.LeadServer)) == 1 })
	snapshot, uid := l.snapshotThenDelete()
	l.file.Set("k3s.restore", snapshot)
	for name, node := range out.Nodes {
		if node.Role == "server" && name != out.LeadServer {
			l.file.Set("nodes.server.members."+name, map[string]any{"absent": true})
		}
	}
	l.up()
	assert.Equal(t, uid, l.uid("configmap", "precious"))
	l.requireReady("agent", out.LeadServer)
	assert.Equal(t, out.LeadServer, l.vipHolder())
	l.requireNoChange()
}

// TestSlowVIPFollowsARestoreOnAnotherServer replaces the only server. The old one stays healthy until it is uninstalled,
// so the restored one has to outrank it for the agent to reach the restored data.
func TestSlowVIPFollowsARestoreOnAnotherServer(t *testing.T) {
	takeLane(t)
	const spareSSH, snapshotCopy = "ssh admin@192.168.50.12", "/root/snapshot"
	l := newLab(t, vipExample)
	l.env = []string{"KEELSON_LAB_KUBELET=reporting"}
	l.file.Set("argocd", nil)
	l.file.Set("protect", false)
	l.file.Set("nodes.server", map[string]any{"role": "server", "address": "192.168.50.11"})
	l.up()
	formerSSH := l.outputs().Nodes["server"].SSHCommand
	snapshot, uid := l.snapshotThenDelete()

	l.file.Set("nodes.server", nil)
	l.file.Set("nodes.spare", map[string]any{"role": "server", "address": "192.168.50.12"})
	l.file.Set("k3s.restore", snapshotCopy)
	l.boot()
	l.copyBetweenHosts(formerSSH, "/var/lib/rancher/k3s/server/db/snapshots/"+snapshot, spareSSH, snapshotCopy)
	l.up()

	assert.Equal(t, uid, l.uid("configmap", "precious"))
	l.requireReady("agent", "spare")
	assert.Equal(t, "spare", l.vipHolder())
	l.requireHandedOver(formerSSH, firstVIP)
	l.requireNoVIPFiles(formerSSH)
	l.requireNoChange()
}

func (l *lab) copyBetweenHosts(fromSSH, fromPath, toSSH, toPath string) {
	l.t.Helper()
	l.exec("bash", "-o", "pipefail", "-c", withSSHOptions(fromSSH)+" sudo cat "+fromPath+" | "+withSSHOptions(toSSH)+" sudo dd status=none of="+toPath)
}

// TestSlowVIPBehindTheProxmoxFirewall has containers on DHCP with real pods, where flannel would prefer the virtual IP to a server's own address.
func TestSlowVIPBehindTheProxmoxFirewall(t *testing.T) {
	takeLane(t)
	const vip = "192.168.137.9"
	l := newLab(t, "examples/proxmox-lxc.yaml")
	l.env = []string{realKubelet}
	l.file.Set("k3s.vip", vip)
	l.file.Set("proxmox.network.firewallGroup", "isolated")
	l.file.Set("proxmox.network.dhcp", true)
	l.file.Set("proxmox.network.gateway", nil)
	l.file.Set("nodes.k8s-node.count", 1)
	l.up()

	l.step("an only server that restarts keeps its own address for flannel", func(t *testing.T, l *lab) {
		require.Contains(t, l.onNode("k8s-master", "ip -4 -o address show to 192.168.137.10/32"), "dynamic")
		l.onNode("k8s-master", "systemctl restart k3s")
		l.eventually("the API is back", func() bool { return l.isReadyAt(vip) })
		assert.Equal(t, "192.168.137.10", l.kubectl("get", "node", "k8s-master", "-o", `jsonpath={.metadata.annotations.flannel\.alpha\.coreos\.com/public-ip}`))
	})
	l.step("an IP filter that was turned on by hand is found and turned off", func(t *testing.T, l *lab) {
		l.exec("pulumi-resource-proxmoxve", "ipfilter", "101")
		require.False(t, l.isReadyAt(vip))
		l.exec("pulumi", "up", "--refresh", "--yes", "--skip-preview")
		l.eventually("the API is back", func() bool { return l.isReadyAt(vip) })
	})
	l.step("further servers hear the holder", func(t *testing.T, l *lab) {
		l.file.Set("nodes.more", map[string]any{
			"role": "server", "count": 2, "address": "192.168.137.21", "proxmox": map[string]any{"kind": "container", "vmId": 121},
		})
		l.up()
		assert.Equal(t, "k8s-master", l.vipHolder())
		gap, _ := l.vipGaps(func() { l.onNode("k8s-master", "systemctl restart k3s") })
		assert.Less(t, gap, longestPlannedGap)
		assert.NotEqual(t, "k8s-master", l.vipHolder())
		l.requireSettled()
	})
}
