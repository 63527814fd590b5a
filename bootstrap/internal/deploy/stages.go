package deploy

import (
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/manifest"
)

// The order of a manifest's documents says little: kubectl applies them all without waiting, and people run it twice.
const (
	// foundations are what other objects are in, or are of.
	foundations = iota
	// settings are what pods need in order to start.
	settings
	// workloads are awaited, and may wait for each other: a Service for its pods, a claim for its first pod.
	workloads
	// customObjects are of the manifest's own kinds, and so may need its webhooks.
	customObjects
)

// workloadKinds include what registers a workload with the API server. Any earlier, that would turn the settings away;
// any later, a controller that puts its CA there might never be ready.
var workloadKinds = strings.Fields(`CronJob DaemonSet Deployment Ingress Job PersistentVolumeClaim Pod ReplicaSet ReplicationController
	Service StatefulSet APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration`)

// stages sorts objects into those that can be applied at once.
//
// A workload may need a custom object, as a pod needs a certificate. So only the manifest's own kinds wait for its workloads.
func stages(objects []Object) (sorted [customObjects + 1][]Object) {
	defined := map[string]bool{}
	for _, object := range objects {
		if spec := object.Section("spec"); object.GroupKind() == manifest.Definition {
			defined[spec.Section("names").Text("kind")+"."+spec.Text("group")] = true
		}
	}
	for _, object := range objects {
		stage := settings
		switch kind := object.GroupKind(); {
		case kind == manifest.Namespace || kind == manifest.Definition:
			stage = foundations
		case defined[kind]:
			stage = customObjects
		case object.IsBuiltIn() && slices.Contains(workloadKinds, object.Kind()):
			stage = workloads
		}
		sorted[stage] = append(sorted[stage], object)
	}
	return sorted
}
