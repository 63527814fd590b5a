//go:build lab && slow

package test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stayDown makes a host's next reboot power it off instead. The drop-in is gone after that.
const stayDown = `mkdir -p /run/systemd/system/systemd-reboot.service.d
printf '[Unit]\nSuccessAction=poweroff-force\n' >/run/systemd/system/systemd-reboot.service.d/off.conf; systemctl daemon-reload`

// upKilled applies the stack file, kills Pulumi as soon as a condition is true, and recovers as docs/operations.md says.
func (l *lab) upKilled(what string, holds func() bool) {
	l.t.Helper()
	l.boot()
	ended := make(chan error, 1)
	go func() {
		_, err := l.tryExec("setsid", "-w", "sh", "-c", "echo $$ >../pulumi.pid; exec pulumi up --yes --skip-preview")
		ended <- err
	}()
	l.eventually(what, func() bool { return len(ended) > 0 || holds() })
	if len(ended) > 0 {
		require.FailNow(l.t, "the update has ended too early", "%v", <-ended)
	}
	l.exec("bash", "-c", `kill -KILL -- "-$(cat ../pulumi.pid)"`)
	require.Error(l.t, <-ended)
	l.exec("pulumi", "cancel", "--yes")
	l.exec("pulumi", "refresh", "--yes", "--skip-preview", "--clear-pending-creates")
}

func (l *lab) isCordoned(name string) bool {
	answer, _ := l.tryExec("kubectl", "--request-timeout=5s", "get", "node", name, "-o", "jsonpath={.spec.unschedulable}")
	return answer == "true"
}

func TestSlowRebootsOfThreeServers(t *testing.T) {
	takeLane(t)
	everyNode := []string{"server-1", "server-2", "server-3", "worker"}
	const secondIP, thirdIP = "192.168.50.12", "192.168.50.13"
	l := newLab(t, "lab/test/testdata/hosts/two-agents.yaml")
	l.env = []string{reportingKubelet}
	l.file.Set("k3s.vip", "192.168.50.240")
	l.file.Set("k3s.timeout", "90s")
	l.file.Set("nodes.server.count", 3)
	l.file.Set("nodes.worker.count", nil)
	l.up()
	l.installSample()

	l.step("the API answers at the virtual IP while each is patched and rebooted", func(t *testing.T, l *lab) {
		l.publishPackage("sample", 2, askForReboot)
		l.file.Set("host.patch", 1)
		l.file.Set("host.reboot", 1)
		var seen observation
		assert.Equal(t, everyNode, l.reboots(func() {
			gap, _ := l.vipGaps(func() { seen = l.upWatched() })
			assert.Less(t, gap, longestPlannedGap)
		}), "one reboot serves both keys")
		assert.Equal(t, everyNode, seen.cordoned)
		assert.Equal(t, 1, seen.maxCordoned)
		l.requireReady(everyNode...)
		l.requireNoChange()
	})
	l.step("a server that does not come back stops the rollout, which then goes on from there", func(t *testing.T, l *lab) {
		l.onNode("server-2", stayDown)
		l.file.Set("host.reboot", 2)
		assert.Equal(t, everyNode, l.reboots(func() {
			printed := l.upFails()
			assert.Contains(t, printed, "keelson: server-2: has not come back from its reboot within 1m30s (k3s.timeout), so the rollout stops here")
			assert.NotRegexp(t, "(server-3|worker)-reboot (creat|replac)", printed)
			assert.False(t, l.isCordoned("server-3"))

			l.file.Set("nodes.server.members.server-2.offline", true)
			assert.Contains(t, l.upFails(), "the server at "+thirdIP+" was left as it is, as etcd would lose its quorum")

			l.file.Set("nodes.server.members", nil)
			l.must("host", "on", secondIP)
			l.up()
		}))
		l.requireReady(everyNode...)
	})
	l.step("an update that is killed halfway is finished by the next", func(t *testing.T, l *lab) {
		l.file.Set("host.reboot", 3)
		assert.Equal(t, everyNode, l.reboots(func() {
			l.upKilled("the second server is drained", func() bool { return l.isCordoned("server-2") })
			l.up()
		}))
		l.requireReady(everyNode...)
		l.requireNoChange()
	})
	l.step("a stopped server is started before another restarts", func(t *testing.T, l *lab) {
		l.file.Set("host.reapply", 1)
		restarted, _ := l.restarts(func() {
			l.onNode("server-3", "systemctl stop k3s")
			l.onNode("server-1", "echo 'debug: true' >>/etc/rancher/k3s/config.yaml")
			l.up()
		})
		assert.Equal(t, []string{"server-3", "server-1"}, restarted)
		l.requireReady(everyNode...)
	})
}

