package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/cmd/keelson/internal/report"
)

// statusLoss is not 2, with which Go ends a program that has crashed.
const statusLoss exitStatus = 3

func newReportCommand() *cobra.Command {
	var asFingerprint bool
	cmd := &cobra.Command{
		Use:   "report [FILE...]",
		Short: "Turn `pulumi preview --json` into a pull request's comment",
		Long: `Reads one preview from standard input, or one from each file, and prints Markdown: which machines are created,
destroyed or replaced, which settings change, and which nodes restart in what order. At the top it lists whatever
loses data or a public address, and then what is dangerous in other ways.

Exits with 1 if a preview failed, else with 3 if data or a public address is lost, else with 0: a caution is no loss.`,
		Example:           "  pulumi preview --json | keelson report\n  keelson report dev.json prod.json > comment.md",
		ValidArgsFunction: completeFiles("json"),
		RunE: func(cmd *cobra.Command, files []string) error {
			stacks, err := readPreviews(cmd.InOrStdin(), files)
			if err != nil {
				return err
			}
			text := report.Markdown(stacks)
			if asFingerprint {
				text = report.Fingerprint(stacks) + "\n"
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), text); err != nil {
				return err
			}
			switch {
			case slices.ContainsFunc(stacks, report.Stack.Failed):
				return exitStatus(1)
			case slices.ContainsFunc(stacks, report.Stack.Loses):
				return statusLoss
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asFingerprint, "fingerprint", false, "print only a hash of what changes, or \"none\"")
	return cmd
}

func readPreviews(stdin io.Reader, files []string) (stacks []report.Stack, _ error) {
	if len(files) == 0 {
		text, err := io.ReadAll(stdin)
		return []report.Stack{report.Read("unknown", text)}, err
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		stacks = append(stacks, report.Read(strings.TrimSuffix(filepath.Base(file), ".json"), text))
	}
	return stacks, nil
}
