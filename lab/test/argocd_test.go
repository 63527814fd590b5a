//go:build lab

package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestArgoCD follows the release from its first values to its hand-over, with the real provider and Helm.
func TestArgoCD(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/one-server.yaml")
	l.step("large, empty and binary values arrive", deliverValues)
	l.step("the stack file wins over an edit in Argo CD", overrideEdits)
	l.step("a release that is not ready says why", explainRelease)
	l.step("Git keeps the release", handOverRelease)
}

// binaryKey is the secret of testdata/one-server.yaml.
const binaryKey = "YQDD/4AK"

func (l *lab) argoCDSettings(template string) string {
	l.t.Helper()
	return l.kubectl("-n", "argocd", "get", "configmap", "argocd-cm", "-o", "go-template="+template)
}

func deliverValues(t *testing.T, l *lab) {
	file := filepath.Join(l.dir, "values.yaml")
	require.NoError(t, os.WriteFile(file, []byte("configs: {cm: {list: [a], large: "+strings.Repeat("x", 138_000)+"}}"), 0o600))
	l.file.Set("argocd.valuesFile", file)
	l.file.Set("argocd.values.configs.cm", map[string]any{"list": []any{}, "text": "", "zero": 0})
	l.up()
	assert.Equal(t, `138000 [] "" 0`, l.argoCDSettings(`{{len .data.large}} {{.data.list}} {{printf "%q" .data.text}} {{.data.zero}}`))
	assert.Equal(t, binaryKey, l.kubectl("get", "secret", "keys", "-o", "jsonpath={.data.key}"))
}

func (l *lab) editInArgoCD() {
	l.t.Helper()
	patch := func(change string, object ...string) {
		l.kubectl(append([]string{"patch", "--field-manager=argocd-server", "--type=merge", "--patch", change}, object...)...)
	}
	patch(`{"spec": {"source": {"targetRevision": "edited"}}}`, "-n", "argocd", "application", "root")
	patch(`{"data": {"key": "AA=="}}`, "secret", "keys")
}

func (l *lab) editedFields() string {
	l.t.Helper()
	return l.kubectl("-n", "argocd", "get", "application", "root", "-o", "jsonpath={.spec.source.targetRevision}") + " " +
		l.kubectl("get", "secret", "keys", "-o", "jsonpath={.data.key}")
}

func overrideEdits(t *testing.T, l *lab) {
	l.editInArgoCD()
	l.exec("pulumi", "up", "--yes", "--refresh")
	assert.Equal(t, "HEAD "+binaryKey, l.editedFields())
}

func explainRelease(t *testing.T, l *lab) {
	pod := func(name string, container map[string]any) map[string]any {
		container["name"] = "main"
		return map[string]any{
			"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": name},
			"spec": map[string]any{
				"containers": []any{container}, "terminationGracePeriodSeconds": 0,
				"volumes": []any{map[string]any{"name": "scratch", "emptyDir": map[string]any{}}},
			},
		}
	}
	const busybox = "docker.io/library/busybox:1.37"
	l.file.Set("argocd.values.extraObjects", []any{
		pod("large", map[string]any{"image": busybox, "resources": map[string]any{"requests": map[string]any{"memory": "9Ti"}}}),
		pod("misspelt", map[string]any{"image": "docker.io/library/busybox:none"}),
		pod("crashing", map[string]any{
			"image": busybox, "command": []string{"sh", "-c", "echo canary; exit 3"}, "terminationMessagePolicy": "FallbackToLogsOnError",
		}),
		// A crash loop is Ready only for moments. This pod holds that state: it crashes once, and then runs.
		pod("restarted", map[string]any{
			"image": busybox, "command": []string{"sh", "-c", "mkdir /scratch/crashed && exit 4; sleep 3600"},
			"volumeMounts": []any{map[string]any{"name": "scratch", "mountPath": "/scratch"}},
		}),
	})
	timeout := l.file.Get("k3s.timeout")
	l.file.Set("k3s.timeout", "45s")
	failure := l.upFails()
	assert.Contains(t, failure, "failed to become available", "Helm's own error stays")
	assert.Regexp(t, `large cannot be scheduled: 0/1 nodes are available: 1 Insufficient memory`, failure)
	assert.Regexp(t, `misspelt cannot pull the image docker.io/library/busybox:none on server: .*not found`, failure)
	assert.Regexp(t, `crashing crashes: its container main has ended with status 3`, failure)
	assert.Regexp(t, `restarted crashes: its container main has ended with status 4`, failure)
	assert.NotContains(t, failure, "canary")

	// Helm would keep the last values if it were given none.
	l.file.Set("k3s.timeout", timeout)
	l.file.Set("argocd.values", nil)
	l.file.Set("argocd.valuesFile", nil)
	l.up()
	assert.Equal(t, "admin.enabled", l.argoCDSettings(`{{range $key, $_ := .data}}{{$key}} {{end}}`))
}

// simulateSelfManagement changes the release as Argo CD would when it manages itself. It returns a check that those changes are still there.
func (l *lab) simulateSelfManagement() (requireUntouched func()) {
	l.t.Helper()
	l.kubectl("-n", "argocd", "patch", "configmap", "argocd-cm", "--patch", `{"data": {"admin.enabled": "from Git"}}`)
	uid := l.uid("-n", "argocd", "configmap", "argocd-cm")
	return func() {
		l.t.Helper()
		require.Equal(l.t, uid+" from Git", l.argoCDSettings(`{{.metadata.uid}} {{index .data "admin.enabled"}}`))
	}
}

func (l *lab) deleteHelmRecord() {
	l.t.Helper()
	require.Contains(l.t, l.kubectl("-n", "argocd", "delete", "secret", "-l", "owner=helm"), "deleted")
}

func handOverRelease(t *testing.T, l *lab) {
	requireUntouched := l.simulateSelfManagement()
	l.file.Set("argocd.managedByGit", true)
	l.boot()
	// This stores the hand-over's marker and the outputs, but does not set retainOnDelete on the release.
	l.exec("pulumi", "up", "--yes", "--skip-preview", "--exclude", "**:Release::*")
	assert.Empty(t, changes(l.up()))
	requireUntouched()

	l.deleteHelmRecord()
	assert.NotRegexp(t, `Release .*creat`, l.exec("pulumi", "up", "--yes", "--refresh"))
	requireUntouched()
	l.requireNoChange()
}
