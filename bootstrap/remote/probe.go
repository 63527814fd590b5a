package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/loginfault"
)

// Login is a Host whose values are known.
type Login struct {
	Host                 string
	Port                 int
	User                 string
	HostKey              string
	PrivateKey, Password string
	// Proxy is the bastion, if there is one.
	Proxy *Login
}

// ErrHostKey is what Probe returns for a host that shows another key than the pinned one.
var ErrHostKey = errors.New("host key mismatch")

// AsHost returns the login as a step takes it.
func (l Login) AsHost() Host {
	host := Host{Endpoint: l.endpoint()}
	if l.Proxy != nil {
		host.Bastion = new(l.Proxy.endpoint())
	}
	return host
}

// A step's whole connection is a secret, so the credentials need no mark of their own.
func (l Login) endpoint() machine.Endpoint {
	given := func(value string) pulumi.StringInput {
		if value == "" {
			return nil
		}
		return pulumi.String(value)
	}
	return machine.Endpoint{
		Host: pulumi.String(l.Host), Port: pulumi.Int(cmp.Or(l.Port, 22)), User: given(l.User),
		HostKey: given(l.HostKey), PrivateKey: given(l.PrivateKey), Password: given(l.Password),
	}
}

// Resolve waits for the host's values. The login is zero where they stay unknown, as in a preview or after a failure.
func (h Host) Resolve(ctx *pulumi.Context) (Login, error) {
	result, err := internals.UnsafeAwaitOutput(ctx.Context(), h.connection().ToConnectionOutput())
	if err != nil || !result.Known {
		return Login{}, err
	}
	return loginOf(result.Value)
}

// loginOf reads a connection of the command plugin, whose fields have a Login's names.
func loginOf(connection any) (login Login, err error) {
	text, err := json.Marshal(connection)
	if err != nil {
		return login, err
	}
	err = json.Unmarshal(text, &login)
	return login, err
}

// String names the login as ssh would take it, and holds no credential.
func (l Login) String() string { return l.attempt().User + "@" + l.address() }

func (l Login) address() string { return net.JoinHostPort(l.Host, strconv.Itoa(cmp.Or(l.Port, 22))) }

func (l Login) attempt() loginfault.Attempt {
	return loginfault.Attempt{User: cmp.Or(l.User, "root"), HasKey: l.PrivateKey != "", HasPassword: l.Password != ""}
}

// Probe logs in and out again, and changes nothing. A step cannot carry on without its host, so this is how a program
// learns that a host is dead or has been reinstalled. It keeps trying for about as long as patience.
func (l Login) Probe(ctx context.Context, patience time.Duration) error {
	_, err := new(Gate).Visit(ctx, VisitArgs{Login: l, Patience: patience, IsStarting: true})
	return err
}

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

// logIn also returns the connection to the bastion, if there is one, and the key that the host has shown.
func (l Login) logIn(ctx context.Context) (client, bastion *ssh.Client, hostKey string, err error) {
	dial := (&net.Dialer{}).DialContext
	if l.Proxy != nil {
		if bastion, _, err = l.Proxy.connect(ctx, dial); err != nil {
			// Do not wrap the error: a changed key at the bastion must not look like one at the host.
			fault := loginfault.Fault{Kind: loginfault.Denied, Cause: err.Error(), Remedy: "Correct ssh.bastion.hostKey."}
			errors.As(err, &fault)
			fault.Cause = fmt.Sprintf("the bastion %s: %s", l.Proxy, fault.Cause)
			return nil, nil, "", fault
		}
		dial = bastion.DialContext
	}
	client, hostKey, err = l.connect(ctx, dial)
	return client, bastion, hostKey, err
}

// connect returns ErrHostKey or a loginfault.Fault.
func (l Login) connect(ctx context.Context, dial dialer) (*ssh.Client, string, error) {
	client, hostKey, err := l.handshake(ctx, dial)
	var disagreement *ssh.AlgorithmNegotiationError
	switch {
	case err == nil:
		return client, hostKey, nil
	case errors.Is(err, ErrHostKey):
		return nil, "", ErrHostKey
	case l.HostKey != "" && errors.As(err, &disagreement) && disagreement.What == "host key":
		return nil, "", fmt.Errorf("%w: its sshd offers no %s key", ErrHostKey, strings.Fields(l.HostKey)[0])
	}
	return nil, "", l.attempt().Explain(err.Error())
}

