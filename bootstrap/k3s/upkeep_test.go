package k3s

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/mocks"
)

func reboot(value string) edit { return func(a *Args) { a.Upkeep.Reboot = value } }

func rebootOnly(name, value string) edit {
	return onNode(name, func(n *Node) { n.Upkeep.Reboot = value })
}

// stepsRun lists the steps with such names that have run, in order.
func stepsRun(world *mocks.World, words string) string {
	pattern := regexp.MustCompile(`^k3s-(.+-(` + words + `))$`)
	var steps []string
	for _, step := range world.Dialled {
		if match := pattern.FindStringSubmatch(step); match != nil {
			steps = append(steps, match[1])
		}
	}
	return strings.Join(steps, " ")
}

func TestEachChangeOfAValueActsOnce(t *testing.T) {
	const all = "s1 a1 a2"
	type update struct {
		edits            []edit
		failsAt, reboots string
	}
	file := func(edits ...edit) []edit { return edits }
	newAgent := add("a3", 23, false)
	for name, updates := range map[string][]update{
		"each change": {{file(reboot("2")), "", all}, {file(reboot("3")), "", all}, {file(reboot("2")), "", all}},
		"a key that goes and comes back": {
			{nil, "", ""}, {file(newAgent), "", ""}, {file(newAgent, reboot("1")), "", ""}, {file(newAgent, reboot("2")), "", all + " a3"},
		},
		"a node's own, beside the stack's": {
			{file(reboot("1"), rebootOnly("a1", "1")), "", "a1"}, {file(reboot("2"), rebootOnly("a1", "1")), "", all}, {file(reboot("2")), "", ""},
		},
		"other edits":    {{file(reboot("2")), "", all}, {file(reboot("2"), upgrade), "", ""}, {file(reboot("2"), upgrade, set("a1", "debug", true)), "", ""}},
		"a second try":   {{file(reboot("2")), "k3s-a1-reboot", "s1 a1"}, {file(reboot("2")), "", "a1 a2"}},
		"an undo":        {{file(reboot("2")), "k3s-a1-apply", "s1 a1"}, {file(reboot("1")), "", ""}, {file(reboot("2")), "", all}},
		"an undo by key": {{file(reboot("2")), "k3s-a1-reboot", "s1 a1"}, {nil, "", ""}, {file(reboot("2")), "", "a1 a2"}},
		"an undo beside a new node": {
			{file(newAgent, reboot("2")), "k3s-reconcile", all}, {file(newAgent, reboot("1")), "", ""},
		},
		"going back after another edit has failed": {
			{file(reboot("2")), "", all}, {file(reboot("2"), set("a2", "debug", true)), "k3s-a2-apply", ""}, {file(reboot("1")), "", all},
		},
		"a new value, with the node that has failed first": {
			{file(reboot("2")), "k3s-a2-reboot", all}, {file(reboot("3")), "", "s1 a2 a1"},
		},
		"an offline node": {
			{file(reboot("2"), markOffline("a1")), "", "s1 a2"}, {file(reboot("3"), markOffline("a1")), "", "s1 a2"}, {file(reboot("3")), "", "a1"},
		},
		"an offline node that owes nothing": {{file(reboot("2")), "", all}, {file(reboot("2"), markOffline("a1")), "", ""}, {file(reboot("2")), "", ""}},
		"new, rebuilt and renamed nodes":    {{file(reboot("2"), newAgent, rebootOnly("a3", "new"), rebuild("a1"), rename("a2", "a9")), "", "s1"}},
		"a lost node that is rebuilt":       {{file(reboot("2")), "k3s-a1-reboot", "s1 a1"}, {file(reboot("2"), rebuild("a1")), "", "a2"}},
	} {
		t.Run(name, func(t *testing.T) {
			args := newArgs(1, 2)
			world := initialized(t, args.edited(reboot("1")))
			require.Empty(t, stepsRun(world, "reboot"))
			for i, u := range updates {
				edited := args.edited(u.edits...)
				if u.failsAt != "" {
					world = upFailingAt(t, world, edited, u.failsAt)
				} else {
					world = up(t, world, edited)
					second := up(t, world, edited)
					assert.Empty(t, slices.Concat(second.Changed, second.Deletes()), "a second run of update %d", i)
				}
				assert.Equal(t, u.reboots, strings.ReplaceAll(stepsRun(world, "reboot"), "-reboot", ""), "update %d", i)
			}
		})
	}
}

func TestRemovingTheKeysChangesNothing(t *testing.T) {
	args := newArgs(1, 1)
	done := up(t, initialized(t, args), args.edited(func(a *Args) { a.Upkeep = Upkeep{"1", "1", "1"} }))
	assert.Equal(t, "s1-patch s1-reboot a1-patch a1-reboot", stepsRun(done, "patch|reboot|reapply"))
	without := up(t, done, args)
	assert.Empty(t, slices.Concat(without.Changed, without.Deletes()))
}

func TestAnUndoneRebootPutsTheNodeBackInService(t *testing.T) {
	args := newArgs(1, 1)
	undone := up(t, upFailingAt(t, initialized(t, args), args.edited(reboot("1")), "k3s-a1-reboot"), args)
	assert.Equal(t, "a1-prepare a1-apply", stepsRun(undone, "prepare|reboot|apply"), "they mount its disks, start K3s and uncordon")
}

