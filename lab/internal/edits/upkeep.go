package edits

// Upkeep holds the values of the one-time actions in a host section. Zero leaves a key out.
type Upkeep struct{ Patch, Reboot, Reapply int }

func (u Upkeep) addTo(host section) {
	setIf(host, u.Patch != 0, "patch", u.Patch)
	setIf(host, u.Reboot != 0, "reboot", u.Reboot)
	setIf(host, u.Reapply != 0, "reapply", u.Reapply)
}

// upkeepEdits are added on top of other edits, and so run into the same faults.
var upkeepEdits = []struct {
	name  string
	value func(*Upkeep) *int
}{
	{"patch", func(u *Upkeep) *int { return &u.Patch }},
	{"reboot", func(u *Upkeep) *int { return &u.Reboot }},
	{"reapply", func(u *Upkeep) *int { return &u.Reapply }},
}

// addUpkeep adds a one-time action to some changes, for the stack or for one node. It uses its own random number stream.
// It skips restores, with which Keelson refuses to reboot a server, and a shrinking cluster, which is tested by itself.
func (g *generator) addUpkeep(c change) change {
	if c.restores() || len(c.after.Nodes) < len(c.before.Nodes) || g.upkeepRandom.IntN(4) != 0 {
		return c
	}
	c.after = c.after.Clone()
	upkeep := &c.after.Upkeep
	if g.upkeepRandom.IntN(3) == 0 {
		upkeep = &c.after.Nodes[g.upkeepRandom.IntN(len(c.after.Nodes))].Upkeep
	}
	e := upkeepEdits[g.upkeepRandom.IntN(len(upkeepEdits))]
	*e.value(upkeep) = len(g.steps)
	c.names = append(c.names, e.name)
	return c
}

// Requests says which one-time actions are requested of a node.
type Requests struct{ Patch, Reboot, Reapply bool }

// RequestsOf returns the one-time actions that this file requests of a node, compared with an earlier file. Both files must list the node.
func (f File) RequestsOf(name string, earlier File) Requests {
	all, own, allBefore, ownBefore := f.Upkeep, f.Node(name).Upkeep, earlier.Upkeep, earlier.Node(name).Upkeep
	// Values only grow, so a smaller one is an undo.
	return Requests{
		Patch:   all.Patch > allBefore.Patch || own.Patch > ownBefore.Patch,
		Reboot:  all.Reboot > allBefore.Reboot || own.Reboot > ownBefore.Reboot,
		Reapply: all.Reapply > allBefore.Reapply || own.Reapply > ownBefore.Reapply,
	}
}

// Reboots is true for a patch too, as the tests make every patched system ask for a reboot.
func (a Requests) Reboots() bool { return a.Patch || a.Reboot }

// requests returns the one-time actions for a node that the change keeps.
func (c change) requests(n Node) Requests { return c.after.RequestsOf(n.Name, c.before) }
