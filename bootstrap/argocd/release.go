package argocd

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/helm"
)

// DefaultChartVersion is the argo-cd chart that is installed unless another is named.
const DefaultChartVersion = "10.1.1"

const defaultChartRepository = "https://argoproj.github.io/argo-helm"

func (in *installer) addRelease() error {
	if in.args.IsInstalled {
		return nil
	}
	args := helm.ReleaseArgs{
		Name:      pulumi.String("argocd"),
		Namespace: pulumi.String(Namespace),
		Chart:     pulumi.String(in.args.ChartSource),
		Version:   pulumi.String(cmp.Or(in.args.ChartVersion, DefaultChartVersion)),
		// Any of them may be a password.
		Values:  pulumi.ToSecret(pulumi.ToMap(in.values())).(pulumi.MapOutput),
		Timeout: pulumi.Int(int(cmp.Or(in.args.Timeout, 10*time.Minute).Seconds())),
	}
	if source := cmp.Or(in.args.ChartSource, defaultChartRepository); isRepository(source) {
		args.Chart, args.RepositoryOpts = pulumi.String("argo-cd"), &helm.RepositoryOptsArgs{Repo: pulumi.String(source)}
	}

	// The chart's pods may need a secret, such as a registry's login.
	opts := []pulumi.ResourceOption{in.options, pulumi.DependsOn(in.prerequisites)}
	if lifetime := in.args.Cluster.Lifetime; lifetime != nil {
		opts = append(opts, pulumi.DeletedWith(lifetime))
	}
	if in.args.ManagedByGit {
		opts = append(opts, pulumi.RetainOnDelete(true),
			pulumi.IgnoreChanges([]string{"chart", "version", "repositoryOpts", "values", "timeout"}))
	}
	release, err := helm.NewRelease(in.ctx, in.name, args, opts...)
	if err != nil {
		return fmt.Errorf("registering the Argo CD release: %w", err)
	}
	in.prerequisites = append(in.prerequisites, release)
	return nil
}

func isRepository(source string) bool {
	return strings.HasPrefix(source, "http") && strings.Contains(source, "://") && !strings.HasSuffix(source, ".tgz")
}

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
