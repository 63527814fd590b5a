package plugin

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/keelson/keelson/internal/libvirturi"
	"github.com/keelson/keelson/internal/pluginkit"
	"github.com/keelson/keelson/internal/shell"
)

// A remote hypervisor is reached with the operator's own ssh, as virsh reaches it. No Go library
// reads all of an SSH config, and this way a host that works in the terminal works here.

//go:embed connect.sh
var connectScript string

func sshCommand(ctx context.Context, uri libvirturi.URI, flags []string, remote ...string) *exec.Cmd {
	args := append([]string{"-T", "-e", "none"}, flags...)
	for _, option := range []string{
		"BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=15", "ServerAliveCountMax=8", "ClearAllForwardings=yes", "RemoteCommand=none",
	} {
		args = append(args, "-o", option)
	}
	for _, flag := range [][]string{{"-p", uri.Port}, {"-l", uri.User}, {"-i", uri.KeyFile}} {
		if flag[1] != "" {
			args = append(args, flag...)
		}
	}
	if uri.KnownHosts != "" {
		args = append(args, "-o", "UserKnownHostsFile="+strconv.Quote(uri.KnownHosts))
	}
	command := exec.CommandContext(ctx, "ssh", append(append(args, "--", uri.Host), remote...)...)
	command.WaitDelay = time.Second
	return command
}

func explainSSH(uri libvirturi.URI, stderr string, err error) error {
	return fmt.Errorf("%s; check that `ssh %s` logs in without a prompt, which needs the host in known_hosts, and that libvirt runs there",
		cmp.Or(strings.Join(strings.Fields(stderr), " "), err.Error()), uri.Host)
}

// dialSSH returns one end of a socket pair whose other end is ssh's standard input and output,
// so that each side sees at once when the other has gone.
func dialSSH(uri libvirturi.URI) (net.Conn, func(error) error, error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("making a socket for ssh: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "libvirt"), os.NewFile(uintptr(pair[1]), "ssh")
	defer ours.Close()
	defer theirs.Close()

	command := sshCommand(context.Background(), uri, nil, "sh", "-c", shell.Quote(connectScript), "sh", shell.Quote(uri.Socket))
	var stderr bytes.Buffer
	command.Stdin, command.Stdout, command.Stderr = theirs, theirs, &stderr
	if err := command.Start(); err != nil {
		return nil, nil, fmt.Errorf("%w; install an OpenSSH client", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	explain := func(err error) error {
		_ = command.Process.Kill()
		<-ended
		return explainSSH(uri, stderr.String(), err)
	}
	transport, err := net.FileConn(ours)
	return transport, explain, err
}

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
	if exec.CommandContext(ctx, "ssh-add", "-l").Run() != nil {
		return state, fmt.Errorf("the guests are reached through %s with your SSH agent, which holds no key; "+
			"run ssh-add, or set ssh.bastion with a key of its own", uri.Host)
	}

	resolved, err := sshOutput(sshCommand(ctx, uri, []string{"-G"}), uri)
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
	if state.Port, err = strconv.Atoi(settings["port"]); err != nil {
		return state, fmt.Errorf("reading the port from `ssh -G %s`: %w", uri.Host, err)
	}

	// It comes over a connection that ssh has checked against known_hosts.
	line, err := sshOutput(sshCommand(ctx, uri, nil, "cat", "/etc/ssh/ssh_host_ed25519_key.pub"), uri)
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
