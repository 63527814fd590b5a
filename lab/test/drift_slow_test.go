//go:build lab && slow

package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestSlowWorkflowsAndRemedies runs the workflows' scripts on a cluster with a workload.
// It then follows the remedies that need more than host.reapply.
func TestSlowWorkflowsAndRemedies(t *testing.T) {
	takeLane(t)
	l, github := newLabThatDrifts(t), newRepository(t, "test")
	run := func(l *lab, script string, variables ...string) {
		l.t.Helper()
		assert.NotContains(l.t, l.exec(github.job(l.t, script, variables...)...)+github.read(l.t, "summary"), "canary")
	}
	l.step("an edit that is not applied, and drift, get an issue", func(t *testing.T, l *lab) {
		l.exec("pulumi", "config", "set", "--path", "keelson:k3s.agentConfig.kubelet-arg[0]", "max-pods=99")
		l.onNode("server", "echo 7 >/proc/sys/net/ipv4/tcp_keepalive_time")
		run(l, "drift.sh", "STACKS=test")
		require.Len(t, github.issues, 1)
		t.Log("\n" + github.issues[0].Body)
		assert.Regexp(t, "(?s)Not applied yet.*max-pods=99.*worker: restart K3s.*kubelet-arg has another value.*tcp_keepalive_time is 7, not 600", github.issues[0].Body)
		assert.NotRegexp(t, "canary|Not checked|Changed outside", github.issues[0].Body)
	})
	l.step("the merge is applied, and the issue closes", func(t *testing.T, l *lab) {
		l.exec("pulumi", "config", "set", "--path", "keelson:nodes.server.host.reapply", "1")
		run(l, "plan.sh", "STACKS=test")
		planned := github.planned(t)
		require.Len(t, planned, 1)
		l.whileServing(func() { run(l, "apply.sh", planned[0].variables()...) })
		assert.Equal(t, "99", l.kubectl("get", "node", "worker", "-o", "jsonpath={.status.capacity.pods}"))
		_, err := l.tryExec(github.job(t, "apply.sh", planned[0].variables()...)...)
		assert.ErrorContains(t, err, "has a different preview than the one that was approved")
		run(l, "drift.sh", "STACKS=test")
		assert.Equal(t, "closed", github.issues[0].State, github.issues[0].Body)
	})
	l.file.Set("k3s.agentConfig.kubelet-arg", []string{"max-pods=99"})
	l.file.Set("nodes.server.host.reapply", 1)
	l.step("settings in files that are not Keelson's", findForeignSettings)
	l.step("a K3s that runs with other settings than its files hold", findStaleK3s)
}

const workerConfig = "/etc/rancher/k3s/config.yaml"

func findForeignSettings(_ *testing.T, l *lab) {
	const unit = "/etc/systemd/system/k3s-agent.service"
	l.onNode("worker", `echo 'kubelet-arg+: [canary=1]' >`+workerConfig+`.d/own.yaml
		cp `+unit+` /run/unit; sed -i "s/^ *agent .*/agent --debug/" `+unit+`
		printf '%s\n' K3S_RESOLV_CONF=/canary GOGC=50 >>`+unit+`.env; systemctl daemon-reload`)
	l.requireFindings(map[string]string{
		"fault settings worker":   "own.yaml sets kubelet-arg.*k3s-agent.service sets debug.*k3s-agent.service.env sets resolv-conf.*leaves that file alone",
		"warning settings worker": "k3s-agent.service.env gives K3s GOGC",
	})
	l.onNode("worker", "rm "+workerConfig+".d/own.yaml; cat /run/unit >"+unit+"; : >"+unit+".env; systemctl daemon-reload")
	l.requireFindings(map[string]string{"fault settings worker": `k3s-agent.service.env, \S+/k3s-agent.service changed after K3s started.*systemctl restart k3s-agent`})
	l.onNode("worker", "systemctl restart k3s-agent")
	l.awaitNoFault()
}

