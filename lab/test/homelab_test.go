//go:build lab

package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const storageSSH = "ssh admin@192.168.50.21"

// TestHomelab runs real pods on hosts whose only outbound access is a real proxy.
func TestHomelab(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/homelab.yaml")
	l.env = []string{realKubelet}
	l.file.Set(`host.files["/etc/rancher/k3s/registry.key"].content`, map[string]any{"secure": "v1:registry-key"})
	l.file.Set("host.proxy.username", "ops")
	l.file.Set("host.proxy.password", "canary-proxy")
	l.boot()
	l.on(storageSSH, "echo theirs >/etc/multipath.conf")
	l.up()

	l.step("the hosts have what the file says", checkHomelabHosts)
	l.step("a program of one's own keeps a DNS record for the virtual IP", long(serveVIPByDNS))
	l.step("images come from the bundle, or through the proxy", pullWithoutRoute)
	l.step("a failing command stops the rollout, and its edit is undone", failCommand)
	l.step("an upgrade keeps the proxy and brings its own bundle", long(upgradeBehindProxy))
	l.step("a rebuilt node has its files again, and keeps its volumes", long(rebuildOnDataDisk))
	l.step("a node that leaves gets its own settings back", removeStorage)
	l.step("the API answers through the virtual IP after its holder is powered off", powerOffVIPHolder)
	l.step("the virtual IP moves before its holder restarts", long(restartVIPHolder))
	l.step("the virtual IP moves before its holder is removed", long(removeVIPHolder))
}

func checkHomelabHosts(t *testing.T, l *lab) {
	l.requireReady("server-1", "server-2", "server-3", "storage")
	assert.Equal(t, "installed\noverlay\nenabled\n600\n30\ndefaults { user_friendly_names yes }\n600 root\n/var/tmp/prepared", l.on(storageSSH, `
		dpkg-query -W -f '${db:Status-Status}\n' nfs-common; cat /etc/modules-load.d/keelson-host.conf; systemctl is-enabled iscsid
		sysctl -n net.ipv4.tcp_keepalive_{time,intvl}; cat /etc/multipath.conf; stat -c '%a %U' /etc/rancher/k3s/registry.key; ls /var/tmp/prepared`))
	assert.Equal(t, "75", l.onNode("server-2", "sysctl -n net.ipv4.tcp_keepalive_intvl"))
	assert.Equal(t, "/mnt/ssd", l.on(storageSSH, "test ! -e /var/lib/rancher/k3s; findmnt -no TARGET -T /mnt/ssd/k3s/agent/kubelet.kubeconfig"))
	assert.Equal(t, "ssd", l.kubectl("get", "node", "storage", "-o", `jsonpath={.metadata.annotations.storage\.example\.com/tags}`))
	assert.NotEmpty(t, l.uid("-n", "kube-system", "configmap", "first"))
	assert.Equal(t, `default {} ["home.yaml"]`, l.kubectl("-n", "argocd", "get", "application", "root", "-o",
		"jsonpath={.spec.destination.namespace} {.spec.syncPolicy.automated} {.spec.source.helm.valueFiles}"))
	l.requireFaults(map[string]string{"app root": "Argo CD has not reconciled it"}) // The lab has no controller.
	l.requireNoChange()

	key := l.on(storageSSH, "cat /etc/rancher/k3s/registry.key")
	require.Contains(t, key, "made-up")
	for _, text := range []string{l.printed.String(), l.exec("pulumi", "stack", "export")} {
		assert.NotContains(t, text, key)
		assert.NotContains(t, text, "canary-proxy")
	}
}

// runPod waits for a pod that prints a line and ends.
func (l *lab) runPod(node, name, image string) {
	l.t.Helper()
	l.kubectl("run", name, "--image="+image, "--restart=Never", `--overrides={"spec":{"nodeName":"`+node+`"}}`, "--", "echo", "ran")
	l.exec("kubectl", "wait", "--timeout=5m", "--for=jsonpath={.status.phase}=Succeeded", "pod/"+name)
	assert.Equal(l.t, "ran", l.kubectl("logs", name))
}

const onlyInBundle = "rancher/mirrored-library-busybox:1.37"

