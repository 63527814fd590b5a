package edits

import "reflect"

// followUp adds an update with a fault, and then the operator's updates that lead back to a healthy cluster.
// The cleanup actions run before the first of those.
func (g *generator) followUp(c change, failed Step, cleanup ...Action) {
	g.steps = append(g.steps, failed)
	next := Step{Before: cleanup, MayLoseQuorum: failed.MayLoseQuorum}
	next.FollowUp = pick(g, []FollowUp{Undo, Undo, Undo, Repeat, Repeat, AnotherEdit, AnotherEdit})
	mayHaveRestored := c.restores() && failed.Fault != MissingSnapshot
	if next.FollowUp == Undo && mayHaveRestored {
		next.FollowUp = Repeat
	}
	if next.FollowUp != Undo && failed.Fault == MissingSnapshot {
		next.Before = append(next.Before, Action{Verb: TakeSnapshot})
	}

	switch next.FollowUp {
	case Undo:
		g.undo(c, next, failed.Fault)
	case AnotherEdit:
		g.anotherEdit(c, next)
	default:
		next.File = c.after
		g.succeed(next)
	}
}

func (g *generator) undo(c change, step Step, fault Fault) {
	step.File = c.before
	switch {
	case fault == MissingRelease || fault == MissingSnapshot:
		// The failed update changed nothing, so the undo must succeed.
	case c.upgrades():
		step.Expect, step.Unless = Succeeds, []string{"cannot go back", "quorum"}
		g.steps = append(g.steps, step)
		step = Step{FollowUp: Repeat, File: c.after}
	case c.restartsServer() && len(c.before.Servers())+len(c.after.Servers()) > 2:
		// If a server is down or gone, the quorum rule may refuse to change the others back.
		step.Unless, step.Fallback = []string{"quorum"}, finishFirst(c.after, c.before, Undo)
	}
	g.succeed(step)
}

// anotherEdit makes a second edit while the cluster is unhealthy. If that is refused, it must succeed once the first edit is finished.
func (g *generator) anotherEdit(first change, step Step) {
	base := first.after.Clone()
	base.Restore = ""
	second := g.draw(base, func(c change) bool {
		needsPreparing := !reflect.DeepEqual(c.before, base)
		isFinal := c.upgrades() || c.restores()
		mayKeepNoServer := c.changesMembers() && first.changesMembers()
		return !needsPreparing && !isFinal && !mayKeepNoServer && (!first.restores() || !c.changesMachines())
	})
	step.Edit, step.File, step.Expect = second.name(), second.after, Either
	step.MayLoseQuorum = step.MayLoseQuorum || second.stopsEtcd()
	step.File.Restore = first.after.Restore
	step.Fallback = finishFirst(first.after, step.File, AnotherEdit)
	g.succeed(step)
}

func finishFirst(first, then File, followUp FollowUp) []Step {
	return []Step{{FollowUp: Repeat, File: first, Expect: Succeeds}, {FollowUp: followUp, File: then, Expect: Succeeds}}
}