// TestSlowPatchingInTrouble has its hosts behind a proxy, with needrestart and a pinned package.
func TestSlowPatchingInTrouble(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/hosts/two-agents.yaml")
	l.env = []string{reportingKubelet, "KEELSON_LAB_DEBIAN=12,13"}
	l.file.Set("k3s.timeout", "2m")
	l.file.Set("nodes.worker.count", 1)
	l.file.Set("nodes.worker.dataDisks.data", map[string]string{"device": dataDevice, "mount": "/mnt/data"})
	l.file.Set("host.proxy.url", "http://192.168.50.2:3128")
	l.boot()
	l.publishPackage("pinned", 1, "")
	l.file.Set("host.packages", []string{"needrestart", "pinned=1"})
	l.file.Set(`host.files["/etc/needrestart/conf.d/automatic.conf"].content`, "$nrconf{restart} = 'a';\n")
	l.up()
	l.installSample()
	version := 1
	patch := func(l *lab, script string) {
		version++
		l.publishPackage("sample", version, script)
		l.file.Set("host.patch", version)
	}
	requireUpgraded := func(l *lab) {
		l.t.Helper()
		for name, state := range l.onEachNode(sampleVersion) {
			require.Equal(l.t, strconv.Itoa(version)+" installed", state, name)
		}
		l.requireReady("server", "worker-1")
	}

	l.step("apt's lock is waited for, an interrupted dpkg repaired, and K3s left running", func(t *testing.T, l *lab) {
		l.publishPackage("pinned", 2, "")
		l.publishPackage("halfway", 1, "[ -e /var/tmp/tried ] || { touch /var/tmp/tried; kill -KILL $PPID; }")
		// This is what needrestart looks for: a program that has been replaced since it started.
		patch(l, "cp -p /usr/local/bin/k3s /usr/local/bin/k3s.copy; mv /usr/local/bin/k3s.copy /usr/local/bin/k3s")
		l.boot()
		assert.Contains(t, l.onNode("worker-1", "apt-get -qq update; apt-get -qy install halfway &>/dev/null || apt-get -qy upgrade 2>&1 || true"), "dpkg was interrupted")
		l.onNode("server", `systemd-run -q python3 -c 'import fcntl, time; f = open("/var/lib/dpkg/lock-frontend", "w"); fcntl.lockf(f, fcntl.LOCK_EX); time.sleep(45)'`)
		restarted, _ := l.restarts(func() { l.up() })
		assert.Empty(t, restarted)
		requireUpgraded(l)
		assert.Contains(t, l.onNode("server", "needrestart -b -r l"), "NEEDRESTART-SVC: k3s.service")
		assert.Equal(t, "1", l.onNode("worker-1", `dpkg --audit; dpkg-query -W -f '${Version}' pinned`))
	})
	l.step("a source that does not answer drains nothing", func(t *testing.T, l *lab) {
		l.onNode("server", "echo 'deb [trusted=yes] http://198.18.0.1/none ./' >/etc/apt/sources.list.d/none.list")
		patch(l, "")
		assert.Contains(t, l.upFails(), "keelson: server: was not patched, as apt cannot read all of its sources")
		l.requireReady("server", "worker-1")
		l.onNode("server", "rm /etc/apt/sources.list.d/none.list")
	})
	l.step("a package that fails leaves the node drained, until the edit is undone", func(t *testing.T, l *lab) {
		patch(l, "[[ $HOSTNAME == server ]] || ! echo 'no room for it'")
		printed := l.upFails()
		assert.Contains(t, printed, "no room for it")
		assert.Contains(t, printed, "keelson: worker-1: apt could not upgrade its packages")
		assert.True(t, l.isCordoned("worker-1"))
		l.file.Set("host.patch", nil)
		l.up()
		l.requireReady("server", "worker-1")
	})
	l.step("the next version repairs it, and dpkg outlasts the end of every SSH session", func(t *testing.T, l *lab) {
		patch(l, `[[ $HOSTNAME == server ]] && exit
			echo once >>/var/tmp/configured; systemctl restart ssh; systemctl kill --signal KILL 'session-*.scope' || true
			kill -KILL $(pgrep -f '^sshd(-session)?: [a-z]+ ?[@[]') || true; sleep 20; `+askForReboot)
		assert.Equal(t, []string{"worker-1"}, l.reboots(func() {
			assert.Regexp(t, "exited without exit status|signal KILL", l.upFails())
			l.up()
		}))
		requireUpgraded(l)
		assert.Equal(t, "once", l.onNode("worker-1", "cat /var/tmp/configured"))
	})
	l.step("a host is not rebooted with an sshd that would not start", func(t *testing.T, l *lab) {
		l.onNode("worker-1", "echo 'Misspelt yes' >/etc/ssh/sshd_config.d/bad.conf")
		l.file.Set("nodes.worker.host.reboot", 1)
		assert.Contains(t, l.upFails(), "keelson: worker-1: was not rebooted, as its sshd would not start again")
		l.onNode("worker-1", "rm /etc/ssh/sshd_config.d/bad.conf")
	})
	l.step("a reboot that systemd refuses is undone", func(t *testing.T, l *lab) {
		l.onNode("worker-1", "systemctl mask --runtime reboot.target")
		assert.Contains(t, l.upFails(), "keelson: worker-1: was told to reboot and has not done so")
		assert.Equal(t, "inactive", l.onNode("worker-1", "findmnt /mnt/data || systemctl is-active k3s-agent || true"))
		l.file.Set("nodes.worker.host", nil)
		l.up()
		l.requireReady("server", "worker-1")
		l.onNode("worker-1", "mountpoint /mnt/data; systemctl unmask --runtime reboot.target")
	})
	l.step("with an upgrade of K3s each node is cordoned once", func(t *testing.T, l *lab) {
		patch(l, askForReboot)
		l.file.Set("k3s.version", "v1.36.6+k3s1")
		cordons := l.watchCordons("worker-1", func() { assert.Equal(t, []string{"server", "worker-1"}, l.reboots(func() { l.up() })) })
		assert.Equal(t, 1, cordons)
		requireUpgraded(l)
	})
}

