// Package remote is the one way to run a script on a host.
package remote

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/pulumi/pulumi-command/sdk/go/command/remote"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// StepArgs describes when a script runs on a host.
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
	// Once makes only the Triggers count as a change. When they change, the step runs with the Host and Script of that update.
	Once bool
	// Timeout bounds each wait in the script.
	Timeout time.Duration
	// SecretResults keeps what the script reports encrypted.
	SecretResults bool
	// ShowsProgress has Pulumi show what the script passes to `progress`, while it runs. The rest of its standard error
	// is shown only if it fails. It has no effect with SecretResults.
	ShowsProgress bool
	// Public stores the script unencrypted, which takes a quarter less room. It must hold no secret.
	Public bool
	// After is optional. It passes when the step may start.
	After pulumi.ResourceArrayInput
	// Gate is optional. It holds the step back while its host would refuse another login.
	Gate *Gate

	unprivileged, isFirst bool
}

// launcher returns the shell that comes before the script, and runs it as root.
func (args StepArgs) launcher() string {
	switch {
	case args.unprivileged:
		return ""
	case args.isFirst:
		return sudoSource + launchSource
	}
	return launchSource
}

// Step is a script that has run.
type Step struct {
	*remote.Command
	name, subject string
	// wantedStdin is nil for a step that runs Once, whose stored script may be older.
	wantedStdin    pulumi.StringPtrInput
	wantedTriggers pulumi.ArrayOutput
}

// waitsPerStep is how many full timeouts the longest script can spend and still be making progress.
const waitsPerStep = 5

// NewStep registers a step.
func NewStep(ctx *pulumi.Context, name string, args StepArgs, opts ...pulumi.ResourceOption) (*Step, error) {
	// By default Pulumi creates a replacement first, and the old Delete would undo the new Create.
	opts = append([]pulumi.ResourceOption{pulumi.DeleteBeforeReplace(true)}, opts...)
	command := args.command()
	step := &Step{name: name, subject: args.Subject, wantedTriggers: args.Triggers.ToArrayOutput()}
	if args.SecretResults {
		opts = append(opts, pulumi.AdditionalSecretOutputs([]string{"stdout", "stderr"}))
	}
	if args.Once {
		opts = append(opts, pulumi.IgnoreChanges([]string{"connection", "create", "stdin", "logging"}))
	} else {
		step.wantedStdin = command.Stdin
	}
	first := []pulumi.Output{step.wantedTriggers}
	if args.After != nil {
		opts = append(opts, pulumi.DependsOnInputs(args.After))
		first = append(first, args.After.ToResourceArrayOutput())
	}
	gated := make(chan pulumi.Resource, 1)
	defer close(gated)
	if args.Gate != nil && args.Create != "" && !ctx.DryRun() {
		opts = append(opts, args.Gate.delay(ctx, args.Host, append(first, command.Stdin.ToStringPtrOutput()), gated))
	}
	registered := make(chan error)
	// The state keeps each resource's stack trace, which would be half the size of most steps. A new goroutine has next to none.
	go func() {
		var err error
		step.Command, err = remote.NewCommand(ctx, name, command, opts...)
		registered <- err
	}()
	if err := <-registered; err != nil {
		return nil, fmt.Errorf("registering %s: %w", name, err)
	}
	gated <- step.Command
	return step, nil
}

// Pause registers a step as the state holds it, except that it runs nothing, not even when it is deleted.
func Pause(ctx *pulumi.Context, name string, opts ...pulumi.ResourceOption) (*Step, error) {
	return NewStep(ctx, name, StepArgs{}, append(opts, pulumi.IgnoreChanges([]string{"connection", "stdin", "triggers", "logging"}))...)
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
	if args.ShowsProgress && !args.SecretResults {
		command.Logging = remote.LoggingStderr
		script.Values["STREAMS"] = pulumi.String("true")
	}
	// The command line shows in errors and in the host's process list, so it holds nothing but the function's name.
	call := func(function string) pulumi.StringPtrInput {
		if function == "" {
			return nil
		}
		return pulumi.String(fmt.Sprintf("bash -s -- %s %d", function, waitsPerStep*seconds))
	}
	protect := pulumi.ToSecret
	if args.Public {
		protect = func(text any) pulumi.Output { return pulumi.Unsecret(text.(pulumi.Output)) }
	}
	command.Connection = args.Host.connection()
	command.Stdin = protect(script.stdin(args.launcher())).(pulumi.StringOutput)
	command.Create, command.Delete = call(args.Create), call(args.Delete)
	return command
}

// Result returns what the script reported under a name.
func (s *Step) Result(name string) pulumi.StringOutput {
	return s.Stdout.ApplyT(func(stdout string) (string, error) {
		value, isReported := results(stdout)[name]
		if !isReported {
			return "", fmt.Errorf("%s did not report its %s: its step was left out by --target, or the SSH login runs no commands, as with ForceCommand", s.subject, name)
		}
		return value, nil
	}).(pulumi.StringOutput)
}

// ResultOr is a Result that the script may leave out.
func (s *Step) ResultOr(name, fallback string) pulumi.StringOutput {
	return s.Stdout.ApplyT(func(stdout string) string { return cmp.Or(results(stdout)[name], fallback) }).(pulumi.StringOutput)
}

// AwaitResults waits for the step, and returns all that it has reported. That is nothing where it has failed or is only planned.
func (s *Step) AwaitResults(ctx *pulumi.Context) map[string]string {
	result, _ := internals.UnsafeAwaitOutput(ctx.Context(), s.Stdout)
	stdout, _ := result.Value.(string)
	return results(stdout)
}

// InstanceID identifies this step among its replacements.
// In a preview the plugin makes an ID up for a new step, so this waits for the step's output, which is unknown then.
func (s *Step) InstanceID() pulumi.StringOutput {
	return pulumi.All(s.ID(), s.Stdout).ApplyT(func(all []any) string { return string(all[0].(pulumi.ID)) }).(pulumi.StringOutput)
}

// Life is the former name of InstanceID.
//
// Deprecated: use InstanceID.
func (s *Step) Life() pulumi.StringOutput { return s.InstanceID() }
