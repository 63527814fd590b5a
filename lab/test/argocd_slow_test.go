//go:build lab && slow

package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// TestSlowArgoCDOfTheLastRelease starts from a stack that has handed its release to Git, and whose objects others have edited.
func TestSlowArgoCDOfTheLastRelease(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/one-server.yaml")
	l.file.Set("argocd.secrets.keys", map[string]any{"namespace": "default", "data": map[string]any{"key": "text"}})
	l.file.Set("argocd.managedByGit", true)
	l.upAtLastRelease()
	requireUntouched := l.simulateSelfManagement()
	l.editInArgoCD()

	for range 2 {
		l.up()
		requireUntouched()
		assert.Equal(t, "edited AA==", l.editedFields(), "a newer Keelson by itself writes no object")
	}

	l.deleteHelmRecord()
	l.exec("pulumi", "refresh", "--yes", "--skip-preview")
	l.up()
	requireUntouched()
	assert.Equal(t, "HEAD dGV4dA==", l.editedFields())
	l.requireNoChange()
}

// In TestSlowArgoCDOfTheLastReleaseWithoutAHelmRecord, a refresh drops the release in the same update that is to retain it.
func TestSlowArgoCDOfTheLastReleaseWithoutAHelmRecord(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/one-server.yaml")
	l.file.Set("argocd.secrets", nil)
	l.file.Set("argocd.managedByGit", true)
	l.upAtLastRelease()
	requireUntouched := l.simulateSelfManagement()
	l.deleteHelmRecord()

	l.boot()
	l.exec("pulumi", "up", "--yes", "--refresh")
	requireUntouched()
	l.requireNoChange()
}
