package main

import (
	"cmp"
	"context"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/cmd/keelson/internal/nodessh"
	"github.com/keelson/keelson/cmd/keelson/internal/pulumicli"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// stackFlags gives a command pulumi's own two flags for choosing a stack.
func stackFlags(cmd *cobra.Command, stack *pulumicli.Stack) {
	cmd.Flags().StringVarP(&stack.Name, "stack", "s", "", "the stack's name (default: the one that pulumi has selected)")
	cmd.Flags().StringVarP(&stack.Dir, "cwd", "C", "", "the folder with Pulumi.yaml (default: the current one)")
	// These fail only for a flag that does not exist.
	_ = cmd.MarkFlagDirname("cwd")
	_ = cmd.RegisterFlagCompletionFunc("stack", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		names, _ := filepath.Glob(filepath.Join(stack.Dir, "Pulumi.*.yaml"))
		for i, file := range names {
			names[i] = config.StackName(file)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	})
}

// withOutputs reads a stack's outputs and calls read concurrently, because each call of pulumi is slow.
func withOutputs[T any](ctx context.Context, stack pulumicli.Stack, read func(context.Context) (T, error)) (outputs.Outputs, T, error) {
	var other T
	var otherErr error
	var reading sync.WaitGroup
	reading.Go(func() { other, otherErr = read(ctx) })
	out, err := stack.Outputs(ctx)
	reading.Wait()
	return out, other, cmp.Or(err, otherErr)
}

func readLogins(ctx context.Context, stack pulumicli.Stack) (outputs.Outputs, map[string]nodessh.Login, error) {
	out, keys, err := withOutputs(ctx, stack, stack.Keys)
	if err != nil {
		return out, nil, err
	}
	logins, err := nodessh.Logins(out, keys)
	return out, logins, err
}
