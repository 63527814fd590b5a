// Package addons deploys Helm charts and manifests that a cluster needs before Git can run it, such as its network plugin.
package addons

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/internal/stash"
)

const setType = "keelson:addons:Set"

// Cluster is where the add-ons go.
type Cluster struct {
	Kubeconfig pulumi.StringInput
	// ID changes only when the cluster is founded anew. Everything is then installed again.
	ID pulumi.StringInput
	// Ready holds the resources after which the API answers. The nodes need not be Ready.
	Ready []pulumi.Resource
	// Lifetime is optional. When it is deleted too, nothing is uninstalled first.
	Lifetime pulumi.Resource
	// IsAdopted and IsRestored say that the cluster is older than the stack, so that what it runs is not installed again.
	IsAdopted, IsRestored bool
}

// Args describes a set of add-ons. Only Cluster is required.
type Args struct {
	Cluster Cluster
	Addons  map[string]Addon
	// Timeout bounds the wait for each release and each object. Default: ten minutes.
	Timeout time.Duration
	// BringsNetwork says that the cluster has no network plugin of its own, so that an add-on's removal is worth a warning.
	BringsNetwork bool
}

// Addon is a Chart, or else Objects.
type Addon struct {
	Chart   *Chart
	Objects []map[string]any
	// IsSecret stores all of the Objects but their names and labels as a secret.
	IsSecret bool
	// Namespace is that of the release, or of the objects that name none. It is created and never deleted. Default: default.
	Namespace string
	// After names the add-ons that must be ready first.
	After []string
	// SkipAwait counts the add-on as ready once it is applied.
	SkipAwait bool
	// ManagedByGit installs it once, and never changes or removes it. The update after that drops it from the state.
	ManagedByGit bool
}

// Set is a cluster's add-ons.
type Set struct {
	pulumi.ResourceState

	// Ready holds the resources after which every add-on is.
	Ready []pulumi.Resource
}

// installer registers a set's children.
type installer struct {
	ctx    *pulumi.Context
	name   string
	args   Args
	set    *Set
	target *deploy.Target
	// order lists the add-ons, each after those that it waits for, and ready holds what to wait for in each.
	order []string
	ready map[string][]pulumi.Resource
	// explainFailure adds to an error why pods do not run.
	explainFailure pulumi.ResourceOption
}

// NewSet registers the add-ons. Keep an empty set where there was one: it deletes the last add-on through today's API address.
func NewSet(ctx *pulumi.Context, name string, args Args, opts ...pulumi.ResourceOption) (*Set, error) {
	order, err := args.order()
	if err != nil {
		return nil, err
	}
	set := &Set{}
	if err := ctx.RegisterComponentResource(setType, name, set, opts...); err != nil {
		return nil, fmt.Errorf("registering %s: %w", name, err)
	}
	target, err := deploy.NewTarget(ctx, name, set, deploy.Cluster(args.Cluster))
	if err != nil {
		return nil, err
	}
	in := &installer{ctx: ctx, name: name, args: args, set: set, target: target, order: order, ready: map[string][]pulumi.Resource{}}
	for _, stage := range []func() error{in.readState, in.checkRemovals, in.addFailureHook, in.addAddons, in.rememberGits} {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	return set, ctx.RegisterResourceOutputs(set, pulumi.Map{})
}

// NoSet is for a program that no longer has the set of that name. The state still names its error hook,
// and if an uninstall failed, the engine would report that the hook is missing in place of the cause.
func NoSet(ctx *pulumi.Context, name string) error { return deploy.NoFailureHook(ctx, name) }

func (a Args) order() ([]string, error) {
	graph := map[string][]string{}
	for _, name := range sorted.Keys(a.Addons) {
		graph[name] = a.Addons[name].After
		for _, earlier := range graph[name] {
			if _, exists := a.Addons[earlier]; !exists {
				return nil, fmt.Errorf("the add-on %s is to come after %s, which is no add-on", name, earlier)
			}
		}
	}
	order, cycle := sorted.After(graph)
	if cycle != nil {
		return nil, fmt.Errorf("the add-ons wait for each other: %s", strings.Join(cycle, " after "))
	}
	return order, nil
}

// readState first finds out whether the state has the set, as the engine cannot answer for a stack that is empty.
func (in *installer) readState() error {
	offered := rand.Text()
	stored, err := stash.NewSecrets(in.ctx, in.name, map[string]string{"set": offered}, pulumi.Parent(in.set))
	if err != nil {
		return err
	}
	if value, _ := deploy.Await[string](in.ctx, stored.Get("set")); value == "" || value == offered {
		return nil
	}
	return in.target.ReadState(setType)
}

func (in *installer) addAddons() error {
	for _, name := range in.order {
		if err := in.addAddon(name); err != nil {
			return err
		}
		in.set.Ready = append(in.set.Ready, in.ready[name]...)
	}
	return nil
}

func (in *installer) addAddon(name string) error {
	addon := in.args.Addons[name]
	var after, added []pulumi.Resource
	for _, earlier := range addon.After {
		after = append(after, in.ready[earlier]...)
	}
	handOver, err := in.handOver(name)
	if err != nil {
		return err
	}
	opts := pulumi.Composite(pulumi.DependsOn(after), in.explainFailure, in.target.UnlessClusterGoes())
	if addon.Chart != nil {
		added, err = in.addChart(name, handOver, opts)
	} else {
		added, err = in.target.AddObjects(in.objects(name), handOver, opts)
	}
	if err != nil {
		return err
	}
	// What follows an add-on that Git has still follows those before it.
	if len(added) == 0 {
		added = after
	}
	in.ready[name] = added
	return handOver.AddMarker(added)
}
