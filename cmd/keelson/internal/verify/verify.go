// Package verify compares a stack with its running cluster. It changes nothing.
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

// Run inspects the cluster that the outputs describe, and compares it with them and with the stack file.
func Run(ctx context.Context, cfg *config.Config, out outputs.Outputs, client nodessh.Client) (checklist.List, error) {
	o := &observations{cfg: cfg, now: time.Now()}
	o.out, o.plain = withoutPlainMachines(out)
	if !cfg.HasCluster() || len(o.out.Nodes) == 0 {
		return o.checkOutputs(), nil
	}
	logins, err := nodessh.Logins(o.out, nodessh.KeysOf(cfg))
	if err != nil {
		return nil, err
	}
	o.desired, err = stacks.Wanted(ctx, cfg, o.out)
	if err != nil {
		return nil, err
	}
	run := func(node, script string) (string, error) { return client.RunAsRoot(ctx, logins[node], script) }
	o.inspectHosts(run)
	run = retryRateLimited(ctx, run, loginfault.Quiet)
	o.probePaths(run)
	o.probeBalancers(ctx)
	o.readAPI(ctx, run)
	return o.checkAll(), ctx.Err()
}

// runner runs a script as root on a node.
type runner func(node, script string) (string, error)

// retryRateLimited retries a refused connection once, after a pause. It is for hosts that have just accepted a login,
// where a refusal means a rate limit.
func retryRateLimited(ctx context.Context, run runner, quiet time.Duration) runner {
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

// observations holds everything that was read from the cluster. The checks run only after it is complete,
// because one symptom often explains another.
type observations struct {
	cfg *config.Config
	// out has the cluster's nodes. Plain machines are kept apart, because verify does not log in to them.
	out   outputs.Outputs
	plain map[string]outputs.Node
	now   time.Time
	// desired holds what the stack file asks of each node.
	desired map[string]k3s.Wanted

	hosts map[string]host
	paths []path
	// balancerDials holds the results of connections from the operator's machine, by ADDRESS:PORT.
	balancerDials map[string]dialResult
	api           apiView
}

func (o *observations) checkAll() checklist.List {
	return slices.Concat(
		o.checkOutputs(), o.checkLogins(), o.checkAPI(), o.checkVIP(), o.checkNodes(), o.checkMembers(), o.checkJoins(), o.checkPaths(), o.checkMTUs(),
		o.checkSystems(), o.checkSettings(), o.checkFiles(), o.checkSysctls(), o.checkKeys(), o.checkReboots(), o.checkNodeMetadata(),
		o.checkDisks(), o.checkSnapshots(), o.checkBalancers(), o.checkAddons(), o.checkSecrets(), o.checkApps(), o.checkCertificates())
}

func (o *observations) isServer(name string) bool {
	return o.out.Nodes[name].Role == string(config.Server)
}

// reached returns the sorted names of the nodes that accepted the SSH login.
func (o *observations) reached() []string {
	return slices.DeleteFunc(sorted.Keys(o.hosts), func(name string) bool { return o.hosts[name].err != nil })
}

func (o *observations) reachedServers() []string {
	return slices.DeleteFunc(o.reached(), func(name string) bool { return !o.isServer(name) })
}

// nodeConfig returns the stack file's entry for a node.
func (o *observations) nodeConfig(name string) (config.Node, bool) {
	at := slices.IndexFunc(o.cfg.Nodes, func(n config.Node) bool { return n.Name == name })
	if at < 0 {
		return config.Node{}, false
	}
	return o.cfg.Nodes[at], true
}
