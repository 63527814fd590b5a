package edits

import "slices"

// The edits in this file are added on top of others. They use their own random number stream, so they do not affect which others are chosen.

const rotateTokens, loseState = "rotate-tokens", "lose-state"

// addRotation adds a token rotation to some changes. It skips restores and membership changes, with which Keelson refuses a rotation.
// It also skips a shrinking cluster, which is tested by itself.
func (g *generator) addRotation(c change) change {
	if c.restores() || c.changesMembers() || len(c.after.Nodes) < len(c.before.Nodes) || g.recoveryRandom.IntN(4) != 0 {
		return c
	}
	c.after.TokenGeneration = len(g.steps)
	c.names = append(c.names, rotateTokens)
	return c
}

func (c change) rotates() bool { return c.before.TokenGeneration != c.after.TokenGeneration }

// addStateLoss extends a step that loses all servers: the agents and the Pulumi state are lost too. It skips the cases that
// a new stack cannot take over: a dataDir, a host that still has K3s, Argo CD, and adopted nodes.
func (g *generator) addStateLoss(step Step) Step {
	hasDataDir := slices.ContainsFunc(step.File.Nodes, func(n Node) bool { return n.DataDir != "" })
	hasLeftOvers := slices.ContainsFunc(g.steps, func(s Step) bool { return s.Fault == DeadHost })
	if step.File.Uninstalls || hasDataDir || hasLeftOvers || step.File.RootApp != (RootApp{}) || g.recoveryRandom.IntN(3) == 0 {
		return step
	}
	step.Edit += "+" + loseState
	step.File = step.File.Clone()
	for _, agent := range step.File.Agents() {
		step.Before = append(step.Before, Action{Reinstall, agent})
		step.File.Node(agent.Name).Generation = step.File.Servers()[0].Generation
	}
	step.Before = append(step.Before, Action{Verb: LoseState})
	return step
}
