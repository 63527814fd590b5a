//go:build lab && slow

package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (l *lab) breakHost(sshCommand string, cases ...string) {
	l.t.Helper()
	l.on(sshCommand, "set -- "+strings.Join(cases, " ")+"\n"+readScript(l.t, "host-facts.sh"))
}

func TestSlowHostsAreJudgedByWhatTakesEffect(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/hosts/two-agents.yaml")
	l.boot()
	l.breakHost(serverSSH, "machine-id", "noexec")
	l.breakHost(worker1SSH, "machine-id", "mtu")
	l.breakHost(worker2SSH, "second-address")
	l.runScript(worker2SSH, "host-key.sh")
	l.on(worker1SSH, `systemd-run -q --socket-property=ListenStream=80 true; echo https_proxy=http://me:canary@192.168.50.2:3128 >>/etc/environment`)

	l.step("every problem and every difference is named at once", func(t *testing.T, l *lab) {
		failure := l.upFails()
		for _, finding := range []string{
			"/var/lib/rancher is mounted noexec",
			"Flannel would carry the pods' traffic from 198.51.100.21",
			"1500 on server, worker-2; 9000 on worker-1",
			"server, worker-1 have the same /etc/machine-id",
			"worker-1: Port 80 is in use by systemd",
			"worker-1: It has a proxy in /etc/environment",
		} {
			assert.Contains(t, failure, finding)
		}
		assert.NotContains(t, failure+l.exec("pulumi", "stack", "export"), "canary")
		for _, host := range []string{serverSSH, worker1SSH, worker2SSH} {
			l.on(host, "test ! -e /var/lib/keelson")
		}
	})
	l.step("mended hosts pass, and the key that sshd shows is pinned", func(t *testing.T, l *lab) {
		l.file.Set("nodes.server.dataDir", "/srv/k3s")
		l.on(worker1SSH, "ip link set eth0 mtu 1500; sed -i /proxy/d /etc/environment")
		l.on(worker2SSH, "ip address del 198.51.100.21/24 dev eth0")
		l.runScript(worker1SSH, "chatty-rc.sh")
		assert.NotContains(t, l.up(), "unequal MTUs")
		l.requireReady("server", "worker-1", "worker-2")
		assert.Contains(t, l.outputs().Nodes["worker-2"].HostKey, "ecdsa-sha2-nistp256 ")
		l.requireNoChange()
	})
	l.step("verify skips nothing on a host with a greeting", func(t *testing.T, l *lab) {
		report := l.exec("keelson", "verify")
		assert.Regexp(t, `ok +network +nodes +connections tried`, report)
		assert.Regexp(t, `warning +system +machine-id +server, worker-1 `, report)
		assert.Contains(t, report, "skipped: 0")
		l.on(worker1SSH, "sed -i 1d ~admin/.bashrc")
	})
	l.step("a new host is held against the lead as that is now", func(t *testing.T, l *lab) {
		l.file.Set("nodes.worker.count", 3)
		l.boot()
		l.on(serverSSH, "ip link set eth0 mtu 1400")
		l.breakHost("ssh admin@192.168.50.23", "machine-id", "noexec")
		failure := l.upFails()
		assert.Contains(t, failure, "1400 on server; 1500 on worker-3")
		assert.Contains(t, failure, "worker-3, server, worker-1 (when it joined) have the same /etc/machine-id")
		l.on(serverSSH, "ip link set eth0 mtu 1500")
	})
	l.step("a refused rebuild is undone without a restart", func(t *testing.T, l *lab) {
		l.file.Set("nodes.worker.count", 2)
		l.on(worker2SSH, "mkdir /srv/noexec; mount -t tmpfs -o noexec tmpfs /srv/noexec")
		restarted, _ := l.restarts(func() {
			l.file.Set(`nodes.worker.members["worker-2"]`, map[string]any{"generation": 1, "dataDir": "/srv/noexec/k3s"})
			assert.Contains(t, l.upFails(), "/srv/noexec is mounted noexec")
			l.file.Set("nodes.worker.members", nil)
			l.up()
		})
		assert.Empty(t, restarted)
		l.requireReady("server", "worker-1", "worker-2")
		l.requireNoChange()
	})
}

