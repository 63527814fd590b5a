package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/cmd/keelson/internal/pulumicli"
	"github.com/keelson/keelson/cmd/keelson/internal/report"
)

const statusDrift exitStatus = 3

func newDriftCommand() *cobra.Command {
	var stack pulumicli.Stack
	cmd := &cobra.Command{
		Use:   "drift",
		Short: "Report in Markdown how the stack differs from its stack file",
		Long: `Looks for drift in three ways, and prints one Markdown report:

  - a preview of pulumi refresh finds resources that were changed outside Pulumi
  - pulumi preview finds edits of the stack file that have not been applied
  - keelson verify finds faults on the hosts and in the cluster

It changes nothing, and the report shows no resource's values.

Exits with 0 if there is nothing to report, with 3 if there is, and with 1 if one of the three could not run.`,
		Example:           "  keelson drift --stack prod > drift.md",
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withKeyDir(cmd, func(dir string) error { return reportDrift(cmd, stack, dir) })
		},
	}
	stackFlags(cmd, &stack)
	return cmd
}

func reportDrift(cmd *cobra.Command, stack pulumicli.Stack, dir string) error {
	var drift report.Drift
	drift.AddRefresh(stack.PreviewRefresh(cmd.Context()))
	drift.AddPreview(stack.Preview(cmd.Context()))
	drift.AddChecks(verifyStack(cmd.Context(), stack, dir))
	// After an interrupt, the report would show the cancelled checks as faults.
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	if _, err := io.WriteString(cmd.OutOrStdout(), drift.Markdown()); err != nil {
		return err
	}
	switch {
	case drift.Failed():
		return exitStatus(1)
	case drift.Found():
		return statusDrift
	}
	return nil
}
