// Package stacks is the Keelson program: it takes a stack file to a cluster.
package stacks

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/stacks/internal/changes"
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
	cfg, settings, err := loadConfig(ctx)
	if err != nil {
		return nil, err
	}
	change, err := readTransition(ctx, cfg)
	if err != nil {
		return nil, err
	}
	settings.TrackFirstUpdate(cfg, change.last)
	if err := logChanges(ctx, changes.NewUpdate(cfg, settings, change.last)); err != nil {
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
	provided, err := newMachines(ctx, providerRequest{cfg: cfg, login: login, last: change.last, rollout: rollout, leases: leases})
	if err != nil {
		return nil, err
	}
	var cluster *k3s.Cluster
	clients := newAPIClients(ctx)
	if cfg.HasCluster() {
		cluster, err = bootstrap(ctx, change, record, login, provided, rollout, clients)
	}
	clients.close(err)
	if err != nil {
		return nil, err
	}
	stack := newStack(cfg, login, provided, cluster)
	export(ctx, change, record, settings, stack)
	if settings.TracksFirstUpdate {
		if err := logNextStepsOnce(ctx, stack, clients.all); err != nil {
			return nil, err
		}
	}
	return stack, nil
}

// bootstrap registers K3s on the machines, then the add-ons and Argo CD.
func bootstrap(
	ctx *pulumi.Context, change transition, record outputs.Record, l *login, provided providerResult, rollout *k3s.Rollout, clients *apiClients,
) (*k3s.Cluster, error) {
	if err := ctx.RegisterStackTransformation(clients.collect); err != nil {
		return nil, err
	}
	cluster, err := newCluster(ctx, change, record, l, provided, rollout, clients)
	if err != nil {
		return nil, err
	}
	cluster.Ready = append(cluster.Ready, provided.apiReady...)
	if err := newAddons(ctx, change, cluster); err != nil {
		return nil, err
	}
	return cluster, newArgoCD(ctx, change.cfg, record, cluster)
}
