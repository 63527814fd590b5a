package k3s

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/internal/shell"
)

func tokenGeneration(value string) edit { return func(a *Args) { a.TokenGeneration = value } }

func withToken(token string) edit { return func(a *Args) { a.Token = token } }

func scriptOf(world *mocks.World, step string) string {
	script, _ := world.Input("command:remote:Command "+step, "stdin").(string)
	return script
}

func valueIn(world *mocks.World, step, name string) string {
	return shell.Assignments(scriptOf(world, step))[name]
}

func dialledOf(world *mocks.World, endings ...string) []string {
	return slices.DeleteFunc(slices.Clone(world.Dialled), func(step string) bool {
		return !slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(step, "-"+ending) })
	})
}

func requireSettled(t *testing.T, last *mocks.World, args Args) {
	t.Helper()
	again := up(t, last, args)
	require.Empty(t, again.Changed)
	require.Empty(t, again.Deletes())
}

func TestARotationSurroundsTheServersRestarts(t *testing.T) {
	args := newArgs(3, 1)
	running := initialized(t, args)
	edited := args.edited(tokenGeneration("1"))
	rotated := up(t, running, edited)

	order := dialledOf(rotated, "snapshot", "stage-tokens", "rotate-tokens", "drain", "apply", "revoke-tokens")
	require.Len(t, order, 12)
	slices.Sort(order[1:4])
	assert.Equal(t, strings.Fields(`k3s-snapshot k3s-s1-stage-tokens k3s-s2-stage-tokens k3s-s3-stage-tokens k3s-rotate-tokens k3s-s1-apply k3s-s2-apply k3s-s3-apply
		k3s-s1-revoke-tokens k3s-s2-revoke-tokens k3s-s3-revoke-tokens k3s-a1-apply`), order)
	for _, step := range []string{"k3s-s1-apply", "k3s-s2-apply", "k3s-a1-apply"} {
		assert.NotEqual(t, valueIn(running, step, "REVISION"), valueIn(rotated, step, "REVISION"), step)
		assert.Equal(t, valueIn(running, step, "NODE_PASSWORD"), valueIn(rotated, step, "NODE_PASSWORD"), step)
		assert.NotRegexp(t, "server-password|agent-password", scriptOf(rotated, step))
	}
	requireSettled(t, rotated, edited)
}

func TestOnlyAChangeOfTheGenerationRotates(t *testing.T) {
	args := newArgs(1, 0).edited(tokenGeneration("7"))
	world := initialized(t, args)
	observed := []string{valueIn(world, "k3s-s1-apply", "TOKEN")}
	assert.Equal(t, []string{"server-password"}, observed)
	for _, c := range []struct {
		value   string
		rotates bool
	}{{"7", false}, {"8", true}, {"7", true}, {"", false}, {"7", true}} {
		world = up(t, world, args.edited(tokenGeneration(c.value)))
		token := valueIn(world, "k3s-s1-apply", "TOKEN")
		assert.Equal(t, c.rotates, !slices.Contains(observed, token), c.value)
		assert.Equal(t, c.rotates, len(world.Dialled) > 0, c.value)
		observed = append(observed, token)
	}

	restored := up(t, world, args.edited(restore))
	for _, token := range observed {
		assert.Regexp(t, `(?m)^PASSWORDS=.*`+token, scriptOf(restored, "k3s-restore"))
	}
}

func TestAFailedRotationIsFinishedOrUndone(t *testing.T) {
	args := newArgs(3, 1)
	running := initialized(t, args)
	edited := args.edited(tokenGeneration("1"))
	for _, step := range []string{"k3s-snapshot", "k3s-s2-stage-tokens", "k3s-rotate-tokens", "k3s-s2-apply", "k3s-s3-revoke-tokens"} {
		t.Run(step, func(t *testing.T) {
			failed := upFailingAt(t, running, edited, step)
			planned := stateOf(t, failed).tokens.Server

			finished := up(t, failed, edited)
			assert.Equal(t, planned, valueIn(finished, "k3s-s1-apply", "TOKEN"))
			assert.Contains(t, finished.Dialled, "k3s-s3-revoke-tokens")
			requireSettled(t, finished, edited)

			undone := up(t, failed, args)
			assert.Equal(t, "server-password", valueIn(undone, "k3s-rotate-tokens", "SERVER_PASSWORD"))
			assert.Equal(t, planned, valueIn(undone, "k3s-rotate-tokens", "FORMER_SERVER_PASSWORD"))
			assert.Equal(t, valueIn(running, "k3s-a1-apply", "REVISION"), valueIn(undone, "k3s-a1-apply", "REVISION"))
			assert.Equal(t, []string{planned}, stateOf(t, undone).tokens.Former, "a snapshot may have been taken meanwhile")
			requireSettled(t, undone, args)

			assert.ErrorContains(t, failed.Next().Run(program(args.edited(tokenGeneration("2")))),
				"keelson:k3s.tokenGeneration: is 2, and the last change of it is unfinished; first run pulumi up with 1, or with 0 to undo that")
		})
	}
}

