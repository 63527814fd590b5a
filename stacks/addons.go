package stacks

import (
	"errors"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/addons"
	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

const addonsName = "addons"

func addonsOf(cfg *config.Config) map[string]addons.Addon {
	all := map[string]addons.Addon{}
	for name, a := range cfg.Addons {
		addon := addons.Addon{
			Objects: a.Objects, IsSecret: cfg.IsSecret(a.Manifest), Namespace: a.Namespace,
			After: a.After, SkipAwait: !*a.Wait, ManagedByGit: a.ManagedByGit,
		}
		if a.Chart != nil {
			addon.Chart = &addons.Chart{Source: a.Chart.Source, Name: a.Chart.Name, Version: a.Chart.Version, Release: a.Release, Values: a.Values}
		}
		all[name] = addon
	}
	return all
}

// deployTarget describes the cluster for the add-ons and for Argo CD.
func deployTarget(cluster *k3s.Cluster) addons.Cluster {
	return addons.Cluster{
		Kubeconfig: cluster.Kubeconfig, ID: cluster.ID, Ready: cluster.Ready, Lifetime: cluster.Lifetime,
		IsAdopted: cluster.IsAdopted, IsRestored: cluster.IsRestored,
	}
}

// newAddons deploys the add-ons, and makes the cluster's Ready and Version wait for them, as one may be the network plugin.
func newAddons(ctx *pulumi.Context, t transition, cluster *k3s.Cluster) error {
	if len(t.cfg.Addons) == 0 && t.last.Addons == nil {
		return errors.Join(addons.NoSet(ctx, addonsName), cluster.AwaitNetwork(nil))
	}
	set, err := addons.NewSet(ctx, addonsName, addons.Args{
		Cluster:       deployTarget(cluster),
		Addons:        addonsOf(t.cfg),
		Timeout:       time.Duration(t.cfg.K3s.Timeout),
		BringsNetwork: !t.cfg.HasFlannel(),
	})
	if err != nil {
		return err
	}
	return cluster.AwaitNetwork(set.Ready)
}

// exportAddons exports an empty map once the last add-on is removed. That tells the next update to keep the add-ons' component.
func exportAddons(ctx *pulumi.Context, t transition) {
	if len(t.cfg.Addons) == 0 && t.last.Addons == nil {
		return
	}
	output := pulumi.Map{}
	for name, addon := range t.cfg.Addons {
		output[name] = pulumi.Map{"managedByGit": pulumi.Bool(addon.ManagedByGit)}
	}
	ctx.Export("addons", output)
}

func (t transition) checkAddonHandOvers() error {
	var refusals []error
	for _, name := range sorted.Keys(t.cfg.Addons) {
		if t.last.Addons[name].ManagedByGit && !t.cfg.Addons[name].ManagedByGit {
			refusals = append(refusals, refusal("addons."+name+".managedByGit", "is false, but the add-on has been handed over to Git, "+
				"and Keelson would now undo what Git has applied; set it back to true"))
		}
	}
	return errors.Join(refusals...)
}
