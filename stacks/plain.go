package stacks

import (
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/stackstate"
	"github.com/keelson/keelson/stacks/config"
)

func plainNames(cfg *config.Config) (names []string) {
	for _, plain := range cfg.PlainMachines {
		names = append(names, plain.Name)
	}
	return names
}

// checkPlainRoles refuses to install K3s on a plain machine, as that edit could not be undone. The cluster refuses the reverse.
func (t transition) checkPlainRoles() error {
	var refusals []error
	for _, node := range t.cfg.Nodes {
		if t.last.Nodes[node.Name].Role == string(config.None) && !t.previous.HasNode(node.Name) {
			refusals = append(refusals, refusal("nodes", "%s has the role none, and cannot become %s under that name; rename it too, "+
				"which gives it a new machine", node.Name, node.Role))
		}
	}
	return errors.Join(refusals...)
}

// checkWithoutCluster is for a file with only plain machines. It refuses to remove a protected cluster, or to make a node a plain machine.
func (t transition) checkWithoutCluster(ctx *pulumi.Context) error {
	if t.cfg.HasCluster() {
		return nil
	}
	// A failed first update leaves no outputs, but may have created a cluster, so the state must be read.
	// The engine cannot read an empty state. This stash makes sure that it is not empty, except in the very first preview.
	existed, err := stackstate.Existed(ctx, "created")
	if err != nil {
		return err
	}
	previous := t.previous
	if previous == nil && ctx.DryRun() && !existed {
		return nil
	}
	if previous == nil {
		previous, err = k3s.ReadPreviousState(ctx, clusterName)
		if err != nil {
			return err
		}
	}
	return errors.Join(previous.CheckPlainMachines(plainNames(t.cfg)), previous.CheckRemoval(t.cfg.Protect))
}

// plainHost returns the SSH endpoint of a plain machine. Keelson never logs in there, so no host key is pinned.
func plainHost(cfg *config.Config, m machine.Machine, cluster *k3s.Cluster) remote.Host {
	host := remote.Host{Endpoint: m.SSH, Bastion: m.Bastion}
	if cfg.SSH.Bastion == nil {
		return host
	}
	host.Bastion = bastion(cfg.SSH)
	if cluster != nil {
		// The cluster has pinned the same bastion's key.
		host.Bastion = cluster.Hosts[cluster.Lead].Bastion
	}
	return host
}
