package discover

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/installation"
	"github.com/keelson/keelson/internal/shell"
)

// readTimeout leaves time to type a password.
const readTimeout = 3 * time.Minute

// Server is reached as the operator's own ssh would reach it: with their config, their keys and their known hosts.
type Server struct {
	// Destination is [USER@]HOST[:PORT], where HOST may be an alias in ssh_config.
	Destination string
	// Options are as in ssh_config.
	Options []string
	// Unattended keeps ssh from asking for a password or about a host key.
	Unattended bool
}

// Login is a destination as ssh resolves it.
type Login struct {
	User, Host string
	Port       int
	// Jump is the jump host, if there is exactly one.
	Jump *Login
	// HasOtherProxy is set for a chain of jump hosts or a ProxyCommand, which a stack file cannot express.
	HasOtherProxy bool
}

var (
	destination = regexp.MustCompile(`^(ssh://)?([^\s@:/-][^\s:/]*@)?\w[\w.-]*(:\d+)?$`)
	withPort    = regexp.MustCompile(`:\d+$`)
)

func (s Server) ssh(ctx context.Context, stdin string, flags []string, remote ...string) (string, error) {
	args := slices.Clone(flags)
	for _, option := range s.Options {
		args = append(args, "-o", option)
	}
	if s.Unattended {
		args = append(args, "-oBatchMode=yes")
	}
	target := s.Destination
	if withPort.MatchString(target) {
		target = "ssh://" + strings.TrimPrefix(target, "ssh://")
	}
	command := exec.CommandContext(ctx, "ssh", slices.Concat(args, []string{"-oConnectTimeout=20", "--", target}, remote)...)
	var stderr bytes.Buffer
	command.Stdin, command.Stderr, command.WaitDelay = strings.NewReader(stdin), &stderr, time.Second
	stdout, err := command.Output()
	said := strings.TrimSpace(stderr.String())
	switch {
	case err == nil:
		return string(stdout), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("ssh is not on PATH; install OpenSSH's client")
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("it did not answer within %s", readTimeout)
	case strings.Contains(said, "sudo"):
		return "", fmt.Errorf("%s; log in as root, or as a user who may use sudo without a password", said)
	}
	return "", fmt.Errorf("%s; check that `ssh %s` logs in", strings.TrimSuffix(cmp.Or(said, err.Error()), "."), target)
}

// resolve reads the operator's ssh_config, without connecting.
func (s Server) resolve(ctx context.Context) (login Login, jump string, _ error) {
	listing, err := s.ssh(ctx, "", []string{"-G"})
	if err != nil {
		return login, "", err
	}
	values := map[string]string{}
	for line := range strings.Lines(listing) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		values[key] = value
	}
	login.User, login.Host = values["user"], values["hostname"]
	login.Port, _ = strconv.Atoi(values["port"]) // ssh has checked it.
	login.HasOtherProxy = values["proxycommand"] != "" || strings.Contains(values["proxyjump"], ",")
	// ssh prints an address in brackets.
	return login, strings.NewReplacer("[", "", "]", "").Replace(values["proxyjump"]), nil
}

func (s Server) login(ctx context.Context) (Login, error) {
	login, jump, err := s.resolve(ctx)
	if err != nil || jump == "" || login.HasOtherProxy {
		return login, err
	}
	bastion, further, err := Server{Destination: jump}.resolve(ctx)
	login.HasOtherProxy = further != "" || bastion.HasOtherProxy
	if !login.HasOtherProxy {
		login.Jump = &bastion
	}
	return login, err
}

// Read returns the server's K3s installation with the cluster's Nodes, and the login that reached it. It changes nothing on the server.
func (s Server) Read(ctx context.Context) (*installation.Installation, Login, error) {
	if !destination.MatchString(s.Destination) {
		return nil, Login{}, fmt.Errorf("--from: %q is not an SSH destination; write USER@HOST or USER@HOST:PORT", s.Destination)
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	login, err := s.login(ctx)
	if err != nil {
		return nil, login, fmt.Errorf("reading your SSH settings for %s: %w", s.Destination, err)
	}
	asRoot := "sudo -n bash -s"
	if login.User == "root" {
		asRoot = "bash -s"
	}
	found, err := installation.Read(func(dataDir string) (*installation.Installation, error) {
		// sudo's PATH need not have the folder that the installer uses.
		script := fmt.Sprintf("%s\nPATH=$PATH:/usr/local/bin READ_NODES=true READ_DATA_DIR=%s read_installation\n", installation.Source, shell.Quote(dataDir))
		// A terminal would echo the script, and port forwardings from the operator's ssh_config could fail the login.
		output, err := s.ssh(ctx, script, []string{"-T", "-oClearAllForwardings=yes", "-oRemoteCommand=none"}, asRoot)
		if err != nil {
			return nil, err
		}
		return installation.Parse(output)
	})
	if err != nil {
		return nil, login, fmt.Errorf("reading %s: %w", s.Destination, err)
	}
	return found, login, nil
}
