//go:build lab

package test

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

// TestCLIBehindABastion has the stack's own keys for node and bastion, and no agent to fall back on.
func TestCLIBehindABastion(t *testing.T) {
	takeLane(t)
	l := newLab(t, "examples/existing-ha.yaml")
	l.file.Set("nodes.server.count", nil)
	l.file.Set("nodes.worker", nil)
	l.file.Set("argocd", nil)
	l.file.Set("ssh.port", 2222)
	l.file.Set("ssh.privateKey", freshPrivateKey(t))
	l.file.Set("ssh.bastion", map[string]any{"host": "jump.example.com", "port": 2200, "user": "gate", "privateKey": freshPrivateKey(t)})
	l.boot()
	// The key folder's name has characters that are special to ssh or to a shell.
	const operator = `unset SSH_AUTH_SOCK; export XDG_RUNTIME_DIR="$HOME/it's 100%h"; mkdir -p "$XDG_RUNTIME_DIR"` + "\n"

	l.step("check --live logs in before anything is installed", func(t *testing.T, l *lab) {
		require.Regexp(t, `ok +ssh +server +admin@192.168.50.11 can log in and become root`, l.shell(operator+"keelson check --live Pulumi.test.yaml"))
		_, err := l.tryShell(operator + `mkdir other && sed 's/user: .\?admin.\?/user: nobody/' Pulumi.test.yaml >other/Pulumi.test.yaml
			keelson check --live other/Pulumi.test.yaml`)
		require.Regexp(t, `FAULT +ssh +server +cannot log in: it does not accept ssh.privateKey for the user nobody`, err)
		_, err = l.tryExec("keelson", "ssh", "server")
		require.ErrorContains(t, err, "no `pulumi up` has finished there")
	})
	l.up()

	l.step("ssh", func(t *testing.T, l *lab) {
		require.Equal(t, "admin\n-n from stdin", l.shell(operator+`echo from stdin | keelson ssh server 'id -un; printf "%s "' -n '; cat'`))
		_, err := l.tryShell(operator + "keelson ssh server -- exit 42")
		require.Equal(t, 42, exitCode(t, err))
		require.Empty(t, l.shell(operator+`ls -A "$XDG_RUNTIME_DIR"`), "keys were left behind")
		_, err = l.tryExec("keelson", "ssh", "sever")
		require.ErrorContains(t, err, `the stack has no node "sever"; it has server`)
		require.Regexp(t, "^server\n", l.exec("keelson", "__complete", "ssh", ""))
	})

	l.step("Ansible", func(t *testing.T, l *lab) {
		require.Contains(t, l.ansible(operator, "masters", "-m", "raw", "-a", "id -un"), "admin")
	})

	l.step("verify asks the API through the bastion", func(t *testing.T, l *lab) {
		require.Regexp(t, `(?s)is behind the bastion, and answers on server.*ok +node +server +Ready at v1`, l.shell(operator+"keelson verify"))
	})

	l.step("another host key is refused", func(t *testing.T, l *lab) {
		l.exec("keelson", "ssh", "server", "sudo sh -c 'rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh'")
		_, err := l.tryExec("keelson", "ssh", "server", "true")
		require.ErrorContains(t, err, "Host key verification failed")
		l.requireFaults(map[string]string{"ssh server": "the host key is not the pinned one", "api https://192.168.50.11:6443": "behind a bastion"})
	})
}

func freshPrivateKey(t *testing.T) string {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	return string(pem.EncodeToMemory(block))
}

func exitCode(t *testing.T, err error) int {
	t.Helper()
	if err == nil {
		return 0
	}
	ended, ok := errors.AsType[*exec.ExitError](err)
	require.True(t, ok, err)
	return ended.ExitCode()
}

func needTool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	require.NoError(t, err, "this test runs the real %s; .ci/tools/cli shows how to install it", name)
	return path
}

// ansible runs real Ansible, with the inventory script from `keelson inventory --help`.
func (l *lab) ansible(prelude string, args ...string) string {
	l.t.Helper()
	return l.shell(prelude+`printf '#!/bin/sh\nexec keelson inventory --stack test "$@"\n' >hosts && chmod +x hosts
		ANSIBLE_INVENTORY_UNPARSED_FAILED=true ANSIBLE_TIMEOUT=60 "$@" -i hosts </dev/null`, append([]string{needTool(l.t, "ansible")}, args...)...)
}

// faults runs `keelson verify`, and returns what each fault says, with its remedy, by "CHECK SUBJECT".
func (l *lab) faults() map[string]string {
	l.t.Helper()
	printed, err := l.tryExec("keelson", "verify", "--json")
	var answer struct {
		OK     bool
		Checks []check
	}
	require.NoError(l.t, json.Unmarshal([]byte(printed), &answer), err)
	faults := map[string]string{}
	for _, result := range answer.Checks {
		if result.Status == "fault" {
			require.NotEmpty(l.t, result.Remedy, result)
			faults[result.Check+" "+result.Subject] += result.Detail + " " + result.Remedy
		}
	}
	// A skipped check also fails the command, even without a fault.
	if len(faults) == 0 {
		for _, result := range answer.Checks {
			if result.Status == "skipped" {
				faults[result.Check+" "+result.Subject] += "skipped: " + result.Detail
			}
		}
	}
	require.Equal(l.t, len(faults) == 0, answer.OK)
	require.Equal(l.t, min(len(faults), 1), exitCode(l.t, err))
	return faults
}

// requireFaults checks that verify finds these faults, each matching its pattern, and no other.
func (l *lab) requireFaults(wanted map[string]string) {
	l.t.Helper()
	faults := l.faults()
	for key, pattern := range wanted {
		require.Regexp(l.t, pattern, faults[key], "%s, among %q", key, faults)
	}
	require.Len(l.t, faults, len(wanted))
}
