package proxmox

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// storageLock hands the engine one guest at a time. Proxmox VE locks a storage while it allocates, whoever else waits
// for that lock times out, and the plugin does not try again.
//
// A chain of dependencies would do the same, but in a fixed order. That order could contradict the one in which
// living nodes take turns, and would make each guest a dependent of all before it.
type storageLock chan struct{}

func newStorageLock() storageLock { return make(storageLock, 1) }

// exclusively registers a resource once it has the lock, and holds that until the engine is done with the resource.
// The resource depends on needs. They must name all that it waits for, or it could wait with the lock in hand.
func exclusively[R pulumi.Resource](program *pulumi.Context, lock storageLock, needs []pulumi.ResourceArrayInput,
	register func(pulumi.ResourceOption) (R, error),
) (R, error) {
	ctx := program.Context()
	taken, resolve, _ := program.NewOutput()
	options := []pulumi.ResourceOption{
		pulumi.DependsOnInputs(taken.ApplyT(func(any) []pulumi.Resource { return nil }).(pulumi.ResourceArrayOutput)),
	}
	for _, need := range needs {
		options = append(options, pulumi.DependsOnInputs(need))
	}
	resource, err := register(pulumi.Composite(options...))
	if err != nil {
		resolve(nil)
		return resource, err
	}
	go func() {
		for _, need := range needs {
			resources, _ := await(ctx, need.ToResourceArrayOutput()).([]pulumi.Resource)
			for _, other := range resources {
				await(ctx, other.URN())
			}
		}
		lock <- struct{}{}
		resolve(nil)
		await(ctx, resource.URN())
		<-lock
	}()
	return resource, nil
}

// await returns an output's value, or nil if it is unknown or has failed. A failure is reported where it arose.
func await(ctx context.Context, output pulumi.Output) any {
	result, err := internals.UnsafeAwaitOutput(ctx, output)
	if err != nil || !result.Known {
		return nil
	}
	return result.Value
}

// needs lists what exclusively waits for. After may be nil.
func needs(after pulumi.ResourceArrayInput, resources ...pulumi.Resource) []pulumi.ResourceArrayInput {
	all := []pulumi.ResourceArrayInput{pulumi.NewResourceArray(resources...)}
	if after != nil {
		all = append(all, after)
	}
	return all
}
