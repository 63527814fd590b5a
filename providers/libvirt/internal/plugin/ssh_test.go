package plugin

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/libvirturi"
)

// onPath puts scripts in the place of the operator's programs.
func onPath(t *testing.T, scripts map[string]string) {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700))
	}
	t.Setenv("PATH", dir)
}

func TestFailedLoginShowsWhatSSHSaid(t *testing.T) {
	h := &hypervisor{uri: libvirturi.URI{Host: "hv"}, name: "qemu+ssh://hv/system"}
	onPath(t, map[string]string{"ssh": "echo 'Host key verification failed.' >&2; exit 255"})
	_, _, err := h.connect(t.Context())
	assert.EqualError(t, err, "cannot reach qemu+ssh://hv/system: Host key verification failed.; "+
		"check that `ssh hv` logs in without a prompt, which needs the host in known_hosts, and that libvirt runs there")

	onPath(t, nil)
	_, _, err = h.connect(t.Context())
	assert.ErrorContains(t, err, "install an OpenSSH client")
}

func TestJumpHostFollowsTheSSHConfig(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	ssh := func(settings string) string {
		return `case "$*" in *" -G "*) printf 'user ops\nhostname 192.0.2.9\nport 2222\n` + settings + `';; *) echo "` + key + ` root@hv";; esac`
	}
	in := Config{URI: "qemu+ssh://hv/system"}

	onPath(t, map[string]string{"ssh": ssh(""), "ssh-add": "exit 0"})
	state, err := resolveJumpHost(t.Context(), in)
	require.NoError(t, err)
	assert.Equal(t, jumpHostState{Config: in, Host: "192.0.2.9", Port: 2222, User: "ops", HostKey: key}, state)

	onPath(t, map[string]string{"ssh": ssh(`proxyjump gate\n`), "ssh-add": "exit 0"})
	_, err = resolveJumpHost(t.Context(), in)
	assert.ErrorContains(t, err, "hv is itself behind a jump host")

	onPath(t, map[string]string{"ssh": ssh(""), "ssh-add": "exit 1"})
	_, err = resolveJumpHost(t.Context(), in)
	assert.ErrorContains(t, err, "your SSH agent, which holds no key; run ssh-add")
}
