package addons

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
	"github.com/keelson/keelson/internal/manifest"
	"github.com/keelson/keelson/internal/sorted"
)

// checkRemovals checks what this update will delete. Pulumi deletes last, so no later step could notice the damage.
func (in *installer) checkRemovals() error {
	previous := in.target.Previous
	var objects []deploy.Object
	staying := map[any]bool{}
	for _, name := range in.order {
		if in.args.Addons[name].Chart != nil {
			staying[previous.Release(in.release(name))] = true
		}
		for _, object := range in.objects(name) {
			objects = append(objects, object)
			staying[previous.Object(object)] = true
		}
	}

	var withPods []string
	for _, resource := range sorted.Keys(previous.Releases) {
		release := previous.Releases[resource]
		if staying[release] || deploy.IsRetained(resource) {
			continue
		}
		at := slices.IndexFunc(objects, func(object deploy.Object) bool { return holds(release, object.Object) })
		if at >= 0 {
			return fmt.Errorf("uninstalling the release %s would delete the %s, which a manifest now lists; "+
				"first run pulumi up with managedByGit: true on the chart's add-on, or without the manifest", release.Name, objects[at].Title())
		}
		withPods = append(withPods, "the release "+release.Name)
	}
	for i, stored := range previous.Objects {
		if !staying[&previous.Objects[i]] && !deploy.IsRetained(stored.URN.Name()) && stored.Kind() == "DaemonSet" {
			withPods = append(withPods, "the "+stored.Title())
		}
	}
	if !in.args.BringsNetwork || len(withPods) == 0 {
		return nil
	}
	return in.ctx.Log.Warn(fmt.Sprintf("this update ends by deleting %s; if that is the network plugin, pods lose their network. "+
		"To leave an add-on running, first run pulumi up with managedByGit: true on it", strings.Join(withPods, " and ")), &pulumi.LogArgs{Resource: in.set})
}

// holds reports whether a release has an object. A chart need not spell out the release's own namespace.
func holds(release *deploy.StoredRelease, object manifest.Object) bool {
	for kind, names := range release.ResourceNames {
		for _, name := range names {
			held := manifest.Object{"apiVersion": object.APIVersion(), "kind": object.Kind(), "metadata": map[string]any{"name": name}}
			if namespace, bare, hasNamespace := strings.Cut(name, "/"); hasNamespace {
				held["metadata"] = map[string]any{"name": bare, "namespace": namespace}
			}
			if strings.HasPrefix(kind, object.GroupKind()+"/") && held.In(release.Namespace).Identity() == object.Identity() {
				return true
			}
		}
	}
	return false
}
