//go:build lab && slow

package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	model "github.com/keelson/keelson/lab/internal/edits"
	"github.com/keelson/keelson/stacks/config"
)

const (
	worker3SSH = "ssh admin@192.168.50.23"
	worker3IP  = "192.168.50.23"
	openToAll  = "the Kubernetes API (6443/tcp) is open to everyone"
	// allRules prints the rules of each firewall tool, without counters.
	allRules = "iptables -S; iptables -t mangle -S; ! command -v nft >/dev/null || nft -s list ruleset 2>/dev/null; cat /etc/ufw/user.rules 2>/dev/null || true"
)

func (l *lab) install(sshCommand, packages string) {
	l.t.Helper()
	l.on(sshCommand, "apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qqy install "+packages+" >/dev/null")
}

// canConnect tries a port from a host, or from the operator's machine if sshCommand is empty.
func (l *lab) canConnect(sshCommand, address string, port int) bool {
	if sshCommand == "" {
		_, err := l.tryExec("sh", "-c", connects(address, port))
		return err == nil
	}
	return l.on(sshCommand, "if "+connects(address, port)+" 2>/dev/null; then echo yes; fi") == "yes"
}

// newLabWithSpareHost boots a fourth host, which is in the nodes' subnet but is not a node.
func newLabWithSpareHost(t *testing.T) *lab {
	l := newLab(t, "lab/test/testdata/hosts/two-agents.yaml")
	l.file.Set("k3s.timeout", "4m")
	l.file.Set("protect", false)
	l.file.Set("nodes.worker.count", 3)
	l.boot()
	l.file.Set("nodes.worker.count", 2)
	return l
}

