// Package argocd installs Argo CD, with the namespaces, secrets and root applications that it needs to take over.
package argocd

import (
	"fmt"
	"sync/atomic"
	"time"

	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
)

// Namespace is where Argo CD runs.
const Namespace = "argocd"

const installationType = "keelson:argocd:Installation"

// Cluster is where Argo CD goes. Its Ready resources must leave it able to run pods.
// Kubeconfig and ID are required. The ID must change only when the cluster is recreated.
type Cluster deploy.Cluster

// Args describes an installation. Only Cluster is required.
type Args struct {
	Cluster Cluster
	// ChartSource is a Helm repository's URL, the chart's oci:// address, or its local path. Default: Argo's repository.
	ChartSource string
	// ChartVersion defaults to DefaultChartVersion.
	ChartVersion string
	// Values pass through to the chart. They are stored as a secret.
	Values map[string]any
	// Anonymous gives read-only access without a login to anyone who reaches the UI.
	Anonymous bool
	// ManagedByGit installs the release once, and never changes or removes it. The update after that drops it from the state.
	ManagedByGit bool
	// IsInstalled says that Git already manages the release, although the state has no record of that: the installation was removed and is listed again.
	IsInstalled bool
	// Timeout bounds the wait for the release. Default: ten minutes.
	Timeout time.Duration

	// Namespaces are created and never deleted.
	Namespaces   []string
	Secrets      []Secret
	Repositories map[string]Repository
	Apps         map[string]App
	// Manifests are root objects of any other kind, such as an ApplicationSet, by a name of your choice.
	Manifests map[string]Manifest
}

// Installation is Argo CD in a cluster.
type Installation struct {
	pulumi.ResourceState
}

// installer registers an installation's children.
type installer struct {
	ctx          *pulumi.Context
	name         string
	args         Args
	installation *Installation
	target       *deploy.Target
	handOver     *deploy.HandOver
	namespaces   map[string]*corev1.Namespace
	// namespaceIsNew is set as this update creates Argo CD's namespace.
	namespaceIsNew atomic.Bool
	previous       previousState
	// prerequisites must exist before an app first syncs.
	prerequisites []pulumi.Resource
}

// NewInstallation registers an installation. It waits for the cluster, as it reads what the state holds of the last update.
func NewInstallation(ctx *pulumi.Context, name string, args Args, opts ...pulumi.ResourceOption) (*Installation, error) {
	installation := &Installation{}
	if err := ctx.RegisterComponentResource(installationType, name, installation, opts...); err != nil {
		return nil, fmt.Errorf("registering %s: %w", name, err)
	}
	target, err := deploy.NewTarget(ctx, name, installation, deploy.Cluster(args.Cluster))
	if err != nil {
		return nil, err
	}
	in := &installer{ctx: ctx, name: name, args: args, installation: installation, target: target, namespaces: map[string]*corev1.Namespace{}}
	for _, stage := range []func() error{in.addNamespaces, in.readState, in.checkHandOver, in.addSecrets, in.addRelease, in.addApps, in.addManifests} {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	return installation, ctx.RegisterResourceOutputs(installation, pulumi.Map{})
}

// deletedWithInstallation leaves an object in the cluster when the whole installation is removed, as workloads may still need it.
// An object that is removed on its own is deleted.
func (in *installer) deletedWithInstallation() pulumi.ResourceOption {
	return pulumi.DeletedWith(in.installation)
}
