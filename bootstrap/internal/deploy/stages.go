package deploy

import (
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/manifest"
)

// A manifest is applied in these stages. The order of its documents is no guide, since kubectl applies them without waiting.
const (
	// foundations are namespaces and CRDs.
	foundations = iota
	// settings are what pods need in order to start.
	settings
	// workloads are awaited, and may wait for each other: a Service for its pods, a claim for its first pod.
	workloads
	// customObjects are instances of the manifest's own CRDs, and so may need its webhooks.
	customObjects
)

// workloadKinds include webhook configurations and APIServices. Applied before their pods, they would reject the settings.
// Applied after them, a controller that injects its CA into them might never become ready.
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
