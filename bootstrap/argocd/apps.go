package argocd

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apiextensions"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/manifest"
	"github.com/keelson/keelson/internal/sorted"
)

// App is a root application: a folder of a Git repository that Argo CD applies.
type App struct {
	Repo, Path string
	// Revision defaults to HEAD.
	Revision string
	// File limits the app to one manifest below Path.
	File string
	// Recurse also reads the folders below Path.
	Recurse bool
	// AutoSync turns on the automated sync, and Prune lets that delete objects that are no longer in Git.
	AutoSync, Prune bool
	// NoSelfHeal keeps the automated sync from reverting a change in the cluster until Git changes.
	NoSelfHeal bool
	// Exclude is a pattern of the files below Path that are not read.
	Exclude string
	// Namespace is the destination for objects that have none. Argo CD creates it. Default: Argo CD's own.
	Namespace string
	// Project defaults to default.
	Project string
	// Helm is optional, for a Path that holds a chart.
	Helm *Helm
}

// Helm holds the values for a root application's chart.
type Helm struct {
	// ValueFiles are in the repository, by their paths from the chart.
	ValueFiles []string
	// Values override those. They are stored as a secret.
	Values map[string]any
}

func (in *installer) addApps() error {
	for _, name := range sorted.Keys(in.args.Apps) {
		spec, stored := in.args.Apps[name].spec(), in.previous.apps[in.name+"-"+name]
		annotations := forceAnnotation(stored, func() bool { return reflect.DeepEqual(stored.Spec, spec) })
		// It has no finalizer: removing it neither deletes its workloads nor waits for a controller that may be gone.
		_, err := apiextensions.NewCustomResource(in.ctx, in.name+"-"+name, &apiextensions.CustomResourceArgs{
			ApiVersion:  pulumi.String("argoproj.io/v1alpha1"),
			Kind:        pulumi.String("Application"),
			Metadata:    metav1.ObjectMetaArgs{Name: pulumi.String(name), Namespace: pulumi.String(Namespace), Annotations: annotations},
			OtherFields: kubernetes.UntypedArgs{"spec": spec},
		}, in.target.Options, pulumi.DependsOn(in.prerequisites), in.deletedWithInstallation())
		if err != nil {
			return fmt.Errorf("registering the root app %s: %w", name, err)
		}
	}
	return nil
}

type applicationSpec struct {
	Project     string      `pulumi:"project"`
	Source      source      `pulumi:"source"`
	Destination destination `pulumi:"destination"`
	SyncPolicy  *syncPolicy `pulumi:"syncPolicy"`
}

type source struct {
	RepoURL        string      `pulumi:"repoURL"`
	TargetRevision string      `pulumi:"targetRevision"`
	Path           string      `pulumi:"path"`
	Directory      *directory  `pulumi:"directory"`
	Helm           *helmSource `pulumi:"helm"`
}

type helmSource struct {
	ValueFiles   []string `pulumi:"valueFiles"`
	ValuesObject any      `pulumi:"valuesObject"`
}

type directory struct {
	Include *string `pulumi:"include"`
	Exclude *string `pulumi:"exclude"`
	Recurse *bool   `pulumi:"recurse"`
}

type destination struct {
	Server    string `pulumi:"server"`
	Namespace string `pulumi:"namespace"`
}

type syncPolicy struct {
	Automated   *automated `pulumi:"automated"`
	SyncOptions []string   `pulumi:"syncOptions"`
}

// Argo CD drops false and empty fields when it writes an Application, so they are left out here too.
type automated struct {
	SelfHeal *bool `pulumi:"selfHeal"`
	Prune    *bool `pulumi:"prune"`
}

func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func (a App) spec() applicationSpec {
	spec := applicationSpec{
		Project:     cmp.Or(a.Project, "default"),
		Source:      source{RepoURL: a.Repo, TargetRevision: cmp.Or(a.Revision, "HEAD"), Path: a.Path},
		Destination: destination{Server: "https://kubernetes.default.svc", Namespace: cmp.Or(a.Namespace, Namespace)},
	}
	// Any directory section turns off Argo CD's detection of Helm and Kustomize.
	if a.File != "" || a.Exclude != "" || a.Recurse {
		spec.Source.Directory = &directory{
			Include: unlessZero(a.File),
			Exclude: unlessZero(a.Exclude),
			Recurse: unlessZero(a.Recurse || strings.Contains(a.File, "/")),
		}
	}
	if helm := a.Helm; helm != nil && len(helm.ValueFiles)+len(helm.Values) > 0 {
		spec.Source.Helm = &helmSource{ValueFiles: helm.ValueFiles}
		if len(helm.Values) > 0 {
			spec.Source.Helm.ValuesObject = pulumi.ToSecret(pulumi.ToMap(helm.Values))
		}
	}
	spec.SyncPolicy = a.syncPolicy()
	return spec
}

func (a App) syncPolicy() *syncPolicy {
	var policy syncPolicy
	if a.AutoSync {
		policy.Automated = &automated{SelfHeal: unlessZero(!a.NoSelfHeal), Prune: unlessZero(a.Prune)}
	}
	if namespace := cmp.Or(a.Namespace, Namespace); namespace != Namespace && !slices.Contains(manifest.SystemNamespaces, namespace) {
		policy.SyncOptions = []string{"CreateNamespace=true"}
	}
	if policy.Automated == nil && policy.SyncOptions == nil {
		return nil
	}
	return &policy
}
