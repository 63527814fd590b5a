// Package kubernetes and those below it declare the few names that the provider takes from its own SDK.
//
// The provider uses them only in its components: helm/v4, kustomize/v2 and yaml/v2. Keelson has none of those,
// and the real SDK, with a type for every Kubernetes resource, would be most of the plugin's build.
package kubernetes

// UntypedArgs is a resource's inputs.
type UntypedArgs map[string]any
