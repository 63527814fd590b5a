package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi-command/sdk/go/command/remote"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"golang.org/x/crypto/ssh"
)

// Question is a script that changes nothing, and whose answer holds only for the moment. Unlike a step it leaves nothing in the state.
type Question struct {
	Host   Host
	Script Script
	// Subject and Timeout are as in StepArgs.
	Subject string
	Timeout time.Duration
	// Function names the script's function to run.
	Function string
}

// Ask runs the question from the program itself, and returns what the script has reported. It blocks, so a preview must not call it.
func (q Question) Ask(ctx context.Context) (map[string]string, error) {
	seconds := int(q.Timeout.Seconds())
	script := q.Script.With(Script{Values: pulumi.StringMap{"NODE": pulumi.String(q.Subject), "TIMEOUT": pulumi.String(strconv.Itoa(seconds))}})
	inputs, err := internals.UnsafeAwaitOutput(ctx, pulumi.All(q.Host.connection(), script.stdin(launchSource)))
	if err != nil {
		return nil, err
	}
	if !inputs.Known {
		return nil, fmt.Errorf("the login of %s is not known; run pulumi up again, without --target or --exclude", q.Subject)
	}
	all := inputs.Value.([]any)
	var login Login
	connection, err := json.Marshal(all[0].(remote.Connection))
	if err := cmp.Or(err, json.Unmarshal(connection, &login)); err != nil {
		return nil, err
	}

	// The script has a deadline of its own. This one is for a connection that hangs.
	ctx, cancel := context.WithTimeout(ctx, waitsPerStep*q.Timeout+5*time.Minute)
	defer cancel()
	client, err := login.dialPatiently(ctx)
	if err != nil {
		return nil, fmt.Errorf("logging in to %s at %s: %w", q.Subject, login.Host, err)
	}
	session, err := client.NewSession()
	if err != nil {
		return nil, fmt.Errorf("logging in to %s at %s: %w", q.Subject, login.Host, err)
	}
	var stdout, stderr strings.Builder
	session.Stdin, session.Stdout, session.Stderr = strings.NewReader(all[1].(string)), &stdout, &stderr
	if err := session.Run(fmt.Sprintf("bash -s -- %s %d", q.Function, waitsPerStep*seconds)); err != nil {
		return nil, fmt.Errorf("running %s on %s: %w: %s", q.Function, q.Subject, err, strings.TrimSpace(stderr.String()))
	}
	return results(stdout.String()), nil
}

// dialPatiently returns a connection that ends with the context.
// Its longest pause outlasts ufw's limit on logins, which each try within 30 s would prolong.
func (l Login) dialPatiently(ctx context.Context) (client *ssh.Client, err error) {
	for _, pause := range []time.Duration{0, 2 * time.Second, 31 * time.Second, 10 * time.Second} {
		select {
		case <-ctx.Done():
			return nil, cmp.Or(err, ctx.Err())
		case <-time.After(pause):
		}
		if client, err = l.dialOnce(ctx); err == nil || errors.Is(err, ErrHostKey) {
			break
		}
	}
	return client, err
}

func (l Login) dialOnce(ctx context.Context) (client *ssh.Client, err error) {
	ctx, hangUp := context.WithCancel(ctx)
	handshake := time.AfterFunc(3*dialSeconds*time.Second, hangUp)
	defer func() {
		if handshake.Stop(); err != nil {
			hangUp()
		}
	}()
	dial := (&net.Dialer{Timeout: dialSeconds * time.Second}).DialContext
	if l.Proxy != nil {
		bastion, err := l.Proxy.connect(ctx, dial)
		if err != nil {
			return nil, errors.New("the bastion: " + err.Error())
		}
		dial = bastion.DialContext
	}
	return l.connect(ctx, dial)
}
