package remote

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"golang.org/x/crypto/ssh"
)

// Question is a read-only script that the program runs over SSH itself. Unlike a step, it leaves nothing in the state.
type Question struct {
	Host   Host
	Script Script
	// Subject and Timeout are as in StepArgs.
	Subject string
	Timeout time.Duration
	// Function names the script's function to run.
	Function string
	// Gate is optional, and as in StepArgs.
	Gate *Gate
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
	login, err := loginOf(all[0])
	if err != nil {
		return nil, err
	}

	// The script has a deadline of its own. This one is for a connection that hangs.
	ctx, cancel := context.WithTimeout(ctx, waitsPerStep*q.Timeout+5*time.Minute)
	defer cancel()
	client, err := cmp.Or(q.Gate, &Gate{}).dial(ctx, login)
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

// dial returns a connection that ends with the context.
func (g *Gate) dial(ctx context.Context, l Login) (client *ssh.Client, err error) {
	const patience = 30 * time.Second
	g.retry(ctx, patience, false, func() error {
		defer g.enter(ctx, l)()
		client, _, _, err = l.logIn(ctx)
		return err
	})
	return client, err
}
