package stacks

import (
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// apiClients collects the Kubernetes providers and resources, so that a former virtual IP is released only after they are done.
// If one of them fails, the update stores no outputs, and the exported kubeconfig still names the former address.
type apiClients struct {
	all     pulumi.ResourceArrayOutput
	resolve func(pulumi.Output)

	lock      sync.Mutex
	resources []pulumi.Resource
}

func newAPIClients(ctx *pulumi.Context) *apiClients {
	deferred, resolve := pulumi.DeferredOutput[[]pulumi.Resource](ctx.Context())
	return &apiClients{all: pulumi.ResourceArrayOutput{OutputState: deferred.OutputState}, resolve: resolve}
}

// collect is a stack transformation that changes no resource.
func (c *apiClients) collect(args *pulumi.ResourceTransformationArgs) *pulumi.ResourceTransformationResult {
	if args.Type == "pulumi:providers:kubernetes" || strings.HasPrefix(args.Type, "kubernetes:") {
		c.lock.Lock()
		defer c.lock.Unlock()
		c.resources = append(c.resources, args.Resource)
	}
	return nil
}

// close resolves the list. If the program has failed, it rejects the list, and so the former address is not released.
func (c *apiClients) close(failure error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	resources := c.resources
	c.resolve(pulumi.Bool(true).ToBoolOutput().ApplyT(func(bool) ([]pulumi.Resource, error) { return resources, failure }))
}
