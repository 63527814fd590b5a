package edits

import "github.com/keelson/keelson/stacks/config"

// Seeds from firstAdoptedSeed on start with a cluster from K3s's own installer.
const firstAdoptedSeed = 1001

// Token is the server token of such a cluster.
const Token = "canary-the-clusters-own-token"

// InstallByHand installs the cluster of the step's file without Keelson. A single server runs on SQLite.
const InstallByHand Verb = "install-by-hand"

var adoptionFaults = []Fault{Killed, BadSetting, Targeted}

// adoptedSeeds returns a seed for each of those faults with one server, and another with three servers.
func adoptedSeeds() (seeds []int) {
	for i := range 2 * len(adoptionFaults) {
		seeds = append(seeds, firstAdoptedSeed+i)
	}
	return seeds
}

// adopt adds an adoption with a fault, and then repeats it. Later files omit adopt and the token.
// They keep uninstall: true, so that edits can treat the nodes like any others.
func (g *generator) adopt(seed int) {
	f := NewFile(config.ProviderExisting, 0, 0)
	f.Adopts, f.Uninstalls = true, true
	for range 1 + 2*(seed%2) {
		g.addNode(&f, config.Server)
	}
	g.addNode(&f, config.Agent)

	first := Step{
		Edit: "adopt", Fault: adoptionFaults[seed%len(adoptionFaults)], Before: []Action{{Verb: InstallByHand}},
		File: f.Clone(), Expect: Either, MayLoseQuorum: len(f.Servers()) == 1,
	}
	switch first.Fault {
	case Killed:
		first.KillAt = 1 + g.random.IntN(6)
	case BadSetting:
		first.File.Nodes[g.random.IntN(2)].Settings = Settings{"kubelet-arg": []any{"no-such-flag"}}
		first.Expect = Fails
	default:
		first.Flags = g.targetOneNode(f)
	}
	g.steps = append(g.steps, first)
	g.succeed(Step{FollowUp: Repeat, File: f})
	g.file.Adopts = false
}
