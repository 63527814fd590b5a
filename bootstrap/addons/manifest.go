package addons

import (
	"slices"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
	"github.com/keelson/keelson/internal/manifest"
)

// objects names each resource after its object and not after the add-on, so that it can move to another add-on without being deleted.
func (in *installer) objects(name string) (objects []deploy.Object) {
	addon := in.args.Addons[name]
	if addon.Chart != nil {
		return nil
	}
	add := func(given manifest.Object) {
		object := deploy.Object{Object: given.In(addon.Namespace), IsSecret: addon.IsSecret, SkipAwait: addon.SkipAwait, Timeout: in.args.Timeout}
		object.Resource = in.name + "-" + object.Path()
		// Several add-ons may need one namespace, and none deletes it.
		if object.GroupKind() == manifest.Namespace {
			object.Resource = in.name + "-" + name + "/" + object.Name()
		}
		objects = append(objects, object)
	}
	hasNamespace := addon.Namespace == "" || slices.Contains(manifest.SystemNamespaces, addon.Namespace)
	for _, object := range addon.Objects {
		add(object)
		given := manifest.Object(object)
		hasNamespace = hasNamespace || given.GroupKind() == manifest.Namespace && given.Name() == addon.Namespace
	}
	if !hasNamespace {
		add(manifest.Object{"apiVersion": "v1", "kind": manifest.Namespace, "metadata": map[string]any{"name": addon.Namespace}})
	}
	return objects
}
