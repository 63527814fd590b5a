package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/pulumi/pulumi-command/sdk/go/command/remote"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/keelson/keelson/components/machine"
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

// Probe logs in and out again, and runs nothing. A step cannot carry on without its host, so this is how a program
// learns that a host is dead or has been reinstalled. It keeps trying for about as long as patience.
func (l Login) Probe(ctx context.Context, patience time.Duration) error {
	const pause = 3 * time.Second
	deadline := time.Now().Add(patience)
	for {
		err := l.logIn(ctx)
		if err == nil || errors.Is(err, ErrHostKey) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (l Login) logIn(ctx context.Context) error {
	// Ending the context closes every connection, which also ends a handshake that hangs.
	ctx, cancel := context.WithTimeout(ctx, 3*dialSeconds*time.Second)
	defer cancel()
	dial := (&net.Dialer{Timeout: dialSeconds * time.Second}).DialContext
	if l.Proxy != nil {
		bastion, err := l.Proxy.connect(ctx, dial)
		if err != nil {
			// Not wrapped: another key at the bastion says nothing of the host.
			return errors.New("the bastion: " + err.Error())
		}
		dial = bastion.DialContext
	}
	_, err := l.connect(ctx, dial)
	return err
}

func (l Login) connect(ctx context.Context, dial func(context.Context, string, string) (net.Conn, error)) (*ssh.Client, error) {
	config, err := l.clientConfig(ctx)
	if err != nil {
		return nil, err
	}
	address := net.JoinHostPort(l.Host, strconv.Itoa(cmp.Or(l.Port, 22)))
	link, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = link.Close() })
	connection, channels, requests, err := ssh.NewClientConn(link, address, config)
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(connection, channels, requests), nil
}

// clientConfig offers what the command plugin would.
func (l Login) clientConfig(ctx context.Context) (*ssh.ClientConfig, error) {
	config := &ssh.ClientConfig{User: cmp.Or(l.User, "root"), HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	if l.HostKey != "" {
		pinned, _, _, _, err := ssh.ParseAuthorizedKey([]byte(l.HostKey))
		if err != nil {
			return nil, err
		}
		config.HostKeyAlgorithms = []string{pinned.Type()}
		config.HostKeyCallback = func(_ string, _ net.Addr, shown ssh.PublicKey) error {
			if !bytes.Equal(shown.Marshal(), pinned.Marshal()) {
				return ErrHostKey
			}
			return nil
		}
	}
	if l.PrivateKey != "" {
		signer, err := ssh.ParsePrivateKey([]byte(l.PrivateKey))
		if err != nil {
			return nil, err
		}
		config.Auth = append(config.Auth, ssh.PublicKeys(signer))
	}
	if l.Password != "" {
		config.Auth = append(config.Auth, ssh.Password(l.Password))
	}
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" {
		link, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = link.Close() })
		config.Auth = append(config.Auth, ssh.PublicKeysCallback(agent.NewClient(link).Signers))
	}
	return config, nil
}

// AwaitLogin returns something to depend on that waits, for at most the host's Patience, until its login works.
// Through a bastion the command plugin takes the first refused login for final, and sshd starts before cloud-init
// has added the key. It waits only where isNew turns out true, and leaves it to the step to report a failure.
func (h Host) AwaitLogin(ctx *pulumi.Context, isNew pulumi.BoolOutput) pulumi.ResourceArrayOutput {
	return pulumi.All(isNew, h.connection()).ApplyT(func(all []any) ([]pulumi.Resource, error) {
		if !all[0].(bool) || ctx.DryRun() || ctx.RunningWithMocks() {
			return nil, nil
		}
		var login Login
		connection, err := json.Marshal(all[1].(remote.Connection))
		if err := cmp.Or(err, json.Unmarshal(connection, &login)); err != nil {
			return nil, err
		}
		_ = login.Probe(ctx.Context(), h.Patience)
		return nil, nil
	}).(pulumi.ResourceArrayOutput)
}
