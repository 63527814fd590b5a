// Package stackstate reads a stack's own state, which unlike its outputs is written at every step.
package stackstate

import (
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/urn"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Read returns the outputs of every resource. T must suit them all: a map, or a struct whose fields are untyped.
// Call it only for a stack that has a resource already: the engine cannot answer for an empty one.
func Read[T any](ctx *pulumi.Context) (map[urn.URN]T, error) {
	request := struct {
		StackName string `pulumi:"stackName"`
	}{fullName(ctx)}
	var answer struct {
		Resources map[string]struct {
			Outputs T `pulumi:"outputs"`
		} `pulumi:"outputs"`
	}
	if err := invoke(ctx, "pulumi:pulumi:readStackResourceOutputs", request, &answer); err != nil {
		return nil, fmt.Errorf("reading the stack's state: %w", err)
	}
	outputs := make(map[urn.URN]T, len(answer.Resources))
	for key, resource := range answer.Resources {
		outputs[urn.URN(key)] = resource.Outputs
	}
	return outputs, nil
}

// Outputs returns what the stack has last exported, with its secrets in the clear; nothing, for a new stack.
// A StackReference would store a copy that is always one update behind, which every refresh then reports as drift.
func Outputs(ctx *pulumi.Context) (map[string]any, error) {
	request := struct {
		Name string `pulumi:"name"`
	}{fullName(ctx)}
	var answer struct {
		Outputs map[string]any `pulumi:"outputs"`
	}
	if err := invoke(ctx, "pulumi:pulumi:readStackOutputs", request, &answer); err != nil {
		return nil, fmt.Errorf("reading the stack's last outputs: %w", err)
	}
	return answer.Outputs, nil
}

// invoke retries a read that races with the engine's own write: the file backend rewrites a checkpoint's attributes in place.
func invoke(ctx *pulumi.Context, function string, request, answer any) (err error) {
	const attempts, pause = 25, 200 * time.Millisecond
	for range attempts {
		_, err = ctx.InvokePackageRaw(function, request, answer, "")
		if err == nil || !strings.Contains(err.Error(), "EOF") {
			break
		}
		time.Sleep(pause)
	}
	return err
}

func fullName(ctx *pulumi.Context) string {
	return ctx.Organization() + "/" + ctx.Project() + "/" + ctx.Stack()
}