// watchCordons counts how often a node is cordoned during an action.
func (l *lab) watchCordons(name string, action func()) (count int) {
	l.t.Helper()
	done, counted := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(counted)
		for last := ""; ; {
			if now, err := l.tryExec("kubectl", "--request-timeout=3s", "get", "node", name, "-o", "jsonpath={.spec.unschedulable}"); err == nil {
				if now == "true" && last == "" {
					count++
				}
				last = now
			}
			select {
			case <-done:
				return
			case <-time.After(500 * time.Millisecond):
			}
		}
	}()
	func() {
		defer close(done)
		action()
	}()
	<-counted
	return count
}

// TestSlowRebootOfTheBastion has worker-1 for a bastion. The server's ufw limits the rate of logins, and worker-2 has nftables.
func TestSlowRebootOfTheBastion(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/hosts/two-agents.yaml")
	l.env = []string{reportingKubelet}
	l.file.Set("k3s.timeout", "4m")
	l.file.Set("k3s.maxUnavailable", 2)
	l.boot()
	l.install(worker2SSH, "nftables")
	l.runScript(worker2SSH, "nftables.sh")
	l.on(worker2SSH, "nft -s list ruleset >/etc/nftables.conf; systemctl -q enable nftables")
	l.install(serverSSH, "ufw")
	l.runScript(serverSSH, "ufw.sh")
	l.file.Set("ssh.bastion", map[string]any{"host": firstAgentIP, "user": "admin"})
	l.up()

	l.file.Set("host.reboot", 1)
	var printed string
	assert.Equal(t, []string{"server", "worker-1", "worker-2"}, l.reboots(func() { printed = l.up() }))
	assert.Regexp(t, `(?s)k3s-worker-1-apply updated.*k3s-worker-2-prepare updating \(0s\)`, printed, "nothing goes through a bastion that reboots")
	assert.NotRegexp(t, "NotReady|SchedulingDisabled", l.hosts("on", firstServerIP, serverKubectl+"get nodes"))
	assert.Contains(t, l.hosts("on", firstServerIP, "iptables -S"), "-s "+secondAgentIP+"/32 -p tcp -m multiport --dports 6443,10250 -j ACCEPT")
	assert.Contains(t, l.hosts("on", secondAgentIP, "nft list chain inet filter input"), "keelson")
}
