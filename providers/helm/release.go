// Package helm binds the Helm v3 Release of the official Kubernetes provider.
// The official SDK's package for it would quadruple the program's first build. Names are the SDK's.
package helm

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Release is a chart installed by Helm itself, hooks included.
type Release struct {
	pulumi.CustomResourceState
}

// ReleaseArgs holds the inputs of kubernetes:helm.sh/v3:Release that Keelson uses.
type ReleaseArgs struct {
	Name            pulumi.StringInput  `pulumi:"name"`
	Namespace       pulumi.StringInput  `pulumi:"namespace"`
	Chart           pulumi.StringInput  `pulumi:"chart"`
	Version         pulumi.StringInput  `pulumi:"version"`
	RepositoryOpts  *RepositoryOptsArgs `pulumi:"repositoryOpts"`
	Values          pulumi.MapInput     `pulumi:"values"`
	Timeout         pulumi.IntInput     `pulumi:"timeout"`
	AllowNullValues pulumi.BoolInput    `pulumi:"allowNullValues"`
	ResetValues     pulumi.BoolInput    `pulumi:"resetValues"`
	CreateNamespace pulumi.BoolInput    `pulumi:"createNamespace"`
	SkipAwait       pulumi.BoolInput    `pulumi:"skipAwait"`
	Description     pulumi.StringInput  `pulumi:"description"`
	Compat          pulumi.StringInput  `pulumi:"compat"`
}

// RepositoryOptsArgs names a Helm repository.
type RepositoryOptsArgs struct {
	Repo pulumi.StringInput `pulumi:"repo"`
}

// ElementType makes the arguments a Pulumi input.
func (ReleaseArgs) ElementType() reflect.Type { return reflect.TypeFor[ReleaseArgs]() }

// NewRelease registers a release. It needs an explicit provider, which also decides the plugin's version.
func NewRelease(ctx *pulumi.Context, name string, args ReleaseArgs, opts ...pulumi.ResourceOption) (*Release, error) {
	args.Compat = pulumi.String("true") // As the official SDK sets it.
	release := &Release{}
	return release, ctx.RegisterResource("kubernetes:helm.sh/v3:Release", name, args, release, opts...)
}