func TestUpkeepSharesTheDrainOfAnUpgrade(t *testing.T) {
	args := newArgs(1, 1)
	world := up(t, initialized(t, args), args.edited(upgrade, func(a *Args) { a.Upkeep.Patch = "1" }))
	assert.Equal(t, "s1-drain s1-patch s1-apply a1-drain a1-patch a1-apply", stepsRun(world, "drain|patch|apply"))
}

func TestUpkeepAloneKeepsTheRevision(t *testing.T) {
	args := newArgs(1, 1)
	running := initialized(t, args)
	world := up(t, running, args.edited(func(a *Args) { a.Upkeep = Upkeep{"1", "1", "1"} }))
	for _, step := range []string{"s1-apply", "a1-apply"} {
		assert.Equal(t, stepValues(running, step)["REVISION"], stepValues(world, step)["REVISION"])
	}
}

func TestOnlyANodeWithARequestCarriesItsCode(t *testing.T) {
	args := newArgs(1, 2)
	library := func(world *mocks.World, node string) string { return stepValues(world, node+"-prepare")["LIBRARY"] }
	plain := library(initialized(t, args), "a1")
	running := initialized(t, args.edited(reboot("1")))
	assert.Equal(t, plain, library(running, "a1"))
	world := up(t, running, args.edited(rebootOnly("a1", "1")))
	assert.NotEqual(t, plain, library(world, "a1"))
	assert.Equal(t, plain, library(world, "a2"))
}

func TestAServerIsNotRebootedDuringARestore(t *testing.T) {
	args := newArgs(3, 1)
	running := initialized(t, args)
	assert.ErrorContains(t, running.Next().Run(program(args.edited(restore, reboot("1")))),
		"keelson:host.reboot: is due on the server s1, which a restore has to bring back first; remove that key for this update, and put it back afterwards")
	stopped := upFailingAt(t, running, args.edited(restore), "k3s-s2-prepare")
	assert.ErrorContains(t, stopped.Next().Run(program(args.edited(restore, reboot("1")))), "is due on the server s2")
	assert.Equal(t, "a1-reboot", stepsRun(up(t, running, args.edited(restore, rebootOnly("a1", "1"))), "reboot"))
}

func planOf(t *testing.T, last *mocks.World, args Args, stopped ...string) *plan {
	t.Helper()
	args.fillDefaults()
	p, err := newPlan(args, stateOf(t, last))
	require.NoError(t, err)
	p.facts.stopped = map[string]bool{}
	for _, name := range stopped {
		p.facts.stopped[name] = true
	}
	p.updateRecord()
	p.order()
	return p
}

func TestAStoppedServerIsRepairedFirst(t *testing.T) {
	args := newArgs(3, 0)
	p := planOf(t, initialized(t, args), args.edited(func(a *Args) { a.Upkeep.Reapply = "1" }), "s3")
	assert.Equal(t, []string{"s3", "s1", "s2"}, p.record.Servers)
}

func TestNothingElseRunsWhileTheBastionReboots(t *testing.T) {
	through := func(host, key string) edit {
		return func(a *Args) {
			a.MaxUnavailable = 3
			a.Bastion = &machine.Endpoint{Host: pulumi.String(host), Port: pulumi.Int(22), HostKey: pulumi.String(key)}
		}
	}
	for name, c := range map[string]struct {
		bastion  edit
		isSerial bool
	}{
		"by its address": {through("10.0.0.22", "ssh-ed25519 other-kind"), true},
		"by its key":     {through("jump.example.com", "ssh-ed25519 key-of-k3s-a2-preflight"), true},
		"another host":   {through("jump.example.com", "ssh-ed25519 own"), false},
	} {
		args := newArgs(1, 2).edited(c.bastion)
		running, edited := initialized(t, args), args.edited(reboot("1"), add("a3", 23, false))
		assert.Equal(t, c.isSerial, planOf(t, running, edited).isSerial, name)
		assert.False(t, planOf(t, running, args.edited(rebootOnly("a1", "1"))).isSerial, name)
		if c.isSerial {
			assert.Equal(t, "s1-prepare s1-apply a1-prepare a1-apply a2-prepare a2-apply a3-prepare a3-apply", stepsRun(up(t, running, edited), "prepare|apply"), name)
		}
	}
}

func TestLabelsAreSetAgainOnceForAReapply(t *testing.T) {
	args := newArgs(1, 2)
	reapply := onNode("a1", func(n *Node) { n.Upkeep.Reapply = "1" })
	script := func(world *mocks.World) string {
		return world.Input("command:remote:Command k3s-reconcile", "stdin").(string)
	}
	failed := upFailingAt(t, initialized(t, args), args.edited(reapply), "k3s-reconcile")
	done := up(t, failed, args.edited(reapply))
	assert.Regexp(t, `REAPPLIED=\('?a1'?\)`, script(done))
	assert.NotContains(t, script(up(t, done, args.edited(reapply, set("a2", "debug", true)))), "REAPPLIED")
}
