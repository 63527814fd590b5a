package deploy

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/helm"
)

// Release describes a Helm release.
type Release struct {
	// Resource is its name in the state, and Retained its name after a hand-over. Default: Resource with retainedSuffix.
	Resource, Retained string
	Name, Namespace    string
	// Source is a repository, in which Chart is looked up; or the address or the local path of the chart itself.
	Source, Chart, Version string
	// Description is optional. A change of it upgrades the release.
	Description string
	// Values are stored as a secret.
	Values                     map[string]any
	Timeout                    time.Duration
	CreateNamespace, SkipAwait bool
}

func (r Release) retainedName() string { return cmp.Or(r.Retained, r.Resource+retainedSuffix) }

// Release returns a release as it is stored under either name, or nil.
func (s State) Release(r Release) *StoredRelease {
	return cmp.Or(s.Releases[r.Resource], s.Releases[r.retainedName()])
}

// frozenInputs are those whose changes are ignored once Git manages the release.
var frozenInputs = []string{"chart", "version", "repositoryOpts", "values", "timeout", "resetValues", "allowNullValues", "description", "skipAwait"}

// AddRelease returns what to wait for: the release, or nothing once Git has it.
func (t *Target) AddRelease(r Release, handOver *HandOver, opts ...pulumi.ResourceOption) ([]pulumi.Resource, error) {
	if handOver.omits(t.Previous.Releases[r.Resource] != nil) {
		return nil, nil
	}
	name, otherName := r.Resource, r.retainedName()
	if handOver.isWanted() {
		name, otherName = otherName, name
	}
	stored := t.Previous.Release(r)
	opts = append(opts, t.Options, t.DeletedWithCluster(), pulumi.Aliases([]pulumi.Alias{{Name: pulumi.String(otherName)}}))
	opts = append(opts, handOver.options(frozenInputs, stored != nil && stored.Status.Status == "failed")...)
	release, err := helm.NewRelease(t.ctx, name, r.args(stored), opts...)
	if err != nil {
		return nil, fmt.Errorf("registering the release %s: %w", r.Name, err)
	}
	return []pulumi.Resource{release}, nil
}

func (r Release) args(stored *StoredRelease) helm.ReleaseArgs {
	args := helm.ReleaseArgs{
		Name:      pulumi.String(r.Name),
		Namespace: pulumi.String(r.Namespace),
		Chart:     pulumi.String(r.Source),
		// Any of them may be a password.
		Values:  pulumi.ToSecret(pulumi.ToMap(r.Values)).(pulumi.MapOutput),
		Timeout: pulumi.Int(int(cmp.Or(r.Timeout, DefaultTimeout).Seconds())),
	}
	if isRepository(r.Source) {
		args.Chart, args.RepositoryOpts = pulumi.String(r.Chart), &helm.RepositoryOptsArgs{Repo: pulumi.String(r.Source)}
	}

	// The rest are set only where they matter, as any new input upgrades the release.
	if r.Version != "" {
		args.Version = pulumi.String(r.Version)
	}
	if r.Description != "" {
		args.Description = pulumi.String(r.Description)
	}
	if r.CreateNamespace {
		args.CreateNamespace = pulumi.Bool(true)
	}
	if r.SkipAwait {
		args.SkipAwait = pulumi.Bool(true)
	}
	// Providers before 4.30 drop an empty list along with nulls.
	if holdsEmptyList(r.Values) {
		args.AllowNullValues = pulumi.Bool(true)
	}
	// On an upgrade without values, Helm would reuse the last ones.
	if isEmpty(r.Values) && stored != nil && (stored.ResetValues || !isEmpty(stored.Values)) {
		args.ResetValues = pulumi.Bool(true)
	}
	return args
}

// isEmpty does not count nulls, which the SDK drops.
func isEmpty(values map[string]any) bool {
	for _, value := range values {
		if value != nil {
			return false
		}
	}
	return true
}

// holdsEmptyList takes any of Go's slice and map types, as another Pulumi program may pass them.
func holdsEmptyList(value any) bool {
	collection := reflect.ValueOf(value)
	if collection.Kind() != reflect.Slice && collection.Kind() != reflect.Map {
		return false
	}
	for _, item := range collection.Seq2() {
		if holdsEmptyList(item.Interface()) {
			return true
		}
	}
	return collection.Kind() == reflect.Slice && collection.Len() == 0
}

func isRepository(source string) bool {
	return strings.HasPrefix(source, "http") && strings.Contains(source, "://") && !strings.HasSuffix(source, ".tgz")
}
