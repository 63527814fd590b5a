// Package stacks is the Keelson program: it takes a stack file to a cluster.
package stacks

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/stacks/outputs"
)

// Run is the whole program.
func Run(ctx *pulumi.Context) error {
	_, err := New(ctx)
	return err
}

// New loads and validates the stack file, then registers addresses, machines, K3s, add-ons and Argo CD, and exports the outputs.
// It returns them too, for a program that adds resources of its own. Call it once, and before registering those.
func New(ctx *pulumi.Context) (*Stack, error) {
	cfg, err := loadConfig(ctx)
	if err != nil {
		return nil, err
	}
	change, err := readTransition(ctx, cfg)
	if err != nil {
		return nil, err
	}
	hosts, err := change.planAddresses(ctx)
	if err != nil {
		return nil, err
	}
	record := change.record(time.Now())
	if err := change.check(record); err != nil {
		return nil, err
	}
	if err := change.checkWithoutCluster(ctx); err != nil {
		return nil, err
	}
	leases, err := change.newAddresses(ctx, hosts)
	if err != nil {
		return nil, err
	}
	login, err := newLogin(ctx, cfg, change.last)
	if err != nil {
		return nil, err
	}
	rollout := &k3s.Rollout{}
	defer rollout.Close()
	site, err := newSite(ctx, order{cfg: cfg, login: login, last: change.last, rollout: rollout, leases: leases})
	if err != nil {
		return nil, err
	}
	var cluster *k3s.Cluster
	if cfg.HasCluster() {
		if cluster, err = bootstrap(ctx, change, record, login, site, rollout); err != nil {
			return nil, err
		}
	}
	stack := newStack(cfg, login, site, cluster)
	export(ctx, change, record, site, stack)
	return stack, nil
}

// bootstrap registers K3s on the machines, then the add-ons and Argo CD.
func bootstrap(ctx *pulumi.Context, change transition, record outputs.Record, l *login, s site, rollout *k3s.Rollout) (_ *k3s.Cluster, err error) {
	clients, err := watchAPIClients(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { clients.close(err) }()
	cluster, err := newCluster(ctx, change, record, l, s, rollout, clients)
	if err != nil {
		return nil, err
	}
	cluster.Ready = append(cluster.Ready, s.apiReady...)
	if err := newAddons(ctx, change, cluster); err != nil {
		return nil, err
	}
	return cluster, newArgoCD(ctx, change.cfg, record, cluster)
}
