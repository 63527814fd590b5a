package stacks

import (
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// apiClients collects the Kubernetes providers and resources, so that a former virtual IP is held until they are done.
// An update that fails among them stores no outputs, and the exported kubeconfig then still names that address.
type apiClients struct {
	all     pulumi.ResourceArrayOutput
	resolve func(pulumi.Output)

	lock      sync.Mutex
	resources []pulumi.Resource
}

func watchAPIClients(ctx *pulumi.Context) (*apiClients, error) {
	deferred, resolve := pulumi.DeferredOutput[[]pulumi.Resource](ctx.Context())
	clients := &apiClients{all: pulumi.ResourceArrayOutput{OutputState: deferred.OutputState}, resolve: resolve}
	return clients, ctx.RegisterStackTransformation(clients.note)
}

// note changes no resource.
func (c *apiClients) note(args *pulumi.ResourceTransformationArgs) *pulumi.ResourceTransformationResult {
	if args.Type == "pulumi:providers:kubernetes" || strings.HasPrefix(args.Type, "kubernetes:") {
		c.lock.Lock()
		defer c.lock.Unlock()
		c.resources = append(c.resources, args.Resource)
	}
	return nil
}

// close lets the cluster go on. After a failure of the program, it gets that instead and so keeps the address.
func (c *apiClients) close(failure error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	resources := c.resources
	c.resolve(pulumi.Bool(true).ToBoolOutput().ApplyT(func(bool) ([]pulumi.Resource, error) { return resources, failure }))
}
