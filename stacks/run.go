// Package stacks is the Keelson program: it takes a stack file to a cluster.
package stacks

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Run loads and validates the stack file, then registers machines, K3s and Argo CD, and exports the outputs.
func Run(ctx *pulumi.Context) error {
	cfg, err := loadConfig(ctx)
	if err != nil {
		return err
	}
	last, err := readLastOutputs(ctx)
	if err != nil {
		return err
	}
	if err := checkTransition(cfg, last); err != nil {
		return err
	}
	login, err := newLogin(ctx, cfg, last)
	if err != nil {
		return err
	}
	site, err := newSite(ctx, order{cfg: cfg, login: login, last: last})
	if err != nil {
		return err
	}
	cluster, err := newCluster(ctx, cfg, last, login, site)
	if err != nil {
		return err
	}
	cluster.Ready = append(cluster.Ready, site.apiReady...)
	if err := newArgoCD(ctx, cfg, cluster); err != nil {
		return err
	}
	export(ctx, cfg, login, site, cluster)
	return nil
}
