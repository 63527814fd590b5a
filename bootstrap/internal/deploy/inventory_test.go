package deploy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/manifest"
)

func TestWhatCountsAsInstalled(t *testing.T) {
	release := Release{Name: "cilium", Namespace: "kube-system"}
	record := func(namespace, status string) []Metadata {
		return []Metadata{{Namespace: namespace, Labels: map[string]string{"name": "cilium", "status": status}}}
	}
	ofGit := []Metadata{{Name: "agent", Namespace: "kube-system", Labels: map[string]string{"app.kubernetes.io/instance": "cilium"}}}
	for name, c := range map[string]struct {
		inventory             Inventory
		hasRecord, hasRelease bool
	}{
		"nothing":                      {Inventory{}, false, false},
		"by Helm":                      {Inventory{helmRecords: record("kube-system", "deployed")}, true, true},
		"in another namespace":         {Inventory{helmRecords: record("default", "deployed")}, false, false},
		"by Git":                       {Inventory{Workloads: ofGit}, false, true},
		"an install that is cut short": {Inventory{Workloads: ofGit, helmRecords: record("kube-system", "pending-install")}, false, false},
	} {
		assert.Equal(t, c.hasRecord, c.inventory.HasRecord(release), name)
		assert.Equal(t, c.hasRelease, c.inventory.HasRelease(release), name)
	}

	object := func(kind string) []Object {
		return []Object{{Object: manifest.Object{"kind": kind, "metadata": map[string]any{"name": "agent", "namespace": "kube-system"}}}}
	}
	assert.True(t, Inventory{Workloads: ofGit}.HasWorkloadOf(object("DaemonSet")))
	assert.False(t, Inventory{Workloads: ofGit}.HasWorkloadOf(object("ConfigMap")))
}
