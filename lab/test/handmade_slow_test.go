//go:build lab && slow

package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// TestSlowHandMadeCluster checks that the stand-ins behave like K3s and its installer when they are used without Keelson.
func TestSlowHandMadeCluster(t *testing.T) {
	takeLane(t)
	const server, worker, spare = "ssh admin@192.168.50.11", "ssh admin@192.168.50.21", "ssh admin@192.168.50.22"
	const dir = "/var/lib/rancher/k3s/server/"
	l := newLab(t, "lab/test/testdata/handmade.yaml")
	l.env = []string{"KEELSON_LAB_KUBELET=reporting"}
	l.bootUnlisted("spare", "192.168.50.22")
	l.installByHand(server, `INSTALL_K3S_EXEC="--disable traefik"`, `--node-label 'zone=a'`)
	l.joinByHand(worker, server, "")
	l.useKubeconfigOf(server, "server", "worker")
	l.kubectl("create", "configmap", "kept")
	kept, token := l.uid("configmap", "kept"), l.serverToken(server)

	l.step("a server without settings runs on SQLite", func(t *testing.T, l *lab) {
		assert.Empty(t, l.on(server, "test -s "+dir+"db/state.db; test ! -e "+dir+"db/etcd; ss -Hltn 'sport = :2379 or sport = :2380'"))
		assert.Empty(t, l.kubectl("get", "nodes", "-o", "name", "-l", "node-role.kubernetes.io/etcd"))
		_, err := l.tryOn(server, "k3s etcd-snapshot save")
		assert.ErrorContains(t, err, "etcd datastore disabled")
		assert.Equal(t, token, l.on(server, "cat "+dir+"agent-token"))
	})
	l.step("the Nodes show their flags, and no token", func(t *testing.T, l *lab) {
		assert.Equal(t, `["server","--disable","traefik","--node-label","zone=a"]`, l.kubectl("get", "node", "server", "-o", `jsonpath={.metadata.annotations.k3s\.io/node-args}`))
		assert.JSONEq(t, `{"K3S_TOKEN":"********","K3S_URL":"https://192.168.50.11:6443"}`, l.kubectl("get", "node", "worker", "-o", `jsonpath={.metadata.annotations.k3s\.io/node-env}`))
	})
	l.step("objects outlast a restart, and the move to etcd", func(t *testing.T, l *lab) {
		l.on(server, "systemctl restart k3s")
		assert.Equal(t, kept, l.uid("configmap", "kept"))
		l.on(server, "echo 'cluster-init: true' >/etc/rancher/k3s/config.yaml; systemctl restart k3s; test -s "+dir+"db/state.db.migrated; test ! -e "+dir+"db/state.db")
		assert.Equal(t, kept, l.uid("configmap", "kept"))
		assert.Equal(t, token, l.serverToken(server))
		l.on(server, "k3s etcd-snapshot save")
	})
	l.step("with an agent token, the server's token admits no new agent", func(_ *testing.T, l *lab) {
		l.on(server, "echo 'agent-token: for-agents' >>/etc/rancher/k3s/config.yaml; systemctl restart k3s")
		l.on(worker, "timeout 2m systemctl restart k3s-agent")
		l.installByHand(spare, "INSTALL_K3S_SKIP_START=true K3S_URL=https://192.168.50.11:6443 K3S_TOKEN="+token, "")
		l.on(spare, "systemctl start --no-block k3s-agent")
		l.eventually("the new agent is refused", func() bool {
			return strings.Contains(l.on(spare, "journalctl -u k3s-agent"), "not authorized")
		})
		l.installByHand(spare, "K3S_URL=https://192.168.50.11:6443 K3S_TOKEN=for-agents", "")
		l.useKubeconfigOf(server, "server", "spare", "worker")
	})
	l.step("the second start with a changed agent token fails", func(_ *testing.T, l *lab) {
		l.on(server, "systemctl restart --no-block k3s")
		l.eventually("K3s refuses its passwd file", func() bool {
			return strings.Contains(l.on(server, "journalctl -u k3s"), "cred/passwd newer than datastore")
		})
	})
}
