package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/keelson/keelson/cmd/keelson/internal/discover"
	"github.com/keelson/keelson/cmd/keelson/internal/draft"
	"github.com/keelson/keelson/cmd/keelson/internal/starter"
	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/stacks/config"
)

func newInitCommand() *cobra.Command {
	var target draft.Target
	var server discover.Server
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a first stack file, or one that adopts a running cluster",
		Long: `Writes a short stack file for a provider, and prints the next commands. If a required flag is missing,
it asks questions at the terminal. Brackets below show which providers a flag applies to.

With --from it reads a running K3s cluster through one server, with your own ssh, and writes the file that adopts it.
It changes nothing there. It creates the stack, so that Pulumi can encrypt the cluster's token and other credentials.

It never overwrites a file.`,
		Example: `  keelson init
  keelson init --provider existing --server 192.168.50.11 --agent 192.168.50.21,192.168.50.22 --ssh-user admin
  keelson init --stack home --from admin@192.168.50.11`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := target.CheckFree(); err != nil {
				return err
			}
			if cmd.Flags().Changed("from") {
				return initFromCluster(cmd, target, server)
			}
			return initForProvider(cmd, target)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&target.Name, "stack", "s", "main", "the new stack's name")
	flags.StringVarP(&target.Dir, "cwd", "C", "", "the folder with Pulumi.yaml (default: the current one)")
	flags.StringVar(&server.Destination, "from", "", "adopt the cluster that has a server at `USER@HOST`")
	flags.StringArrayVarP(&server.Options, "option", "o", nil, "with --from, pass an `OPTION` to ssh, like ssh -o; may be repeated")
	flags.StringVar(&target.SecretsProvider, "secrets-provider", "", "how Pulumi encrypts the stack's secrets, as for pulumi stack init")
	for _, q := range starter.Questions {
		flags.Var(&answerFlag{question: q, text: q.Default}, q.Flag, q.Usage())
	}
	// These fail only for a flag that does not exist.
	_ = cmd.MarkFlagDirname("cwd")
	_ = cmd.RegisterFlagCompletionFunc("provider", cobra.FixedCompletions(strings.Fields("existing libvirt oci proxmox"), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// answerFlag is the flag that answers a question. A list flag may be repeated, and collects its values.
type answerFlag struct {
	question starter.Question
	text     string
}

func (f *answerFlag) String() string { return f.text }

func (f *answerFlag) Type() string { return "string" }

func (f *answerFlag) Set(text string) error {
	if f.question.IsList && f.text != "" {
		text = f.text + "," + text
	}
	f.text = text
	return nil
}

func givenAnswers(cmd *cobra.Command) starter.Answers {
	answers := starter.Answers{}
	for _, q := range starter.Questions {
		if flag := cmd.Flags().Lookup(q.Flag); flag.Changed {
			answers[q.Flag] = flag.Value.String()
		}
	}
	return answers
}

func hasTerminal(cmd *cobra.Command) bool {
	file, isFile := cmd.InOrStdin().(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

func initForProvider(cmd *cobra.Command, target draft.Target) error {
	if cmd.Flags().Changed("option") {
		return errors.New("--option has no effect without --from; leave it out")
	}
	answers := givenAnswers(cmd)
	if err := answers.CheckGiven(); err != nil {
		return err
	}
	if missing := answers.Missing(); missing != nil {
		if !hasTerminal(cmd) {
			lines := []string{"standard input is not a terminal, so give these flags:"}
			for _, q := range missing {
				lines = append(lines, fmt.Sprintf("  --%s: %s", q.Flag, q.Text))
			}
			return errors.New(strings.Join(lines, "\n"))
		}
		if err := answers.Ask(cmd.InOrStdin(), cmd.ErrOrStderr()); err != nil {
			return err
		}
	}
	stack, err := starter.New(answers)
	if err != nil {
		return err
	}
	report, err := stack.Check(target.ShortName())
	if err := cmp.Or(err, report.Err()); err != nil {
		return fmt.Errorf("nothing was written, because with these answers %w", err)
	}
	if err := stack.Write(cmd.Context(), target); err != nil {
		return err
	}

	fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s.\n", target.Path())
	printWarnings(cmd, report, stack.OpenSecrets...)
	first := []string{"pulumi stack init " + target.Name}
	if target.SecretsProvider != "" {
		first[0] += " --secrets-provider " + shell.Quote(target.SecretsProvider)
	}
	for _, key := range stack.OpenSecrets {
		first = append(first, "pulumi config set --secret --path "+key)
	}
	printNextCommands(cmd, target, first...)
	return nil
}

func initFromCluster(cmd *cobra.Command, target draft.Target, server discover.Server) error {
	for _, q := range starter.Questions {
		if cmd.Flags().Changed(q.Flag) {
			return fmt.Errorf("--%s has no effect with --from, which takes everything from the cluster; leave it out", q.Flag)
		}
	}
	if !target.InProject() {
		return errors.New("there is no Pulumi.yaml here or above, and Pulumi needs a project to encrypt the token; run init in Keelson's folder, or give --cwd")
	}
	// A signal cancels the context instead of killing the process, so that no file is left without its secrets.
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	server.Unattended = !hasTerminal(cmd)
	found, login, err := server.Read(ctx)
	if err != nil {
		return err
	}
	cluster, err := discover.Describe(found, login)
	if err != nil {
		return fmt.Errorf("%s: %w", server.Destination, err)
	}
	if err := cluster.Write(ctx, target); err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}

	fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s, with its credentials encrypted for the stack %s.\n", target.Path(), target.Name)
	for _, note := range cluster.Notes {
		cmd.PrintErrln("note:", note)
	}
	// A cluster may have settings that a stack file does not allow. The file is kept even so: the user must decide which to change.
	cfg, report := checkFile(target.Path())
	printWarnings(cmd, report)
	if err := report.Err(); err != nil {
		return fmt.Errorf("%w\nCorrect the file or the cluster, then run `keelson check %s`", err, shell.Quote(target.Path()))
	}
	fmt.Fprintln(cmd.OutOrStdout())
	if err := printNodes(cmd.OutOrStdout(), cfg); err != nil {
		return err
	}
	printNextCommands(cmd, target, "pulumi stack select "+target.Name)
	return nil
}

// printWarnings leaves out those about the keys that the next commands set.
func printWarnings(cmd *cobra.Command, report config.Report, exceptKeys ...string) {
	for _, warning := range report.Warnings {
		if !slices.Contains(exceptKeys, warning.Key) {
			cmd.PrintErrln("warning:", warning)
		}
	}
}

func printNextCommands(cmd *cobra.Command, target draft.Target, first ...string) {
	file := target.Path()
	if target.Dir != "" {
		dir, _ := filepath.Abs(target.Dir)
		file, _ = filepath.Rel(dir, target.File()) // Both are absolute.
		first = append([]string{"cd " + shell.Quote(target.Dir)}, first...)
	}
	if !target.InProject() {
		cmd.PrintErrln("note: there is no Pulumi.yaml here or above. Move the file into Keelson's folder, and run the commands there.")
	}
	commands := slices.Concat(first, []string{"keelson check --live " + shell.Quote(file), "pulumi up", `eval "$(keelson kubeconfig)"`})
	fmt.Fprintf(cmd.OutOrStdout(), "\nNext:\n  %s\n", strings.Join(commands, "\n  "))
}
