//go:build lab

package test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestNetworkFromAnAddon has real kubelets, which are not Ready until a chart has brought their network.
func TestNetworkFromAnAddon(t *testing.T) {
	takeLane(t)
	bringNetwork(t, newLabWithoutFlannel(t))
}

func newLabWithoutFlannel(t *testing.T) *lab {
	l := newLab(t, "lab/test/testdata/no-flannel.yaml")
	l.env = []string{"KEELSON_LAB_KUBELET=real"}
	chart, err := filepath.Abs("testdata/network-plugin")
	require.NoError(t, err)
	l.file.Set("addons.network.chart.source", chart)
	return l
}

func bringNetwork(t *testing.T, l *lab) {
	assert.Contains(t, l.up(), "network policy controller is on")
	l.requireReady("server", "worker")
	assert.Regexp(t, `^10\.42\.[12]1\.`, l.kubectl("-n", "argocd", "get", "pods", "-l", "app.kubernetes.io/name=argocd-server",
		"-o", "jsonpath={.items[0].status.podIP}"), "Argo CD's pod has an address of the plugin's")
	assert.Equal(t, "1", l.kubectl("get", "widget", "first", "-o", "jsonpath={.spec.size}"))
	assert.Equal(t, `home apps {"valueFiles":["home.yaml"],"valuesObject":{"replicas":2}} {"automated":{},"syncOptions":["CreateNamespace=true"]}`,
		l.kubectl("-n", "argocd", "get", "application", "root", "-o", "jsonpath={.spec.project} {.spec.destination.namespace} {.spec.source.helm} {.spec.syncPolicy}"))
	assert.NotEmpty(t, l.uid("-n", "argocd", "applicationset", "all"))
}
