// Package verify compares a stack with its living cluster. It changes nothing.
package verify

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/cmd/keelson/internal/nodessh"
	"github.com/keelson/keelson/internal/loginfault"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// Run looks at the cluster that the outputs describe, and holds it against them and against the stack file.
func Run(ctx context.Context, cfg *config.Config, out outputs.Outputs, client nodessh.Client) (checklist.List, error) {
	s := &survey{cfg: cfg, now: time.Now()}
	s.out, s.plain = withoutPlainMachines(out)
	if !cfg.HasCluster() || len(s.out.Nodes) == 0 {
		return s.judgeOutputs(), nil
	}
	logins, err := nodessh.Logins(s.out, nodessh.KeysOf(cfg))
	if err != nil {
		return nil, err
	}
	if s.contents, err = stacks.Wanted(ctx, cfg, s.out); err != nil {
		return nil, err
	}
	run := func(node, script string) (string, error) { return client.RunAsRoot(ctx, logins[node], script) }
	s.visitHosts(run)
	run = patiently(ctx, run, loginfault.Quiet)
	s.tryPaths(run)
	s.tryBalancers(ctx)
	s.askAPI(ctx, run)
	return s.judge(), ctx.Err()
}

// runner runs a script as root on a node.
type runner func(node, script string) (string, error)

// patiently is for hosts that have just let the operator in. If one now refuses, it limits the rate of logins.
func patiently(ctx context.Context, run runner, quiet time.Duration) runner {
	return func(node, script string) (string, error) {
		printed, err := run(node, script)
		var fault loginfault.Fault
		if !errors.As(err, &fault) || fault.Kind != loginfault.TurnedAway {
			return printed, err
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(quiet):
			return run(node, script)
		}
	}
}

// survey is all that was seen. It is gathered first and judged afterwards, as one symptom often explains another.
type survey struct {
	cfg *config.Config
	// out has the cluster's nodes. The plain machines are set apart, as nothing is run there.
	out   outputs.Outputs
	plain map[string]outputs.Node
	now   time.Time
	// contents holds what each node of the stack file must have.
	contents map[string]k3s.Wanted

	hosts map[string]host
	paths []path
	// fromHere holds how the operator's connections ended, by ADDRESS:PORT.
	fromHere map[string]answer
	api      apiView
}

func (s *survey) judge() checklist.List {
	return slices.Concat(
		s.judgeOutputs(), s.judgeLogins(), s.judgeAPI(), s.judgeVIP(), s.judgeNodes(), s.judgeMembers(), s.judgeJoins(), s.judgePaths(), s.judgeMTUs(),
		s.judgeSystems(), s.judgeSettings(), s.judgeFiles(), s.judgeSysctls(), s.judgeKeys(), s.judgeReboots(), s.judgeMarks(),
		s.judgeDisks(), s.judgeSnapshots(), s.judgeBalancers(), s.judgeAddons(), s.judgeSecrets(), s.judgeApps(), s.judgeCertificates())
}

func (s *survey) isServer(name string) bool { return s.out.Nodes[name].Role == string(config.Server) }

// reached returns the nodes that let the operator in, by name.
func (s *survey) reached() []string {
	return slices.DeleteFunc(sorted.Keys(s.hosts), func(name string) bool { return s.hosts[name].err != nil })
}

// wanted returns the stack file's entry for a node.
func (s *survey) wanted(name string) (config.Node, bool) {
	at := slices.IndexFunc(s.cfg.Nodes, func(n config.Node) bool { return n.Name == name })
	if at < 0 {
		return config.Node{}, false
	}
	return s.cfg.Nodes[at], true
}
