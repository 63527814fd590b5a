// Package deploy is what the add-ons and Argo CD have in common: Helm releases and manifests as Kubernetes resources,
// their hand-over to Git, and the diagnosis of pods that do not run.
package deploy

import (
	"fmt"
	"time"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// DefaultTimeout bounds the wait for a release or an object.
const DefaultTimeout = 10 * time.Minute

// Cluster is the cluster to deploy to.
type Cluster struct {
	Kubeconfig pulumi.StringInput
	// ID must change only when the cluster is recreated. Everything is then installed again.
	ID pulumi.StringInput
	// Ready holds the resources to wait for before anything is deployed.
	Ready []pulumi.Resource
	// Lifetime is optional. It is a resource that is deleted along with the cluster; if it is, nothing is uninstalled first.
	Lifetime pulumi.Resource
	// IsAdopted and IsRestored say that the cluster is older than the stack, so that what it already runs is not installed again.
	IsAdopted, IsRestored bool
}

// Target registers one component's resources in a cluster.
type Target struct {
	// Options make a resource the component's child, and put it into the cluster.
	Options pulumi.ResourceOption
	// Previous is empty until ReadState is called.
	Previous State

	ctx       *pulumi.Context
	name      string
	component pulumi.Resource
	cluster   Cluster
	provider  *kubernetes.Provider
	inventory *Inventory
}

// NewTarget registers the provider of the component of that name.
func NewTarget(ctx *pulumi.Context, name string, component pulumi.Resource, cluster Cluster) (*Target, error) {
	provider, err := kubernetes.NewProvider(ctx, name, &kubernetes.ProviderArgs{
		Kubeconfig: cluster.Kubeconfig.ToStringOutput(),
		// Without it, a new address or certificate would be taken for a new cluster.
		ClusterIdentifier: cluster.ID.ToStringOutput(),
		// An object that was retained when it was removed from the stack file is adopted if it is listed again.
		UpsertExistingObjects: pulumi.Bool(true),
		EnableSecretMutable:   pulumi.Bool(true),
	}, pulumi.Parent(component), pulumi.DependsOn(cluster.Ready))
	if err != nil {
		return nil, fmt.Errorf("registering the Kubernetes provider: %w", err)
	}
	return &Target{
		Options: pulumi.Composite(pulumi.Parent(component), pulumi.Provider(provider)),
		ctx:     ctx, name: name, component: component, cluster: cluster, provider: provider,
	}, nil
}

// DeletedWithCluster skips a resource's uninstall if the cluster is deleted too. Once the network plugin is gone, an uninstall might hang.
func (t *Target) DeletedWithCluster() pulumi.ResourceOption {
	if t.cluster.Lifetime == nil {
		return pulumi.Composite()
	}
	return pulumi.DeletedWith(t.cluster.Lifetime)
}

// Await returns an output's value, and whether there is one: a preview may not know it, and its resource may have failed.
// The engine reports such a failure by itself.
func Await[T any](ctx *pulumi.Context, output pulumi.Output) (value T, isKnown bool) {
	result, err := internals.UnsafeAwaitOutput(ctx.Context(), output)
	value, _ = result.Value.(T)
	return value, err == nil && result.Known
}
