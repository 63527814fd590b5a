// Command pulumi-resource-command stands in for pulumi-command 1.2.1. It uses real SSH, and has that plugin's lifecycle.
// Like that plugin, it streams output as status lines, and its errors hold the whole command and all of its output.
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/keelson/keelson/internal/pluginkit"
)

type inputs struct {
	Connection             connection        `json:"connection"`
	Create                 *string           `json:"create,omitempty"`
	Update                 *string           `json:"update,omitempty"`
	Delete                 *string           `json:"delete,omitempty"`
	Stdin                  *string           `json:"stdin,omitempty"`
	Triggers               []any             `json:"triggers,omitempty"`
	Environment            map[string]string `json:"environment,omitempty"`
	Logging                string            `json:"logging,omitempty"`
	AddPreviousOutputInEnv *bool             `json:"addPreviousOutputInEnv,omitempty"`
}

type state struct {
	inputs
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
}

var remoteCommand = pluginkit.Resource[inputs, state]{
	// A change to one element of the list replaces the resource only because the SDK sets replaceOnChanges.
	Replaces: []string{"triggers"},
	// As in the real plugin, the ID in a preview differs from the ID in the update.
	PreviewID: randomID,
	Create: func(ctx context.Context, in inputs) (string, state, error) {
		s := state{inputs: in}
		err := s.run(ctx, in.Create)
		return randomID(ctx), s, err
	},
	Update: func(ctx context.Context, _ string, s state, in inputs) (state, error) {
		s.inputs = in
		err := s.run(ctx, cmp.Or(in.Update, in.Create))
		return s, err
	},
	Delete: func(ctx context.Context, _ string, s state) error { return s.run(ctx, s.Delete) },
}

func randomID(ctx context.Context) string {
	return pluginkit.Name(ctx) + strings.ToLower(rand.Text()[:8])
}

func main() {
	plugin := pluginkit.Plugin[struct{}]{Version: "1.2.1", Resources: func(struct{}) (map[string]pluginkit.Type, error) {
		return map[string]pluginkit.Type{"command:remote:Command": remoteCommand, "command:local:Command": localCommand}, nil
	}}
	if err := plugin.Serve(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// Like the real plugin, run has no timeout once it is connected, and leaves its connection open until the process ends.
func (s *state) run(ctx context.Context, command *string) error {
	if command == nil {
		return nil
	}
	client, err := s.Connection.dial(ctx)
	if err != nil {
		return err
	}
	session, err := client.NewSession()
	if err != nil {
		return err
	}
	for name, value := range s.Environment {
		if err := session.Setenv(name, value); err != nil {
			return fmt.Errorf("sshd does not accept the variable %s: %w", name, err)
		}
	}
	for name, value := range map[string]string{"PULUMI_COMMAND_STDOUT": s.Stdout, "PULUMI_COMMAND_STDERR": s.Stderr} {
		if value != "" && *cmp.Or(s.AddPreviousOutputInEnv, new(true)) && session.Setenv(name, value) != nil {
			pluginkit.Warn(ctx, "sshd does not accept the variable %s", name)
		}
	}

	var stdout, stderr bytes.Buffer
	var both lockedBuffer
	session.Stdin = strings.NewReader(*cmp.Or(s.Stdin, new("")))
	status, endStatus := statusLines(ctx)
	logged := func(stream string) io.Writer {
		if strings.Contains(strings.ToLower(cmp.Or(s.Logging, "stdoutAndStderr")), stream) {
			return status
		}
		return io.Discard
	}
	session.Stdout, session.Stderr = io.MultiWriter(&stdout, &both, logged("stdout")), io.MultiWriter(&stderr, &both, logged("stderr"))
	err = session.Run(*command)
	endStatus()
	if err != nil {
		return fmt.Errorf("%w: running %q:\n%s", err, *command, both.text.String())
	}
	s.Stdout, s.Stderr = strings.TrimSuffix(stdout.String(), "\n"), strings.TrimSuffix(stderr.String(), "\n")
	return nil
}

// statusLines shows each line as the resource's status while the command runs. The lines do not appear in the final diagnostics.
func statusLines(ctx context.Context) (_ io.Writer, end func()) {
	reader, writer := io.Pipe()
	var logging sync.WaitGroup
	logging.Go(func() {
		for lines := bufio.NewScanner(reader); lines.Scan(); {
			pluginkit.Progress(ctx, "%s", lines.Text())
		}
	})
	return writer, func() {
		_ = writer.Close() // A pipe's Close cannot fail.
		logging.Wait()
	}
}

type lockedBuffer struct {
	lock sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.lock.Lock()
	defer b.lock.Unlock()
	return b.text.Write(data)
}
