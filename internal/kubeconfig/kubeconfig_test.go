package kubeconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func admin(server string) Admin {
	return Admin{Name: "prod", Cluster: Cluster{Server: server, CA: "our-ca"}, User: User{Certificate: "our-cert", Key: "our-key"}}
}

func read(t *testing.T, path string) string {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func requireAdmin(t *testing.T, wanted Admin, path string) {
	t.Helper()
	found, err := Parse(read(t, path))
	require.NoError(t, err)
	require.Equal(t, wanted, found)
}

func existing(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestExportWritesBothFilesAndTheLink(t *testing.T) {
	dir, public, private := filepath.Join(t.TempDir(), "new"), admin("https://public"), admin("https://private")
	public.Cluster.ProxyURL = "socks5://proxy:1080"
	link, err := Export(dir, public, private, false)
	require.NoError(t, err)
	requireAdmin(t, public, link)
	requireAdmin(t, private, filepath.Join(dir, "k3s-private.yaml"))

	require.NoError(t, os.Chmod(filepath.Join(dir, "k3s-public.yaml"), 0o644))
	_, err = Export(dir, public, private, true)
	require.NoError(t, err)
	requireAdmin(t, private, link)
	requireAdmin(t, public, filepath.Join(dir, "k3s-public.yaml"))
}

func TestExportLeavesSomeoneElsesConfig(t *testing.T) {
	path := existing(t, "mine")
	_, err := Export(filepath.Dir(path), admin("a"), admin("b"), false)
	require.ErrorContains(t, err, "is not a link that keelson made")
	require.Equal(t, "mine", read(t, path))
}

const theirs = `# My clusters.
apiVersion: v1
kind: Config
clusters:
  - name: work # The one that matters.
    cluster:
      server: https://work
      tls-server-name: work.example.com
users:
  - name: me
    user:
      exec:
        command: login
contexts:
  - name: work
    context:
      cluster: work
      user: me
current-context: work
preferences: {}
`

func TestMergeOnlyAddsLines(t *testing.T) {
	path := existing(t, theirs)
	require.NoError(t, Merge(path, admin("https://old"), false))
	merged := read(t, path)
	for _, added := range []string{
		"  - name: prod\n    cluster:\n      server: https://old\n      certificate-authority-data: our-ca\n",
		"  - name: prod\n    user:\n      client-certificate-data: our-cert\n      client-key-data: our-key\n",
		"  - name: prod\n    context:\n      cluster: prod\n      user: prod\n",
	} {
		require.Contains(t, merged, added)
		merged = strings.Replace(merged, added, "", 1)
	}
	require.Equal(t, theirs, merged)
}

func TestMergeRefreshesItsOwnEntriesAndKeepsTheirNamespace(t *testing.T) {
	path := existing(t, theirs)
	require.NoError(t, Merge(path, admin("https://old"), false))
	edited := strings.Replace(read(t, path), "user: prod\n", "user: prod\n      namespace: vault\n", 1)
	require.NoError(t, os.WriteFile(path, []byte(edited), 0o600))
	require.NoError(t, Merge(path, admin("https://new"), false))
	require.Equal(t, strings.Replace(edited, "https://old", "https://new", 1), read(t, path))
}

func TestMergeStartsAFile(t *testing.T) {
	const asKubectlLeavesIt = "apiVersion: v1\nclusters: null\ncontexts: []\ncurrent-context: \"\"\nkind: Config\nusers:\n"
	paths := []string{filepath.Join(t.TempDir(), ".kube", "config"), existing(t, ""), existing(t, "# Nothing.\n"), existing(t, "{}"), existing(t, asKubectlLeavesIt)}
	for _, path := range paths {
		require.NoError(t, Merge(path, admin("https://a"), false))
		requireAdmin(t, admin("https://a"), path)
		require.NoFileExists(t, path+".lock")
	}
}

func TestMergeWritesThroughALink(t *testing.T) {
	target, link := existing(t, theirs), filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.Symlink(target, link))
	require.NoError(t, Merge(link, admin("https://a"), false))
	require.Contains(t, read(t, target), "our-key")
}

func TestMergeRefusesAndChangesNothing(t *testing.T) {
	const taken, broken = `already uses the name "prod" for another cluster`, "is not one kubeconfig"
	const ours = "clusters: [{name: prod, cluster: {certificate-authority-data: our-ca}}]\n"
	for text, message := range map[string]string{
		"clusters: [{name: prod, cluster: {certificate-authority-data: other}}]": taken,
		"users: [{name: prod, user: {token: canary}}]":                           taken,
		"contexts: [{name: prod, context: {cluster: work}}]":                     taken,
		ours + "contexts: [{name: work, context: {cluster: work, user: prod}}]":  taken,
		"users: canary":                   broken,
		"token: canary: x":                broken,
		"- a list":                        broken,
		"kind: Pod":                       broken,
		"kind: Config\n---\nkind: Config": broken,
		"users: &all []\nclusters: *all":  "uses YAML aliases",
	} {
		path := existing(t, text)
		err := Merge(path, admin("https://a"), false)
		require.ErrorContains(t, err, message, text)
		require.NotContains(t, err.Error(), "canary")
		require.Equal(t, text, read(t, path))
	}
}

func TestMergeReplacesWhenTold(t *testing.T) {
	path := existing(t, "users: [{name: prod, user: {token: old}}]")
	require.NoError(t, Merge(path, admin("https://a"), true))
	requireAdmin(t, admin("https://a"), path)
	require.NotContains(t, read(t, path), "token")
}

func TestMergeRespectsKubectlsLock(t *testing.T) {
	path := existing(t, theirs)
	require.NoError(t, os.WriteFile(path+".lock", nil, 0o600))
	require.ErrorContains(t, Merge(path, admin("https://a"), false), "another program is writing")
	require.FileExists(t, path+".lock")
}
