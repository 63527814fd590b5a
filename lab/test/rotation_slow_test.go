//go:build lab && slow

package test

import (
	"bufio"
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var threeServers = []string{"ssh admin@192.168.50.11", "ssh admin@192.168.50.12", "ssh admin@192.168.50.13"}

// TestSlowRotation rotates the tokens of three servers and an agent under a real pod, and interrupts the rotation at its riskiest points.
func TestSlowRotation(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/recovery.yaml")
	l.env = []string{realKubelet}
	l.file.Set("nodes.server.count", 3)
	l.file.Set("nodes.worker", map[string]any{"role": "agent", "address": "192.168.50.21"})
	l.file.Set("k3s.apiHost", "api.example.com")
	l.file.Set("k3s.snapshots.beforeChanges", 2)
	l.up()
	l.deploy("vault.yaml", "deployment/vault")
	l.awaitVault(worker1SSH)
	snapshot, uid := l.snapshotThenDelete()
	first := l.outputs()

	l.step("the vault and the API answer throughout", rotateUnderLoad)
	l.step("killed once the datastore has the new tokens, the servers survive a power cut, and the edit is undone", killAndUndoRotation)
	l.step("a server that dies in a rotation is rebuilt", loseServerInRotation)
	l.step("a snapshot from before comes back, and its tokens do not", func(t *testing.T, l *lab) {
		current := l.outputs()
		l.file.Set("k3s.restore", snapshot)
		l.up()
		assert.Equal(t, uid, l.uid("configmap", "precious"))
		assert.Equal(t, current.ServerToken, l.outputs().ServerToken)
		l.requireOnlyTokens(current, first)
		l.awaitVault(worker1SSH)
		l.requireNoChange()
	})
}

func rotateUnderLoad(t *testing.T, l *lab) {
	before, container := l.outputs(), l.vaultContainer()
	l.on(worker1SSH, `systemd-run -q --unit ask bash -c 'while sleep 0.2; do curl -fs --max-time 10 http://10.43.0.81/ || echo -n FAILED; echo; done >/run/answers'`)
	l.file.Set("k3s.tokenGeneration", 1)
	restarted, atOnce := l.restarts(func() { assert.Empty(t, l.upWatched().cordoned) })
	answers := l.on(worker1SSH, "systemctl stop ask; grep . /run/answers | sort | uniq -c")
	t.Log(answers)
	assert.Regexp(t, `^\d{3,} precious$`, answers)
	assert.Equal(t, container, l.vaultContainer())
	assert.Equal(t, []string{"server-1", "server-2", "server-3", "worker"}, restarted)
	assert.Equal(t, 1, atOnce)

	// A server with another agent token than the datastore's would stop at its second start.
	l.on(threeServers[0], "timeout 4m systemctl restart k3s")
	l.requireOnlyTokens(l.outputs(), before)
	for _, host := range append(threeServers, worker1SSH) {
		assert.Empty(t, l.on(host, "grep -rlF -e "+password(before.ServerToken)+" -e "+password(before.AgentToken)+" /etc/rancher /var/lib/keelson || true"))
	}
	l.requireNoChange()
}

// upKilledAt kills the update as it prints a text, and clears up as the manual says.
func (l *lab) upKilledAt(text string) {
	l.t.Helper()
	l.boot()
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	command := l.command(ctx, "exec", "--", "setsid", "-w", "sh", "-c", "echo $$ >../pulumi.pid; exec pulumi up --yes --skip-preview 2>&1")
	output, err := command.StdoutPipe()
	require.NoError(l.t, err)
	require.NoError(l.t, command.Start())
	var printed strings.Builder
	for lines := bufio.NewScanner(output); !strings.Contains(printed.String(), text) && lines.Scan(); {
		printed.WriteString(lines.Text() + "\n")
	}
	require.Contains(l.t, printed.String(), text)
	(&trial{lab: l}).signal("KILL")()
	require.Error(l.t, command.Wait())
	l.exec("pulumi", "cancel", "--yes")
	l.exec("pulumi", "refresh", "--yes", "--skip-preview", "--clear-pending-creates")
}

func killAndUndoRotation(t *testing.T, l *lab) {
	before := l.outputs()
	l.file.Set("k3s.tokenGeneration", 2)
	l.upKilledAt("k3s-rotate-tokens created")
	for _, action := range []string{"off", "on"} {
		for _, host := range threeServers {
			l.must("host", action, addressOf(host))
		}
	}
	for _, host := range threeServers {
		l.eventually("the server runs with the tokens that its settings lack", func() bool {
			_, err := l.tryOn(host, "systemctl -q is-active k3s; test -f /etc/rancher/k3s/config.yaml.d/30-keelson-tokens.yaml; k3s kubectl get --raw /readyz")
			return err == nil
		})
	}
	interim := before
	interim.ServerToken = l.on(threeServers[0], "cat /var/lib/rancher/k3s/server/token")
	interim.AgentToken = l.on(threeServers[0], "cat /var/lib/rancher/k3s/server/agent-token")

	l.file.Set("k3s.tokenGeneration", 1)
	l.up()
	assert.Equal(t, before.ServerToken, l.outputs().ServerToken)
	assert.Contains(t, l.outputs().FormerServerTokens, interim.ServerToken)
	l.requireOnlyTokens(before, interim)
	l.awaitVault(worker1SSH)
	assert.Equal(t, "2", l.on(threeServers[0], "ls /var/lib/rancher/k3s/server/db/snapshots | grep -c before-change"), "of three")
	l.requireNoChange()
}

func loseServerInRotation(_ *testing.T, l *lab) {
	before := l.outputs()
	l.file.Set("k3s.tokenGeneration", 3)
	l.upKilledAt("k3s-server-2-prepare updating")
	l.must("host", "wipe", addressOf(threeServers[1]))

	l.file.Set(`nodes.server.members["server-2"].generation`, 1)
	l.up()
	l.requireReady("server-1", "server-2", "server-3", "worker")
	l.requireOnlyTokens(l.outputs(), before)
}

// TestSlowSnapshotsAndUnlistedNodes tests what can block a pre-change snapshot or a token rotation.
func TestSlowSnapshotsAndUnlistedNodes(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/recovery.yaml")
	l.env = []string{reportingKubelet}
	l.bootUnlisted("by-hand", "192.168.50.21")
	l.up()

	l.step("a bucket that refuses the login does not hold up the edit that corrects it", func(t *testing.T, l *lab) {
		l.file.Set("k3s.snapshots.s3.secretKey", "canary-next")
		printed := l.up()
		assert.Contains(t, printed, "but could not upload it")
		assert.Contains(t, l.on(serverSSH, "k3s etcd-snapshot ls"), "file:///var/lib/rancher/k3s/server/db/snapshots/"+snapshotTakenIn(t, printed))
	})
	l.step("nor does a server that is down", func(t *testing.T, l *lab) {
		l.on(serverSSH, "systemctl stop k3s")
		l.file.Set("k3s.serverConfig.debug", true)
		assert.Contains(t, l.up(), "no snapshot was taken before this change")
	})
	l.step("an upgrade waits for its snapshot", func(t *testing.T, l *lab) {
		const folder = "/var/lib/rancher/k3s/server/db/snapshots"
		l.on(serverSSH, "mount -t tmpfs -o size=4k full "+folder)
		l.file.Set("k3s.version", "v1.36.6+k3s1")
		assert.Contains(t, l.upFails(), "no server has taken a snapshot, so none was changed")
		assert.Contains(t, l.on(serverSSH, "k3s --version; umount "+folder), "v1.36.5")
		assert.Contains(t, snapshotTakenIn(t, l.up()), "before-change-")
		assert.Len(t, l.inBucket(), 1)
	})
	l.step("an unlisted agent is named, and stays", func(t *testing.T, l *lab) {
		l.installByHand(worker1SSH, "K3S_URL=https://192.168.50.11:6443 K3S_TOKEN="+l.outputs().AgentToken, "")
		l.file.Set("k3s.tokenGeneration", "2026-12")
		assert.Contains(t, l.up(), "these agents are not in the stack file, and keep a token that no longer works: by-hand")
		l.on(worker1SSH, "timeout 2m systemctl restart k3s-agent; k3s-agent-uninstall.sh; rm -r /etc/rancher/node")
		l.kubectl("delete", "node", "by-hand")
	})
	l.step("an unlisted server stops a rotation, which is undone", func(t *testing.T, l *lab) {
		before := l.outputs()
		l.installByHand(worker1SSH, "K3S_TOKEN="+before.ServerToken+" K3S_AGENT_TOKEN="+password(before.AgentToken),
			"server --server https://192.168.50.11:6443 --cluster-cidr 10.42.0.0/16 --service-cidr 10.43.0.0/16")
		l.file.Set("k3s.tokenGeneration", "2027-01")
		assert.Contains(t, l.upFails(), "the server at 192.168.50.21 is not in the stack file")
		l.file.Set("k3s.tokenGeneration", "2026-12")
		restarted, _ := l.restarts(func() { l.up() })
		assert.Empty(t, restarted)
		assert.Equal(t, before.ServerToken, l.outputs().ServerToken)
		l.on(worker1SSH, "timeout 4m systemctl restart k3s")
		l.requireNoChange()
	})
}