func TestAServerThatDiesInARotationCanBeRebuilt(t *testing.T) {
	args := newArgs(3, 0)
	running := initialized(t, args)
	edited := args.edited(tokenGeneration("1"))

	first := upFailingAt(t, running, edited, "k3s-s1-apply")
	require.ErrorContains(t, first.Next().Run(program(edited.edited(rebuild("s1")))), "keelson:k3s.tokenGeneration: is 1, and s1 is to join "+
		"while no other server has the tokens of that generation yet; set it to 0 for this update, and change it afterwards")
	assert.Equal(t, "10.0.0.12", up(t, first, args.edited(rebuild("s1"))).Input("command:remote:Command k3s-rotate-tokens", "connection.host"))

	second := up(t, upFailingAt(t, running, edited, "k3s-s2-apply"), edited.edited(rebuild("s2")))
	assert.Regexp(t, `(?m)^OTHER_TOKEN=\(\W?10.0.0.12\W? \W?10.0.0.13\W?\)`, scriptOf(second, "k3s-s2-etcd-membership"))
}

func TestARotationWaitsForAnOfflineServer(t *testing.T) {
	args := newArgs(3, 0)
	edited := args.edited(tokenGeneration("1"))
	without := up(t, upFailingAt(t, initialized(t, args), edited, "k3s-s3-apply"), edited.edited(markOffline("s3")))
	requireSettled(t, without, edited.edited(markOffline("s3")))
	assert.Equal(t, []string{"k3s-s3-revoke-tokens"}, dialledOf(up(t, without, edited), "revoke-tokens"))
}

func TestRefusalsOfTokens(t *testing.T) {
	args := newArgs(3, 0)
	running := initialized(t, args)
	for want, edits := range map[string][]edit{
		"keelson:k3s.tokenGeneration: changes in the update that restores a snapshot; set it back to 0, and rotate afterwards": {tokenGeneration("1"), restore},
		"keelson:k3s.tokenGeneration: changes while the server s2 is offline, which could not start with its old token; " +
			"set it back to 0, and first repair, rebuild or remove that server": {tokenGeneration("1"), markOffline("s2")},
		"s4 is to join while no other server has the tokens": {tokenGeneration("1"), add("s4", 14, true)},
		"keelson:k3s.token: is not a token that this cluster has or had, and an edit of it rotates nothing; " +
			"set it back or remove it, and change k3s.tokenGeneration for new tokens": {withToken("another")},
	} {
		assert.ErrorContains(t, running.Next().Run(program(args.edited(edits...))), want)
	}

	old := args.edited(func(a *Args) { a.Version = "v1.28.2+k3s1" })
	assert.ErrorContains(t, initialized(t, old).Next().Run(program(old.edited(tokenGeneration("1")))),
		"keelson:k3s.tokenGeneration: changes while s1 runs v1.28.2+k3s1; set it back to 0, and first upgrade to v1.29 or later")
}

func TestAnyTokenSurvivesYAML(t *testing.T) {
	for _, token := range []string{rand.Text(), "0123", "1e3", "null", "a #b", "*x", `a"b\c`, "K10cafe::server:ends:", "K10cafe::node:é: {"} {
		var read map[string]any
		require.NoError(t, yaml.Unmarshal([]byte("token: "+tokenInYAML(token)), &read), token)
		assert.Equal(t, token, read["token"])
	}
}

func TestTheFirstTokenMayStayInTheFile(t *testing.T) {
	args := newArgs(1, 0).edited(withToken("first"))
	edited := args.edited(tokenGeneration("1"))
	rotated := up(t, initialized(t, args), edited)
	assert.NotContains(t, valueIn(rotated, "k3s-s1-apply", "TOKEN"), "first")
	requireSettled(t, rotated, edited)
	requireSettled(t, rotated, edited.edited(withToken("")))
}
