package kubeconfigfile

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/keelson/keelson/internal/kubeconfig"
)

func admin(server string) Admin {
	cluster, user := api.NewCluster(), api.NewAuthInfo()
	cluster.Server, cluster.CertificateAuthorityData = server, []byte("our-ca")
	user.ClientCertificateData, user.ClientKeyData = []byte("our-cert"), []byte("our-key")
	user.ImpersonateUserExtra = nil // As in a file that was loaded.
	return Admin{Name: "prod", Cluster: cluster, User: user}
}

// readPrivate also requires that only the owner can read the file.
func readPrivate(t *testing.T, path string) string {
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
	found, err := Parse(readPrivate(t, path))
	require.NoError(t, err)
	require.Equal(t, wanted, found)
}

func requireOnlyFile(t *testing.T, path string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(filepath.Dir(path), "*"))
	require.NoError(t, err)
	require.Equal(t, []string{path}, files)
}

func existing(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func merge(t *testing.T, path, server string) (backup string) {
	t.Helper()
	backup, err := Merge(path, admin(server), false)
	require.NoError(t, err)
	return backup
}

func TestParseReadsWhatTheProgramWrites(t *testing.T) {
	text, err := kubeconfig.Admin{
		Name:    "prod",
		Cluster: kubeconfig.Cluster{Server: "https://a", CA: "b3VyLWNh", ProxyURL: "socks5://proxy:1080"},
		User:    kubeconfig.User{Certificate: "b3VyLWNlcnQ=", Key: "b3VyLWtleQ=="},
	}.Text()
	require.NoError(t, err)
	wanted := admin("https://a")
	wanted.Cluster.ProxyURL = "socks5://proxy:1080"
	requireAdmin(t, wanted, existing(t, text))

	for _, text := range []string{"", "users: canary"} {
		_, err := Parse(text)
		require.EqualError(t, err, "the stack's outputs have no kubeconfig; run `pulumi up` until it succeeds")
	}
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
	require.Equal(t, "mine", readPrivate(t, path))
	requireOnlyFile(t, path)
}

// theirs is in kubectl's format, with relative paths, a credential plugin and an extension.
const theirs = `apiVersion: v1
clusters:
- cluster:
    certificate-authority: ../certs/ca.crt
    extensions:
    - extension:
        provider: minikube.sigs.k8s.io
      name: cluster_info
    server: https://work
    tls-server-name: work.example.com
  name: work
contexts:
- context:
    cluster: work
    namespace: web
    user: me
  name: work
current-context: work
kind: Config
preferences:
  colors: true
users:
- name: me
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1
      args:
      - get-token
      command: ./bin/login
      env: null
      interactiveMode: Never
      provideClusterInfo: false
`

func TestMergeOnlyAddsLines(t *testing.T) {
	path := existing(t, theirs)
	require.NoError(t, os.Chmod(path, 0o644))
	require.Empty(t, merge(t, path, "https://old"))
	merged := readPrivate(t, path)
	for _, added := range []string{
		"- cluster:\n    certificate-authority-data: b3VyLWNh\n    server: https://old\n  name: prod\n",
		"- name: prod\n  user:\n    client-certificate-data: b3VyLWNlcnQ=\n    client-key-data: b3VyLWtleQ==\n",
		"- context:\n    cluster: prod\n    user: prod\n  name: prod\n",
	} {
		require.Contains(t, merged, added)
		merged = strings.Replace(merged, added, "", 1)
	}
	require.Equal(t, theirs, merged)
	requireOnlyFile(t, path)
}

func TestMergeRefreshesItsOwnEntriesAndKeepsTheirNamespace(t *testing.T) {
	path := existing(t, theirs)
	merge(t, path, "https://old")
	edited := strings.Replace(readPrivate(t, path), "    user: prod\n", "    namespace: vault\n    user: prod\n", 1)
	require.Contains(t, edited, "vault")
	require.NoError(t, os.WriteFile(path, []byte(edited), 0o600))
	merge(t, path, "https://new")
	require.Equal(t, strings.Replace(edited, "https://old", "https://new", 1), readPrivate(t, path))
}

func TestMergeBacksUpAFileWithComments(t *testing.T) {
	path := existing(t, "# First.\n"+theirs)
	first := merge(t, path, "https://a")
	require.Empty(t, merge(t, path, "https://b"))

	edited := "# Second.\n" + readPrivate(t, path)
	require.NoError(t, os.WriteFile(path, []byte(edited), 0o600))
	second := merge(t, path, "https://c")
	require.Equal(t, "# First.\n"+theirs, readPrivate(t, first))
	require.Equal(t, edited, readPrivate(t, second))
}

func TestMergeDoesNotEditThroughAnAlias(t *testing.T) {
	path := existing(t, `
clusters: [{name: prod, cluster: &same {server: "https://old", certificate-authority-data: b3VyLWNh}}, {name: other, cluster: *same}]
`)
	merge(t, path, "https://new")
	require.Contains(t, readPrivate(t, path), "server: https://old\n  name: other\n")
	requireAdmin(t, admin("https://new"), path)
}

func TestMergeStartsAFile(t *testing.T) {
	const asKubectlLeavesIt = "apiVersion: v1\nclusters: null\ncontexts: []\ncurrent-context: \"\"\nkind: Config\nusers:\n"
	paths := []string{filepath.Join(t.TempDir(), ".kube", "config"), existing(t, ""), existing(t, "# Nothing.\n"), existing(t, "{}"), existing(t, asKubectlLeavesIt)}
	for _, path := range paths {
		merge(t, path, "https://a")
		requireAdmin(t, admin("https://a"), path)
		require.NoFileExists(t, path+".lock")
	}
}

func TestMergeWritesThroughALink(t *testing.T) {
	target, link := existing(t, "# In Git.\n"), filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.Symlink(target, link))
	backup := merge(t, link, "https://a")
	requireAdmin(t, admin("https://a"), target)
	require.Equal(t, filepath.Dir(link), filepath.Dir(backup))
	requireOnlyFile(t, target)
	stillLinked, err := os.Readlink(link)
	require.NoError(t, err)
	require.Equal(t, target, stillLinked)
}

