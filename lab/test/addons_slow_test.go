//go:build lab && slow

package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestSlowAddons follows a network plugin and a manifest from their first update to the cluster's end.
func TestSlowAddons(t *testing.T) {
	takeLane(t)
	l := newLabWithoutFlannel(t)
	l.step("the network comes from an add-on", bringNetwork)
	l.step("objects outlast new names, and secrets stay secret", moveObjects)
	l.step("an edit that takes the network fails, and is undone", breakNetwork)
	l.step("a rebuilt node has its network before the update goes on", rebuildWithoutFlannel)
	l.step("Git keeps what it is handed", handOverAddons)
	l.step("a destroy uninstalls nothing", destroyWithAddons)
}

const secretManifest = `{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {key: canary-in-a-secret}}`

func webManifest(image string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
  spec: {terminationGracePeriodSeconds: 1, containers: [{name: web, image: "` + image + `", command: [httpd, -f]}]}}}}`
}

func moveObjects(t *testing.T, l *lab) {
	widget, settings := l.uid("widget", "first"), l.uid("-n", "widgets", "configmap", "settings")
	manifest := l.file.Get("addons.widgets.manifest").(string)
	l.file.Set("addons.widgets", nil)
	l.file.Set("addons.gadgets", map[string]any{"namespace": "widgets", "manifest": strings.Replace(manifest, "example.com/v1", "example.com/v2", 1)})
	l.file.Set("addons.web.manifest", webManifest("busybox:1.37"))
	l.file.Set("addons.token.manifest", secretManifest)
	l.file.Set("addons.network.values.password", "canary-in-values")
	l.up()
	assert.Equal(t, widget, l.uid("widget", "first"))
	assert.Equal(t, settings, l.uid("-n", "widgets", "configmap", "settings"))
	assert.NotEmpty(t, l.uid("secret", "token"))
	assert.NotRegexp(t, "canary|Y2FuYXJ5", l.exec("pulumi", "stack", "export")+l.printed.String())
	l.requireSettled()

	l.setRootAppStatus(syncedStatus)
	l.kubectl("-n", "widgets", "delete", "configmap", "settings")
	l.requireFaults(map[string]string{"add-on gadgets": "lacks the ConfigMap widgets/settings", "app sets": "has not reconciled its ApplicationSet"})
	l.kubectl("-n", "argocd", "patch", "applicationset", "all", "--type=merge", "--patch", `{"status": {"conditions": [{"type": "ErrorOccurred", "status": "False"}]}}`)
	l.exec("pulumi", "up", "--yes", "--refresh", "--skip-preview")
	l.requireFaults(map[string]string{})
}

func breakNetwork(t *testing.T, l *lab) {
	timeout := l.file.Get("k3s.timeout")
	l.file.Set("k3s.timeout", "45s")
	l.file.Set("addons.network.values.operatorImage", "busybox:none")
	l.file.Set("addons.web.manifest", webManifest("busybox:none"))
	failure := l.upFails()
	assert.Regexp(t, `operator-[\w-]+ cannot pull the image`, failure)
	assert.Regexp(t, `web-[\w-]+ cannot pull the image`, failure)

	l.file.Set("addons.web.manifest", webManifest("busybox:1.37"))
	l.file.Set("addons.network.values", map[string]any{"configures": false})
	assert.Regexp(t, `is not Ready \(.*cni plugin not initialized.*an add-on must bring a network plugin`, l.upFails())
	assert.Equal(t, "busybox:1.37", l.kubectl("get", "deployment", "web", "-o", "jsonpath={.spec.template.spec.containers[0].image}"))

	// The fix must not wait for the restart of a node that cannot become Ready without it.
	l.file.Set("k3s.timeout", timeout)
	l.file.Set("addons.network.values", map[string]any{"delay": 25})
	l.file.Set("k3s.agentConfig.kubelet-arg", "max-pods=100")
	l.file.Set("addons.token", nil)
	l.file.Set("k3s.apiHost", "api.example.com")
	printed := l.up()
	assert.Contains(t, changes(printed), "updated kubernetes addons", "the provider has the new address")
	assert.NotRegexp(t, `kubernetes\S* \S+ (replaced|created)`, printed)
	l.requireReady("server", "worker")
	assert.Empty(t, l.kubectl("get", "secret", "token", "--ignore-not-found"))
}

func rebuildWithoutFlannel(t *testing.T, l *lab) {
	l.onNode("worker", "rm /etc/cni/net.d/10-pods.conflist")
	l.file.Set("nodes.worker.generation", 1)
	l.up()
	// The apply step writes the first file last, and the plugin writes the second after 25 seconds. So their order shows whether apply waited.
	assert.Equal(t, "waited", l.onNode("worker", "[ /var/lib/keelson/applied -nt /etc/cni/net.d/10-pods.conflist ] && echo waited || echo early"))
	l.requireReady("server", "worker")
}

func handOverAddons(t *testing.T, l *lab) {
	l.kubectl("-n", "widgets", "patch", "configmap", "settings", "--patch", `{"data": {"colour": "from Git"}}`)
	ofGit := func() string {
		return l.kubectl("-n", "widgets", "get", "configmap", "settings", "-o", "jsonpath={.data.colour}") + " " +
			l.kubectl("-n", "network", "get", "daemonset", "network-plugin", "-o", "jsonpath={.metadata.uid} {.metadata.generation}")
	}
	before := ofGit()
	l.file.Set("addons.network.managedByGit", true)
	l.file.Set("addons.network.values.delay", 1)
	l.file.Set("addons.gadgets.managedByGit", true)
	l.boot()
	l.exec("pulumi", "up", "--yes", "--refresh", "--skip-preview")
	require.Equal(t, before, ofGit())

	require.Contains(t, l.kubectl("-n", "network", "delete", "secret", "-l", "owner=helm"), "deleted")
	l.exec("pulumi", "up", "--yes", "--refresh", "--skip-preview")
	require.Equal(t, before, ofGit())
	l.requireNoChange()

	l.file.Set("addons.gadgets.managedByGit", false)
	assert.Contains(t, l.upFails(), "has been handed over to Git")
	l.file.Set("addons.gadgets", nil)
	l.file.Set("addons.late.manifest", `{apiVersion: v1, kind: ConfigMap, metadata: {name: late, finalizers: [example.com/never]}}`)
	l.up()
	require.Equal(t, before, ofGit())
}

// The finalizer of the last add-on would keep any uninstall from ending.
func destroyWithAddons(t *testing.T, l *lab) {
	worker := l.outputs().Nodes["worker"].SSHCommand
	l.exec("pulumi", "state", "unprotect", "--all", "--yes")
	l.exec("timeout", "240", "pulumi", "destroy", "--yes", "--skip-preview")
	assert.Equal(t, "gone", l.on(worker, "[ -e /usr/local/bin/k3s ] || echo gone"))
}

// TestSlowNoFlannelOfTheLastRelease starts from a cluster that has no network plugin at all, as that release allowed.
func TestSlowNoFlannelOfTheLastRelease(t *testing.T) {
	takeLane(t)
	l := newLabWithoutFlannel(t)
	l.file.Set("addons", nil)
	l.file.Set("argocd", nil)
	l.file.Set("k3s.serverConfig.disable-network-policy", true)
	l.upAtLastRelease()
	restarted, _ := l.restarts(func() { l.up() })
	assert.Empty(t, restarted)
	assert.Equal(t, "False False", l.kubectl("get", "nodes", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`))
	l.requireNoChange()
}
