package edits

import (
	"reflect"
	"slices"

	"github.com/keelson/keelson/stacks/config"
)

// scenario leads from one healthy cluster to the next. It adds no step if it does not apply to the cluster.
type scenario struct {
	fault  Fault
	weight int
	add    func(*generator)
}

var scenarios = []scenario{
	{NoFault, 20, (*generator).plainEdit},
	{BadSetting, 5, (*generator).badSetting},
	{FailingCommand, 3, (*generator).failingCommand},
	{BlockedDrain, 6, (*generator).blockedDrain},
	{MissingRelease, 3, (*generator).missingRelease},
	{MissingSnapshot, 3, (*generator).missingSnapshot},
	{Killed, 5, (*generator).killed},
	{Targeted, 3, (*generator).targeted},
	{DeadHost, 2, (*generator).hostOffForAWhile},
	{DeadHost, 8, (*generator).deadHost},
	{ReinstalledHost, 3, (*generator).reinstalledHost},
	{AllServersLost, 1, (*generator).allServersLost},
	{ForbiddenEdit, 2, (*generator).forbiddenEdit},
}

// blockedDrainSeconds is how long a drain waits for a PodDisruptionBudget that never allows the eviction.
const blockedDrainSeconds = 25

func anyChange(change) bool { return true }

// step returns the update that makes a change.
func (c change) step(fault Fault, expect Outcome) Step {
	step := Step{Edit: c.name(), Fault: fault, File: c.after.Clone(), Expect: expect}
	if c.restores() && fault != MissingSnapshot {
		step.Before = []Action{{Verb: TakeSnapshot}}
	}
	return step
}

func (g *generator) maybeContinueOnError(percent int) []string {
	if g.chance(percent) {
		return []string{"--continue-on-error"}
	}
	return nil
}

func (g *generator) targetOneNode(f File) []string {
	return []string{"--target", "**k3s-" + pick(g, f.Nodes).Name + "-*"}
}

func (g *generator) plainEdit() { g.succeed(g.choose(anyChange).step(NoFault, Succeeds)) }

func (g *generator) badSetting() {
	c := g.choose(func(c change) bool { return !c.restores() })
	step := c.step(BadSetting, Fails)
	step.Flags = g.maybeContinueOnError(40)

	victim := g.anyNode(&step.File)
	flags := []string{"misspelt", "kubelet-arg"}
	if victim.Role == config.Server {
		flags = append(flags, "kube-apiserver-arg", "kube-scheduler-arg")
	}
	bad := Settings{"misspelt": true}
	if flag := pick(g, flags); flag != "misspelt" {
		bad = Settings{flag: []any{"no-such-flag"}}
	}
	settings := &victim.Settings
	if g.chance(50) {
		settings = step.File.roleSettings(victim.Role)
	}
	*settings = settings.With(bad)

	step.MayLoseQuorum = change{before: c.before, after: step.File}.stopsEtcd()
	g.followUp(c, step)
}

func (g *generator) blockedDrain() {
	// A node is not drained if no other node could take its pods.
	fits := func(c change) bool {
		return len(c.before.Nodes) > 1 && !c.restores() && slices.ContainsFunc(c.before.Nodes, c.drains)
	}
	// If two nodes leave, the update can fail with one of them already removed.
	wantsTwo := g.chance(50)
	c := g.choose(func(c change) bool { return fits(c) && (!wantsTwo || len(c.after.Nodes) == len(c.before.Nodes)-2) })
	drained := slices.DeleteFunc(slices.Clone(c.before.Nodes), func(n Node) bool { return !c.drains(n) })
	victim := drained[len(drained)-1]
	if g.chance(25) {
		victim = pick(g, drained)
	}
	step := c.step(BlockedDrain, Fails)
	step.Before = []Action{{BlockDrain, victim}}
	step.Flags = g.maybeContinueOnError(30)
	step.File.TimeoutSeconds = blockedDrainSeconds
	step.MayLoseQuorum = c.stopsEtcd()
	g.followUp(c, step, Action{Verb: UnblockDrain})
}

func (g *generator) missingRelease() {
	c := g.choose(change.upgrades)
	step := c.step(MissingRelease, Fails)
	step.File.Version.Patch += 20
	step.Before = []Action{{Verb: WithholdRelease}}
	step.Flags = g.maybeContinueOnError(70)
	if step.Flags == nil && g.chance(50) {
		step.Flags = g.targetOneNode(c.after)
	}
	g.followUp(c, step)
}

func (g *generator) missingSnapshot() {
	c := g.choose(change.restores)
	step := c.step(MissingSnapshot, Fails)
	step.Flags = g.maybeContinueOnError(70)
	g.followUp(c, step)
}

func (g *generator) killed() {
	// Avoid machine changes: a machine that is being created when Pulumi dies must be deleted by hand.
	c := g.choose(func(c change) bool { return !c.before.IsCreated() || !c.changesMachines() })
	step := c.step(Killed, Either)
	step.KillAt = 1 + g.random.IntN(2+len(c.after.Nodes))
	step.MayLoseQuorum = c.stopsEtcd()
	g.followUp(c, step)
}

func (g *generator) targeted() {
	c := g.choose(anyChange)
	step := c.step(Targeted, Either)
	step.Flags = g.targetOneNode(c.after)
	step.MayLoseQuorum = c.stopsEtcd()
	g.followUp(c, step)
}

// forbiddenEdits must be refused. One that is not possible in a file leaves it unchanged.
var forbiddenEdits = []edit{
	{name: "downgrade", apply: func(_ *generator, f *File) { f.Version.Patch-- }},
	{name: "skip-minor", apply: func(_ *generator, f *File) { f.Version.Minor += 2 }},
	{name: "swap-roles", apply: func(g *generator, f *File) {
		a, b := g.anyNode(f), g.anyNode(f)
		a.Role, b.Role = b.Role, a.Role
	}},
	{name: "swap-addresses", apply: func(g *generator, f *File) {
		a, b := g.anyNode(f), g.anyNode(f)
		a.Host, b.Host = b.Host, a.Host
	}},
	{name: "keep-no-server", apply: func(g *generator, f *File) {
		for _, server := range f.Servers() {
			g.rename(*f, f.Node(server.Name))
		}
	}},
}

func (g *generator) forbiddenEdit() {
	before, after := g.file, g.file.Clone()
	e := pick(g, forbiddenEdits)
	e.apply(g, &after)
	if reflect.DeepEqual(before, after) {
		return
	}
	g.steps = append(g.steps, Step{Edit: e.name, Fault: ForbiddenEdit, File: after, Expect: Fails, Untouched: &before})
	g.succeed(Step{FollowUp: Undo, File: before})
}
