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
		Long: `Previews a refresh, which finds resources that were changed outside Pulumi; previews an update, which finds edits
that have not been applied; and runs keelson verify. It changes nothing, and shows no resource's values.

Exits with 1 if one of the three could not run, else with 3 if there is anything to report, else with 0.`,
		Example:           "  keelson drift --stack prod > drift.md",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return inScratch(cmd, func(dir string) error { return reportDrift(cmd, stack, dir) })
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
	// After an interrupt, the report would blame the stack for it.
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	switch _, err := io.WriteString(cmd.OutOrStdout(), drift.Markdown()); {
	case err != nil:
		return err
	case drift.Failed():
		return exitStatus(1)
	case drift.Found():
		return statusDrift
	}
	return nil
}
