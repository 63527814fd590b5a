package k3s

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
)

func TestServersThatLeaveInARestoreAreHaltedBeforeIt(t *testing.T) {
	args := newArgs(3, 1)
	shrunk := args.edited(restore, remove("s2"), remove("s3"))
	restored := up(t, initialized(t, args), shrunk)
	first := slices.Index(restored.Dialled, "k3s-s1-stop-k3s")
	require.GreaterOrEqual(t, first, 0)
	assert.Equal(t, []string{"k3s-s1-stop-k3s", "k3s-s2-stop-k3s", "k3s-s3-stop-k3s", "k3s-restore"}, restored.Dialled[first:][:4])

	second := up(t, restored, shrunk)
	assert.Empty(t, second.Changed)
	assert.Empty(t, second.Deletes())
	assert.NotContains(t, up(t, second, shrunk.edited(set("a1", "debug", true))).Names(), "command:remote:Command k3s-s2-stop-k3s")
}

func TestHaltedLeaversStartAgainWhenTheEditIsUndone(t *testing.T) {
	args := newArgs(3, 0)
	failed := upFailingAt(t, initialized(t, args), args.edited(restore, remove("s2"), remove("s3")), "k3s-restore")
	assert.Subset(t, up(t, failed, args).Dialled, []string{"k3s-s1-apply", "k3s-s2-apply", "k3s-s3-apply"})
}

// dialledAmong returns those of the steps that have run, in the order in which they did.
func dialledAmong(world *mocks.World, steps []string) []string {
	return slices.DeleteFunc(slices.Clone(world.Dialled), func(step string) bool { return !slices.Contains(steps, step) })
}

func TestAnOnlyServerServesUntilItsSuccessorIsReady(t *testing.T) {
	args := newArgs(1, 1)
	moved := args.edited(restore, remove("s1"), add("s2", 12, true))
	wanted := []string{"k3s-s2-apply", "k3s-s1-stop-k3s", "k3s-a1-apply"}
	restored := up(t, initialized(t, args), moved)
	assert.Equal(t, wanted, dialledAmong(restored, wanted))
	second := up(t, restored, moved)
	assert.Empty(t, second.Changed)
	assert.Empty(t, second.Deletes())

	for i, step := range wanted {
		failed := upFailingAt(t, initialized(t, args), moved, step)
		assert.Equal(t, wanted[i:], dialledAmong(up(t, failed, moved), wanted), "after a failure of %s", step)
	}
}

func TestAReplacedServerStartsAgainWhenItIsListedAgain(t *testing.T) {
	args := newArgs(1, 1)
	failed := upFailingAt(t, initialized(t, args), args.edited(restore, remove("s1"), add("s2", 12, true)), "k3s-a1-apply")
	both := args.edited(restore, add("s2", 12, true), add("s3", 13, true))
	assert.Contains(t, up(t, failed, both).Dialled, "k3s-s1-apply")
}

func TestAReplacedServerThatHasDiedIsNotWaitedFor(t *testing.T) {
	args := newArgs(1, 1)
	moved := args.edited(restore, remove("s1"), add("s2", 12, true))
	failed := upFailingAt(t, initialized(t, args), moved, "k3s-s1-stop-k3s")
	require.Len(t, planAfter(t, failed, moved, nil).leavingServersToStop(), 1)

	p := planAfter(t, failed, moved, map[string]error{"s1": errNoRoute})
	assert.Empty(t, p.leavingServersToStop())
	assert.True(t, p.abandons(p.leaving[0]))
}

// Once a snapshot is restored, the old server's data is outdated. The way back is another restore.
func TestGoingBackToAReplacedServerNeedsASnapshot(t *testing.T) {
	args := newArgs(1, 1)
	failed := upFailingAt(t, initialized(t, args), args.edited(restore, remove("s1"), add("s2", 12, true)), "k3s-a1-apply")

	refused := failed.Next()
	require.ErrorContains(t, refused.Run(program(args)), "k3s.restore: is missing")
	assert.Empty(t, refused.Dialled)

	back := up(t, failed, args.edited(func(a *Args) { a.Snapshot, a.Restoration = "/before-the-move", "second" }))
	wanted := []string{"k3s-s1-stop-k3s", "k3s-restore", "k3s-s1-apply", "k3s-s2-stop-k3s", "k3s-a1-apply"}
	assert.Equal(t, wanted, dialledAmong(back, wanted))
}

func TestOnlyARestoredClusterHasTheStepsOfARestore(t *testing.T) {
	args := newArgs(3, 0)
	running := initialized(t, args)
	assert.NotRegexp(t, "restore|stop-k3s", strings.Join(running.Names(), " "))

	undone := up(t, upFailingAt(t, running, args.edited(restore), "k3s-restore"), args)
	assert.Contains(t, undone.Deletes(), "command:remote:Command k3s-s2-stop-k3s")
	assert.Subset(t, undone.Dialled, []string{"k3s-s1-apply", "k3s-s2-apply", "k3s-s3-apply"}, "the stopped servers start again")
	assert.Subset(t, up(t, undone, args.edited(restore)).Dialled, []string{"k3s-s1-stop-k3s", "k3s-s2-stop-k3s", "k3s-s3-stop-k3s", "k3s-restore"})
}
