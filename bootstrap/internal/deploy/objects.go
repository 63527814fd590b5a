package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/manifest"
)

// PatchForce forces server-side apply to take a field back from another manager, such as Argo CD's UI or its controller.
// Without it, the update fails with a conflict that no edit of the stack resolves.
const PatchForce = "pulumi.com/patchForce"

// Object describes one object of a manifest.
type Object struct {
	manifest.Object
	// Resource is its name in the state.
	Resource string
	// IsSecret stores all but its name and labels as a secret. A Secret's data is always stored as one, and a CRD's spec never.
	IsSecret  bool
	SkipAwait bool
	Timeout   time.Duration
}

// retainedKinds are never deleted: that would destroy data, or every object in the namespace or of the custom kind.
var retainedKinds = []string{manifest.Namespace, manifest.Definition, "PersistentVolume", "PersistentVolumeClaim"}

// AddObjects registers a manifest's objects in stages, each after the last. It returns what to wait for.
func (t *Target) AddObjects(objects []Object, handOver *HandOver, opts ...pulumi.ResourceOption) (last []pulumi.Resource, _ error) {
	for _, stage := range stages(objects) {
		var added []pulumi.Resource
		for _, object := range stage {
			resource, err := t.addObject(object, handOver, pulumi.Composite(opts...), pulumi.DependsOn(last))
			if err != nil {
				return nil, err
			}
			added = append(added, resource...)
		}
		if len(added) > 0 {
			last = added
		}
	}
	return last, nil
}

// Object returns the state's record of the same Kubernetes object, or nil. Its API version and its resource name may differ.
func (s State) Object(wanted Object) *StoredObject {
	at := slices.IndexFunc(s.Objects, func(stored StoredObject) bool {
		// Several resources may stand for one namespace.
		if wanted.GroupKind() == manifest.Namespace && strings.TrimSuffix(stored.URN.Name(), retainedSuffix) != wanted.Resource {
			return false
		}
		// The API server has dropped the namespace of a kind that has none.
		isSameNamespace := stored.Namespace() == "" || stored.Namespace() == cmp.Or(wanted.Namespace(), "default")
		return isSameNamespace && stored.GroupKind() == wanted.GroupKind() && stored.Name() == wanted.Name()
	})
	if at < 0 {
		return nil
	}
	return &s.Objects[at]
}

func (t *Target) addObject(object Object, handOver *HandOver, opts ...pulumi.ResourceOption) ([]pulumi.Resource, error) {
	stored := t.Previous.Object(object)
	hasOriginalName := stored != nil && !IsRetained(stored.URN.Name())
	if handOver.omits(hasOriginalName) {
		return nil, nil
	}
	name := object.Resource
	if handOver.isWanted() {
		name += retainedSuffix
	}
	// Without this, the engine would write the object under its new name, and then delete it under its old one.
	if stored != nil && (stored.URN.Name() != name || string(stored.URN.Type()) != object.token()) {
		opts = append(opts, pulumi.Aliases([]pulumi.Alias{{URN: pulumi.URN(stored.URN)}}))
	}
	if slices.Contains(retainedKinds, object.GroupKind()) {
		opts = append(opts, pulumi.RetainOnDelete(true))
	}
	timeout := cmp.Or(object.Timeout, DefaultTimeout).String()
	opts = append(opts, t.Options, pulumi.Timeouts(&pulumi.CustomTimeouts{Create: timeout, Update: timeout, Delete: timeout}))
	// An object that has been renamed for a hand-over and has no marker is part of an install that has failed.
	opts = append(opts, handOver.options([]string{"*"}, !hasOriginalName)...)

	resource := &pulumi.CustomResourceState{}
	if err := t.ctx.RegisterResource(object.token(), name, object.inputs(), resource, opts...); err != nil {
		return nil, fmt.Errorf("registering the %s: %w", object.Title(), err)
	}
	return []pulumi.Resource{resource}, nil
}

func (o Object) token() string {
	if o.Group() == "" {
		return "kubernetes:core/" + o.APIVersion() + ":" + o.Kind()
	}
	return "kubernetes:" + o.APIVersion() + ":" + o.Kind()
}

func (o Object) inputs() kubernetes.UntypedArgs {
	inputs := kubernetes.UntypedArgs{}
	for key, value := range o.Object {
		isData := o.GroupKind() == "Secret" && (key == "data" || key == "stringData")
		switch {
		case key == "status" || value == nil:
			// Generated manifests often have an empty status, which would show as a change in every preview.
		case key == "metadata":
			inputs[key] = o.metadata()
		case key == "spec" && o.GroupKind() == manifest.Definition:
			// Inside a secret the provider never matches a schema's x-kubernetes-* keys with the cluster's, and always reports a change.
			// The API shows each schema to every user anyway.
			inputs[key] = value
		case isData || o.IsSecret && key != "apiVersion" && key != "kind":
			inputs[key] = pulumi.ToSecret(value)
		default:
			inputs[key] = value
		}
	}
	return inputs
}

func (o Object) metadata() map[string]any {
	metadata := map[string]any{}
	maps.Copy(metadata, o.Section("metadata"))
	// An object that was exported from a cluster has these, and no other cluster takes them.
	for _, key := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"} {
		delete(metadata, key)
	}
	annotations := map[string]any{PatchForce: "true"}
	if o.GroupKind() == manifest.Definition {
		annotations["pulumi.com/waitFor"] = "condition=Established"
	} else if o.SkipAwait {
		annotations["pulumi.com/skipAwait"] = "true"
	}
	for key, value := range o.Section("metadata").Section("annotations") {
		annotations[key] = value
		if o.IsSecret && !strings.HasPrefix(key, "pulumi.com/") {
			annotations[key] = pulumi.ToSecret(value)
		}
	}
	metadata["annotations"] = annotations
	return metadata
}
