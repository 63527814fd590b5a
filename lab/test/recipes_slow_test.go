//go:build lab && slow

package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/lab/standin"
)

// These tests cover the parts of docs/recipes.md that docs/testing.md lists as tested.

func TestSlowRecipeForLonghorn(t *testing.T) {
	takeLane(t)
	l := newLab(t, "examples/longhorn.yaml")
	l.file.Set("host.modules", nil) // A container cannot load them.
	l.file.Set("nodes.storage.count", 1)
	l.up()
	assert.Equal(t, "enabled\n/mnt/longhorn\n1", l.onNode("storage-1", `command -v iscsiadm mount.nfs4 cryptsetup dmsetup | wc -l | grep -qx 4
		systemctl is-enabled iscsid; findmnt -no TARGET /mnt/longhorn; grep -c VIRTUAL-DISK /etc/multipath.conf`))
	assert.Equal(t, `config [{"path": "/mnt/longhorn", "allowScheduling": true}]`, l.kubectl("get", "node", "storage-1", "-o",
		`jsonpath={.metadata.labels.node\.longhorn\.io/create-default-disk} {.metadata.annotations.node\.longhorn\.io/default-disks-config}`))
}

func TestSlowRecipeForAPrivateRegistry(t *testing.T) {
	takeLane(t)
	const (
		caFile = `host.files["/etc/rancher/k3s/registry-ca.crt"].content`
		image  = "registry.home.example/library/" + busybox
	)
	l := newLab(t, "examples/private-registry.yaml")
	l.env = []string{realKubelet}
	l.file.Set("nodes.server.host.packages", []string{"socat"})
	l.boot()
	l.runScript(serverSSH, "registry-certificates.sh")
	l.file.Set(caFile, l.on(serverSSH, "cat /srv/tls/other-ca.crt"))
	l.up()
	l.on(serverSSH, "systemd-run -q socat OPENSSL-LISTEN:5443,cert=/srv/tls/registry.crt,key=/srv/tls/registry.key,verify=0,fork TCP:"+standin.Registry)

	l.kubectl("run", "distrusting", "--image="+image, `--overrides={"spec":{"nodeName":"worker"}}`)
	l.exec("kubectl", "wait", "--timeout=5m", "--for=jsonpath={.status.containerStatuses[0].state.waiting.reason}=ImagePullBackOff", "pod/distrusting")
	require.Contains(t, l.kubectl("events", "--for=pod/distrusting"), "certificate signed by unknown authority")
	l.kubectl("delete", "pod", "distrusting")

	l.file.Set(caFile, l.on(serverSSH, "cat /srv/tls/ca.crt"))
	restarted, atOnce := l.restarts(func() { l.up() })
	assert.Equal(t, []string{"server", "worker"}, restarted)
	assert.Equal(t, 1, atOnce)
	l.runPod("worker", "trusting", image)
}

func TestSlowRecipeForAProxy(t *testing.T) {
	takeLane(t)
	l := newLab(t, "examples/proxy.yaml")
	l.up()
	l.requireReady("server", "worker")
	assert.Contains(t, l.proxyRequests(), "/install.sh")
}
