package k3s

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/sorted"
)

// addRestore stops the servers, the lead first as it checks the snapshot, and restores that there.
// In any other update its steps only keep their records.
func (b *builder) addRestore(lead *nodePlan, after barrier) (barrier, error) {
	p := b.plan
	restoration := pulumi.String(p.restoration)
	after = b.uploadSnapshot(lead, after)
	for _, n := range p.servers {
		args := remote.StepArgs{Subject: n.Name, Triggers: pulumi.Array{restoration}, Once: true}
		switch {
		case p.restoring && n == lead:
			args.Create, args.Host, args.Script = "halt", b.steps[n.Name].host, b.haltScript(n)
		case p.restoring && p.answers(n.origin()):
			args.Create, args.Host, args.Script = "halt", n.origin().onHost().Login.AsHost(), b.haltScript(n)
		}
		halt, err := b.addStep(b.stepName(n.Name, "stop-k3s"), after, args)
		if err != nil {
			return after, err
		}
		after = halt.Barrier(b.ctx)
	}
	after, err := b.haltLeavers(after)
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

// haltLeavers stops the servers that leave in a restore. On the old data they would still talk to the restored etcd, which panics.
// Their steps stay in the state until an update has other work, so that a preview that follows is empty.
func (b *builder) haltLeavers(after barrier) (barrier, error) {
	p := b.plan
	steps := map[string]remote.StepArgs{}
	for _, name := range p.state.halted {
		if _, isListed := p.marker.Nodes[name]; !isListed && !p.hasWork() {
			steps[name] = remote.StepArgs{}
		}
	}
	for _, stored := range p.leaversToHalt() {
		if p.haltsLeaversFirst() {
			steps[stored.name] = b.leaverHalt(stored)
		} else {
			delete(steps, stored.name) // That one is haltReplacedServers's.
		}
	}
	return b.addHalts(steps, after)
}

// haltReplacedServers stops the old servers that have served during a restore, before any agent restarts.
// An agent remembers their addresses, the snapshot names them too, and they would accept it into the old cluster.
func (b *builder) haltReplacedServers() (err error) {
	if b.plan.haltsLeaversFirst() {
		return nil
	}
	steps := map[string]remote.StepArgs{}
	for _, stored := range b.plan.leaversToHalt() {
		steps[stored.name] = b.leaverHalt(stored)
	}
	b.serversDone, err = b.addHalts(steps, b.serversDone)
	return err
}

func (b *builder) leaverHalt(stored *storedNode) remote.StepArgs {
	return remote.StepArgs{Create: "halt_leaver", Host: stored.onHost().Login.AsHost(), Script: b.onServer(serviceSource, restoreSource)}
}

// addHalts takes the steps by their node's name.
func (b *builder) addHalts(steps map[string]remote.StepArgs, after barrier) (barrier, error) {
	for _, name := range sorted.Keys(steps) {
		args := steps[name]
		args.Subject, args.Triggers, args.Once = name, pulumi.Array{pulumi.String(b.plan.restoration)}, true
		halt, err := b.addStep(b.stepName(name, "stop-k3s"), after, args)
		if err != nil {
			return after, err
		}
		after = halt.Barrier(b.ctx)
	}
	return after, nil
}

// haltsLeaversFirst is false where the old servers know none of the listed ones. They then serve until the new ones have taken over.
func (p *plan) haltsLeaversFirst() bool {
	return p.restoring && slices.ContainsFunc(p.servers, func(n *nodePlan) bool { return p.state.holdsData(n.origin()) })
}

// isOutdated reports whether a leaving server's data is from before this update's restore, or an earlier one.
func (p *plan) isOutdated(leaver *storedNode) bool {
	return leaver.isServer() && (p.restoring || leaver.hasJoined() && !p.state.holdsData(leaver))
}

func (p *plan) leaversToHalt() []*storedNode {
	return slices.DeleteFunc(slices.Clone(p.leaving), func(stored *storedNode) bool { return !p.isOutdated(stored) || !p.answers(stored) })
}
