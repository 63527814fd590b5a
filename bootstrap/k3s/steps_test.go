package k3s

import (
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
)

func dialledHosts(world *mocks.World) (hosts []string) {
	for _, step := range world.Dialled {
		hosts = append(hosts, world.Input("command:remote:Command "+step, "connection.host").(string))
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func TestASecondUpdateChangesNothing(t *testing.T) {
	args := newArgs(3, 2)
	running := initialized(t, args)
	for name, change := range map[string]edit{
		"nothing": func(*Args) {}, "upgrade": upgrade, "restore": restore, "setting": set("s2", "debug", true),
		"new agent": add("a3", 23, false), "new server": add("s4", 14, true), "rebuilt lead": rebuild("s1"),
		"renamed server": rename("s2", "s9"), "moved agent": move("a1", 29), "no lead": remove("s1"), "offline": markOffline("s1"),
	} {
		t.Run(name, func(t *testing.T) {
			edited := args.edited(change)
			second := up(t, up(t, running, edited), edited)
			assert.Empty(t, second.Changed)
			assert.Empty(t, second.Deletes())
		})
	}
}

func TestAnEditThatHasFailedIsUndone(t *testing.T) {
	args := newArgs(1, 2)
	running := initialized(t, args)
	for name, c := range map[string]struct {
		change          edit
		failsAt, reruns string
	}{
		"a setting":    {set("a1", "debug", true), "k3s-a1-apply", "k3s-a1-apply"},
		"a rebuild":    {rebuild("a1"), "k3s-a1-apply", "k3s-a1-apply"},
		"a move":       {move("a1", 29), "k3s-a1-prepare", "k3s-a1-apply"},
		"a rename":     {rename("a1", "a9"), "k3s-a9-apply", "k3s-a1-apply"},
		"a removal":    {remove("a2"), "k3s-reconcile", "k3s-a2-apply"},
		"a new server": {add("s2", 12, true), "k3s-s2-apply", "k3s-reconcile"},
	} {
		t.Run(name, func(t *testing.T) {
			undone := up(t, upFailingAt(t, running, args.edited(c.change), c.failsAt), args)
			assert.Contains(t, undone.Dialled, c.reruns)
			assert.Contains(t, undone.Dialled, "k3s-reconcile")
			assert.Empty(t, up(t, undone, args).Changed)
		})
	}
}

func TestANewNodeCleansTheHostThatItMovesAwayFrom(t *testing.T) {
	args := newArgs(1, 1)
	running := initialized(t, args)
	for name, isServer := range map[string]bool{"a2": false, "s2": true} {
		t.Run(name, func(t *testing.T) {
			grown := args.edited(add(name, 28, isServer))
			failed := upFailingAt(t, running, grown, "k3s-"+name+"-drain")
			assert.NotContains(t, up(t, failed, grown).Dialled, "k3s-"+name+"-drain", "it has stayed")

			moved := grown.edited(move(name, 29))
			joined := up(t, failed, moved)
			assert.Contains(t, dialledHosts(joined), "10.0.0.28")
			assert.Equal(t, "10.0.0.28", stateOf(t, joined).nodes[name].drain.Login.Host)
			assert.Empty(t, up(t, joined, moved).Changed)

			undone := up(t, upFailingAt(t, failed, moved, "k3s-"+name+"-preflight"), grown)
			assert.Contains(t, undone.Dialled, "k3s-"+name+"-prepare", "the cleaned host is prepared again")
		})
	}
}

func TestANewAgentDialsItselfAndOneServer(t *testing.T) {
	args := newArgs(3, 2)
	grown := up(t, initialized(t, args), args.edited(add("a3", 23, false)))
	assert.Equal(t, []string{"10.0.0.11", "10.0.0.23"}, dialledHosts(grown))
}

func TestAnAgentHasFourResourcesAlsoAfterAnUpgrade(t *testing.T) {
	args := newArgs(1, 1)
	upgraded := up(t, initialized(t, args), args.edited(upgrade))
	own := slices.DeleteFunc(upgraded.Names(), func(name string) bool { return !strings.Contains(name, "-a1-") })
	assert.Len(t, own, 4)
}

func TestOnlyANewClustersAgentsJoinBesideTheOtherServers(t *testing.T) {
	args := newArgs(3, 1)
	follows := func(state *PreviousState, args Args) bool {
		p, err := newPlan(args, state)
		require.NoError(t, err)
		return p.agentsFollowLead()
	}
	assert.True(t, follows(&PreviousState{}, args))
	assert.False(t, follows(&PreviousState{}, args.edited(restore)))
	assert.False(t, follows(&PreviousState{}, args.edited(onNode("s1", func(n *Node) { n.Adopt = true }))))
	assert.False(t, follows(&PreviousState{}, args.edited(func(a *Args) { a.APIHost = pulumi.String("api.example.com") })))
	assert.False(t, follows(stateOf(t, initialized(t, newArgs(1, 0))), args))

	failed := upFailingAt(t, &mocks.World{}, args, "k3s-s1-apply")
	assert.NotContains(t, failed.Dialled, "k3s-a1-apply")
}

func TestAnExistingHostHasTheDrainCodeWhenItIsDrained(t *testing.T) {
	args := newArgs(3, 1)
	running := initialized(t, args)
	library := func(world *mocks.World, node string) string {
		return stateOf(t, world).nodes[node].prepare.Values["LIBRARY"]
	}
	for name, change := range map[string]edit{
		"an upgrade": upgrade,
		"a rebuild":  func(a *Args) { rebuild("a1")(a); rebuild("s2")(a) },
		"a patch":    func(a *Args) { a.Upkeep.Patch = "1" },
	} {
		// The mock refuses a step whose function is not in its code.
		drained := up(t, running, args.edited(change))
		assert.NotEqual(t, library(running, "a1"), library(drained, "a1"), name)
		assert.NotEqual(t, library(running, "s2"), library(drained, "s2"), name)
		requireSettled(t, drained, args.edited(change))
	}
	assert.Equal(t, library(running, "a1"), library(up(t, running, args.edited(set("a1", "debug", true))), "a1"))
}
