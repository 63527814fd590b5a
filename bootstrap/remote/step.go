// Package remote is the one way to run a script on a host.
package remote

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi-command/sdk/go/command/remote"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// StepArgs describes a script's life on a host.
type StepArgs struct {
	Host   Host
	Script Script
	// Subject is the node that the script's messages are about.
	Subject string
	// Create names the script's function that runs at first, and again after any change to the host or the script.
	// Delete names the one that undoes it. An empty one dials nobody; with neither, Host and Script may be zero.
	Create, Delete string
	// Triggers replace the step when they change: Delete runs, then Create.
	Triggers pulumi.Array
	// Once has only the triggers count as a change. They run the step with the host and the script of that day.
	Once bool
	// Timeout bounds each wait in the script.
	Timeout time.Duration
	// SecretResults keeps what the script reports encrypted.
	SecretResults bool

	unprivileged bool
}

// Step is a script that has run.
type Step struct {
	*remote.Command
	subject string
}

// waitsPerStep is how many full timeouts the longest script can spend and still be making progress.
const waitsPerStep = 5

// NewStep registers a step.
func NewStep(ctx *pulumi.Context, name string, args StepArgs, opts ...pulumi.ResourceOption) (*Step, error) {
	// By default Pulumi creates a replacement first, and the old Delete would undo the new Create.
	opts = append([]pulumi.ResourceOption{pulumi.DeleteBeforeReplace(true)}, opts...)
	if args.SecretResults {
		opts = append(opts, pulumi.AdditionalSecretOutputs([]string{"stdout", "stderr"}))
	}
	if args.Once {
		opts = append(opts, pulumi.IgnoreChanges([]string{"connection", "create", "stdin"}))
	}
	step, registered := &Step{subject: args.Subject}, make(chan error)
	// The state keeps each resource's stack trace, which would be half the size of most steps. A new goroutine has next to none.
	go func() {
		var err error
		step.Command, err = remote.NewCommand(ctx, name, args.command(), opts...)
		registered <- err
	}()
	if err := <-registered; err != nil {
		return nil, fmt.Errorf("registering %s: %w", name, err)
	}
	return step, nil
}

func (args StepArgs) command() *remote.CommandArgs {
	command := &remote.CommandArgs{
		Connection:             remote.ConnectionArgs{Host: pulumi.String("none")},
		Triggers:               args.Triggers,
		Logging:                remote.LoggingNone,
		AddPreviousOutputInEnv: pulumi.Bool(false),
	}
	if args.Create == "" && args.Delete == "" {
		return command
	}
	seconds := int(args.Timeout.Seconds())
	script := args.Script.With(Script{Values: pulumi.StringMap{
		"NODE":    pulumi.String(args.Subject),
		"TIMEOUT": pulumi.String(strconv.Itoa(seconds)),
	}})
	// The command line shows in errors and in the host's process list, so it holds nothing but the function's name.
	call := func(function string) pulumi.StringPtrInput {
		if function == "" {
			return nil
		}
		return pulumi.String(fmt.Sprintf("bash -s -- %s %d", function, waitsPerStep*seconds))
	}
	command.Connection, command.Stdin = args.Host.connection(), script.stdin(!args.unprivileged)
	command.Create, command.Delete = call(args.Create), call(args.Delete)
	return command
}

// Result returns what the script reported under a name.
func (s *Step) Result(name string) pulumi.StringOutput {
	return s.Stdout.ApplyT(func(stdout string) (string, error) {
		for line := range strings.Lines(stdout) {
			if value, ok := strings.CutPrefix(line, "keelson:"+name+"="); ok {
				return strings.TrimSpace(value), nil
			}
		}
		return "", fmt.Errorf("%s did not report its %s; check that the SSH login runs commands, with no ForceCommand", s.subject, name)
	}).(pulumi.StringOutput)
}

// Life identifies this step among its replacements.
func (s *Step) Life() pulumi.StringOutput { return s.ID().ToStringOutput() }
