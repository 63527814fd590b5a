package remote

import (
	"github.com/pulumi/pulumi-command/sdk/go/command/remote"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// The engine saves the whole state for each resource whose dependencies have changed, in a preview too.
// This file keeps them the same where what a step waits for differs from run to run.

// Turn returns something to depend on that waits for the step, and names it in the state only if it has not succeeded.
// The engine then skips whatever waited, also under --continue-on-error.
func (s *Step) Turn(ctx *pulumi.Context) pulumi.ResourceArrayOutput {
	return detached(ctx, s.Stdout).ApplyT(func(stdout any) []pulumi.Resource {
		if stdout == nil {
			return []pulumi.Resource{s.Command}
		}
		return nil
	}).(pulumi.ResourceArrayOutput)
}

// Fact is a Result that is no secret, and that likewise depends on the step only if that has not succeeded.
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
