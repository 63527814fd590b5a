package k3s

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Turns has machines restart and be replaced in the order of the cluster that they belong to, each once its node is drained.
// Machines are registered before their cluster, so they wait for a turn that NewCluster hands out later.
// The zero value is ready for use.
type Turns struct {
	waiting map[string]func(pulumi.Output)
	inputs  map[string]pulumi.ResourceArrayOutput
}

// Of returns what a node's machine must depend on.
func (t *Turns) Of(name string) pulumi.ResourceArrayInput {
	if t.inputs == nil {
		t.waiting, t.inputs = map[string]func(pulumi.Output){}, map[string]pulumi.ResourceArrayOutput{}
	}
	if _, asked := t.inputs[name]; !asked {
		deferred, resolve := pulumi.DeferredOutput[[]pulumi.Resource](context.Background())
		t.waiting[name], t.inputs[name] = resolve, pulumi.ResourceArrayOutput{OutputState: deferred.OutputState}
	}
	return t.inputs[name]
}

// Close fails the machines that have been given no turn, as after an error. Otherwise the program would never end.
func (t *Turns) Close() {
	for name, resolve := range t.waiting {
		resolve(pulumi.String(name).ToStringOutput().ApplyT(func(name string) ([]pulumi.Resource, error) {
			return nil, fmt.Errorf("the machine of %s was left as it is, as no cluster was registered for it", name)
		}))
	}
	clear(t.waiting)
}

func (t *Turns) give(name string, after pulumi.ResourceArrayOutput) {
	if t == nil || t.waiting[name] == nil {
		return
	}
	t.waiting[name](after)
	delete(t.waiting, name)
}
