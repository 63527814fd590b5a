package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/cmd/keelson/internal/pulumicli"
	"github.com/keelson/keelson/internal/kubeconfig"
	"github.com/keelson/keelson/internal/shell"
)

type kubeconfigFlags struct {
	stack                 pulumicli.Stack
	dir, name             string
	merge, private, force bool
}

func newKubeconfigCommand() *cobra.Command {
	var flags kubeconfigFlags
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Write the cluster's kubeconfigs, or merge one into ~/.kube/config",
		Long: `Writes k3s-public.yaml, k3s-private.yaml and a link called config to the first, and prints the line that selects it.
Only you can read them. Cluster, user and context are named for the stack.

With --merge it adds those three entries to ~/.kube/config instead. Everything else there stays, the current context too.`,
		Example: `  eval "$(keelson kubeconfig)"
  keelson kubeconfig --stack prod --merge && kubectl --context prod get nodes`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return flags.write(cmd) },
	}
	stackFlags(cmd, &flags.stack)
	cmd.Flags().StringVar(&flags.dir, "dir", "", "the folder to write to (default: ~/.kube/keelson/NAME, or ~/.kube with --merge)")
	cmd.Flags().StringVar(&flags.name, "name", "", "another name for the cluster, user and context")
	cmd.Flags().BoolVar(&flags.merge, "merge", false, "add the cluster to the folder's file config")
	cmd.Flags().BoolVar(&flags.private, "private", false, "link to, or merge, the kubeconfig with the private address")
	cmd.Flags().BoolVar(&flags.force, "force", false, "with --merge, replace another cluster's entries of the same name")
	return cmd
}

func (f kubeconfigFlags) write(cmd *cobra.Command) error {
	out, err := f.stack.Outputs(cmd.Context())
	if err != nil {
		return err
	}
	if out.K3sVersion == "" && out.Kubeconfig == "" {
		return errors.New("the stack has no cluster, as all its nodes have role: none")
	}
	public, publicErr := kubeconfig.Parse(out.Kubeconfig)
	private, privateErr := kubeconfig.Parse(out.PrivateKubeconfig)
	name := cmp.Or(f.name, public.Name)
	public.Name, private.Name = name, name
	dir, err := f.folder(name)
	if err := cmp.Or(publicErr, privateErr, err); err != nil {
		return err
	}
	if !f.merge {
		link, err := kubeconfig.Export(dir, public, private, f.private)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), "export KUBECONFIG="+shell.Quote(link))
		}
		return err
	}
	if f.private {
		public = private
	}
	file := filepath.Join(dir, "config")
	if err := kubeconfig.Merge(file, public, f.force); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s has the context %s. Select it with: kubectl config use-context %[2]s\n", file, shell.Quote(name))
	return nil
}

func (f kubeconfigFlags) folder(name string) (string, error) {
	if f.dir != "" {
		return filepath.Abs(f.dir)
	}
	home, err := os.UserHomeDir()
	switch {
	case f.merge:
		return filepath.Join(home, ".kube"), err
	case !filepath.IsLocal(name):
		return "", fmt.Errorf("%q cannot name a folder; give --dir too", name)
	}
	return filepath.Join(home, ".kube", "keelson", name), err
}
