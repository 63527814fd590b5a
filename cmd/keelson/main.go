// Command keelson does what Pulumi has no verb for.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func main() {
	if err := newRootCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "keelson",
		Short:         "Tools around a Keelson stack; `pulumi up` builds the cluster",
		SilenceErrors: true,
		// A command that got its arguments and then failed has no use for the usage text.
		PersistentPreRun: func(cmd *cobra.Command, _ []string) { cmd.SilenceUsage = true },
	}
	root.AddCommand(newCheckCommand())
	return root
}
