package edits

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/config"
)

func TestSeedRepeats(t *testing.T) {
	for _, seed := range SlowSeeds() {
		steps := Generate(seed, SlowLength)
		assert.Equal(t, steps, Generate(seed, SlowLength))
		assert.Equal(t, steps, Generate(seed, 3*SlowLength)[:len(steps)], "a longer sequence starts with the shorter one")
		assert.NotEqual(t, steps, Generate(seed+1, SlowLength))
	}
}

func TestEveryFileIsValid(t *testing.T) {
	path := filepath.Join(t.TempDir(), "Pulumi.test.yaml")
	for _, seed := range SlowSeeds() {
		for i, step := range Generate(seed, 2*SlowLength) {
			for _, step := range append([]Step{step}, step.Fallback...) {
				text, err := step.File.YAML()
				require.NoError(t, err)
				require.NoError(t, os.WriteFile(path, text, 0o600))
				cfg, report := config.LoadFile(path)
				require.NoError(t, report.Err(), "seed %d, step %d:\n%s", seed, i+1, text)
				require.Len(t, cfg.NodesOn(step.File.Provider), len(step.File.Nodes))
			}
		}
	}
}

func TestSequencesEndHealthy(t *testing.T) {
	seeds := adoptedSeeds()
	for seed := 1; seed <= 8*createdSeeds; seed++ {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		steps := Generate(seed, SlowLength)
		require.GreaterOrEqual(t, len(steps), SlowLength)
		last := steps[len(steps)-1]
		if len(last.Fallback) > 0 {
			last = last.Fallback[len(last.Fallback)-1]
		}
		assert.Equal(t, Succeeds, last.Expect, "seed %d", seed)
		assert.Empty(t, last.Unless, "seed %d", seed)
		assert.False(t, slices.ContainsFunc(last.File.Nodes, func(n Node) bool { return n.Offline }), "seed %d", seed)
	}
}

// uncovered lists the kinds of step that the slow run lacks.
func uncovered() []string {
	wanted := []string{"several edits", "--target", "--continue-on-error", "existing", "oci", "proxmox", rotateTokens, loseState}
	for _, e := range validEdits {
		wanted = append(wanted, e.name)
	}
	for _, e := range upkeepEdits {
		wanted = append(wanted, e.name)
	}
	wanted = append(wanted, string(FolderRoot), string(ChartRoot), string(ManifestRoot))
	for _, e := range scenarios {
		wanted = append(wanted, string(e.fault))
	}
	for _, followUp := range []FollowUp{Undo, Repeat, AnotherEdit, MarkOffline, DropHost, MoveNode, RebuildNode} {
		wanted = append(wanted, string(followUp))
	}
	for _, followUp := range []FollowUp{MarkOffline, DropHost, MoveNode, RebuildNode} {
		wanted = append(wanted, fmt.Sprint(followUp, " of a lost server"))
	}
	for _, servers := range []int{1, 3, 5} {
		wanted = append(wanted, fmt.Sprint(servers, " servers, agents: true"), fmt.Sprint(servers, " servers, agents: false"))
	}
	for _, seed := range SlowSeeds() {
		steps := Generate(seed, SlowLength)
		for i, step := range steps {
			seen := slices.Concat(strings.Split(step.Edit, "+"), step.Flags, []string{
				string(step.Fault), string(step.FollowUp), string(step.File.Provider), string(step.File.RootApp.Shape),
				fmt.Sprint(len(step.File.Servers()), " servers, agents: ", len(step.File.Agents()) > 0),
			})
			if strings.Contains(step.Edit, "+") {
				seen = append(seen, "several edits")
			}
			if (step.Fault == DeadHost || step.Fault == ReinstalledHost) && step.Before[0].Node.Role == config.Server {
				seen = append(seen, fmt.Sprint(steps[i+1].FollowUp, " of a lost server"))
			}
			wanted = slices.DeleteFunc(wanted, func(kind string) bool { return slices.Contains(seen, kind) })
		}
	}
	return wanted
}

func TestSlowRunCoversEveryKind(t *testing.T) {
	assert.Empty(t, uncovered())
}

func TestSlowRunAdoptsUnderEachMishap(t *testing.T) {
	var adoptions []string
	for _, seed := range SlowSeeds() {
		first := Generate(seed, SlowLength)[0]
		if first.File.Adopts {
			assert.Equal(t, []Action{{Verb: InstallByHand}}, first.Before)
			adoptions = append(adoptions, fmt.Sprint(first.Fault, " on ", len(first.File.Servers())))
		}
	}
	var wanted []string
	for _, fault := range []Fault{Killed, BadSetting, Targeted} {
		wanted = append(wanted, fmt.Sprint(fault, " on 1"), fmt.Sprint(fault, " on 3"))
	}
	assert.ElementsMatch(t, wanted, adoptions)
}

// riskySequences are sequences on existing hosts in which a bug would lose the quorum or a node, or make an undo impossible.
var riskySequences = map[string]func(previous, step, next Step) bool{
	"three servers without agents become one": func(previous, step, _ Step) bool {
		return previous.Expect == Succeeds && step.Fault == NoFault && step.Edit == "remove-two-servers" && len(step.File.Nodes) == 1
	},
	"a shrink stops at its second drain and is undone": func(previous, step, next Step) bool {
		return step.Fault == BlockedDrain && step.Edit == "remove-two-agents" && next.FollowUp == Undo &&
			step.Before[0].Node.Name > previous.File.Agents()[0].Name
	},
	"an upgrade or a restore fails under a flag, and is corrected": func(_, step, next Step) bool {
		isCorrected := step.Fault == MissingRelease || step.Fault == MissingSnapshot && next.FollowUp != Undo
		return isCorrected && len(step.Flags) > 0
	},
}

func seedsWith(isRisky func(previous, step, next Step) bool) (seeds []int) {
	for _, seed := range SlowSeeds() {
		steps := append(Generate(seed, SlowLength), Step{})
		for i := 1; i < len(steps)-1; i++ {
			if !steps[i].File.IsCreated() && isRisky(steps[i-1], steps[i], steps[i+1]) {
				seeds = append(seeds, seed)
			}
		}
	}
	return slices.Compact(seeds)
}

func TestSlowRunMeetsEachHazardSeveralTimes(t *testing.T) {
	for name, isRisky := range riskySequences {
		seeds := seedsWith(isRisky)
		t.Logf("%s: seeds %v", name, seeds)
		assert.GreaterOrEqual(t, len(seeds), 3, name)
	}
}
