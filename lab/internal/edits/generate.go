package edits

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/keelson/keelson/stacks/config"
)

// SlowLength is the minimum number of updates in each sequence of the slow run.
const SlowLength = 10

// createdSeeds is how many sequences of the slow run start with a cluster that Keelson creates.
const createdSeeds = 25

// SlowSeeds returns the seeds of the slow run.
func SlowSeeds() (seeds []int) {
	for seed := 1; seed <= createdSeeds; seed++ {
		seeds = append(seeds, seed)
	}
	return append(seeds, adoptedSeeds()...)
}

// stream selects the random number stream. If a change to the generator fails the coverage tests, try other values until they pass.
const stream = 6179

type generator struct {
	random, upkeepRandom, recoveryRandom *rand.Rand
	steps                                []Step
	// file describes the cluster after the steps so far.
	file         File
	formerAgents []Node
	maxServers   int
	counters
}

// counters provide addresses and numbers that no earlier file has used.
type counters struct{ lastHost, lastNumber int }

// Generate returns a seed's sequence of at least length updates. The first creates the cluster, and the last leaves it healthy.
// With a greater length, the sequence starts with the same updates.
func Generate(seed, length int) []Step {
	g := &generator{random: rand.New(rand.NewPCG(uint64(seed), stream)), maxServers: 3, counters: counters{10, 10}}
	g.upkeepRandom = rand.New(rand.NewPCG(stream, uint64(seed)))
	g.recoveryRandom = rand.New(rand.NewPCG(stream+1, uint64(seed)))
	if seed >= firstAdoptedSeed {
		g.adopt(seed)
	} else {
		g.create(seed)
	}
	for len(g.steps) < length {
		scenario := pickWeighted(g, scenarios, func(e scenario) int { return e.weight })
		scenario.add(g)
	}
	return g.steps
}

// create picks the expensive setups (Oracle Cloud, Proxmox, five servers) by the seed's
// remainder, so that any range of seeds has a fixed share of them.
func (g *generator) create(seed int) {
	f := NewFile(config.ProviderExisting, 0, 0)
	switch seed % 8 {
	case 3:
		f.Provider, f.UsesExistingIDs = config.ProviderOCI, usesExistingIDs(seed)
	case 7:
		f.Provider = config.ProviderProxmox
	}
	// Undoing the addition of a created node deletes its data disk.
	f.Protect = !f.IsCreated()
	servers := pick(g, []int{1, 3})
	if seed%12 == 0 {
		servers, g.maxServers = 5, 5
	}
	for range servers {
		g.addNode(&f, config.Server)
	}
	for range pick(g, []int{0, 0, 1, 2}) {
		g.addNode(&f, config.Agent)
	}
	g.succeed(Step{Edit: "create", File: f})
}

// succeed adds a step after which the cluster matches the step's file.
func (g *generator) succeed(step Step) {
	if step.Expect == "" {
		step.Expect = Succeeds
	}
	g.steps = append(g.steps, step)
	for _, agent := range g.file.Agents() {
		if step.File.Node(agent.Name) == nil {
			others := slices.DeleteFunc(g.formerAgents, func(n Node) bool { return n.Host == agent.Host })
			g.formerAgents = slices.Concat(others, []Node{agent})
		}
	}
	g.file = step.File.Clone()
	g.file.Restore = ""
}

// choose returns a random change that fits. If the change needs a preparing update, choose adds that first.
func (g *generator) choose(fits func(change) bool) change {
	c := g.draw(g.file, fits)
	g.prepare(c.before)
	return g.addRotation(g.addUpkeep(c))
}

func (g *generator) prepare(f File) {
	if !reflect.DeepEqual(f, g.file) {
		g.succeed(Step{Edit: "prepare", File: f})
	}
}

// draw tries random changes to a file until one fits.
func (g *generator) draw(f File, fits func(change) bool) change {
	for unused := g.counters; ; g.counters = unused {
		c, isValid := g.tryChange(f)
		if isValid && fits(c) {
			return c
		}
	}
}

func (g *generator) tryChange(f File) (c change, isValid bool) {
	c = change{before: f.Clone(), after: f.Clone()}
	count, memberEdits := pick(g, []int{1, 1, 1, 1, 2, 3}), 0
	for range count {
		e := pickWeighted(g, validEdits, func(e edit) int { return e.weight })
		if slices.Contains(c.names, e.name) || e.prepare != nil && count > 1 {
			return c, false
		}
		if e.prepare != nil {
			e.prepare(g, &c.before)
			c.after = c.before.Clone()
		}
		single := change{before: c.after, after: c.after.Clone()}
		e.apply(g, &single.after)
		if reflect.DeepEqual(single.before, single.after) {
			return c, false
		}
		if single.changesMembers() {
			memberEdits++
		}
		c.names, c.after = append(c.names, e.name), single.after
	}
	// Two membership edits at once could leave no server with the cluster's data.
	return c, memberEdits <= 1 && (count == 1 || !c.restores()) && !reflect.DeepEqual(c.before, c.after)
}

func (g *generator) newHost() int {
	g.lastHost++
	return g.lastHost
}

func (g *generator) newNumber() int {
	g.lastNumber++
	return g.lastNumber
}

func (g *generator) newName(role config.Role) string { return fmt.Sprint(role, "-", g.newNumber()) }

func (g *generator) anyNode(f *File) *Node { return &f.Nodes[g.random.IntN(len(f.Nodes))] }

func (g *generator) chance(percent int) bool { return g.random.IntN(100) < percent }

func pick[T any](g *generator, choices []T) T { return choices[g.random.IntN(len(choices))] }

func pickWeighted[T any](g *generator, choices []T, weight func(T) int) T {
	total := 0
	for _, choice := range choices {
		total += weight(choice)
	}
	lot, i := g.random.IntN(total), 0
	for lot >= weight(choices[i]) {
		lot -= weight(choices[i])
		i++
	}
	return choices[i]
}
