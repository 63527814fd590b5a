package argocd

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
)

// forceAnnotation returns the annotation that forces server-side apply. An object that an earlier Keelson has written gets it only
// with its next change: adding it is itself a forced write, which would revert any edit that was made in the cluster.
func forceAnnotation(stored *storedObject, isAsWanted func() bool) pulumi.StringMapInput {
	if stored != nil && stored.Metadata.Annotations[deploy.PatchForce] == "" && isAsWanted() {
		return nil
	}
	return pulumi.StringMap{deploy.PatchForce: pulumi.String("true")}
}