// The server has ufw, worker-1 nftables and worker-2 iptables.
func TestSlowClosedFirewalls(t *testing.T) {
	takeLane(t)
	l := newLabWithSpareHost(t)
	l.install(serverSSH, "ufw")
	l.runScript(serverSSH, "ufw.sh")
	// The test itself logs in too often for the limit.
	l.on(serverSSH, "ufw default reject; ufw insert 1 allow from 0.0.0.0/0 to any port 22")
	l.install(worker1SSH, "nftables")
	l.runScript(worker1SSH, "nftables.sh")
	l.on(worker1SSH, `nft add chain inet filter forward '{ type filter hook forward priority filter; }'; nft add rule inet filter forward counter reject
		{ echo flush ruleset; nft -s list ruleset; } >/etc/nftables.conf; systemctl -q enable --now nftables`)
	l.runScript(worker2SSH, "reject-rule.sh")
	l.on(worker2SSH, "echo iptables-persistent iptables-persistent/autosave_v4 boolean false | debconf-set-selections")
	l.install(worker2SSH, "iptables-persistent")
	ownUFW, ownTable := l.on(serverSSH, "ufw status"), l.on(worker1SSH, "nft -s list table inet filter")
	ownSaved := l.on(worker2SSH, "grep ^-A /etc/iptables/rules.v4")

	l.step("each tool admits the other nodes, and nobody else", func(t *testing.T, l *lab) {
		assert.Contains(t, l.up(), openToAll)
		l.requireNoChange()
		l.requireFaults(nil)
		for _, address := range []string{firstServerIP, firstAgentIP, secondAgentIP} {
			assert.False(t, l.canConnect(worker3SSH, address, 10250), address)
		}
		assert.False(t, l.canConnect(worker1SSH, firstServerIP, 2379))
		assert.True(t, l.canConnect(worker2SSH, secondAgentIP, 5432))
		assert.False(t, l.canConnect(worker1SSH, secondAgentIP, 5432))
		status := l.on(serverSSH, "ufw status")
		assert.Regexp(t, `6443/tcp +ALLOW +Anywhere +# keelson`, status)
		assert.Regexp(t, `6443,10250/tcp +ALLOW +192.168.50.21 +# keelson`, status)
	})
	l.step("adminCidrs closes the API to others without a restart", func(t *testing.T, l *lab) {
		// The host's owner already has a rule for the second range.
		l.file.Set("host.adminCidrs", []string{"192.168.50.0/24", "198.18.0.0/24"})
		restarted, _ := l.restarts(func() { assert.NotContains(t, l.up(), openToAll) })
		assert.Empty(t, restarted)
		assert.NotRegexp(t, `6443/tcp +ALLOW +Anywhere`, l.on(serverSSH, "ufw status"))
		l.requireReady("server", "worker-1", "worker-2")
	})
	l.step("the openings outlast reloads and reboots", func(t *testing.T, l *lab) {
		const hasJump = "nft list chain inet filter input | grep -q keelson"
		l.on(worker1SSH, "systemctl reload nftables; "+hasJump+"; systemctl restart nftables; "+hasJump+"; nft -f /etc/nftables.conf")
		l.eventually("the timer has run", func() bool { return l.canConnect(serverSSH, firstAgentIP, 10250) })
		l.on(worker2SSH, "netfilter-persistent reload; iptables -C INPUT -j keelson-input")
		l.on(serverSSH, "ufw reload")
		for _, host := range []string{serverSSH, worker1SSH, worker2SSH} {
			l.reboot(host)
		}
		l.eventually("verify finds no fault", func() bool { return len(l.faults()) == 0 })
		assert.False(t, l.canConnect(worker3SSH, firstAgentIP, 10250))
		assert.False(t, l.canConnect(worker3SSH, secondAgentIP, 10250))
	})
	l.step("a node that joins is admitted, and one that leaves is shut out", func(t *testing.T, l *lab) {
		l.file.Set("nodes.worker.count", 3)
		restarted, _ := l.restarts(func() { l.up() })
		assert.Equal(t, []string{"worker-3"}, restarted)
		assert.True(t, l.canConnect(worker3SSH, firstAgentIP, 10250))
		l.on(worker2SSH, "iptables -S | grep -e keelson -e '^-A INPUT -j keelson' | sed -n 's/^-N \\(.*\\)/:\\1 - [0:0]/p; /^-A/p' >/tmp/ours; sed -i '/^:OUTPUT/r /tmp/ours' /etc/iptables/rules.v4")
		l.file.Set("nodes.worker.count", 2)
		l.up()
		l.requireNoChange()
		for _, host := range []string{serverSSH, worker1SSH, worker2SSH} {
			assert.NotContains(t, l.on(host, allRules), worker3IP, host)
		}
	})
	l.step("an uninstall leaves the owner's rules", func(t *testing.T, l *lab) {
		l.exec("pulumi", "destroy", "--yes", "--skip-preview")
		assert.Equal(t, ownUFW, l.on(serverSSH, "ufw status"))
		assert.Equal(t, ownTable, l.on(worker1SSH, "nft -s list table inet filter"))
		assert.Equal(t, ownSaved, l.on(worker2SSH, "grep ^-A /etc/iptables/rules.v4"))
		for _, host := range []string{serverSSH, worker1SSH, worker2SSH} {
			assert.NotContains(t, l.on(host, allRules+"; find /etc/systemd /usr/share/netfilter-persistent /usr/local/lib 2>&1 || true"), "keelson", host)
		}
		assert.Contains(t, l.on(worker2SSH, "iptables -S INPUT"), "-A INPUT -j REJECT")
	})
}

func TestSlowFirewallsOfTheLastRelease(t *testing.T) {
	takeLane(t)
	l := newLabWithSpareHost(t)
	l.install(serverSSH, "iptables")
	l.on(serverSSH, `iptables -A INPUT -i lo -j ACCEPT; iptables -A INPUT -m state --state ESTABLISHED -j ACCEPT
		iptables -A INPUT -p tcp --dport 22 -j ACCEPT; iptables -A INPUT -j DROP`)
	l.install(worker1SSH, "ufw")
	l.runScript(worker1SSH, "ufw.sh")
	l.on(worker1SSH, "ufw insert 1 allow from 0.0.0.0/0 to any port 22")
	l.upAtLastRelease()
	require.True(t, l.canConnect(worker3SSH, firstServerIP, 2379), "the release opens etcd to the subnet")

	l.on(worker2SSH, `cat >/root/watch <<'SCRIPT'
while sleep 0.1; do for target in 192.168.50.11/6443 192.168.50.11/10250 192.168.50.21/10250; do
  if timeout 0.9 bash -c ": >/dev/tcp/$target"; then echo open; else echo "gap $target"; fi
done; done >/root/seen
SCRIPT
systemd-run -q --unit watch bash /root/watch`)
	l.requireQuietUpdate("worker-1")
	seen := l.on(worker2SSH, "systemctl stop watch; sort /root/seen | uniq -c")
	t.Log(seen)
	assert.Contains(t, seen, "open")
	assert.NotContains(t, seen, "gap")

	assert.False(t, l.canConnect(worker3SSH, firstServerIP, 2379))
	assert.False(t, l.canConnect(worker3SSH, firstAgentIP, 10250))
	for _, host := range []string{serverSSH, worker1SSH} {
		assert.NotContains(t, l.on(host, "iptables -S"), "--comment keelson -j ACCEPT")
	}
	l.on(worker2SSH, "test ! -e /usr/local/lib/keelson/open-firewall; systemctl restart k3s-agent")
}

