//go:build lab && slow

package test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const adoptedToken = "K3S_TOKEN=canary-the-clusters-own-token"

// TestSlowAdoptedNodesComeAndGo starts from the stack file as it stands, and follows who owns each host.
func TestSlowAdoptedNodesComeAndGo(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/adopt.yaml")
	l.env = []string{reportingKubelet}
	l.boot()
	l.installByHand(adoptedServer, adoptedToken, "")
	l.joinByHand(adoptedWorker, adoptedServer, "")
	l.useKubeconfigOf(adoptedServer, "server", "worker")
	l.kubectl("create", "configmap", "kept")
	kept := l.uid("configmap", "kept")
	worker := map[string]any{"role": "agent", "address": addressOf(adoptedWorker)}

	l.step("an interrupted move to etcd starts again", func(t *testing.T, l *lab) {
		// Simulate an interrupted migration: K3s's first start finds an etcd without the keys.
		l.on(adoptedServer, `mkdir -p /etc/systemd/system/k3s.service.d; cat >/etc/systemd/system/k3s.service.d/cut.conf <<'UNIT'
[Service]
ExecStartPre=/bin/sh -c 'cd /var/lib/rancher/k3s/server/db; test -f state.db.migrated || mkdir -p etcd/member/wal etcd/left-over'
UNIT`)
		l.up()
		l.on(adoptedServer, "cd /var/lib/rancher/k3s/server/db; test ! -e etcd/left-over; test ! -e /etc/systemd/system/k3s.service.d/keelson-sqlite.conf")
		assert.Equal(t, kept, l.uid("configmap", "kept"))
		l.requireFaults(nil)
	})
	l.step("a node that leaves the file keeps running, and is not wiped as a new one", func(t *testing.T, l *lab) {
		before := l.k3sStarts(adoptedWorker)
		l.file.Set("nodes.worker", nil)
		assert.Contains(t, l.up(), "worker is adopted, so it stays in the cluster")
		l.file.Set("nodes.worker", worker)
		assert.Contains(t, l.upFails(), "Its K3s was adopted once")
		l.file.Set("nodes.worker", nil)
		l.up()
		l.requireReady("server", "worker")
		assert.Equal(t, before, l.k3sStarts(adoptedWorker))
	})
	l.step("a new node joins", func(_ *testing.T, l *lab) {
		l.file.Set("nodes.new", map[string]any{"role": "agent", "address": addressOf(unlistedHost), "labels": map[string]any{"zone": "b"}})
		l.file.Set("protect", false)
		l.up()
		l.requireReady("new", "server", "worker")
		l.file.Set("nodes.new", nil)
		l.up()
	})
	l.step("another stack adopts it, and spares the nodes that the first has labelled", func(t *testing.T, l *lab) {
		l.exec("pulumi", "destroy", "--yes", "--skip-preview")
		assert.Contains(t, l.up(), "A stack has managed it before")
		l.requireReady("server", "worker")
		assert.Equal(t, kept, l.uid("configmap", "kept"))
	})
	l.step("with uninstall, a node is removed as any other", func(_ *testing.T, l *lab) {
		l.file.Set("nodes.worker", worker)
		l.file.Set("nodes.worker.adopt", true)
		l.file.Set("nodes.worker.uninstall", true)
		l.up()
		l.file.Set("nodes.worker", nil)
		l.up()
		l.requireReady("server")
		l.on(adoptedWorker, "test ! -e /usr/local/bin/k3s -a ! -e /var/lib/keelson")
	})
	l.step("the manual's way back to SQLite works", func(t *testing.T, l *lab) {
		manual, err := os.ReadFile("../../docs/adoption.md")
		require.NoError(t, err)
		recipe := regexp.MustCompile("(?s)```sh\n(systemctl stop k3s.*?)```").FindSubmatch(manual)
		require.NotNil(t, recipe)
		l.kubectl("create", "configmap", "newer")
		l.exec("pulumi", "destroy", "--yes", "--skip-preview")
		l.on(adoptedServer, string(recipe[1])+"test ! -e /var/lib/rancher/k3s/server/db/etcd/member")
		assert.Equal(t, kept, l.uid("configmap", "kept"))
		assert.Empty(t, l.kubectl("get", "configmap", "newer", "--ignore-not-found"))
	})
}

