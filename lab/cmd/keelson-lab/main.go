// Command keelson-lab rehearses a stack file on one Linux machine, with no route out.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"

	"github.com/spf13/cobra"
)

const about = `Runs the unmodified program against hosts, networks and a hypervisor that exist only in the lab's own namespaces.
It needs root, and uses sudo to get it.

Environment:
  KEELSON_LAB_CACHE       where tools are kept (default: ~/.cache/keelson-lab)
  KEELSON_LAB_DIR         where the running lab is kept; labs with different folders do not see each other
  KEELSON_LAB_KUBELET     real, or reporting to start no container (default: real wherever that can run)
  KEELSON_LAB_DEBIAN      the Debian release of new hosts: 12 (default), 13, or 12,13 to alternate
  KEELSON_LAB_NETBOX      real, for NetBox itself in place of the stand-in
  KEELSON_LAB_INSTALL_SH  K3s's real install.sh, in place of the stand-in
  KEELSON_LAB_CHART       the folder of the real argo-cd chart
  KEELSON_LAB_IMAGE       a qcow2 image for libvirt guests
  KEELSON_LAB_PLUGINS     folders of official Pulumi plugins, separated by colons`

func main() {
	// Ignore Ctrl-C and wait for the child process, which gets it too and may want to finish a step.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	err := newRootCommand().Execute()
	if err == nil {
		return
	}
	// A program that ran attached to the terminal has already printed its error.
	if failure, ok := err.(*exec.ExitError); ok { //nolint:errorlint // A wrapped ExitError has not been printed.
		os.Exit(max(failure.ExitCode(), 1))
	}
	fmt.Fprintln(os.Stderr, "error:", err)
	os.Exit(1)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "keelson-lab", Short: "Rehearse a stack file on this machine", Long: about, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			cmd.SilenceUsage = true
			if cmd.RunE == nil || cmd.Parent() != cmd.Root() {
				return nil // Help and completion.
			}
			return becomeRoot()
		},
	}
	var asJSON bool
	preview := command("preview FILE", "Run `pulumi preview` without booting a host", cobra.ExactArgs(1),
		func(l *lab, args []string) error { return l.preview(args[0], asJSON) })
	preview.Flags().BoolVar(&asJSON, "json", false, "print the output of pulumi preview --json --show-sames")
	execute := command("exec -- CMD...", "Run a command inside the lab, in the project's folder", cobra.MinimumNArgs(1), (*lab).exec)
	execute.Flags().SetInterspersed(false)
	inside := command("inside ACTION [ARG...]", "", cobra.MinimumNArgs(1), (*lab).inside)
	inside.Hidden, inside.DisableFlagParsing = true, true
	var skipDestroy bool
	down := command("down", "Destroy the stack, and remove every trace of the lab", cobra.NoArgs,
		func(l *lab, _ []string) error { return l.down(skipDestroy) })
	down.Flags().BoolVar(&skipDestroy, "skip-destroy", false, "remove the lab without rehearsing pulumi destroy")
	root.AddCommand(withAt(preview), execute, inside, down,
		command("demo", "Bring up a small cluster, deploy a web server, and print its answer", cobra.NoArgs,
			func(l *lab, _ []string) error { return l.demo() }),
		withAt(command("up FILE", "Run `pulumi up`, and leave the cluster running; run it again to apply an edit", cobra.ExactArgs(1),
			func(l *lab, args []string) error { return l.enter("up", args[0]) })),
		withAt(command("open FILE", "Create the stack and its SSH keys, without starting any host", cobra.ExactArgs(1),
			func(l *lab, args []string) error { return l.enter("open", args[0]) })),
		withAt(command("boot FILE", "Start the hosts and services that the stack file expects, without running `pulumi up`", cobra.ExactArgs(1),
			func(l *lab, args []string) error { return l.enter("boot", args[0]) })),
		command("host off|on|cut|mend|wipe ADDRESS", "Power an existing host off or on, take its network link down (cut) or up (mend), or wipe its system disk", cobra.ExactArgs(2), (*lab).host),
		command("publish FILE.deb", "Offer a package to the hosts' apt, from the next up or boot on", cobra.ExactArgs(1), (*lab).publish),
		withAt(command("install", "Install the tools for any stack file; other commands install only what their file needs", cobra.NoArgs,
			func(l *lab, _ []string) error { return l.install(everything) })),
	)
	return root
}

func command(use, short string, args cobra.PositionalArgs, action func(*lab, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		l, err := openLab(cmd.Context())
		if err != nil {
			return err
		}
		if at := cmd.Flags().Lookup("at"); at != nil && at.Changed {
			if l.at = at.Value.String(); l.at == "" {
				return errors.New("--at is empty; name a commit, or leave it out")
			}
		}
		return action(l, args)
	}}
}

func withAt(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("at", "", "use the program of this `COMMIT`, with the checkout's stand-ins")
	return cmd
}

var errNoLab = errors.New("no lab is running; start one with `keelson-lab up FILE`")