func findStaleK3s(t *testing.T, l *lab) {
	l.onNode("worker", "sed -i s/=99/=98/ "+workerConfig+"; systemctl restart k3s-agent; sleep 2; sed -i s/=98/=99/ "+workerConfig)
	assert.Regexp(t, "config.yaml changed after K3s started.*host.reapply", l.findings()["fault settings worker"])
	// An update that writes the same file again leaves no trace of the edit on the disk.
	l.onNode("worker", "touch /var/lib/keelson/applied")
	l.eventually("the Node shows K3s's arguments", func() bool { return l.findings()["fault settings worker"] != "" })
	assert.Contains(t, l.findings()["fault settings worker"], "K3s was started with a different kubelet-arg")

	l.onNode("worker", "rm "+workerConfig+".d/20-keelson-join.yaml")
	assert.Regexp(t, "20-keelson-join.yaml is missing.*sudo touch.*host.reapply", l.findings()["fault settings worker"])
	l.onNode("worker", "touch "+workerConfig+".d/20-keelson-join.yaml")
	l.file.Set("host.reapply", 1)
	l.up()
	l.requireFindings(nil)
}

// TestSlowMembersAndSnapshots has three servers, which upload a snapshot each minute to a real S3 server.
func TestSlowMembersAndSnapshots(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/recovery.yaml")
	l.env = []string{reportingKubelet}
	l.file.Set("nodes.server.count", 3)
	l.file.Set("k3s.snapshots.schedule", "* * * * *")
	l.up()
	l.step("a clean stack shows nothing", func(t *testing.T, l *lab) {
		l.eventually("a snapshot is in the bucket", func() bool { return len(l.inBucket()) > 0 })
		l.requireFindings(nil)
		assert.Regexp(t, `(?s)ok +etcd +server-3 +is a healthy voter.*ok +snapshot +server-2/s3 +the newest is 0h0\dm old`, l.exec("keelson", "verify"))
	})
	l.step("a server is stopped, and a stranger is added to etcd", func(t *testing.T, l *lab) {
		l.onNode("server-1", "/opt/kubernetes/etcdctl member add stranger --learner --peer-urls http://192.168.50.99:2380")
		l.onNode("server-3", "systemctl stop k3s")
		found := l.findings()
		assert.Contains(t, found["fault etcd server-3"], "is a member, but not healthy")
		assert.Regexp(t, "not a server of the stack.*host.reapply", found["fault etcd 192.168.50.99"])
		assert.Contains(t, found["skipped snapshot server-3/s3"], "K3s is not running")
		l.file.Set("host.reapply", 1)
		l.up()
		l.awaitNoFault()
		assert.Equal(t, []string{"server-1", "server-2", "server-3"}, l.etcdMembers())
	})
	l.step("a server's Node is deleted", func(t *testing.T, l *lab) {
		l.kubectl("delete", "node", "server-2")
		found := l.findings()
		assert.Regexp(t, "is not a member.*host.reapply", found["fault etcd server-2"])
		assert.Regexp(t, "missing from the cluster.*host.reapply", found["fault node server-2"])
		l.file.Set(`nodes.server.members["server-2"].host.reapply`, 1)
		l.up()
		l.awaitNoFault()
	})
	l.step("snapshots stop", func(t *testing.T, l *lab) {
		const folder = "/var/lib/rancher/k3s/server/db/snapshots"
		l.onNode("server-2", "mount --bind -o ro "+folder+" "+folder+"; iptables -I OUTPUT -d 198.18.0.1 -p tcp -j REJECT")
		var found map[string]string
		l.eventually("one is overdue", func() bool {
			found = l.findings()
			return found["fault snapshot server-2"] != ""
		})
		assert.Regexp(t, `the schedule is "\* \* \* \* \*".*k3s etcd-snapshot save`, found["fault snapshot server-2"])
		assert.Contains(t, found["fault snapshot server-2/s3"], "K3s cannot list the bucket")
		l.onNode("server-2", "umount "+folder+"; iptables -D OUTPUT 1; k3s etcd-snapshot save")
		l.requireFindings(nil)
	})
}
