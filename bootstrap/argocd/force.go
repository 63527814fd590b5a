package argocd

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
)

// forceAnnotation returns an object's annotations. One that an earlier Keelson has written gets them with its next change:
// adding them is a forced write, which would undo an edit in the cluster although nobody has asked for that.
func forceAnnotation(stored *storedObject, isAsWanted func() bool) pulumi.StringMapInput {
	if stored != nil && stored.Metadata.Annotations[deploy.PatchForce] == "" && isAsWanted() {
		return nil
	}
	return pulumi.StringMap{deploy.PatchForce: pulumi.String("true")}
}
