package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/kubeconfig"
	"github.com/keelson/keelson/stacks/outputs"
)

// stubStack puts a pulumi on PATH whose stack has one server. It returns a new home folder.
func stubStack(t *testing.T) (home string) {
	t.Helper()
	kubeconfigAt := func(server string) string {
		text, err := kubeconfig.Admin{Name: "prod", Cluster: kubeconfig.Cluster{Server: server}, User: kubeconfig.User{Key: "a2V5"}}.Text()
		require.NoError(t, err)
		return text
	}
	exported, err := json.Marshal(outputs.Outputs{
		SchemaVersion: outputs.SchemaVersion, Kubeconfig: kubeconfigAt("https://public"), PrivateKubeconfig: kubeconfigAt("https://private"),
		Nodes: map[string]outputs.Node{"one": {Role: "server", SSHHost: "192.0.2.1", HostKey: "ssh-ed25519 AAAA"}},
	})
	require.NoError(t, err)
	home = t.TempDir()
	const script = "#!/bin/sh\ncase $1 in stack) printf %s \"$OUTPUTS\" ;; config) echo {} ;; esac"
	require.NoError(t, os.WriteFile(filepath.Join(home, "pulumi"), []byte(script), 0o700))
	for name, value := range map[string]string{"OUTPUTS": string(exported), "PATH": home, "HOME": home, "XDG_RUNTIME_DIR": home, "KUBECONFIG": ""} {
		t.Setenv(name, value)
	}
	return home
}

func TestABareInventoryListsAllNodes(t *testing.T) {
	stubStack(t)
	status, bare, stderr := keelson(t, "", "inventory")
	require.Zero(t, status, stderr)
	var groups map[string]struct{ Hosts []string }
	require.NoError(t, json.Unmarshal([]byte(bare), &groups))
	require.Equal(t, []string{"one"}, groups["masters"].Hosts)
	_, listed, _ := keelson(t, "", "inventory", "--list")
	require.Equal(t, listed, bare)

	_, variables, _ := keelson(t, "", "inventory", "--host", "one")
	require.True(t, strings.HasPrefix(variables, "{\n  \"ansible_host\": \"192.0.2.1\""), variables)
	_, _, stderr = keelson(t, "", "inventory", "--host", "two")
	require.Equal(t, "error: the stack has no node \"two\"; it has one\n", stderr)
}

func TestAMissingFolderIsNamed(t *testing.T) {
	stubStack(t)
	_, _, stderr := keelson(t, "", "inventory", "--cwd", "missing")
	require.Equal(t, "error: --cwd: \"missing\" is not a folder; give the one with Pulumi.yaml\n", stderr)
}

func TestMergeSaysWhatTheUserMustKnow(t *testing.T) {
	home := stubStack(t)
	file, other := filepath.Join(home, ".kube", "config"), filepath.Join(home, "other")
	require.NoError(t, os.Mkdir(filepath.Dir(file), 0o700))
	require.NoError(t, os.WriteFile(file, []byte("# Mine.\n"), 0o600))

	t.Setenv("KUBECONFIG", other)
	status, stdout, stderr := keelson(t, "", "kubeconfig", "--merge")
	require.Zero(t, status, stderr)
	require.Equal(t, file+" has the context prod. Select it with: kubectl config use-context prod\n", stdout)
	require.Contains(t, stderr, "the previous file was saved as "+file+".backup-")
	require.Contains(t, stderr, "KUBECONFIG does not list "+file)
	require.Contains(t, readFile(t, file), "server: https://public")
	require.NoFileExists(t, other)

	t.Setenv("KUBECONFIG", other+":"+file)
	_, _, stderr = keelson(t, "", "kubeconfig", "--merge", "--private")
	require.Empty(t, stderr)
	require.Contains(t, readFile(t, file), "server: https://private")
}
