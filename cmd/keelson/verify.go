package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/cmd/keelson/internal/nodessh"
	"github.com/keelson/keelson/cmd/keelson/internal/pulumicli"
	"github.com/keelson/keelson/cmd/keelson/internal/verify"
)

func newVerifyCommand() *cobra.Command {
	var stack pulumicli.Stack
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the running cluster against the stack file",
		Long: `Logs in to each node over SSH, and queries the Kubernetes API. It compares each host with the stack file: K3s's settings,
files, sysctls, authorised keys, labels and taints. It also checks the nodes, etcd's members, snapshots, the network, data disks,
load balancers, add-ons, bootstrap secrets, root apps and certificates. It prints a remedy for each fault, and changes nothing.

Exits with 1 if it finds a fault or has to skip a check. Warnings alone give 0.`,
		Example:           "  keelson verify\n  keelson verify --stack prod --json | jq '.checks[] | select(.status != \"ok\")'",
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withKeyDir(cmd, func(dir string) error {
				results, err := verifyStack(cmd.Context(), stack, dir)
				if err != nil {
					return err
				}
				return printResults(cmd, results, asJSON)
			})
		},
	}
	stackFlags(cmd, &stack)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the results as JSON")
	return cmd
}

// verifyStack writes the SSH keys to dir, which the caller deletes.
func verifyStack(ctx context.Context, stack pulumicli.Stack, dir string) (checklist.List, error) {
	out, cfg, err := withOutputs(ctx, stack, stack.Config)
	if err != nil {
		return nil, err
	}
	return verify.Run(ctx, cfg, out, nodessh.Client{Dir: dir})
}

func printResults(cmd *cobra.Command, results checklist.List, asJSON bool) error {
	write := results.WriteTable
	if asJSON {
		write = results.WriteJSON
	}
	// After an interrupt, the results would show the cancelled checks as faults.
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	if err := write(cmd.OutOrStdout()); err != nil {
		return err
	}
	if !results.Passes() {
		return exitStatus(1)
	}
	return nil
}
