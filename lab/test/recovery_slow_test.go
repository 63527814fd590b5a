//go:build lab && slow

package test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/outputs"
)

// original is what is known of the cluster whose snapshot is restored.
type original struct {
	outputs.Outputs
	snapshot, secret, argoCD, operator string
}

const drillServer, drillWorker = "ssh admin@192.168.50.12", "ssh admin@192.168.50.22"

// TestSlowDrillAndRecovery runs a drill beside a running cluster with real pods, and then replaces that cluster on another provider.
func TestSlowDrillAndRecovery(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/recovery.yaml")
	l.env = []string{realKubelet}
	chart, err := filepath.Abs("testdata/operator")
	require.NoError(t, err)
	l.file.Set("nodes.worker", map[string]any{"role": "agent", "address": "192.168.50.21"})
	l.file.Set("k3s.podCidr", "10.52.0.0/16")
	l.file.Set("k3s.serverConfig.secrets-encryption", true)
	l.file.Set("argocd", map[string]any{"repo": "https://git.example.com/infra.git", "apps": map[string]any{"root": map[string]any{"path": "bootstrap"}}})
	l.file.Set("addons.operator", map[string]any{"namespace": "default", "chart": map[string]any{"source": chart}})
	l.up()
	l.deploy("vault.yaml", "deployment/vault")
	o := original{
		Outputs: l.outputs(), secret: l.uid("secret", "vault"),
		argoCD: l.uid("-n", "argocd", "deployment", "argocd-server"), operator: l.uid("deployment", "operator"),
	}
	o.snapshot = savedSnapshot.FindStringSubmatch(l.on(serverSSH, "k3s etcd-snapshot save 2>&1"))[1]
	// These stand in for the original's scheduled snapshots, which a copy with a shorter retention would prune.
	l.on(serverSSH, "for _ in 1 2 3; do k3s etcd-snapshot save --name etcd-snapshot; sleep 1; done")
	l.file.Set("k3s.snapshots.schedule", "@every 3s")
	l.file.Set("k3s.snapshots.retention", 1)

	l.step("a drill beside the original", o.holdDrill)
	l.step("a recovery on another provider, from a file of the operator's", o.recoverElsewhere)
}

// inBucket lists the snapshots in S3. Their folder exists only once the first has been uploaded.
func (l *lab) inBucket() []string {
	return strings.Fields(l.exec("sh", "-c", `[ ! -e "$0" ] || ls "$0"`, l.path("buckets", "backups", "prod")))
}

func (o original) holdDrill(t *testing.T, l *lab) {
	// Nodes and pods with their UIDs and addresses, and each start of a container.
	const describe = `k3s kubectl get nodes,pods -A -o 'jsonpath={range .items[*]}{.metadata.uid} {.status.addresses} {..containerID}{"\n"}{end}'`
	before, snapshots := l.on(serverSSH, describe), l.inBucket()
	require.NotEmpty(t, snapshots)
	// These rules only count what the drill's hosts send to the original's server.
	l.on(serverSSH, "iptables -t raw -I PREROUTING -s 192.168.50.22; iptables -t raw -I PREROUTING -s 192.168.50.12")

	l.loseState()
	l.file.Set("nodes.server.address", "192.168.50.12")
	l.file.Set("nodes.worker.address", "192.168.50.22")
	l.file.Set("k3s.restore", o.snapshot)
	assert.Contains(t, l.upFails(), "keelson:k3s.token: is missing")

	l.file.Set("k3s.token", "not-the-token")
	assert.Contains(t, l.upFails(), "no token that this stack knows opens the snapshot")

	l.file.Set("k3s.token", o.ServerToken)
	l.file.Set("k3s.podCidr", nil)
	l.file.Set("k3s.serverConfig", nil)
	assert.Contains(t, l.upFails(), "Set k3s.podCidr to 10.52.0.0/16 (it is 10.42.0.0/16); k3s.serverConfig.secrets-encryption to true (it is false)")

	l.file.Set("k3s.podCidr", "10.52.0.0/16")
	l.file.Set("k3s.serverConfig.secrets-encryption", true)
	assert.Contains(t, l.upFails(), "the snapshot's cluster still answers at 192.168.50.11")
	l.on(drillServer, "test ! -e /var/lib/rancher/k3s/server/db/etcd -a ! -e /var/lib/rancher/k3s/server/token")
	const countPackets = `iptables -t raw -nvxL PREROUTING | awk '/192.168.50.[12]2/ { print $1 }' | xargs`
	require.Regexp(t, `^[1-9]\d* 0$`, l.on(serverSSH, countPackets+"; iptables -t raw -Z"))

	l.file.Set("k3s.drill", true)
	l.up()
	l.requireReady("server", "worker")
	assert.Equal(t, o.secret, l.uid("secret", "vault"))
	assert.NotEqual(t, o.ServerToken, l.outputs().ServerToken)
	l.eventually("the name server runs, and the vault is held back", func() bool {
		return l.kubectl("get", "pods", "-A", "-o", "jsonpath={.items[*].metadata.labels.k8s-app} {.items[*].status.phase}") == "kube-dns Running" &&
			strings.Contains(l.kubectl("get", "replicasets", "--selector=app=vault", "-o", "jsonpath={..message}"), "this cluster is a restore drill")
	})
	l.kubectl("label", "namespace", "default", "keelson/drill=run")
	l.kubectl("rollout", "restart", "deployment/vault")
	l.awaitVault(drillServer)
	assert.Empty(t, l.kubectl("-n", "argocd", "get", "pods", "-o", "name"))
	l.on(drillServer, "k3s etcd-snapshot save")
	l.requireNoChange()

	assert.NotContains(t, l.on(drillWorker, "cat /var/lib/rancher/k3s/agent/etc/servers"), "192.168.50.11")
	assert.Equal(t, "0 0", l.on(serverSSH, countPackets))
	l.exec("pulumi", "destroy", "--yes", "--skip-preview")
	assert.Equal(t, snapshots, l.inBucket())
	assert.Equal(t, before, l.on(serverSSH, describe))
	assert.Equal(t, "precious", l.on(serverSSH, askVault))
}