// Each update gets the checks of a generated edit, which compare every host's firewall rules with the file.
func TestSlowServersBehindClosedFirewalls(t *testing.T) {
	takeLane(t)
	c := newEditedCluster(t)
	f := model.NewFile(config.ProviderExisting, 1, 1)
	f.HostSection.ClosesFirewall, f.AdminCIDR, f.TimeoutSeconds = true, "203.0.113.7/32", 300
	c.use(f)
	c.boot()
	// The server drops even SSH from the other hosts, and the agent's unit stands in for firewalld.
	c.at(firstServerIP, "apt-get -qq update; apt-get -qqy install iptables >/dev/null; "+model.CloseFirewall)
	c.at(firstAgentIP, "systemd-run -q --unit firewalld sleep infinity")
	assert.Contains(t, c.succeeds(f), "agent-1: Keelson cannot open firewalld. Have it admit: 10250/tcp, 8472/udp from 192.168.50.11; all traffic from 10.42.0.0/16")
	require.Contains(t, c.at(firstServerIP, "iptables -S INPUT"), model.ClosingRule)

	c.scenario("two servers join, and elect one holder of a virtual IP", func(_ *testing.T, c *editedCluster, f model.File) {
		f.VIP = model.VIPPrefix + "1"
		f.Nodes = model.NewFile(f.Provider, 3, 1).Nodes
		c.succeeds(f)
	})
	c.scenario("a server is replaced while an agent moves", func(_ *testing.T, c *editedCluster, f model.File) {
		f = f.Without("server-1")
		f.Nodes = append(f.Nodes, model.Node{Name: "server-4", Role: config.Server, Host: 14})
		f.Node("agent-1").Host = 29
		c.succeeds(f)
	})
}

func TestSlowPathsOfNewNodes(t *testing.T) {
	takeLane(t)
	l := newLabWithSpareHost(t)
	l.breakHost(worker1SSH, "mtu")

	l.step("a host with a larger MTU than the network's fails the update until that is corrected", func(t *testing.T, l *lab) {
		const lost = `packets of \d{4} bytes from worker-1 \(192.168.50.21\) to server \(192.168.50.11\) are lost`
		assert.Regexp(t, lost, l.upFails())
		assert.Regexp(t, lost, l.upFails())
		l.on(worker1SSH, "ip link set eth0 mtu 1500; ip link delete flannel.1 || true; systemctl restart k3s-agent")
		l.up()
	})
	l.step("a firewall that was closed later is named, and opened by the next edit of its host", func(t *testing.T, l *lab) {
		l.on(worker2SSH, `iptables -A INPUT -i lo -j ACCEPT; iptables -A INPUT -m state --state ESTABLISHED -j ACCEPT
			iptables -A INPUT -p tcp --dport 22 -j ACCEPT; iptables -A INPUT -j REJECT`)
		l.file.Set("nodes.worker.count", 3)
		failure := l.upFails()
		assert.Contains(t, failure, "the kubelet (10250/tcp) is refused from worker-3 (192.168.50.23) to worker-2 (192.168.50.22)")
		if strings.Contains(l.on(worker3SSH, "ip link"), "flannel") {
			assert.Contains(t, failure, "the pod network (8472/udp) is blocked from worker-3 (192.168.50.23) to worker-2 (192.168.50.22) or back")
		}
		l.file.Set(`nodes.worker.members["worker-2"].host.run`, []string{": firewall"})
		l.up()
		l.requireNoChange()
	})
}
