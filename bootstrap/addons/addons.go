// Package addons deploys Helm charts and manifests that a cluster needs before Argo CD can run, such as its network plugin.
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

// Cluster is where the add-ons go. Its Ready resources need only make the API answer: the nodes need not be Ready.
// Kubeconfig and ID are required. The ID must change only when the cluster is recreated.
type Cluster deploy.Cluster

// Args describes a set of add-ons. Only Cluster is required.
type Args struct {
	Cluster Cluster
	Addons  map[string]Addon
	// Timeout bounds the wait for each release and each object. Default: ten minutes.
	Timeout time.Duration
	// BringsNetwork says that the cluster has no network plugin of its own, so that an add-on's removal is worth a warning.
	BringsNetwork bool
}

// Addon is either a Chart or a manifest's Objects.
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

	// Ready holds the resources to wait for until all add-ons are ready.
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

// NewSet registers the add-ons. After the last one is removed, register an empty set, so that the uninstall uses the current API address.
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
	for _, stage := range []func() error{in.readState, in.checkRemovals, in.addFailureHook, in.addAddons, in.rememberUnlisted} {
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
				return nil, fmt.Errorf("the add-on %s lists %s under After, and there is no add-on of that name", name, earlier)
			}
		}
	}
	order, cycle := sorted.After(graph)
	if cycle != nil {
		return nil, fmt.Errorf("the add-ons wait for each other: %s", strings.Join(cycle, " after "))
	}
	return order, nil
}

// readState first checks whether the state has the set, as the engine cannot read an empty stack.
// A stash keeps its first value, so one that returns the value just offered is new.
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
	opts := pulumi.Composite(pulumi.DependsOn(after), in.explainFailure, in.target.DeletedWithCluster())
	if addon.Chart != nil {
		added, err = in.addChart(name, handOver, opts)
	} else {
		added, err = in.target.AddObjects(in.objects(name), handOver, opts)
	}
	if err != nil {
		return err
	}
	// An add-on that Git manages has no resources, so its dependents wait for its own dependencies.
	if len(added) == 0 {
		added = after
	}
	in.ready[name] = added
	return handOver.AddMarker(added)
}
