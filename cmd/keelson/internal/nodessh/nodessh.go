// Package nodessh runs the operator's own ssh to a node: through its bastion, with the stack's key, trusting only the pinned host key.
package nodessh

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keelson/keelson/cmd/keelson/internal/privatefile"
	"github.com/keelson/keelson/internal/loginfault"
	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// Login is an SSH server and the credentials for it.
type Login struct {
	// Name stands for the host in ssh's messages.
	Name       string
	Host, User string
	Port       int
	// HostKey is empty for a host whose key the stack has not pinned yet. Any key is then accepted, and none is stored.
	HostKey string
	// IsUnpinned marks a host whose key the stack never learns. The operator's own known_hosts then holds it.
	IsUnpinned bool
	// PrivateKey is empty where the operator's agent holds the key.
	PrivateKey config.Secret
	Jump       *Login
}

// Keys are the private keys of a stack file, which are not outputs.
type Keys struct {
	Section config.SSH
	// Nodes holds the nodes' own keys, by name.
	Nodes map[string]config.Secret
}

// KeysOf returns the keys of a valid stack file.
func KeysOf(cfg *config.Config) Keys {
	keys := Keys{Section: cfg.SSH, Nodes: map[string]config.Secret{}}
	for _, node := range cfg.Nodes {
		keys.Nodes[node.Name] = node.SSH.PrivateKey
	}
	return keys
}

// Logins returns each node's login.
func Logins(out outputs.Outputs, keys Keys) (map[string]Login, error) {
	logins, section := map[string]Login{}, keys.Section
	for name, node := range out.Nodes {
		isPlain := node.Role == string(config.None)
		lacksKey := node.HostKey == "" || node.Bastion != nil && node.Bastion.HostKey == ""
		if node.SSHHost == "" || lacksKey && !isPlain {
			return nil, fmt.Errorf("the stack's outputs lack the address or the host key of %s; run `pulumi up` until it succeeds", name)
		}
		login := Login{Name: name, Host: node.SSHHost, Port: node.SSHPort, User: node.SSHUser, HostKey: node.HostKey, IsUnpinned: isPlain}
		login.PrivateKey = cmp.Or(keys.Nodes[name], section.PrivateKey)
		if node.Provider != string(config.ProviderExisting) {
			login.PrivateKey = cmp.Or(config.Secret(out.SSHPrivateKey), login.PrivateKey)
		}
		if b := node.Bastion; b != nil {
			login.Jump = &Login{Name: "bastion", Host: b.Host, Port: b.Port, User: b.User, HostKey: b.HostKey, IsUnpinned: b.HostKey == ""}
			if section.Bastion != nil {
				login.Jump.PrivateKey = cmp.Or(section.Bastion.PrivateKey, section.PrivateKey)
			}
		}
		logins[name] = login
	}
	return logins, nil
}

// Client starts ssh.
type Client struct {
	// Dir holds the keys, which ssh takes only from files. Each is named for its content.
	Dir string
	// Flags are added for the node and for its bastion.
	Flags []string
}

// unattended are the flags of a connection that asks nothing and does not hang.
var unattended = []string{
	"-T", "-oBatchMode=yes", "-oConnectTimeout=15", "-oServerAliveInterval=15", "-oLogLevel=ERROR", "-oRemoteCommand=none", "-oClearAllForwardings=yes",
}

// literal keeps ssh from expanding its tokens, such as %h.
func literal(text string) string { return strings.ReplaceAll(text, "%", "%%") }

// store writes a key to a file, and returns the path, quoted for an ssh option.
func (c Client) store(kind, content string) (string, error) {
	path := filepath.Join(c.Dir, fmt.Sprintf("%s-%.8x", kind, sha256.Sum256([]byte(content))))
	quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(literal(path)) + `"`
	// OpenSSH takes a key only with Unix line ends, the last one included.
	return quoted, privatefile.Write(path, []byte(strings.TrimSpace(strings.ReplaceAll(content, "\r\n", "\n"))+"\n"))
}

