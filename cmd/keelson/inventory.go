package main

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/cmd/keelson/internal/inventory"
	"github.com/keelson/keelson/cmd/keelson/internal/nodessh"
	"github.com/keelson/keelson/cmd/keelson/internal/pulumicli"
)

func newInventoryCommand() *cobra.Command {
	var stack pulumicli.Stack
	var host string
	cmd := &cobra.Command{
		Use:   "inventory",
		Short: "Print the nodes as an Ansible dynamic inventory",
		Long: `Prints the stack's nodes as JSON, in the format of an Ansible inventory script. The groups are masters (servers),
workers (agents), workers_ACCOUNT (the agents of one Oracle Cloud account) and plain (machines with role: none).

Ansible connects after this command has ended. So the pinned host keys, and the stack's private SSH key if it has one,
stay in keelson/ssh under $XDG_RUNTIME_DIR, or else under your cache folder. Only you can read them.`,
		Example: `  keelson inventory | jq .workers
  printf '#!/bin/sh\nexec keelson inventory --stack prod "$@"\n' > hosts && chmod +x hosts
  ansible -i hosts all -m ping`,
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			hosts, err := readInventory(cmd, stack)
			if err != nil {
				return err
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			if !cmd.Flags().Changed("host") {
				return encoder.Encode(hosts)
			}
			variables, err := lookUpNode(hosts.Hosts, host)
			if err != nil {
				return err
			}
			return encoder.Encode(variables)
		},
	}
	stackFlags(cmd, &stack)
	cmd.Flags().Bool("list", false, "print all groups and hosts (the default)")
	cmd.Flags().StringVar(&host, "host", "", "print only the variables of this `NODE`")
	cmd.MarkFlagsMutuallyExclusive("list", "host")
	return cmd
}

func readInventory(cmd *cobra.Command, stack pulumicli.Stack) (inventory.Inventory, error) {
	out, logins, err := readLogins(cmd.Context(), stack)
	if err != nil {
		return inventory.Inventory{}, err
	}
	dir := runtimeDir()
	if dir == "" {
		dir, err = os.UserCacheDir()
	}
	if err != nil {
		return inventory.Inventory{}, err
	}
	return inventory.New(out, logins, nodessh.Client{Dir: filepath.Join(dir, "keelson", "ssh")})
}
