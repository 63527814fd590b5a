package argocd

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
	"github.com/keelson/keelson/internal/manifest"
	"github.com/keelson/keelson/internal/sorted"
)

// Manifest is a root app that is given as Kubernetes objects.
type Manifest struct {
	// Objects that name no namespace go into Argo CD's.
	Objects []map[string]any
	// IsSecret stores all but their names and labels as a secret.
	IsSecret bool
}

func (in *installer) addManifests() error {
	for _, name := range sorted.Keys(in.args.Manifests) {
		root := in.args.Manifests[name]
		var objects []deploy.Object
		for _, given := range root.Objects {
			object := manifest.Object(given).In(Namespace)
			objects = append(objects, deploy.Object{Object: object, Resource: in.resourceName(object), IsSecret: root.IsSecret, Timeout: in.args.Timeout})
		}
		if _, err := in.target.AddObjects(objects, nil, pulumi.DependsOn(in.prerequisites), in.deletedWithInstallation()); err != nil {
			return err
		}
	}
	return nil
}

// resourceName is the one that a root app or a secret would have, so that an object can change from one form to the other.
func (in *installer) resourceName(object manifest.Object) string {
	switch {
	case object.GroupKind() == manifest.Application && object.Namespace() == Namespace:
		return in.name + "-" + object.Name()
	case object.GroupKind() == manifest.Namespace:
		// The installation may create the same one. Neither deletes it.
		return in.name + "-/" + object.Name()
	}
	return in.name + "-" + object.Path()
}
