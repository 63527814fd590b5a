package proxmox

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// storageLock lets the engine work on only one guest at a time. Proxmox VE locks a storage while it allocates a volume.
// Other requests time out waiting for that lock, and the plugin does not retry them.
//
// A chain of dependencies would also serialise the guests, but in a fixed order, which could contradict the order of a rolling update.
// It would also make each guest depend on all guests before it.
type storageLock chan struct{}

func newStorageLock() storageLock { return make(storageLock, 1) }

// registerWithLock holds a resource's registration back until it has the lock, and releases the lock when the engine is done with the resource.
// needs must list everything that the resource waits for. Otherwise it could wait while it holds the lock, and deadlock.
func registerWithLock[R pulumi.Resource](program *pulumi.Context, lock storageLock, needs []pulumi.ResourceArrayInput,
	register func(pulumi.ResourceOption) (R, error),
) (R, error) {
	ctx := program.Context()
	locked, resolve, _ := program.NewOutput()
	options := []pulumi.ResourceOption{
		pulumi.DependsOnInputs(locked.ApplyT(func(any) []pulumi.Resource { return nil }).(pulumi.ResourceArrayOutput)),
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

// dependencyList builds the needs of registerWithLock. after may be nil.
func dependencyList(after pulumi.ResourceArrayInput, resources ...pulumi.Resource) []pulumi.ResourceArrayInput {
	all := []pulumi.ResourceArrayInput{pulumi.NewResourceArray(resources...)}
	if after != nil {
		all = append(all, after)
	}
	return all
}