func (l *lab) proxyRequests() string {
	return l.exec("cat", l.path("proxies", "192.168.50.2:3128", "requests"))
}

func pullWithoutRoute(t *testing.T, l *lab) {
	_, err := l.tryOn(storageSSH, "curl -fsS --noproxy '*' http://198.18.0.1/")
	require.ErrorContains(t, err, "Failed to connect")
	l.runPod("storage", "bundled", onlyInBundle)
	l.runPod("storage", "pulled", busybox)
	requests := l.proxyRequests()
	for _, download := range []string{"/nfs-common_", "/k3s-airgap-images-amd64.tar ", "/install.sh", "/v2/library/busybox/manifests/"} {
		assert.Contains(t, requests, download)
	}
	assert.NotContains(t, requests, "mirrored-library-busybox")
	assert.NotRegexp(t, `(CONNECT |://)(192\.168\.50\.|10\.4[23]\.|127\.)`, requests, "the cluster's own traffic")
}

func failCommand(t *testing.T, l *lab) {
	commands := l.file.Get("host.run")
	restarted, _ := l.restarts(func() {
		l.file.Set(`host.files["/etc/issue.net"]`, map[string]any{"content": "ours"})
		l.file.Set("host.run", []string{"echo the key is; cat /etc/rancher/k3s/registry.key; exit 3"})
		printed := l.upFails()
		assert.Regexp(t, `keelson: server-1: command 1 of host.run ended with status 3.*\s+the key is\s+\[secret\]`, printed)
		assert.NotContains(t, printed, "made-up")
		assert.Equal(t, "ours", l.onNode("server-1", "cat /etc/issue.net"))
		assert.Contains(t, l.onNode("server-2", "cat /etc/issue.net"), "Debian")

		l.file.Set(`host.files["/etc/issue.net"]`, nil)
		l.file.Set("host.run", commands)
		l.up()
	})
	assert.Contains(t, l.onNode("server-1", "cat /etc/issue.net"), "Debian")
	assert.Empty(t, restarted)
}

func upgradeBehindProxy(t *testing.T, l *lab) {
	l.on(storageSSH, "echo OWNERS_OWN=kept >>/etc/systemd/system/k3s-agent.service.env")
	l.file.Set("k3s.version", "v1.36.6+k3s1")
	l.up()
	assert.Equal(t, 4, strings.Count(l.proxyRequests(), "GET http://198.18.0.1/k3s/v1.36.6%2Bk3s1/k3s-airgap-images-amd64.tar HTTP"))
	assert.Equal(t, "HTTPS_PROXY\nOWNERS_OWN", l.on(storageSSH, `tr '\0' '\n' <"/proc/$(pgrep -x containerd)/environ" | grep -oE '^(HTTPS_PROXY|OWNERS_OWN)' | sort`))
}

func rebuildOnDataDisk(t *testing.T, l *lab) {
	l.on(storageSSH, "mkdir -p /mnt/ssd/k3s/storage; echo precious >/mnt/ssd/k3s/storage/rows; touch /mnt/ssd/k3s/agent/stale; rm /var/tmp/prepared")
	l.file.Set("nodes.storage.generation", 1)
	l.up()
	assert.Equal(t, "precious", l.on(storageSSH, `test ! -e /mnt/ssd/k3s/agent/stale; test -s /etc/rancher/k3s/registry.key; test -e /var/tmp/prepared
		cat /mnt/ssd/k3s/storage/rows`))
	l.runPod("storage", "after-rebuild", onlyInBundle)
}

func removeStorage(t *testing.T, l *lab) {
	l.on(storageSSH, "mkdir -p /mnt/ssd/k3s/storage; echo precious >/mnt/ssd/k3s/storage/rows")
	l.file.Set("nodes.storage", nil)
	l.up()
	assert.Equal(t, "theirs\n7200\n75\nprecious", l.on(storageSSH, `cat /etc/multipath.conf; sysctl -n net.ipv4.tcp_keepalive_{time,intvl}; cat /mnt/ssd/k3s/storage/rows
		find /etc /mnt/ssd/k3s /var/lib -name '*keelson-host*' -o -name '*keelson-proxy*' -o -name '*keelson-data*' -o -name registry.key -o -name '*.kubeconfig'`))
}