func (o original) recoverElsewhere(t *testing.T, l *lab) {
	content, err := base64.StdEncoding.DecodeString(l.on(serverSSH, "base64 -w 0 /var/lib/rancher/k3s/server/db/snapshots/"+o.snapshot))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(l.dir, "kept-snapshot"), content, 0o600))
	l.must("host", "off", "192.168.50.11")
	l.must("host", "off", "192.168.50.21")
	snapshots := l.inBucket()
	require.NotEmpty(t, snapshots)

	l.loseState()
	l.file.Set("ssh", nil)
	l.file.Set("oci", map[string]any{
		"region": "ap-seoul-1", "adminCidrs": []string{"203.0.113.0/24"},
		"accounts": map[string]any{"main": map[string]any{"tenancyId": "ocid1.tenancy.oc1..aaaaaaaaexample0214", "cidr": "10.0.0.0/16"}},
	})
	l.file.Set("nodes", map[string]any{
		"control": map[string]any{"role": "server", "cpus": 1, "memory": "4GiB"},
		"worker":  map[string]any{"role": "agent", "cpus": 1, "memory": "4GiB"},
	})
	l.file.Set("k3s.drill", nil)
	l.file.Set("k3s.token", password(o.ServerToken))
	l.file.Set("k3s.restore", "./kept-snapshot")
	l.file.Set("addons.operator.values.note", "recovered")
	l.up()
	out := l.outputs()
	l.requireReady("control", "worker")
	assert.Equal(t, o.ServerToken, out.ServerToken)
	assert.Equal(t, o.secret, l.uid("secret", "vault"))
	assert.Equal(t, o.argoCD, l.uid("-n", "argocd", "deployment", "argocd-server"))
	assert.Equal(t, o.operator+" recovered", l.kubectl("get", "deployment", "operator", "-o", "jsonpath={.metadata.uid} {.metadata.labels.note}"))
	l.awaitVault(out.Nodes["control"].SSHCommand)

	seen := map[string]bool{}
	l.eventually("it has pruned snapshots of its own", func() bool {
		now := l.inBucket()
		for _, name := range now {
			seen[name] = true
		}
		return len(seen) > len(now)
	})
	assert.Subset(t, l.inBucket(), snapshots)

	// A server with another agent token than the datastore's would stop at its second start.
	l.onNode("control", "timeout 4m systemctl restart k3s; timeout 4m systemctl restart k3s")
	require.NoError(t, os.Remove(filepath.Join(l.dir, "kept-snapshot")))
	l.requireNoChange()
}
