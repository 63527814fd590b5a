package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/cmd/keelson/internal/livecheck"
	"github.com/keelson/keelson/cmd/keelson/internal/pulumicli"
	"github.com/keelson/keelson/stacks/config"
)

func newCheckCommand() *cobra.Command {
	var live bool
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a stack file offline, as `pulumi preview` would",
		Long: `Validates a stack file without credentials or network, and lists its nodes. Encrypted values are not read.
It refuses a cluster on which no Argo CD pod could be scheduled, unless the stack's outputs show that Argo CD is installed.

With --live it also decrypts the secrets and checks what the first update needs: the providers' credentials,
the SSH key and logins, and that each root app's path exists in its Git repository. It changes nothing.

Exits with 1 if it finds a fault.`,
		Example:           "  keelson check Pulumi.dev.yaml\n  keelson check --live Pulumi.prod.yaml",
		Args:              oneStackFile,
		ValidArgsFunction: completeFiles("yaml", "yml"),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, report := checkFile(args[0])
			// Some faults apply only to a new cluster. Pulumi is asked about the stack only if the file has one of them.
			if strict := report.ForNewCluster(); len(strict.Faults) > len(report.Faults) {
				if !hasArgoCD(cmd.Context(), args[0]) {
					report = strict
					cmd.PrintErrln("note: this is checked as a new cluster, because `pulumi stack output` shows no Argo CD for its stack")
				}
			}
			for _, warning := range report.Warnings {
				cmd.PrintErrln("warning:", warning)
			}
			if err := report.Err(); err != nil {
				return err
			}
			if err := printNodes(cmd.OutOrStdout(), cfg); err != nil {
				return err
			}
			if !live {
				return nil
			}
			return checkLive(cmd, args[0])
		},
	}
	cmd.Flags().BoolVar(&live, "live", false, "also check credentials, SSH logins and Git repositories")
	return cmd
}

// checkFile validates a stack file. It starts with the size, because Pulumi cannot start the program with too large a config.
func checkFile(name string) (*config.Config, config.Report) {
	source, report := config.ReadSource(name)
	if report.Err() == nil {
		report = source.CheckSize()
	}
	if report.Err() != nil {
		return nil, report
	}
	return config.Load(source)
}

// hasArgoCD reports whether an update of the file's stack has installed Argo CD. A stack that cannot be read counts as new.
func hasArgoCD(ctx context.Context, file string) bool {
	out, err := pulumicli.Stack{Dir: filepath.Dir(file), Name: config.StackName(file)}.Outputs(ctx)
	return err == nil && out.ArgoCD != nil
}

func checkLive(cmd *cobra.Command, file string) error {
	cfg, err := pulumicli.LoadFile(cmd.Context(), file)
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout())
	return withKeyDir(cmd, func(dir string) error {
		results := livecheck.Run(cmd.Context(), cfg, dir)
		return printResults(cmd, results, false)
	})
}

func printNodes(out io.Writer, cfg *config.Config) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tROLE\tPROVIDER\tADDRESS\tCPUS\tMEMORY\tDISK")
	for _, node := range cfg.Machines() {
		address := "allocated"
		switch {
		case node.Address.IP.IsValid():
			address = node.Address.IP.String()
		case node.Address.DHCP:
			address = "dhcp"
		case node.Address.NetBox:
			address = "from NetBox"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			node.Name, node.Role, node.Provider, address, orDash(node.CPUs), orDash(node.Memory), orDash(node.Disk))
	}
	contents := "plain machines, and no cluster"
	if cfg.HasCluster() {
		contents = "K3s " + string(cfg.K3s.Version)
	}
	fmt.Fprintf(table, "\nThe stack file is valid: %s.\n", contents)
	return table.Flush()
}

func orDash[T any](value *T) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}