func (l Login) handshake(ctx context.Context, dial dialer) (_ *ssh.Client, hostKey string, _ error) {
	config, err := l.clientConfig(ctx, &hostKey)
	if err != nil {
		return nil, "", err
	}
	dialling, stop := context.WithTimeout(ctx, dialSeconds*time.Second)
	defer stop()
	link, err := dial(dialling, "tcp", l.address())
	if err != nil {
		return nil, "", err
	}
	context.AfterFunc(ctx, func() { _ = link.Close() })
	tooSlow := time.AfterFunc(3*dialSeconds*time.Second, func() { _ = link.Close() })
	connection, channels, requests, err := ssh.NewClientConn(link, l.address(), config)
	if !tooSlow.Stop() {
		return nil, "", context.DeadlineExceeded
	}
	if err != nil {
		return nil, "", err
	}
	return ssh.NewClient(connection, channels, requests), hostKey, nil
}

// pinnable are the kinds of host key that the command plugin can check. For RSA it would ask with SHA-1, which current servers decline.
var pinnable = []string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521}

// clientConfig offers what the command plugin would, and notes the host's key in shown.
func (l Login) clientConfig(ctx context.Context, shown *string) (*ssh.ClientConfig, error) {
	config := &ssh.ClientConfig{User: l.attempt().User, HostKeyAlgorithms: pinnable}
	var pinned ssh.PublicKey
	var err error
	if l.HostKey != "" {
		if pinned, _, _, _, err = ssh.ParseAuthorizedKey([]byte(l.HostKey)); err != nil {
			return nil, loginfault.Fault{Cause: "its host key cannot be read: " + err.Error()}
		}
		config.HostKeyAlgorithms = []string{pinned.Type()}
	}
	var first sync.Once
	config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if pinned != nil && !bytes.Equal(key.Marshal(), pinned.Marshal()) {
			return ErrHostKey
		}
		first.Do(func() { *shown = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) })
		return nil
	}
	config.Auth, err = l.credentials(ctx)
	return config, err
}

func (l Login) credentials(ctx context.Context) (methods []ssh.AuthMethod, _ error) {
	if l.PrivateKey != "" {
		signer, err := ssh.ParsePrivateKey([]byte(l.PrivateKey))
		if err != nil {
			return nil, err
		}
		methods = append(methods, ssh.PublicKeys(signer))
	}
	if l.Password != "" {
		methods = append(methods, ssh.Password(l.Password))
	}
	// The plugin opens the agent even where it has a key, and then never asks it.
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" {
		link, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
		if err != nil {
			return nil, fmt.Errorf("SSH_AUTH_SOCK: %w", err)
		}
		context.AfterFunc(ctx, func() { _ = link.Close() })
		if l.PrivateKey == "" {
			// An agent that cannot list its keys has none to offer.
			if signers, _ := agent.NewClient(link).Signers(); len(signers) > 0 {
				methods = append(methods, ssh.PublicKeys(signers...))
			}
		}
	}
	if len(methods) == 0 {
		// Some servers, such as Tailscale's, ask for none. So this fails only once a key is wanted.
		methods = append(methods, ssh.PublicKeysCallback(func() ([]ssh.Signer, error) { return nil, errors.New(loginfault.NoKey) }))
	}
	return methods, nil
}

// AwaitLogin returns something to depend on that waits, for at most the host's Patience, until its login works.
// Through a bastion the command plugin takes the first refused login for final, and sshd starts before cloud-init
// has added the key. It waits only where isNew turns out true, and leaves it to the step to report a failure.
func (h Host) AwaitLogin(ctx *pulumi.Context, isNew pulumi.BoolOutput) pulumi.ResourceArrayOutput {
	return pulumi.All(isNew, h.connection()).ApplyT(func(all []any) ([]pulumi.Resource, error) {
		if !all[0].(bool) || ctx.DryRun() || ctx.RunningWithMocks() {
			return nil, nil
		}
		login, err := loginOf(all[1])
		if err != nil {
			return nil, err
		}
		_ = login.Probe(ctx.Context(), h.Patience)
		return nil, nil
	}).(pulumi.ResourceArrayOutput)
}
