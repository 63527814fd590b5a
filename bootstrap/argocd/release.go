package argocd

import (
	"cmp"
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
)

// DefaultChartVersion is the argo-cd chart that is installed unless another is named.
const DefaultChartVersion = "10.1.1"

const defaultChartRepository = "https://argoproj.github.io/argo-helm"

func (in *installer) release() deploy.Release {
	return deploy.Release{
		Resource:  in.name,
		Retained:  in.name + "-git",
		Name:      "argocd",
		Namespace: Namespace,
		Source:    cmp.Or(in.args.ChartSource, defaultChartRepository),
		Chart:     "argo-cd",
		Version:   cmp.Or(in.args.ChartVersion, DefaultChartVersion),
		Values:    in.values(),
		Timeout:   in.args.Timeout,
	}
}

func (in *installer) checkHandOver() error {
	isPreexisting, err := in.isPreexisting()
	if err != nil {
		return err
	}
	in.handOver, err = in.target.NewHandOver(deploy.HandOverArgs{
		Name:         in.name,
		Subject:      "the Argo CD release",
		ManagedByGit: in.args.ManagedByGit,
		IsInstalled:  in.args.IsInstalled || isPreexisting,
		// Root apps are created only once the release is ready.
		WasReady: len(in.previous.apps) > 0,
		// Another cluster, or a recreated namespace, has no Argo CD.
		Anchor: in.namespaces[Namespace].Metadata.Uid().Elem(),
	})
	if err != nil {
		return err
	}
	return in.handOver.Check(in.target.Previous.Release(in.release()) != nil)
}

func (in *installer) addRelease() error {
	explainFailure, err := in.target.FailureHook(func(*pulumi.ErrorHookArgs) (subject, namespace string) { return "Argo CD's pods", Namespace })
	if err != nil {
		return err
	}
	// The chart's pods may need a secret, such as a registry's login.
	release, err := in.target.AddRelease(in.release(), in.handOver, explainFailure, pulumi.DependsOn(in.prerequisites))
	if err != nil {
		return err
	}
	in.prerequisites = append(in.prerequisites, release...)
	return in.handOver.AddMarker(in.prerequisites)
}

// NoInstallation is for a program that no longer has the installation of that name. The state still names the release's
// error hook, and if the uninstall failed, the engine would report that the hook is missing in place of the cause.
func NoInstallation(ctx *pulumi.Context, name string) error { return deploy.NoFailureHook(ctx, name) }

func (in *installer) values() map[string]any {
	if !in.args.Anonymous {
		return in.args.Values
	}
	// Without a default role, the anonymous user may see nothing.
	values := withDefault(in.args.Values, "true", "configs", "cm", "users.anonymous.enabled")
	return withDefault(values, "role:readonly", "configs", "rbac", "policy.default")
}

// withDefault returns a copy of values that has something at the path.
func withDefault(values map[string]any, fallback any, path ...string) map[string]any {
	copied := map[string]any{}
	maps.Copy(copied, values)
	if len(path) > 1 {
		section, _ := copied[path[0]].(map[string]any)
		copied[path[0]] = withDefault(section, fallback, path[1:]...)
	} else if copied[path[0]] == nil {
		copied[path[0]] = fallback
	}
	return copied
}
