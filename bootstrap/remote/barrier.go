package remote

import (
	"fmt"
	"reflect"

	"github.com/pulumi/pulumi-command/sdk/go/command/remote"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// Barrier returns an output to depend on. It waits for the step, and fails unless the step has run with its current inputs.
// So nothing that waits for it goes ahead under --continue-on-error, or when --target has left the step out.
//
// The dependency is not recorded in the state. What a step waits for differs from run to run, and the engine saves the whole state
// for each resource whose dependencies have changed.
func (s *Step) Barrier(ctx *pulumi.Context) pulumi.ResourceArrayOutput {
	stored := []pulumi.Output{s.Triggers}
	wanted := []pulumi.Output{s.wantedTriggers}
	if s.wantedStdin != nil {
		stored = append(stored, s.Stdin)
		wanted = append(wanted, s.wantedStdin.ToStringPtrOutput())
	}
	return NewBarrier(ctx, s.name, s.Command, stored, wanted)
}

// NewBarrier is the Barrier of any resource that echoes its inputs: each of its stored outputs must equal the wanted one.
func NewBarrier(ctx *pulumi.Context, name string, resource pulumi.Resource, stored, wanted []pulumi.Output) pulumi.ResourceArrayOutput {
	check := func() error {
		if _, err := internals.UnsafeAwaitOutput(ctx.Context(), resource.URN()); err != nil || ctx.DryRun() {
			return err
		}
		for i := range stored {
			is, err := internals.UnsafeAwaitOutput(ctx.Context(), stored[i])
			if err != nil {
				return err
			}
			should, err := internals.UnsafeAwaitOutput(ctx.Context(), wanted[i])
			if err != nil {
				return err
			}
			if !is.Known || !should.Known || !isSame(is.Value, should.Value) {
				return fmt.Errorf("%s has failed or was left out, so the update stops here; run pulumi up again, without --target or --exclude", name)
			}
		}
		return nil
	}
	passed, resolve, reject := ctx.NewOutput()
	go func() {
		if err := check(); err != nil {
			reject(err)
		} else {
			resolve(true)
		}
	}()
	return passed.ApplyT(func(any) []pulumi.Resource { return nil }).(pulumi.ResourceArrayOutput)
}

// isSame compares lists by their text, as the engine hands an integer back as a float.
func isSame(stored, wanted any) bool {
	list, isList := wanted.([]any)
	if !isList {
		return reflect.DeepEqual(stored, wanted)
	}
	storedList, _ := stored.([]any)
	return reflect.DeepEqual(triggerTexts(storedList), triggerTexts(list))
}

// Turn is the former name of Barrier.
//
// Deprecated: use Barrier.
func (s *Step) Turn(ctx *pulumi.Context) pulumi.ResourceArrayOutput { return s.Barrier(ctx) }

// Fact is a Result without the secret flag. Once the step has succeeded, it also records no dependency on the step.
func (s *Step) Fact(ctx *pulumi.Context, name string) pulumi.StringOutput {
	result := pulumi.Unsecret(s.Result(name)).(pulumi.StringOutput)
	return detached(ctx, result).ApplyT(func(value any) pulumi.StringOutput {
		if value == nil {
			return result
		}
		return pulumi.String(value.(string)).ToStringOutput()
	}).(pulumi.StringOutput)
}

// detached resolves to an output's value without its dependencies, or to nil where that is unknown.
// The results of a step are unknown when it has failed, was skipped, or is only planned.
func detached(ctx *pulumi.Context, output pulumi.Output) pulumi.Output {
	value, resolve, _ := ctx.NewOutput()
	go func() {
		if result, err := internals.UnsafeAwaitOutput(ctx.Context(), output); err == nil && result.Known {
			resolve(result.Value)
		} else {
			resolve(nil)
		}
	}()
	return value
}

// Dependency makes a resource depend on all that a step on the host would.
func (h Host) Dependency() pulumi.ResourceOption {
	none := h.connection().ToConnectionOutput().ApplyT(func(remote.Connection) []pulumi.Resource { return nil })
	return pulumi.DependsOnInputs(none.(pulumi.ResourceArrayOutput))
}
