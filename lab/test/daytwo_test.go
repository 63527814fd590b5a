//go:build lab

package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWorkersComeAndGo(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/growing.yaml")
	l.file.Set("argocd", nil)
	l.up()
	l.step("a new node touches no other", addWorkers)
	l.step("a setting restarts only the nodes concerned", changeWorkerSettings)
	l.step("a failure stops a roll, and taking the edit back mends it", failMidRoll)
	l.step("a removal waits for disruption budgets", removeRunningWorker)
	l.step("a rebuilt node keeps its disk", rebuildRunningWorker)
	l.step("a renamed node stays installed", renameWorker)
	l.step("dead nodes are replaced and removed", removeDeadWorkers)
}

func addWorkers(t *testing.T, l *lab) {
	l.file.Set("nodes.worker.count", 4)
	restarted, _ := l.restarts(func() {
		seen := l.upWatched()
		assert.Empty(t, seen.cordoned)
		for _, change := range changes(seen.printed) {
			assert.Regexp(t, `^created Command k3s-worker-[34]-|k3s-(rollout|reconcile)$`, change)
		}
	})
	assert.ElementsMatch(t, []string{"worker-3", "worker-4"}, restarted)
	l.requireReady("server-1", "worker-1", "worker-2", "worker-3", "worker-4")
	l.requireNoChange()
}

func changeWorkerSettings(t *testing.T, l *lab) {
	const config = "cat /etc/rancher/k3s/config.yaml"
	up := func() { l.upWatched() }
	marks := func() string {
		return l.kubectl("get", "node", "worker-1", "-o", "jsonpath={.metadata.labels.tier}/{.metadata.labels.theirs}/{.spec.taints[*].key}")
	}
	l.kubectl("label", "node", "worker-1", "theirs=stays")

	l.file.Set("k3s.agentConfig.kubelet-arg", []string{"max-pods=200"})
	l.file.Set("k3s.maxUnavailable", 2)
	l.file.Set("nodes.worker.labels.tier", "apps")
	l.file.Set("nodes.worker.taints", []string{"slow:PreferNoSchedule"})
	restarted, atOnce := l.restarts(up)
	assert.ElementsMatch(t, []string{"worker-1", "worker-2", "worker-3", "worker-4"}, restarted)
	assert.LessOrEqual(t, atOnce, 2)
	assert.Contains(t, l.onNode("worker-4", config), "max-pods=200")
	assert.Equal(t, "apps/stays/slow", marks())

	l.file.Set("k3s.agentConfig", nil)
	l.file.Set("k3s.maxUnavailable", nil)
	l.file.Set(`nodes.worker.members["worker-1"].k3sConfig.kubelet-arg`, []string{"max-pods=200"})
	l.file.Set("nodes.worker.labels", nil)
	l.file.Set("nodes.worker.taints", nil)
	restarted, atOnce = l.restarts(up)
	assert.Equal(t, []string{"worker-2", "worker-3", "worker-4"}, restarted)
	assert.Equal(t, 1, atOnce)
	assert.NotContains(t, l.onNode("worker-4", config), "max-pods")
	assert.Equal(t, "/stays/", marks())
	l.requireNoChange()
}

func failMidRoll(t *testing.T, l *lab) {
	l.file.Set("k3s.agentConfig.debug", true)
	l.file.Set(`nodes.worker.members["worker-2"].k3sConfig.misspelt`, true)
	l.boot()
	restarted, _ := l.restarts(func() {
		_, err := l.tryExec("pulumi", "up", "--yes", "--skip-preview", "--continue-on-error")
		assert.ErrorContains(t, err, "has no agent setting called: misspelt")
	})
	assert.Equal(t, []string{"worker-1", "worker-2"}, restarted)

	l.file.Set("k3s.agentConfig", nil)
	l.file.Set(`nodes.worker.members["worker-2"]`, nil)
	restarted, _ = l.restarts(func() { l.up() })
	assert.Equal(t, []string{"worker-1", "worker-2"}, restarted)
	assert.NotContains(t, l.onNode("worker-2", "cat /etc/rancher/k3s/config.yaml"), "misspelt")
	l.requireReady("server-1", "worker-1", "worker-2", "worker-3", "worker-4")
}

// runOn starts a pod that is pinned to a node, and that no controller recreates.
func (l *lab) runOn(node, name string) {
	l.t.Helper()
	l.kubectl("run", name, "--image="+busybox, `--overrides={"spec":{"nodeName":"`+node+`","terminationGracePeriodSeconds":1}}`, "--", "sleep", "9999")
	l.kubectl("wait", "--for=condition=Ready", "--timeout=3m", "pod/"+name)
}

