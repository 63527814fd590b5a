package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/cmd/keelson/internal/topology"
)

func newGraphCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "graph FILE",
		Short: "Draw a stack file's topology as Mermaid",
		Long: "Prints a Mermaid flowchart of a stack file's accounts, networks, peering, load balancers, nodes and disks. It works offline.\n" +
			"GitHub renders it in a code block marked mermaid.",
		Example:           "  keelson graph Pulumi.prod.yaml > prod.mmd",
		Args:              oneStackFile,
		ValidArgsFunction: completeFiles("yaml", "yml"),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, report := checkFile(args[0])
			if err := report.Err(); err != nil {
				return err
			}
			_, err := io.WriteString(cmd.OutOrStdout(), topology.Mermaid(cfg))
			return err
		},
	}
}
