package plugin

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/keelson/keelson/internal/libvirturi"
	"github.com/keelson/keelson/internal/pluginkit"
)

type jumpHostState struct {
	Config
	Host    string `json:"host"`
	Port    int    `json:"port"`
	User    string `json:"user"`
	HostKey string `json:"hostKey"`
}

func jumpHosts() pluginkit.Type {
	return pluginkit.Resource[Config, jumpHostState]{
		Create: func(ctx context.Context, in Config) (string, jumpHostState, error) {
			state, err := resolveJumpHost(ctx, in)
			return "hypervisor", state, err
		},
		Update: func(ctx context.Context, _ string, _ jumpHostState, in Config) (jumpHostState, error) {
			return resolveJumpHost(ctx, in)
		},
	}
}

func resolveJumpHost(ctx context.Context, in Config) (jumpHostState, error) {
	state := jumpHostState{Config: in}
	uri, err := libvirturi.Parse(in.URI)
	if err != nil {
		return state, fmt.Errorf("the libvirt URI %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := exec.CommandContext(ctx, "ssh-add", "-l").Run(); err != nil {
		return state, fmt.Errorf("the guests are reached through %s with your SSH agent, which holds no key; "+
			"run ssh-add, or set ssh.bastion with a key of its own", uri.Host)
	}

	resolved, err := sshOutput(uri.SSH(ctx, []string{"-G"}), uri)
	if err != nil {
		return state, err
	}
	settings := map[string]string{}
	for line := range strings.Lines(resolved) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[name] = value
	}
	if settings["proxyjump"] != "" || settings["proxycommand"] != "" {
		return state, fmt.Errorf("%s is itself behind a jump host, and guests can be only one hop away; use a bridge, or set ssh.bastion", uri.Host)
	}
	state.Host, state.User = settings["hostname"], settings["user"]
	state.Port, err = strconv.Atoi(settings["port"])
	if err != nil {
		return state, fmt.Errorf("reading the port from `ssh -G %s`: %w", uri.Host, err)
	}

	// The host key can be trusted, because ssh has checked this connection against known_hosts.
	line, err := sshOutput(uri.SSH(ctx, nil, "cat", "/etc/ssh/ssh_host_ed25519_key.pub"), uri)
	if err != nil {
		return state, err
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return state, fmt.Errorf("reading the ed25519 host key of %s: %w", uri.Host, err)
	}
	state.HostKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	return state, nil
}

func sshOutput(command *exec.Cmd, uri libvirturi.URI) (string, error) {
	output, err := command.Output()
	if failure := (*exec.ExitError)(nil); errors.As(err, &failure) {
		return "", explainSSH(uri, string(failure.Stderr), err)
	}
	return string(output), err
}