func removeRunningWorker(t *testing.T, l *lab) {
	host := l.outputs().Nodes["worker-4"].SSHCommand
	l.on(host, "echo kept >/mnt/data/ledger")
	l.runOn("worker-4", "guarded")
	l.kubectl("create", "poddisruptionbudget", "guarded", "--selector=run=guarded", "--min-available=1")

	l.file.Set("nodes.worker.count", 3)
	l.file.Set("k3s.timeout", "20s")
	assert.Contains(t, l.upFails(), "worker-4 was not drained within 20 s")
	l.requireReady("server-1", "worker-1", "worker-2", "worker-3", "worker-4")
	assert.NotEmpty(t, l.uid("pod", "guarded"))

	l.kubectl("delete", "poddisruptionbudget", "guarded")
	l.file.Set("k3s.timeout", "5m")
	assert.Equal(t, []string{"worker-4"}, l.upWatched().cordoned)
	l.requireReady("server-1", "worker-1", "worker-2", "worker-3")
	assert.Empty(t, l.kubectl("get", "pods", "-o", "name"))
	assert.NotContains(t, l.kubectl("-n", "kube-system", "get", "secrets", "-o", "name"), "worker-4")
	assert.Equal(t, "kept", l.on(host, "test ! -e /usr/local/bin/k3s -a ! -e /var/lib/rancher/k3s; cat /mnt/data/ledger"))
	l.requireNoChange()
}

func rebuildRunningWorker(t *testing.T, l *lab) {
	const dirty, isClean = "echo kept >/mnt/data/ledger; touch /var/lib/rancher/k3s/old", "test ! -e /var/lib/rancher/k3s/old; cat /mnt/data/ledger"
	l.onNode("worker-2", dirty)
	l.runOn("worker-2", "tenant")
	l.file.Set(`nodes.worker.members["worker-2"].generation`, 1)
	restarted, _ := l.restarts(func() { assert.Equal(t, []string{"worker-2"}, l.upWatched().cordoned) })
	assert.Equal(t, []string{"worker-2"}, restarted)
	assert.Empty(t, l.kubectl("get", "pods", "-o", "name"), "the node was drained")
	assert.Equal(t, "kept", l.onNode("worker-2", isClean))
	l.requireNoChange()

	l.onNode("worker-2", dirty)
	l.exec("pulumi", "up", "--yes", "--skip-preview", "--replace", l.urn("k3s-worker-2-preflight"))
	assert.Equal(t, "kept", l.onNode("worker-2", isClean))
	l.requireReady("server-1", "worker-1", "worker-2", "worker-3")
	l.requireNoChange()
}

func renameWorker(t *testing.T, l *lab) {
	l.onNode("worker-3", "echo kept >/mnt/data/ledger")
	l.file.Set("nodes.worker.count", 2)
	l.file.Set("nodes.archive", map[string]any{"role": "agent", "address": "192.168.50.23", "dataDisks": l.file.Get("nodes.worker.dataDisks")})
	assert.Contains(t, changes(l.upWatched().printed), "deleted Command k3s-worker-3-apply")
	l.requireReady("archive", "server-1", "worker-1", "worker-2")
	assert.Equal(t, "kept", l.onNode("archive", "systemctl -q is-active k3s-agent; cat /mnt/data/ledger"))
	l.requireNoChange()
}

func removeDeadWorkers(t *testing.T, l *lab) {
	l.runOn("archive", "stranded")
	l.must("host", "off", "192.168.50.22")
	l.must("host", "off", "192.168.50.23")
	l.file.Set(`nodes.worker.members["worker-2"].offline`, true)
	l.file.Set("nodes.archive.offline", true)
	l.file.Set("k3s.agentConfig.debug", true)
	l.upWatched()
	assert.Contains(t, l.onNode("worker-1", "cat /etc/rancher/k3s/config.yaml"), "debug", "offline nodes hold no change up")

	l.must("host", "wipe", "192.168.50.22")
	l.file.Set(`nodes.worker.members["worker-2"]`, map[string]any{"generation": 2})
	l.file.Set("nodes.archive", nil)
	l.upWatched()
	l.requireReady("server-1", "worker-1", "worker-2")
	assert.Equal(t, "kept", l.onNode("worker-2", "cat /mnt/data/ledger"))
	assert.NotContains(t, l.kubectl("-n", "kube-system", "get", "secrets", "-o", "name"), "archive")
	l.requireNoChange()
}

func TestServersComeAndGo(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/growing.yaml")
	l.up()
	argoCD, cluster := l.uid("-n", "argocd", "deployment", "argocd-server"), l.outputs().ServerToken
	for _, step := range []struct {
		name string
		body func(*testing.T, *lab)
	}{
		{"one server becomes three", growToThree},
		{"an upgrade rolls, and stops at a failure", upgrade},
		{"all servers are rebuilt in turn", long(rebuildServers)},
		{"a dead first server is swapped for another", long(swapDeadLead)},
		{"three become five, and five three", long(growAndShrink)},
		{"a restore brings back what was deleted", long(restoreThree)},
	} {
		l.step(step.name, func(t *testing.T, l *lab) {
			step.body(t, l)
			assert.Equal(t, cluster, l.outputs().ServerToken)
			assert.Equal(t, argoCD, l.uid("-n", "argocd", "deployment", "argocd-server"))
			l.requireNoChange()
		})
	}
}

