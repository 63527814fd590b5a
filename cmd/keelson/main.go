// Command keelson holds the tools around a stack for which Pulumi has no command.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

func main() {
	os.Exit(run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// exitStatus is the error of a command that has already printed its result. It only sets the exit code.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintln(stderr, "error:", err)
	if _, isFailure := errors.AsType[failure](err); !isFailure {
		fmt.Fprintf(stderr, "See `%s --help`.\n", cmd.CommandPath())
	}
	return 1
}

// failure marks an error that is not a usage error, so that no pointer to --help follows it.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "keelson",
		Short: "Tools for a Keelson stack",
		Long: "Keelson takes a stack file to a K3s cluster. `pulumi up` builds and changes the cluster.\n" +
			"This command helps you write the stack file, reach the cluster and check it. It never changes a cluster.",
		Example: `  keelson init                       # write a first stack file
  keelson check Pulumi.prod.yaml     # validate it, before pulumi up
  keelson kubeconfig --merge         # give kubectl access, after pulumi up
  keelson verify                     # check the running cluster`,
		Version:       currentVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, cmd := range []*cobra.Command{
		newCheckCommand(), newDriftCommand(), newGraphCommand(), newInitCommand(), newInventoryCommand(),
		newKubeconfigCommand(), newReportCommand(), newSSHCommand(), newVerifyCommand(), newVersionCommand(),
	} {
		work := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := work(cmd, args); err != nil {
				return failure{err}
			}
			return nil
		}
		root.AddCommand(cmd)
	}
	return root
}

// noArguments replaces cobra.NoArgs, which calls a stray argument an unknown command.
func noArguments(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.Flags().Lookup("stack") != nil:
		return fmt.Errorf("%s takes no argument, but got %q; to choose a stack, use --stack", cmd.Name(), args[0])
	}
	return fmt.Errorf("%s takes no argument, but got %q", cmd.Name(), args[0])
}

func oneStackFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one stack file, as in: %s Pulumi.prod.yaml", cmd.CommandPath())
	}
	return nil
}

func completeFiles(extensions ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
}
