package k3s

import (
	_ "embed"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/remote"
)

//go:embed unmount.sh
var unmountSource string

// addUnmount registers a step whose deletion unmounts the data disks, before a machine is deleted whose disks are kept.
// If the step is no longer needed it is emptied, not deleted: deleting it would stop a node that stays.
// It carries its own code, as a failed update may have left other code on the host.
func (b *builder) addUnmount(n *nodePlan, after barrier) (barrier, error) {
	args := remote.StepArgs{Subject: n.Name, Public: true}
	switch {
	case n.KeepsDisks:
		sources := []string{host.DiskUnitsSource(), ownerSource, guardSource, serviceSource, podsSource, drainSource, unmountSource}
		args.Host, args.Script, args.Delete = b.steps[n.Name].host, b.ownerValues(n).With(remote.Script{Sources: sources}), "unmount_kept_disks"
	case n.stored == nil || n.stored.unmount == nil:
		return after, nil
	}
	step, err := b.addStep(b.stepName(n.Name, "unmount"), after, args)
	if err != nil {
		return after, err
	}
	// The later steps depend on it, so a destroy stops K3s only after all that needs the cluster has gone.
	return pulumi.OutputWithDependencies(b.ctx.Context(), step.Barrier(b.ctx), step.Command).(barrier), nil
}
