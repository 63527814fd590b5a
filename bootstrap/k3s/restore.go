package k3s

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/sorted"
)

// addRestore stops the servers and restores the snapshot on the lead. The lead stops first, as it checks that the snapshot exists.
// In later updates these steps run nothing, and record which restore was the last. A cluster that was never restored has none.
func (b *builder) addRestore(lead *nodePlan, after barrier) (barrier, error) {
	p := b.plan
	if p.restoration == "" {
		return b.stopLeavingServers(after)
	}
	restoration := pulumi.String(p.restoration)
	after = b.uploadSnapshot(lead, after)
	for _, n := range p.servers {
		args := remote.StepArgs{Subject: n.Name, Triggers: pulumi.Array{restoration}, Once: true}
		switch {
		case p.restoring && n == lead:
			args.Create, args.Host, args.Script = "stop_server", b.steps[n.Name].host, b.stopScript(n)
		case p.restoring && p.answers(n.origin()):
			args.Create, args.Host, args.Script = "stop_server", n.origin().onHost().Login.AsHost(), b.stopScript(n)
		}
		stop, err := b.addStep(b.stepName(n.Name, "stop-k3s"), after, args)
		if err != nil {
			return after, err
		}
		after = stop.Barrier(b.ctx)
	}
	after, err := b.stopLeavingServers(after)
	if err != nil {
		return after, err
	}

	args := remote.StepArgs{Subject: lead.Name, Triggers: pulumi.Array{pulumi.String(p.restoreRequest), restoration}, Once: true}
	if p.restoring {
		args.Create, args.Host = "restore", b.steps[lead.Name].host
		args.Script = b.installScript(lead).With(snapshotValues(lead, b.args.Snapshot)).With(b.recoveryValues())
	}
	restore, err := b.addStep(b.name+"-restore", after, args)
	if err != nil {
		return after, err
	}
	return restore.Barrier(b.ctx), nil
}

// stopLeavingServers stops the servers that leave in a restore. On the old data they would still talk to the restored etcd, which panics.
// Their steps stay in the state until an update has other work, so that a preview that follows is empty.
func (b *builder) stopLeavingServers(after barrier) (barrier, error) {
	p := b.plan
	steps := map[string]remote.StepArgs{}
	for _, name := range p.state.stopped {
		if _, isListed := p.record.Nodes[name]; !isListed && !p.hasWork() {
			steps[name] = remote.StepArgs{}
		}
	}
	for _, stored := range p.leavingServersToStop() {
		if p.stopsLeavingServersFirst() {
			steps[stored.name] = b.stopLeavingServer(stored)
		} else {
			delete(steps, stored.name) // That one is stopReplacedServers's.
		}
	}
	return b.addStops(steps, after)
}

// stopReplacedServers stops the old servers that have served during a restore, before any agent restarts.
// An agent remembers their addresses, the snapshot names them too, and they would accept it into the old cluster.
func (b *builder) stopReplacedServers() (err error) {
	if b.plan.stopsLeavingServersFirst() {
		return nil
	}
	steps := map[string]remote.StepArgs{}
	for _, stored := range b.plan.leavingServersToStop() {
		steps[stored.name] = b.stopLeavingServer(stored)
	}
	b.serversDone, err = b.addStops(steps, b.serversDone)
	return err
}

func (b *builder) stopLeavingServer(stored *storedNode) remote.StepArgs {
	return remote.StepArgs{Create: "stop_leaving_server", Host: stored.onHost().Login.AsHost(), Script: b.onServer(serviceSource, restoreSource)}
}

// addStops takes the steps by their node's name.
func (b *builder) addStops(steps map[string]remote.StepArgs, after barrier) (barrier, error) {
	for _, name := range sorted.Keys(steps) {
		args := steps[name]
		args.Subject, args.Triggers, args.Once = name, pulumi.Array{pulumi.String(b.plan.restoration)}, true
		stop, err := b.addStep(b.stepName(name, "stop-k3s"), after, args)
		if err != nil {
			return after, err
		}
		after = stop.Barrier(b.ctx)
	}
	return after, nil
}

// stopsLeavingServersFirst is false if all listed servers are new. The old ones then keep serving until the new ones have taken over.
func (p *plan) stopsLeavingServersFirst() bool {
	return p.restoring && slices.ContainsFunc(p.servers, func(n *nodePlan) bool { return p.state.holdsData(n.origin()) })
}

// isOutdated reports whether a leaving server's data is from before this update's restore, or an earlier one.
func (p *plan) isOutdated(leaving *storedNode) bool {
	return leaving.isServer() && (p.restoring || leaving.hasJoined() && !p.state.holdsData(leaving))
}

func (p *plan) leavingServersToStop() []*storedNode {
	return slices.DeleteFunc(slices.Clone(p.leaving), func(stored *storedNode) bool { return !p.isOutdated(stored) || !p.answers(stored) })
}
