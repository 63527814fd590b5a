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
		Use:   "inventory (--list | --host NODE)",
		Short: "Print the nodes as an Ansible dynamic inventory",
		Long: `Prints the stack's current outputs as an Ansible inventory, with the groups masters, workers and workers_ACCOUNT.

ssh takes keys only from files, so the pinned host keys, and the stack's private key if it has one, are left in
keelson/ssh under $XDG_RUNTIME_DIR, or else under your cache folder. Only you can read them.`,
		Example: `  printf '#!/bin/sh\nexec keelson inventory --stack prod "$@"\n' > hosts && chmod +x hosts
  ansible -i hosts all -m ping`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			hosts, err := readInventory(cmd, stack)
			var answer any = hosts
			if err == nil && cmd.Flags().Changed("host") {
				answer, err = pick(hosts.Hosts, host)
			}
			if err != nil {
				return err
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(answer)
		},
	}
	stackFlags(cmd, &stack)
	cmd.Flags().Bool("list", false, "print all groups and hosts")
	cmd.Flags().StringVar(&host, "host", "", "print one node's variables")
	cmd.MarkFlagsOneRequired("list", "host")
	cmd.MarkFlagsMutuallyExclusive("list", "host")
	return cmd
}

func readInventory(cmd *cobra.Command, stack pulumicli.Stack) (inventory.Inventory, error) {
	out, logins, err := readLogins(cmd.Context(), stack)
	dir := runtimeDir()
	if err == nil && dir == "" {
		dir, err = os.UserCacheDir()
	}
	if err != nil {
		return inventory.Inventory{}, err
	}
	return inventory.New(out, logins, nodessh.Client{Dir: filepath.Join(dir, "keelson", "ssh")})
}
