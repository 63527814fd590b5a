package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/cmd/keelson/internal/kubeconfigfile"
	"github.com/keelson/keelson/cmd/keelson/internal/pulumicli"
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
		Short: "Write the cluster's kubeconfig, or merge it into ~/.kube/config",
		Long: `Writes two kubeconfigs that only you can read: k3s-public.yaml for the API's public address, and k3s-private.yaml
for its private one. A symlink called config points to the first. The command prints the shell line that sets
KUBECONFIG to that link. The cluster, user and context are named after the stack.

With --merge it adds those three entries to ~/.kube/config instead. Other entries and the current context stay.
Like kubectl, it drops comments, so it first makes a backup of a file that has any.`,
		Example: `  eval "$(keelson kubeconfig)"
  keelson kubeconfig --stack prod --merge && kubectl --context prod get nodes`,
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	stackFlags(cmd, &flags.stack)
	cmd.Flags().StringVar(&flags.dir, "dir", "", "the folder to write to (default: ~/.kube/keelson/NAME, or ~/.kube with --merge)")
	cmd.Flags().StringVar(&flags.name, "name", "", "the name of the cluster, user and context (default: the stack's)")
	cmd.Flags().BoolVar(&flags.merge, "merge", false, "add the cluster to ~/.kube/config, or to the file config in --dir")
	cmd.Flags().BoolVar(&flags.private, "private", false, "use the API's private address")
	cmd.Flags().BoolVar(&flags.force, "force", false, "with --merge, replace another cluster's entries of the same name")
	return cmd
}

func (f kubeconfigFlags) run(cmd *cobra.Command) error {
	out, err := f.stack.Outputs(cmd.Context())
	if err != nil {
		return err
	}
	if out.K3sVersion == "" && out.Kubeconfig == "" {
		return errors.New("the stack has no cluster, as all its nodes have role: none")
	}
	public, err := kubeconfigfile.Parse(out.Kubeconfig)
	if err != nil {
		return err
	}
	private, err := kubeconfigfile.Parse(out.PrivateKubeconfig)
	if err != nil {
		return err
	}
	name := cmp.Or(f.name, public.Name)
	public.Name, private.Name = name, name
	dir, err := f.folder(name)
	if err != nil {
		return err
	}

	if f.merge {
		admin := public
		if f.private {
			admin = private
		}
		return mergeKubeconfig(cmd, filepath.Join(dir, "config"), admin, f.force)
	}
	link, err := kubeconfigfile.Export(dir, public, private, f.private)
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), "export KUBECONFIG="+shell.Quote(link))
	return nil
}

// mergeKubeconfig does not follow KUBECONFIG, which may name a file that was exported for another stack.
func mergeKubeconfig(cmd *cobra.Command, file string, admin kubeconfigfile.Admin, replace bool) error {
	backup, err := kubeconfigfile.Merge(file, admin, replace)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s has the context %s. Select it with: kubectl config use-context %[2]s\n", file, shell.Quote(admin.Name))
	if backup != "" {
		cmd.PrintErrln("note: a merge drops comments, so the previous file was saved as", backup)
	}
	listed := filepath.SplitList(os.Getenv("KUBECONFIG"))
	if len(listed) > 0 && !slices.Contains(listed, file) {
		cmd.PrintErrf("note: KUBECONFIG does not list %s, so kubectl will not find the context; add the file to it, or unset it\n", file)
	}
	return nil
}

func (f kubeconfigFlags) folder(name string) (string, error) {
	if f.dir != "" {
		return filepath.Abs(f.dir)
	}
	home, err := os.UserHomeDir()
	switch {
	case err != nil:
		return "", err
	case f.merge:
		return filepath.Join(home, ".kube"), nil
	case !filepath.IsLocal(name):
		return "", fmt.Errorf("--name %q cannot be the name of a folder; pass --dir too", name)
	}
	return filepath.Join(home, ".kube", "keelson", name), nil
}
