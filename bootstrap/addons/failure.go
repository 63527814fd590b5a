package addons

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/manifest"
)

// podOwners are the kinds whose failure may be that of their pods.
var podOwners = []string{"DaemonSet", "Deployment", "Job", "Pod", "ReplicaSet", "StatefulSet"}

// addFailureHook registers one hook for all add-ons, so that it still exists for an add-on that is being removed.
func (in *installer) addFailureHook() (err error) {
	in.explainFailure, err = in.target.FailureHook(podsOf)
	return err
}

func podsOf(failure *pulumi.ErrorHookArgs) (subject, namespace string) {
	inputs := manifest.Object(failure.NewInputs.Mappable())
	if failure.Type == "kubernetes:helm.sh/v3:Release" {
		namespace = inputs.Text("namespace")
	} else if slices.Contains(podOwners, inputs.Kind()) {
		namespace = cmp.Or(inputs.Namespace(), "default")
	}
	return "Pods in the namespace " + namespace, namespace
}