// Options returns ssh's flags for a login, all but its host, port and user.
func (c Client) Options(l Login) ([]string, error) {
	options := append(slices.Clone(c.Flags), "-oGlobalKnownHostsFile=/dev/null", "-oCheckHostIP=no", "-oUpdateHostKeys=no", "-oVerifyHostKeyDNS=no")
	switch {
	case l.IsUnpinned:
		options = append(slices.Clone(c.Flags), "-oStrictHostKeyChecking=accept-new")
	case l.HostKey == "":
		options = append(options, "-oStrictHostKeyChecking=accept-new", "-oUserKnownHostsFile=/dev/null")
	default:
		file, err := c.store("host", l.Name+" "+l.HostKey)
		if err != nil {
			return nil, err
		}
		options = append(options, "-oStrictHostKeyChecking=yes", "-oHostKeyAlias="+l.Name, "-oUserKnownHostsFile="+file)
	}
	if l.PrivateKey != "" {
		file, err := c.store("key", string(l.PrivateKey))
		if err != nil {
			return nil, err
		}
		options = append(options, "-oIdentitiesOnly=yes", "-oIdentityFile="+file)
	}
	if l.Jump != nil {
		args, err := c.args(*l.Jump)
		if err != nil {
			return nil, err
		}
		options = append(options, "-oProxyCommand=ssh -W '[%h]:%p' "+literal(shell.Join(args)))
	}
	return options, nil
}

func (c Client) args(l Login) ([]string, error) {
	options, err := c.Options(l)
	// No multiplexing: an existing master connection was not checked against this host key, and may lead to another network.
	return append(options, "-oControlPath=none", "-p", strconv.Itoa(l.Port), "-l", l.User, "--", l.Host), err
}

// Command returns the ssh that runs a remote command, or a shell if there is none. Flags apply to the node alone.
func (c Client) Command(ctx context.Context, l Login, flags []string, remote ...string) (*exec.Cmd, error) {
	args, err := c.args(l)
	if err != nil {
		return nil, fmt.Errorf("writing the SSH keys: %w", err)
	}
	command := exec.CommandContext(ctx, "ssh", slices.Concat(flags, args, remote)...)
	command.WaitDelay = time.Second
	return command, command.Err
}

var (
	// ErrNoLogin marks the failures of ssh itself, as opposed to those of a script.
	ErrNoLogin = errors.New("cannot log in")
	// ErrOtherHostKey comes with ErrNoLogin where a host is not the one that the stack knows.
	ErrOtherHostKey = errors.New("the host key is not the pinned one")
)

const (
	scriptTimeout = 2 * time.Minute
	// sshFailed is ssh's own exit status.
	sshFailed = 255
	// outputMark comes before a script's output, and after whatever the login shell prints, which need not end its line.
	outputMark = "keelson:output"
)

// RunAsRoot feeds a script to bash, and returns its standard output. A failed login holds a loginfault.Fault.
func (c Client) RunAsRoot(ctx context.Context, l Login, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, scriptTimeout)
	defer cancel()
	remote := "sudo -n bash -s"
	if l.User == "root" {
		remote = "bash -s"
	}
	c.Flags = slices.Concat(c.Flags, unattended)
	command, err := c.Command(ctx, l, nil, remote)
	if err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader("echo "+outputMark+"\n"+script), &stderr
	stdout, err := command.Output()
	greeting, output, hasRun := strings.Cut(string(stdout), outputMark+"\n")
	attempt, message := loginfault.Attempt{User: l.User, HasKey: l.PrivateKey != ""}, strings.TrimSpace(stderr.String())
	switch {
	case err == nil && hasRun:
		return output, nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("timed out after %s", scriptTimeout)
	case strings.Contains(message, "Host key verification failed"):
		return "", fmt.Errorf("%w: %w", ErrNoLogin, ErrOtherHostKey)
	case command.ProcessState.ExitCode() == sshFailed:
		fault := attempt.Explain(message)
		if l.Jump != nil && fault.Kind != loginfault.Unknown {
			// Only ssh's own message shows which of the two failed.
			fault.Cause += " (the node or its bastion; ssh says: " + message + ")"
		}
		return "", fmt.Errorf("%w: %w", ErrNoLogin, fault)
	case !hasRun:
		return "", attempt.ExplainSilence(greeting + " " + message)
	}
	return "", errors.New(cmp.Or(message, err.Error()))
}

// Describe splits a failure of RunAsRoot into what went wrong and the remedy. The remedy is empty if the cause is unknown.
func Describe(err error) (detail, remedy string) {
	var fault loginfault.Fault
	if !errors.As(err, &fault) {
		return err.Error(), ""
	}
	return strings.Replace(err.Error(), fault.Error(), fault.Cause, 1), fault.Remedy
}
