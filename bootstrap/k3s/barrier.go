package k3s

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/keelson/keelson/bootstrap/remote"
)

// This file holds the ways in which the builder waits for steps and their results.

// barrier is an output to depend on. It resolves ("passes") once some steps have succeeded, and fails if one has not.
type barrier = pulumi.ResourceArrayOutput

func allOf(barriers ...barrier) barrier {
	outputs := make([]any, len(barriers))
	for i, b := range barriers {
		outputs[i] = b
	}
	return pulumi.All(outputs...).ApplyT(func([]any) []pulumi.Resource { return nil }).(barrier)
}

// await returns an output's value, or the zero value where a preview does not know it.
func await[T any](ctx *pulumi.Context, output pulumi.Output) (T, error) {
	result, err := internals.UnsafeAwaitOutput(ctx.Context(), output)
	value, _ := result.Value.(T)
	return value, err
}

// inBackground returns the output of work that waits for earlier steps, and so must not hold up the registration of others.
// Unlike an Apply, the work also runs in a preview that does not know those steps' results.
func inBackground[T any](ctx *pulumi.Context, work func() (T, error)) pulumi.Output {
	output, resolve, reject := ctx.NewOutput()
	go func() {
		if value, err := work(); err != nil {
			reject(err)
		} else {
			resolve(value)
		}
	}()
	return output
}

// later calls register once a barrier has passed. The barrier that it returns passes when the one from register does.
func (b *builder) later(after barrier, register func() (barrier, error)) barrier {
	passed := inBackground(b.ctx, func() (bool, error) {
		if _, err := await[any](b.ctx, after); err != nil {
			return false, err
		}
		done, err := register()
		if err != nil {
			return false, err
		}
		_, err = await[any](b.ctx, done)
		return true, err
	})
	return passed.ApplyT(func(any) []pulumi.Resource { return nil }).(barrier)
}

// resultOf waits for a step that has passed its barrier, and so cannot fail. It is empty where a preview does not know it.
func (b *builder) resultOf(step *remote.Step, name string) string {
	if step == nil {
		return ""
	}
	value, _ := await[string](b.ctx, step.ResultOr(name, ""))
	return value
}
