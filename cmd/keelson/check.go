package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/stacks/config"
)

func newCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a stack file offline, as `pulumi preview` would",
		Long: "Validates a stack file without credentials or network, and lists its nodes.\n" +
			"Encrypted values are not read. Exits with 1 if the file has a fault.",
		Example: "  keelson check Pulumi.dev.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, report := config.LoadFile(args[0])
			for _, warning := range report.Warnings {
				cmd.PrintErrln("warning:", warning)
			}
			if err := report.Err(); err != nil {
				return err
			}
			return printNodes(cmd.OutOrStdout(), cfg)
		},
	}
}

func printNodes(out io.Writer, cfg *config.Config) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tROLE\tPROVIDER\tADDRESS\tCPUS\tMEMORY\tDISK")
	for _, node := range cfg.Nodes {
		address := "allocated"
		if node.Address.IP.IsValid() {
			address = node.Address.IP.String()
		} else if node.Address.DHCP {
			address = "dhcp"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			node.Name, node.Role, node.Provider, address, orDash(node.CPUs), orDash(node.Memory), orDash(node.Disk))
	}
	fmt.Fprintf(table, "\nThe stack file is valid: K3s %s.\n", cfg.K3s.Version)
	return table.Flush()
}

func orDash[T any](value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}