func (l *lab) requireServers(names ...string) {
	l.t.Helper()
	require.Equal(l.t, names, l.etcdMembers())
	l.requireReady(append(names, "worker-1", "worker-2")...)
}

func growToThree(t *testing.T, l *lab) {
	l.file.Set("nodes.server.count", 3)
	restarted, atOnce := l.restarts(func() { l.upWatched() })
	assert.Equal(t, []string{"server-2", "server-3"}, restarted)
	assert.Equal(t, 1, atOnce)
	l.requireServers("server-1", "server-2", "server-3")
}

func upgrade(t *testing.T, l *lab) {
	versions := func() string {
		listing := l.kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}")
		return strings.NewReplacer("v1.", "", "+k3s1", "").Replace(listing)
	}
	for version, refusal := range map[string]string{"v1.36.4+k3s1": "K3s cannot go back", "v1.38.0+k3s1": "go to v1.37 first"} {
		l.file.Set("k3s.version", version)
		failure := l.upFails()
		assert.Contains(t, failure, refusal)
		assert.Empty(t, changes(failure))
	}

	l.file.Set("k3s.version", "v1.37.2+k3s1")
	l.file.Set(`nodes.server.members["server-2"].k3sConfig.kube-apiserver-arg`, []string{"no-such-flag"})
	assert.Contains(t, l.upFails(), "server-2: K3s stops right after it starts")
	assert.Equal(t, "37.2 36.5 36.5 36.5 36.5", versions())

	// The outputs still say 1.36, so only the state shows that this is a downgrade.
	l.file.Set("k3s.version", "v1.36.5+k3s1")
	l.file.Set("nodes.server.members", nil)
	assert.Contains(t, l.upFails(), "older than the v1.37.2+k3s1 that server-1 runs, and K3s cannot go back")

	l.file.Set("k3s.version", "v1.37.2+k3s1")
	var seen observation
	restarted, atOnce := l.restarts(func() { seen = l.upWatched() })
	assert.Equal(t, []string{"server-2", "server-3", "worker-1", "worker-2"}, restarted)
	assert.Subset(t, seen.cordoned, restarted)
	assert.Equal(t, []int{1, 1}, []int{atOnce, seen.maxCordoned})
	assert.Equal(t, "37.2 37.2 37.2 37.2 37.2", versions())
	l.requireServers("server-1", "server-2", "server-3")
}

func rebuildServers(t *testing.T, l *lab) {
	first := l.uid("node", "server-1")
	l.file.Set("nodes.server.generation", 1)
	restarted, atOnce := l.restarts(func() { assert.Equal(t, 1, l.upWatched().maxCordoned) })
	assert.Equal(t, []string{"server-2", "server-3", "server-1"}, restarted, "the order in which the failed upgrade was taken up holds")
	assert.Equal(t, 1, atOnce)
	assert.NotEqual(t, first, l.uid("node", "server-1"))
	l.requireServers("server-1", "server-2", "server-3")
}

func swapDeadLead(t *testing.T, l *lab) {
	l.must("host", "off", "192.168.50.11")
	l.onNode("worker-1", "systemctl restart k3s-agent")
	l.file.Set(`nodes.server.members["server-1"].offline`, true)
	l.upWatched()
	assert.Equal(t, "server-2", l.outputs().LeadServer)

	l.file.Set(`nodes.server.members["server-3"].generation`, 2)
	assert.Contains(t, l.upFails(), "only 2 of etcd's 3 members are healthy")

	l.file.Set("nodes.server.count", 4)
	l.file.Set("nodes.server.members", map[string]any{"server-1": map[string]any{"absent": true}})
	l.upWatched()
	l.requireServers("server-2", "server-3", "server-4")
}

func growAndShrink(_ *testing.T, l *lab) {
	l.file.Set("nodes.server.count", 6)
	l.upWatched()
	l.requireServers("server-2", "server-3", "server-4", "server-5", "server-6")

	// Remove the two oldest servers, including the lead.
	l.file.Set(`nodes.server.members["server-2"].absent`, true)
	l.file.Set(`nodes.server.members["server-3"].absent`, true)
	l.upWatched()
	l.requireServers("server-4", "server-5", "server-6")
	l.on("ssh root@192.168.50.12", "test ! -e /usr/local/bin/k3s")
}

func restoreThree(t *testing.T, l *lab) {
	snapshot, uid := l.snapshotThenDelete()
	l.file.Set("k3s.restore", "misspelt")
	assert.Regexp(t, "has no snapshot \\S+/misspelt, and was not stopped.*"+snapshot, l.upFails())
	l.requireServers("server-4", "server-5", "server-6")

	l.file.Set("k3s.restore", snapshot)
	l.up()
	assert.Equal(t, uid, l.uid("configmap", "precious"))
	l.requireServers("server-4", "server-5", "server-6")

	l.file.Set("k3s.restore", nil)
	assert.Empty(t, changes(l.up()))
}
