package nodessh

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

func TestLoginsUseTheKeysThatTheProgramDoes(t *testing.T) {
	node := func(provider string) outputs.Node {
		return outputs.Node{Provider: provider, SSHHost: "host", HostKey: "pinned", Bastion: &outputs.Bastion{HostKey: "pinned"}}
	}
	for name, test := range map[string]struct {
		generated               string
		section                 config.SSH
		own                     map[string]config.Secret
		created, existing, jump config.Secret
	}{
		"the agent":                 {},
		"a key made for the stack":  {generated: "made", created: "made"},
		"a hypervisor as jump host": {section: config.SSH{PrivateKey: "given"}, created: "given", existing: "given"},
		"a bastion":                 {section: config.SSH{PrivateKey: "given", Bastion: &config.Bastion{}}, created: "given", existing: "given", jump: "given"},
		"a node with its key": {section: config.SSH{PrivateKey: "given", Bastion: &config.Bastion{}}, own: map[string]config.Secret{"existing": "own"},
			created: "given", existing: "own", jump: "given"},
		"a bastion with its key": {section: config.SSH{Bastion: &config.Bastion{PrivateKey: "own"}}, jump: "own"},
	} {
		out := outputs.Outputs{SSHPrivateKey: test.generated, Nodes: map[string]outputs.Node{"created": node("oci"), "existing": node("existing")}}
		logins, err := Logins(out, Keys{Section: test.section, Nodes: test.own})
		require.NoError(t, err)
		require.Equal(t, []config.Secret{test.created, test.existing, test.jump},
			[]config.Secret{logins["created"].PrivateKey, logins["existing"].PrivateKey, logins["created"].Jump.PrivateKey}, name)
	}
}

func TestLoginsRefuseANodeWithoutAPinnedKey(t *testing.T) {
	for _, node := range []outputs.Node{{SSHHost: "host"}, {SSHHost: "host", HostKey: "pinned", Bastion: &outputs.Bastion{}}} {
		_, err := Logins(outputs.Outputs{Nodes: map[string]outputs.Node{"a": node}}, Keys{})
		require.ErrorContains(t, err, "lack the address or the host key of a")
	}
}

func TestOnlyTheScriptsOwnOutputIsReturned(t *testing.T) {
	run := func(loginShell string) (string, error) {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "ssh"), []byte("#!/bin/sh\n"+loginShell), 0o700))
		t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
		return Client{Dir: dir}.RunAsRoot(t.Context(), Login{User: "ops"}, "echo service active")
	}
	output, err := run("printf hello; exec bash -s")
	require.NoError(t, err)
	require.Equal(t, "service active\n", output)

	_, err = run("echo service active")
	require.ErrorContains(t, err, "the login of ops runs no commands")
}
