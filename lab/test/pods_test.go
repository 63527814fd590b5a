//go:build lab

package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	realKubelet      = "KEELSON_LAB_KUBELET=real"
	reportingKubelet = "KEELSON_LAB_KUBELET=reporting"
	// busybox is the one public image that the lab's registry has for workloads.
	busybox = "busybox:1.37"
)

// TestWorkloads runs real pods on a mix of Debian 12 and 13, and edits the cluster under them.
func TestWorkloads(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/pods.yaml")
	l.env = []string{realKubelet, "KEELSON_LAB_DEBIAN=12,13"}
	before := machineSettings(t)
	l.up()

	l.step("the nodes run with what the file says", func(t *testing.T, l *lab) {
		assert.Regexp(t, `^server 110 .*bookworm.*\nworker-1 77 .*trixie.*\nworker-2 77 .*bookworm.*\nworker-3 77 .*trixie`,
			l.kubectl("get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name} {.status.capacity.pods} {.status.nodeInfo.osImage}{"\n"}{end}`))
	})
	l.step("images come through the mirror, with its password", pullThroughMirror)
	l.step("a pod finds a service by its name", func(_ *testing.T, l *lab) {
		l.deploy("client.yaml", "daemonset/client")
		l.eventually("CoreDNS answers", func() bool {
			answer, _ := l.tryExec("kubectl", "exec", "daemonset/client", "--", "timeout", "5", "wget", "-qO-", "http://web.default.svc.cluster.local/")
			return strings.HasPrefix(answer, "web-")
		})
	})
	l.step("nothing reaches the machine", func(t *testing.T, l *lab) {
		_, err := l.tryExec("kubectl", "run", "intruder", "--image="+busybox, "--privileged")
		assert.ErrorContains(t, err, "privileged: Forbidden")
		assert.Equal(t, before, machineSettings(t))
	})
	l.step("verify names faults of the pod network that leave every node Ready", breakPodNetwork)
	l.step("the service answers through an upgrade", upgradeUnderLoad)
	l.step("the service answers through a rebuild, and a pod's file stays", rebuildUnderLoad)
	l.step("the service answers through a removal, and a running pod's file stays", removeUnderLoad)
}

// machineSettings returns what a kubelet, kube-proxy or flannel would change on the real machine if it could.
func machineSettings(t *testing.T) string {
	t.Helper()
	script, err := filepath.Abs("testdata/machine.sh")
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), script)
	if os.Geteuid() != 0 {
		command = exec.CommandContext(t.Context(), "sudo", script)
	}
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

// apply applies a file of testdata/workloads.
func (l *lab) apply(file string) {
	l.t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", "workloads", file))
	require.NoError(l.t, err)
	l.kubectl("apply", "--filename", path)
}

// deploy also waits for the pods of one of the file's objects.
func (l *lab) deploy(file, object string) {
	l.t.Helper()
	l.apply(file)
	l.exec("kubectl", "rollout", "status", "--timeout=5m", object)
}

func pullThroughMirror(t *testing.T, l *lab) {
	assert.Equal(t, "401", l.onNode("server", "curl -s -o /dev/null -w '%{http_code}' http://192.168.60.5:5000/v2/"))
	l.deploy("web.yaml", "deployment/web")
	l.exec("grep", `GET /v2/library/busybox/blobs/.*ns=images.example.com HTTP/1.1" 200 .*containerd`, l.path("registries", "192.168.60.5:5000", "log"))
}

func breakPodNetwork(t *testing.T, l *lab) {
	everyNode := []string{"server", "worker-1", "worker-2", "worker-3"}
	l.requireFaults(nil)

	const dropOverlay = " INPUT -p udp --dport 8472 -j DROP"
	l.onNode("worker-1", "iptables -I"+dropOverlay)
	l.requireFaults(map[string]string{"network nodes": `a firewall blocks the pod network \(8472/udp.* from server to worker-1`})
	l.requireReady(everyNode...)
	l.onNode("worker-1", "iptables -D"+dropOverlay)

	// Drop large packets without an ICMP error, as a tunnel on the path might.
	const dropLarge = " PREROUTING -t raw -i eth0 -p udp -m length --length 1401:65535 -j DROP"
	l.onNode("worker-1", "iptables -I"+dropLarge)
	l.requireFaults(map[string]string{"network nodes": `the network's MTU is below the nodes'.* the pod network .* from server to worker-1`})
	l.onNode("worker-1", "iptables -D"+dropLarge)

	setMTU := func(mtu string) {
		l.onNode("worker-3", "ip link set eth0 mtu "+mtu+"; ip link delete flannel.1; systemctl restart k3s-agent")
		l.eventually("flannel has its interface again", func() bool {
			_, err := l.tryOn(l.outputs().Nodes["worker-3"].SSHCommand, "ip route show dev flannel.1 | grep -q via")
			return err == nil
		})
		l.exec("kubectl", "wait", "--for=condition=Ready", "--timeout=3m", "node/worker-3")
	}
	setMTU("1400")
	assert.Regexp(t, "unequal MTUs.*: 1350 on worker-3; 1450 on server, worker-1, worker-2", l.faults()["network mtu"])
	l.requireReady(everyNode...)
	setMTU("1500")
	l.awaitNoFault()
}

// upUnderLoad applies the stack file, and checks that no request to the web service fails meanwhile.
func (l *lab) upUnderLoad() {
	l.t.Helper()
	requests := func() []string { return strings.Split(l.kubectl("logs", "daemonset/client"), "\n") }
	l.exec("kubectl", "rollout", "status", "--timeout=5m", "deployment/web")
	earlier := len(requests())
	l.up()
	l.exec("kubectl", "rollout", "status", "--timeout=5m", "deployment/web")

	var failed []string
	answers := map[string]int{}
	for _, line := range requests()[earlier:] {
		switch {
		case strings.HasPrefix(line, "web-"):
			answers[line]++
		case strings.HasPrefix(line, "FAILED"):
			failed = append(failed, line)
		}
	}
	l.t.Logf("failed requests: %d; answers by pod: %v", len(failed), answers)
	assert.Empty(l.t, failed)
	assert.Greater(l.t, len(answers), 2, "a pod was replaced while the client asked")
}

// keepWebOff moves the web service's two pods onto two of the three nodes, by keeping them off the third.
func (l *lab) keepWebOff(notOn string) {
	l.t.Helper()
	l.kubectl("cordon", notOn)
	l.kubectl("delete", "pods", "--selector=app=web", "--field-selector=spec.nodeName="+notOn)
	l.exec("kubectl", "rollout", "status", "--timeout=5m", "deployment/web")
	l.kubectl("uncordon", notOn)
}

func upgradeUnderLoad(t *testing.T, l *lab) {
	// K3s imports its image folder at a start. The registry does not have this image.
	const bundle = "k3s-airgap-images-amd64.tar"
	l.onNode("worker-1", "curl -fsS --create-dirs -o /var/lib/rancher/k3s/agent/images/"+bundle+" http://198.18.0.1/k3s/v1.36.5+k3s1/"+bundle)
	l.deploy("ledger.yaml", "daemonset/ledger")

	l.file.Set("k3s.version", "v1.36.6+k3s1")
	l.upUnderLoad()
	assert.Equal(t, strings.TrimSpace(strings.Repeat("v1.36.6+k3s1 ", 4)), l.kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}"))
	assert.Equal(t, "started", l.onNode("worker-2", "cat /mnt/data/ledger"), "a pod that is not evicted runs on while K3s restarts")

	l.kubectl("run", "bundled", "--image=rancher/mirrored-library-busybox:1.37", "--restart=Never", `--overrides={"spec":{"nodeName":"worker-1"}}`, "--", "true")
	l.exec("kubectl", "wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=3m", "pod/bundled")
}

func rebuildUnderLoad(t *testing.T, l *lab) {
	l.keepWebOff("worker-3")
	l.file.Set(`nodes.worker.members["worker-2"].generation`, 1)
	l.upUnderLoad()
	l.eventually("the ledger's pod runs again", func() bool { return l.onNode("worker-2", "grep -c started /mnt/data/ledger") == "2" })
	assert.Equal(t, "started\nstopped\nstarted", l.onNode("worker-2", "cat /mnt/data/ledger"))
}

func removeUnderLoad(t *testing.T, l *lab) {
	host := l.outputs().Nodes["worker-2"].SSHCommand
	l.keepWebOff("worker-3")
	l.on(host, "findmnt -rn -o TARGET | grep -q '^/var/lib/kubelet/pods/.*/ledger$'")
	l.file.Set(`nodes.worker.members["worker-2"]`, map[string]any{"absent": true})
	l.upUnderLoad()
	l.requireReady("server", "worker-1", "worker-3")
	assert.Equal(t, "started\nstopped\nstarted\nstopped", l.on(host, "test ! -e /var/lib/kubelet -a ! -e /var/lib/rancher/k3s; cat /mnt/data/ledger"))
	assert.Empty(t, l.on(host, "pgrep -a 'containerd|sleep|httpd|coredns' || true"), "processes of pods are left")
}
