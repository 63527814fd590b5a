package edits

import "github.com/keelson/keelson/stacks/config"

// The scenarios in this file apply only to existing hosts, as the lab can power off and wipe only those.

// deadHostSeconds is how long an update waits for a host that is gone.
const deadHostSeconds = 40

// loseHost adds an update that runs after a host was powered off or wiped.
func (g *generator) loseHost(c change, fault Fault, loss Action) {
	step := c.step(fault, Either)
	if c.needs(loss.Node) {
		step.Expect = Fails
	}
	step.Before = []Action{loss}
	step.Flags = g.maybeContinueOnError(30)
	step.File.TimeoutSeconds = deadHostSeconds
	step.MayLoseQuorum = c.before.isOnlyServer(loss.Node) || c.stopsEtcd()
	g.steps = append(g.steps, step)
}

// loseRedundantHost loses a random host, except the only server's. It returns the file from which to recover.
// For a lost server that is the file before the edit, as the quorum rule may refuse any other change.
func (g *generator) loseRedundantHost(fault Fault, verb Verb) (File, Node) {
	c := g.choose(func(c change) bool {
		return len(c.kept()) == len(c.before.Nodes) && len(c.kept()) == len(c.after.Nodes) && !c.upgrades() && !c.restores()
	})
	candidates := c.before.Agents()
	if servers := c.before.Servers(); len(servers) > 1 {
		candidates = append(candidates, servers...)
	}
	victim := pick(g, candidates)
	g.loseHost(c, fault, Action{verb, victim})
	if victim.Role == config.Server {
		return c.before.Clone(), victim
	}
	return c.after.Clone(), victim
}

func (g *generator) hostOffForAWhile() {
	if g.file.IsCreated() {
		return
	}
	c := g.choose(func(c change) bool { return len(c.kept()) > 0 && !c.restores() })
	victim := pick(g, c.kept())
	g.loseHost(c, DeadHost, Action{PowerOff, victim})
	g.succeed(Step{FollowUp: Repeat, Before: []Action{{PowerOn, victim}}, File: c.after})
}

func (g *generator) deadHost() {
	if g.file.IsCreated() || len(g.file.Nodes) == 1 {
		return
	}
	followUp := pick(g, []FollowUp{MarkOffline, DropHost, MoveNode})
	f, victim := g.loseRedundantHost(DeadHost, PowerOff)
	switch followUp {
	case MarkOffline:
		f.Node(victim.Name).Offline = true
	case MoveNode:
		g.move(f, f.Node(victim.Name))
	default:
		f = f.Without(victim.Name)
		if victim.Role == config.Server {
			g.addNode(&f, config.Server)
		}
	}
	g.succeed(Step{FollowUp: followUp, File: f})

	// The host comes back. A node that was marked offline rejoins; a removed or moved one must not.
	back := Step{Edit: "label", Before: []Action{{PowerOn, victim}}, File: f.Clone()}
	g.toggleLabel(&back.File)
	if followUp == MarkOffline {
		back.Edit = "label+online"
		back.File.Node(victim.Name).Offline = false
	}
	g.succeed(back)
}

func (g *generator) reinstalledHost() {
	if g.file.IsCreated() || len(g.file.Nodes) == 1 {
		return
	}
	f, victim := g.loseRedundantHost(ReinstalledHost, Reinstall)
	g.rebuild(f, f.Node(victim.Name))
	g.succeed(Step{FollowUp: RebuildNode, File: f})
}

func (g *generator) allServersLost() {
	if g.file.IsCreated() {
		return
	}
	f := g.file.Clone()
	g.allowServerLoss(&f)
	g.prepare(f.Clone())
	g.rebuildFromSnapshot(&f)
	step := Step{Edit: "rebuild-from-snapshot", Fault: AllServersLost, Before: []Action{{Verb: TakeSnapshot}}, File: f}
	for _, server := range g.file.Servers() {
		step.Before = append(step.Before, Action{Reinstall, server})
	}
	g.succeed(g.addStateLoss(step))
}