// TestSlowAdoptionOfThreeServers spreads the settings over all the places that K3s reads them from.
func TestSlowAdoptionOfThreeServers(t *testing.T) {
	takeLane(t)
	const second, third = "ssh admin@192.168.50.12", "ssh admin@192.168.50.13"
	const joins = adoptedToken + " K3S_AGENT_TOKEN=canary-for-agents K3S_URL=https://192.168.50.11:6443"
	l := newLab(t, "lab/test/testdata/adopt.yaml")
	l.env = []string{reportingKubelet}
	servers := map[string]string{"second": second, "third": third}
	for name, host := range servers {
		l.file.Set("nodes."+name, map[string]any{"role": "server", "address": addressOf(host), "adopt": true})
	}
	l.boot()
	for _, host := range []string{adoptedServer, second, third} {
		l.on(host, "mkdir -p /etc/rancher/k3s/config.yaml.d; echo 'secrets-encryption: true' >/etc/rancher/k3s/config.yaml.d/own.yaml")
	}
	l.installByHand(adoptedServer, adoptedToken+" K3S_AGENT_TOKEN=canary-for-agents", "server --cluster-init")
	l.installByHand(second, joins, "server --data-dir /srv/k3s")
	l.installByHand(third, joins, "server")
	l.installByHand(adoptedWorker, "INSTALL_K3S_NAME=node INSTALL_K3S_SKIP_START=true K3S_TOKEN=canary-for-agents K3S_URL=https://192.168.50.11:6443", "")
	l.on(adoptedWorker, `mkdir /etc/systemd/system/k3s-node.service.d; cat >/etc/systemd/system/k3s-node.service.d/override.conf <<'UNIT'
[Service]
ExecStart=
ExecStart=/usr/local/bin/k3s agent \
  --node-name worker.example.com --node-taint a=b:PreferNoSchedule
UNIT
systemctl daemon-reload; systemctl start k3s-node`)
	l.useKubeconfigOf(adoptedServer, "second", "server", "third", "worker.example.com")
	l.kubectl("create", "secret", "generic", "kept", "--from-literal=a=b")

	l.step("what differs is named", func(t *testing.T, l *lab) {
		refusal := l.upFails()
		for _, text := range []string{"secrets-encryption: true", "dataDir: /srv/k3s", "worker: Its Node is called worker.example.com"} {
			assert.Contains(t, refusal, text)
		}
	})
	l.step("one server is adopted, and the others stay members", func(t *testing.T, l *lab) {
		l.file.Set("k3s.serverConfig", map[string]any{"secrets-encryption": true})
		for _, name := range []string{"second", "third", "worker"} {
			l.file.Set("nodes."+name, nil)
		}
		l.on(third, "systemctl stop k3s")
		assert.Contains(t, l.upFails(), "etcd would lose its quorum without it")
		l.on(third, "systemctl start k3s")
		l.up()
		assert.Equal(t, []string{"second", "server", "third"}, l.etcdMembers())
		assert.Equal(t, []int{1}, l.k3sStarts(second))
	})
	l.step("the rest follow in turn", func(t *testing.T, l *lab) {
		for name, host := range servers {
			l.file.Set("nodes."+name, map[string]any{"role": "server", "address": addressOf(host), "adopt": true})
		}
		l.file.Set("nodes.second.dataDir", "/srv/k3s")
		l.file.Set(`nodes["worker.example.com"]`, map[string]any{
			"role": "agent", "address": addressOf(adoptedWorker), "adopt": true, "taints": []string{"a=b:PreferNoSchedule"},
		})
		members := l.on(adoptedServer, "/opt/kubernetes/etcdctl member list")
		assert.Empty(t, l.upWatched().cordoned)
		assert.Equal(t, members, l.on(adoptedServer, "/opt/kubernetes/etcdctl member list"))
		assert.Equal(t, []int{2, 2, 3, 2}, l.k3sStarts(adoptedServer, second, third, adoptedWorker))
		l.requireReady("second", "server", "third", "worker.example.com")
		assert.Equal(t, "Yg==", l.kubectl("get", "secret", "kept", "-o", "jsonpath={.data.a}"))
		assert.Contains(t, l.outputs().AgentToken, "::node:canary-for-agents")
		l.on(adoptedWorker, "test ! -e /etc/systemd/system/k3s-node.service; systemctl is-active k3s-agent")
		l.on(third, "test ! -e /etc/rancher/k3s/config.yaml.d/own.yaml")
		l.requireNoChange()
		l.requireFaults(nil)
	})
}
