package k3s

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Rollout makes machines restart and be replaced one after another, each after its node is drained.
// Machines are registered before their cluster, so they wait for a barrier that NewCluster provides later.
// The zero value is ready for use.
type Rollout struct {
	waiting map[string]func(pulumi.Output)
	inputs  map[string]pulumi.ResourceArrayOutput
}

// Turns is the former name of Rollout.
//
// Deprecated: use Rollout.
type Turns = Rollout

// Of returns what a node's machine must depend on: the After of its component.
func (r *Rollout) Of(name string) pulumi.ResourceArrayInput {
	if r.inputs == nil {
		r.waiting = map[string]func(pulumi.Output){}
		r.inputs = map[string]pulumi.ResourceArrayOutput{}
	}
	if _, asked := r.inputs[name]; !asked {
		deferred, resolve := pulumi.DeferredOutput[[]pulumi.Resource](context.Background())
		r.waiting[name] = resolve
		r.inputs[name] = pulumi.ResourceArrayOutput{OutputState: deferred.OutputState}
	}
	return r.inputs[name]
}

// Close fails the machines that are still waiting, as after an error. Otherwise the program would never end.
func (r *Rollout) Close() { r.abort(nil) }

// abort passes the cause on, as the SDK reports a machine's error in place of the one that the program returns.
func (r *Rollout) abort(cause error) {
	if r == nil {
		return
	}
	for name, resolve := range r.waiting {
		resolve(pulumi.String(name).ToStringOutput().ApplyT(func(name string) ([]pulumi.Resource, error) {
			return nil, cmp.Or(cause, fmt.Errorf("the machine of %s was left as it is, as no cluster was registered for it", name))
		}))
	}
	clear(r.waiting)
}

// release lets a node's machine change once the barrier has passed.
func (r *Rollout) release(name string, barrier pulumi.ResourceArrayOutput) {
	if r == nil || r.waiting[name] == nil {
		return
	}
	r.waiting[name](barrier)
	delete(r.waiting, name)
}
