//go:build lab

package test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These are steps of TestExistingHosts.

func renewCertificates(t *testing.T, l *lab) {
	daysLeft := func() float64 {
		expires, err := time.Parse(time.RFC3339, l.outputs().KubeconfigExpires)
		require.NoError(t, err)
		return time.Until(expires).Hours() / 24
	}
	require.InDelta(t, 100, daysLeft(), 1)

	// The clock cannot be moved, so the stack is given a certificate that is near its end.
	l.on(serverSSH, "echo CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS=20 >/etc/default/k3s; k3s certificate rotate; systemctl restart k3s; rm /etc/default/k3s")
	l.exec("pulumi", "up", "--yes", "--skip-preview", "--replace", l.urn("k3s-credentials"))
	require.InDelta(t, 20, daysLeft(), 1)

	restarted, atOnce := l.restarts(func() { assert.NotRegexp(t, `(Release|Secret|Application|Namespace) `, changes(l.up())) })
	assert.InDelta(t, 365, daysLeft(), 1)
	assert.Equal(t, []string{"server", "worker-1", "worker-2"}, restarted)
	assert.Equal(t, 1, atOnce)
	l.requireNoChange()
}

func removeArgoCD(t *testing.T, l *lab) {
	l.kubectl("-n", "minio", "create", "deployment", "minio", "--image=minio")
	workload := func() string {
		return l.uid("-n", "minio", "deployment", "minio") + l.uid("-n", "minio", "secret", "minio-root-password")
	}
	inArgoCD := func(kind string) string {
		return l.kubectl("-n", "argocd", "get", kind, "-o", "jsonpath={.items[*].metadata.name}")
	}
	before, web := workload(), l.file.Get("argocd.apps.web")

	l.file.Set("argocd.apps.web", nil)
	l.up()
	assert.Equal(t, "root", inArgoCD("applications"))

	section := l.file.Get("argocd")
	l.file.Set("argocd", nil)
	l.up()
	assert.Empty(t, inArgoCD("deployments"))
	assert.Equal(t, before, workload())

	l.file.Set("argocd", section)
	l.file.Set("argocd.apps.web", web)
	l.file.Set("argocd.managedByGit", true)
	l.up()
	assert.Equal(t, "root web", inArgoCD("applications"))
	release := l.uid("-n", "argocd", "deployment", "argocd-server")

	l.kubectl("-n", "argocd", "scale", "deployment", "argocd-server", "--replicas=2")
	l.file.Set("argocd.values.server.replicas", 3)
	assert.Regexp(t, `Release argocd-git deleted .*\[retain\]`, l.up(), "the release is Git's now")

	l.file.Set("argocd", nil)
	l.up()
	l.file.Set("argocd", section)
	l.file.Set("argocd.managedByGit", false)
	assert.Contains(t, l.upFails(), "has been handed over to Git")
	l.file.Set("argocd.managedByGit", true)
	l.up()
	assert.Equal(t, release+" 2", l.kubectl("-n", "argocd", "get", "deployment", "argocd-server", "-o", "jsonpath={.metadata.uid} {.spec.replicas}"))
	assert.Equal(t, before, workload())
	l.requireNoChange()
}

var savedSnapshot = regexp.MustCompile(`Snapshot (\S+) saved`)

// snapshotThenDelete takes a snapshot on the lead, and then deletes an object that is in it.
func (l *lab) snapshotThenDelete() (snapshot, uid string) {
	l.t.Helper()
	l.kubectl("create", "configmap", "precious")
	uid = l.uid("configmap", "precious")
	snapshot = savedSnapshot.FindStringSubmatch(l.onNode(l.outputs().LeadServer, "k3s etcd-snapshot save 2>&1"))[1]
	l.kubectl("delete", "configmap", "precious")
	return snapshot, uid
}

func rebuildOnlyServer(t *testing.T, l *lab) {
	server := l.file.Get("nodes.server")
	l.file.Set("nodes.server.generation", 1)
	assert.Contains(t, l.upFails(), "keelson:protect: is on, and this edit leaves no server with the cluster's data")
	l.file.Set("nodes.server.generation", nil)
	_, err := l.tryExec("pulumi", "destroy", "--yes")
	require.Error(t, err)
	_, err = l.tryExec("pulumi", "destroy", "--yes", "--skip-preview", "--continue-on-error")
	require.ErrorContains(t, err, "k3s-protection")
	l.requireReady("server", "worker-1", "worker-2")

	l.file.Set("protect", false)
	l.file.Set("k3s.snapshots", map[string]any{
		"schedule": "@every 3s", "retention": 2, "dir": "/mnt/backup/etcd",
		"s3": map[string]string{"bucket": "backups", "accessKey": "canary-id", "secretKey": "canary-s3"},
	})
	l.up()
	inBucket := func() []string { return strings.Fields(l.exec("sh", "-c", "ls ../buckets/backups || true")) }
	uploaded := map[string]bool{}
	l.eventually("scheduled snapshots reach the bucket", func() bool {
		for _, name := range inBucket() {
			uploaded[name] = true
		}
		return len(uploaded) > 3
	})
	assert.LessOrEqual(t, len(inBucket()), 3, "the bucket keeps as many as the one server does")
	assert.LessOrEqual(t, len(strings.Fields(l.on(serverSSH, "ls /mnt/backup/etcd"))), 3, "two are kept, and one may be under way")
	l.file.Set("k3s.snapshots.schedule", nil)
	snapshot, uid := l.snapshotThenDelete()
	token := l.outputs().ServerToken

	// Another name, on another machine: the snapshot can only come from the bucket.
	l.file.Set("nodes.server", nil)
	l.file.Set("nodes.spare", map[string]any{"role": "server", "address": "192.168.50.12"})
	assert.Contains(t, l.upFails(), "keelson:k3s.restore: is missing")
	l.file.Set("k3s.restore", "misspelt")
	assert.Contains(t, l.upFails(), "has no snapshot misspelt")
	l.file.Set("k3s.restore", snapshot)
	l.up()
	l.requireReady("spare", "worker-1", "worker-2")
	assert.Equal(t, uid, l.uid("configmap", "precious"))
	assert.Equal(t, token, l.outputs().ServerToken)
	l.requireNoChange()

	// And back to the first machine, from the data disk that its uninstall has left.
	l.kubectl("delete", "configmap", "precious")
	l.file.Set("nodes.spare", nil)
	l.file.Set("nodes.control", server)
	l.file.Set("k3s.restore", "/mnt/backup/etcd/"+snapshot)
	l.up()
	l.requireReady("control", "worker-1", "worker-2")
	assert.Equal(t, uid, l.uid("configmap", "precious"))
	l.requireNoChange()
}
