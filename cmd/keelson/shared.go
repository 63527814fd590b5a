package main

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/nodessh"
	"github.com/keelson/keelson/internal/pulumicli"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// stackFlags gives a command pulumi's own two flags for choosing a stack.
func stackFlags(cmd *cobra.Command, stack *pulumicli.Stack) {
	cmd.Flags().StringVarP(&stack.Name, "stack", "s", "", "the stack (default: the one that pulumi has selected)")
	cmd.Flags().StringVarP(&stack.Dir, "cwd", "C", "", "the project's folder (default: the current one)")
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

func completeFiles(extensions ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
}

// withOutputs reads something else of a stack at the same time as its outputs, as each call of pulumi takes a while.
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
	out, section, err := withOutputs(ctx, stack, stack.SSH)
	if err != nil {
		return out, nil, err
	}
	logins, err := nodessh.Logins(out, section)
	return out, logins, err
}

// inScratch lends a private folder for keys, in memory where the system offers that.
// Meanwhile a signal ends the command's context and not the process, so that the folder is deleted.
func inScratch(cmd *cobra.Command, work func(dir string) error) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	cmd.SetContext(ctx)
	dir, err := os.MkdirTemp(runtimeDir(), "keelson-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return work(dir)
}

// runtimeDir is empty where there is none. Under su, the variable may name another user's.
func runtimeDir() string {
	dir := os.Getenv("XDG_RUNTIME_DIR")
	if _, err := os.ReadDir(dir); err != nil {
		return ""
	}
	return dir
}

func printResults(cmd *cobra.Command, results checklist.List, asJSON bool) error {
	write := results.WriteTable
	if asJSON {
		write = results.WriteJSON
	}
	// After an interrupt, the results would blame the hosts for it.
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	if err := write(cmd.OutOrStdout()); err != nil || results.Count(checklist.Fault) == 0 {
		return err
	}
	return exitStatus(1)
}
