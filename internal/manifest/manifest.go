// Package manifest reads the identity of Kubernetes objects that are held as plain values.
package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Object is one document of a manifest.
type Object map[string]any

// Section returns the map under a key, or nil.
func (o Object) Section(key string) Object {
	section, _ := o[key].(map[string]any)
	return section
}

// Text returns the text under a key, or nothing.
func (o Object) Text(key string) string {
	text, _ := o[key].(string)
	return text
}

// APIVersion is GROUP/VERSION, or VERSION alone for the core group.
func (o Object) APIVersion() string { return o.Text("apiVersion") }

// Kind is the object's kind.
func (o Object) Kind() string { return o.Text("kind") }

// Name is the object's name.
func (o Object) Name() string { return o.Section("metadata").Text("name") }

// Namespace is empty where the object names none.
func (o Object) Namespace() string { return o.Section("metadata").Text("namespace") }

// Group is empty for the core group.
func (o Object) Group() string {
	group, _, hasGroup := strings.Cut(o.APIVersion(), "/")
	if !hasGroup {
		return ""
	}
	return group
}

// GroupKind is the kind as kubectl qualifies it, such as Secret or Deployment.apps.
func (o Object) GroupKind() string { return strings.TrimSuffix(o.Kind()+"."+o.Group(), ".") }

// Path is NAMESPACE/NAME, or NAME alone.
func (o Object) Path() string { return strings.TrimPrefix(o.Namespace()+"/"+o.Name(), "/") }

// Title names the object in a message.
func (o Object) Title() string { return o.Kind() + " " + o.Path() }

// Identity is the same for two documents that describe one object, in whichever version of its API.
func (o Object) Identity() string {
	return o.GroupKind() + " " + cmp.Or(o.Namespace(), "default") + "/" + o.Name()
}

// The kinds that several packages treat specially, as GroupKind spells them.
const (
	Namespace      = "Namespace"
	Definition     = "CustomResourceDefinition.apiextensions.k8s.io"
	Application    = "Application.argoproj.io"
	ApplicationSet = "ApplicationSet.argoproj.io"
)

// IsBuiltIn reports whether Kubernetes itself serves the object's group.
func (o Object) IsBuiltIn() bool {
	prefix, isOfKubernetes := strings.CutSuffix(o.Group(), ".k8s.io")
	return !strings.Contains(o.Group(), ".") || isOfKubernetes && slices.Contains(builtInGroups, prefix)
}

var builtInGroups = strings.Fields(`admissionregistration apiextensions apiregistration certificates coordination discovery events
	flowcontrol.apiserver networking node rbac.authorization resource scheduling storage`)

// clusterKinds are the built-in kinds that have no namespace.
var clusterKinds = strings.Fields(`APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle
	CustomResourceDefinition DeviceClass FlowSchema IPAddress IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
	MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration RuntimeClass ServiceCIDR
	StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttributesClass`)

// In returns a copy in the given namespace, unless the object names its own or is of a built-in cluster-scoped kind.
// For a cluster-scoped custom resource, the API server ignores the namespace.
func (o Object) In(namespace string) Object {
	metadata := map[string]any{}
	maps.Copy(metadata, o.Section("metadata"))
	metadata["namespace"] = cmp.Or(o.Namespace(), namespace)
	if metadata["namespace"] == "" || o.IsBuiltIn() && slices.Contains(clusterKinds, o.Kind()) {
		delete(metadata, "namespace")
	}
	placed := maps.Clone(o)
	placed["metadata"] = metadata
	return placed
}

// SystemNamespaces exist in every cluster.
var SystemNamespaces = []string{"default", "kube-node-lease", "kube-public", "kube-system"}