func TestSlowLogins(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/hosts/two-agents.yaml")
	l.boot()
	// The test must be able to log in as root while sudo is broken.
	const serverRoot, worker1Root, worker2Root = "ssh root@192.168.50.11", "ssh root@192.168.50.21", "ssh root@192.168.50.22"
	for _, host := range []string{serverSSH, worker1SSH, worker2SSH} {
		l.on(host, "mkdir -p ~root/.ssh; cp ~admin/.ssh/authorized_keys ~root/.ssh; echo 'Defaults:root !requiretty' >/etc/sudoers.d/zz")
	}
	requireCauses := func(t *testing.T, l *lab, causes ...string) {
		t.Helper()
		failure := l.upFails()
		_, err := l.tryExec("keelson", "check", "--live", "Pulumi.test.yaml")
		for _, cause := range causes {
			assert.Regexp(t, cause, failure)
			assert.Regexp(t, cause, err)
		}
	}

	l.step("sudo's faults are told apart", func(t *testing.T, l *lab) {
		l.on(serverRoot, "echo 'admin ALL=(ALL) ALL' >/etc/sudoers.d/tty")
		l.runScript(worker1SSH, "requiretty.sh")
		l.on(worker2Root, "chsh -s /usr/sbin/nologin admin")
		requireCauses(t, l, "server.* sudo wants a password from admin", `worker-1.* \(requiretty\)`, "worker-2.* admin has no login shell")
		l.on(serverRoot, "rm /etc/sudoers.d/tty")
		l.on(worker1Root, "echo 'Defaults:admin !requiretty' >>/etc/sudoers.d/tty")
		l.on(worker2Root, "chsh -s /bin/bash admin")
	})
	l.step("so are sshd's and the network's", func(t *testing.T, l *lab) {
		l.file.Set("nodes.server.ssh.user", "nobody")
		l.file.Set(`nodes.worker.members["worker-1"].ssh.port`, 2222)
		l.must("host", "off", secondAgentIP)
		requireCauses(t, l, "server.* accepts none of your SSH agent's keys for the user nobody", "worker-1.* the connection is refused",
			"worker-2.* (no route to it|does not answer)")
		l.must("host", "on", secondAgentIP)
		l.file.Set("nodes.server.ssh", nil)
		l.file.Set("nodes.worker.members", nil)
	})
	l.step("too many keys", func(t *testing.T, l *lab) {
		l.shell(readScript(t, "many-keys.sh"))
		requireCauses(t, l, "server.* offers too many keys")
		l.shell("ssh-add -qD; ssh-add -q ~/.ssh/operator_key")
	})
	l.step("a node has its own key", func(t *testing.T, l *lab) {
		l.exec("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "own")
		l.on(worker1Root, "echo '"+l.exec("cat", "own.pub")+"' >~admin/.ssh/authorized_keys")
		l.file.Set(`nodes.worker.members["worker-1"].ssh.privateKey`, l.exec("cat", "own"))
		l.up()
		l.requireReady("server", "worker-1", "worker-2")
		_, err := l.tryOn(worker1SSH, "true")
		require.Error(t, err, "the agent's key gets in")
		assert.Equal(t, "worker-1", l.exec("keelson", "ssh", "worker-1", "hostname"))
		assert.Empty(t, l.faults())
		assert.Equal(t, 1, strings.Count(l.exec("keelson", "inventory", "--list"), "IdentityFile"))
		assert.NotContains(t, l.exec("pulumi", "stack", "export"), "PRIVATE KEY")
	})
	l.step("a wrong key is refused before any node changes", func(t *testing.T, l *lab) {
		l.file.Set(`nodes.worker.members["worker-2"].ssh.privateKey`, freshPrivateKey(t))
		l.file.Set("k3s.version", "v1.36.6+k3s1")
		failure := l.upFails()
		assert.Regexp(t, "worker-2.* does not accept ssh.privateKey for the user admin", failure)
		assert.Empty(t, changes(failure))
	})
}

// The rule counts refused connections too, so retries every few seconds would never get through.
func TestSlowUpgradeUnderALimitOnLogins(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/hosts/two-agents.yaml")
	l.file.Set("nodes.worker.count", 1)
	l.file.Set("protect", false)
	l.boot()
	for _, host := range []string{serverSSH, worker1SSH} {
		l.install(host, "ufw")
		l.runScript(host, "ufw.sh")
	}
	l.up()
	l.file.Set("k3s.version", "v1.36.6+k3s1")
	l.eventually("the limit strikes", func() bool {
		_, err := l.tryOn(serverSSH, "true")
		return err != nil
	})
	l.up()
	l.requireReady("server", "worker-1")
	assert.Equal(t, "v1.36.6+k3s1", l.outputs().K3sVersion)
	l.exec("pulumi", "destroy", "--yes", "--skip-preview")
}
