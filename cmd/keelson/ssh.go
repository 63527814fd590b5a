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
Put flags before NODE: everything after it goes to the node's shell, as with ssh.

Exits with the remote command's status, or with 255 if ssh cannot log in.`,
		Example: `  keelson ssh server
  keelson ssh --stack prod worker-1 sudo journalctl -u k3s-agent -n 50
  keelson ssh -o 'LocalForward 6443 127.0.0.1:6443' server`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give the name of a node; `keelson inventory` lists them")
			}
			return nil
		},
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
			login, err := lookUpNode(logins, args[0])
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
			return withKeyDir(cmd, func(dir string) error { return runSSH(cmd, nodessh.Client{Dir: dir}, login, flags, args[1:]) })
		},
	}
	stackFlags(cmd, &stack)
	cmd.Flags().BoolVarP(&terminal, "tty", "t", false, "allocate a terminal for the command, like ssh -t")
	cmd.Flags().StringArrayVarP(&options, "option", "o", nil, "pass an `OPTION` to ssh, like ssh -o; may be repeated")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func lookUpNode[V any](nodes map[string]V, name string) (V, error) {
	node, ok := nodes[name]
	if !ok {
		return node, fmt.Errorf("the stack has no node %q; it has %s", name, strings.Join(sorted.Keys(nodes), ", "))
	}
	return node, nil
}

func runSSH(cmd *cobra.Command, client nodessh.Client, login nodessh.Login, flags, remote []string) error {
	if len(remote) > 0 && remote[0] == "--" {
		remote = remote[1:]
	}
	ssh, err := client.Command(cmd.Context(), login, flags, remote...)
	if err != nil {
		return err
	}
	ssh.Stdin, ssh.Stdout, ssh.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	// The default, SIGKILL, would leave the terminal in raw mode.
	ssh.Cancel = func() error { return ssh.Process.Signal(syscall.SIGTERM) }
	err = ssh.Run()
	if ended, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitStatus(max(ended.ExitCode(), 1))
	}
	return err
}
