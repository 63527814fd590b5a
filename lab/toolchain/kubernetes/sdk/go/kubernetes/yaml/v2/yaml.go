// Package v2 is where each of the provider's components registers its children.
package v2

import (
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
)

// RegisterResource refuses, so that no component seems to work.
func RegisterResource(_ *pulumi.Context, _, _, _ string, _ kubernetes.UntypedArgs, _ ...pulumi.ResourceOption) (pulumi.CustomResource, error) {
	return nil, errors.New("the lab's Kubernetes plugin is built without helm/v4, kustomize/v2 and yaml/v2; name a folder with the official one in KEELSON_LAB_PLUGINS")
}
