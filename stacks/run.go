// Package stacks is the Keelson program: it takes a stack file to a cluster.
package stacks

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/k3s"
)

// Run loads and validates the stack file, then registers machines, K3s, add-ons and Argo CD, and exports the outputs.
func Run(ctx *pulumi.Context) (err error) {
	cfg, err := loadConfig(ctx)
	if err != nil {
		return err
	}
	change, err := readTransition(ctx, cfg)
	if err != nil {
		return err
	}
	record := change.record(time.Now())
	if err := change.check(record); err != nil {
		return err
	}
	login, err := newLogin(ctx, cfg, change.last)
	if err != nil {
		return err
	}
	rollout := &k3s.Rollout{}
	defer rollout.Close()
	site, err := newSite(ctx, order{cfg: cfg, login: login, last: change.last, rollout: rollout})
	if err != nil {
		return err
	}
	clients, err := watchAPIClients(ctx)
	if err != nil {
		return err
	}
	defer func() { clients.close(err) }()
	cluster, err := newCluster(ctx, change, record, login, site, rollout, clients)
	if err != nil {
		return err
	}
	cluster.Ready = append(cluster.Ready, site.apiReady...)
	if err := newAddons(ctx, change, cluster); err != nil {
		return err
	}
	if err := newArgoCD(ctx, cfg, record, cluster); err != nil {
		return err
	}
	export(ctx, cfg, record, login, site, cluster)
	exportAddons(ctx, change)
	return nil
}