func TestMergeLeavesTheFilesOfKUBECONFIG(t *testing.T) {
	listed, path := existing(t, theirs), existing(t, "")
	t.Setenv("KUBECONFIG", listed+":"+path)
	merge(t, path, "https://a")
	require.Equal(t, theirs, readPrivate(t, listed))
	require.NotContains(t, readPrivate(t, path), "work")
}

func TestAFailedWriteLeavesTheFileWhole(t *testing.T) {
	path := existing(t, theirs)
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	// This process can now write only a part of the file, as on a full disk.
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 100, Max: limit.Max}))
	_, err := Merge(path, admin("https://a"), false)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.ErrorIs(t, err, syscall.EFBIG)
	require.Equal(t, theirs, readPrivate(t, path))
	requireOnlyFile(t, path)
}

func TestMergeRefusesAndChangesNothing(t *testing.T) {
	const taken, invalid = `already uses the name "prod" for another cluster`, "is not a valid kubeconfig"
	const ours = "clusters: [{name: prod, cluster: {certificate-authority-data: b3VyLWNh}}]\n"
	for text, message := range map[string]string{
		"clusters: [{name: prod, cluster: {certificate-authority-data: b3RoZXI=}}]": taken,
		"users: [{name: prod, user: {token: canary}}] # Mine.":                      taken,
		"contexts: [{name: prod, context: {cluster: work}}]":                        taken,
		ours + "contexts: [{name: work, context: {cluster: work, user: prod}}]":     taken,

		"users: canary":    invalid,
		"token: canary: x": invalid,
		"- a list":         invalid,
		"kind: Pod":        invalid,
		"users: [{name: a, user: {token: canary}}, {name: a}]": invalid,

		"kind: Config\n---\nkind: Config":                      "has several YAML documents",
		"users: [{name: a, user: {passkey: canary}}]":          `unknown field "users[0].user.passkey"`,
		"users: [{name: a, user: {token: canary}}]\nusers: []": `key "users" already set`,
	} {
		path := existing(t, text)
		_, err := Merge(path, admin("https://a"), false)
		require.ErrorContains(t, err, message, text)
		require.NotContains(t, err.Error(), "canary")
		require.Equal(t, text, readPrivate(t, path))
		requireOnlyFile(t, path)
	}
}

func TestMergeReplacesWhenTold(t *testing.T) {
	path := existing(t, "users: [{name: prod, user: {token: old}}]")
	_, err := Merge(path, admin("https://a"), true)
	require.NoError(t, err)
	requireAdmin(t, admin("https://a"), path)
}

func TestMergeRespectsKubectlsLock(t *testing.T) {
	path := existing(t, theirs)
	require.NoError(t, os.WriteFile(path+".lock", nil, 0o600))
	_, err := Merge(path, admin("https://a"), false)
	require.ErrorContains(t, err, "another program is writing")
	require.FileExists(t, path+".lock")
	require.Equal(t, theirs, readPrivate(t, path))
}
