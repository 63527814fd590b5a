package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/cmd/keelson/internal/nodessh"
	"github.com/keelson/keelson/cmd/keelson/internal/pulumicli"
	"github.com/keelson/keelson/internal/sorted"
)

func newSSHCommand() *cobra.Command {
	var stack pulumicli.Stack
	var terminal bool
	var options []string
	cmd := &cobra.Command{
		Use:   "ssh [flags] NODE [COMMAND...]",
		Short: "Log in to a node, or run a command there",
		Long: `Runs your ssh with the node's address, bastion and pinned host key, and with the stack's key if it has one.
Everything after NODE goes to the node's shell, as with ssh. Exits as the command does.`,
		Example: `  keelson ssh server
  keelson ssh --stack prod worker-1 sudo journalctl -u k3s-agent -n 50
  keelson ssh -o 'LocalForward 6443 127.0.0.1:6443' server`,
		Args: cobra.MinimumNArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			out, _ := stack.Outputs(cmd.Context())
			return sorted.Keys(out.Nodes), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			_, logins, err := readLogins(cmd.Context(), stack)
			if err != nil {
				return err
			}
			login, err := pick(logins, args[0])
			if err != nil {
				return err
			}
			var flags []string
			if terminal {
				flags = append(flags, "-t")
			}
			for _, option := range options {
				flags = append(flags, "-o", option)
			}
			return inScratch(cmd, func(dir string) error { return attach(cmd, nodessh.Client{Dir: dir}, login, flags, args[1:]) })
		},
	}
	stackFlags(cmd, &stack)
	cmd.Flags().BoolVarP(&terminal, "tty", "t", false, "give the command a terminal")
	cmd.Flags().StringArrayVarP(&options, "option", "o", nil, "an option for ssh, as in ssh_config")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func pick[V any](nodes map[string]V, name string) (V, error) {
	node, ok := nodes[name]
	if !ok {
		return node, fmt.Errorf("the stack has no node %q; it has %s", name, strings.Join(sorted.Keys(nodes), ", "))
	}
	return node, nil
}

func attach(cmd *cobra.Command, client nodessh.Client, login nodessh.Login, flags, remote []string) error {
	if len(remote) > 0 && remote[0] == "--" {
		remote = remote[1:]
	}
	ssh, err := client.Command(cmd.Context(), login, flags, remote...)
	if err != nil {
		return err
	}
	ssh.Stdin, ssh.Stdout, ssh.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	// Killed outright, it would leave the terminal in raw mode.
	ssh.Cancel = func() error { return ssh.Process.Signal(syscall.SIGTERM) }
	err = ssh.Run()
	if ended, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitStatus(max(ended.ExitCode(), 1))
	}
	return err
}
