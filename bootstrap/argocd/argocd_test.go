package argocd

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
)

const (
	ownRelease  = "kubernetes:helm.sh/v3:Release argocd"
	gitsRelease = "kubernetes:helm.sh/v3:Release argocd-git"
	handOver    = "pulumi:index:Stash argocd-handed-over"
	rootApp     = "kubernetes:argoproj.io/v1alpha1:Application argocd-root"
	dbSecret    = "kubernetes:core/v1:Secret argocd-default/db"
)

// newWorld returns an empty stack, whose cluster gives each namespace that UID.
func newWorld(uid string) *mocks.World {
	return &mocks.World{Outputs: func(args pulumi.MockResourceArgs) map[string]any {
		if args.TypeToken != "kubernetes:core/v1:Namespace" {
			return nil
		}
		return map[string]any{"metadata": map[string]any{"uid": uid}}
	}}
}

func program(args Args) pulumi.RunFunc {
	args.Cluster = Cluster{Kubeconfig: pulumi.String(mocks.Kubeconfig), ID: pulumi.String("cluster")}
	return func(ctx *pulumi.Context) error {
		_, err := NewInstallation(ctx, "argocd", args)
		return err
	}
}

// up runs the update that follows a world's last one.
func up(t *testing.T, last *mocks.World, args Args) *mocks.World {
	t.Helper()
	world := last.Next()
	require.NoError(t, world.Run(program(args)))
	return world
}

func releases(world *mocks.World) (names []string) {
	for _, name := range world.Names() {
		if strings.Contains(name, ":Release ") {
			names = append(names, name)
		}
	}
	return names
}

var (
	oneApp  = map[string]App{"root": {Repo: "https://git.example.com/infra.git", Path: "apps", File: "root.yaml", AutoSync: true}}
	managed = Args{ManagedByGit: true}
)

func TestTheReleaseLeavesTheStackOnceItIsRetained(t *testing.T) {
	for name, before := range map[string]*mocks.World{"from the start": newWorld("a"), "later": up(t, newWorld("a"), Args{})} {
		world := up(t, before, managed)
		require.Equal(t, []string{gitsRelease}, releases(world), name)
		request := world.Resources[gitsRelease].RegisterRPC
		assert.True(t, request.GetRetainOnDelete(), name)
		assert.Equal(t, "argocd", request.GetAliases()[0].GetSpec().GetName(), name)
		for range 2 {
			world = up(t, world, managed)
			assert.Empty(t, releases(world), name)
		}
		assert.ErrorContains(t, world.Next().Run(program(Args{})), "has been handed over to Git", name)
	}
}

// An update with --exclude stores all else, and leaves the release without the option that retains it.
// A release of Keelson that never renamed it may have done the same.
func TestAReleaseThatMayNotBeRetainedIsNeverLeftOut(t *testing.T) {
	for _, args := range []Args{managed, {IsInstalled: true}} {
		excluded := up(t, up(t, newWorld("a"), Args{}), args).Next()
		excluded.Rename(gitsRelease, "argocd")
		require.NoError(t, excluded.Run(program(args)))
		require.Equal(t, []string{gitsRelease}, releases(excluded))
		request := excluded.Resources[gitsRelease].RegisterRPC
		assert.True(t, request.GetRetainOnDelete())
		assert.Subset(t, request.GetIgnoreChanges(), []string{"values", "version", "resetValues", "allowNullValues"})
		assert.NotEmpty(t, request.GetHooks().GetBeforeCreate(), "a refresh in the same update may have dropped it from the state")
	}
}

func TestAHandOverThatFailedCanBeUndone(t *testing.T) {
	world := up(t, up(t, up(t, newWorld("a"), Args{}), managed), Args{})
	require.Equal(t, []string{ownRelease}, releases(world))
	assert.Equal(t, "argocd-git", world.Resources[ownRelease].RegisterRPC.GetAliases()[0].GetSpec().GetName())
	assert.Contains(t, world.Deletes(), handOver)
}

func TestAFirstInstallThatFailedTakesCorrectedValues(t *testing.T) {
	world := up(t, newWorld("a"), managed).Next()
	world.Forget(handOver)
	world.SetOutput(gitsRelease, "status", map[string]any{"status": "failed"})
	require.NoError(t, world.Run(program(managed)))
	require.Equal(t, []string{gitsRelease}, releases(world))
	assert.Empty(t, world.Resources[gitsRelease].RegisterRPC.GetIgnoreChanges())
}

func TestAReleaseThatARefreshHasDroppedIsNotInstalledOverGits(t *testing.T) {
	world := up(t, newWorld("a"), Args{Apps: oneApp}).Next()
	world.Forget(ownRelease)
	require.NoError(t, world.Run(program(Args{Apps: oneApp, ManagedByGit: true})))
	assert.Empty(t, releases(world))
	assert.Empty(t, releases(up(t, world, managed)), "nor once the root apps have left the stack")
}

func TestANewClusterGetsTheRelease(t *testing.T) {
	args := Args{Apps: oneApp, ManagedByGit: true}
	world := up(t, up(t, newWorld("a"), args), args)
	world.Outputs = newWorld("b").Outputs
	assert.Equal(t, []string{gitsRelease}, releases(up(t, world, args)))
}

func TestEmptyValuesReachHelm(t *testing.T) {
	world := up(t, up(t, newWorld("a"), Args{}), Args{})
	assert.Empty(t, world.Changed)
	assert.False(t, world.HasInput(ownRelease, "resetValues"), "a new input would upgrade every stack's release")

	world = up(t, world, Args{Anonymous: true})
	assert.False(t, world.HasInput(ownRelease, "allowNullValues"))
	for _, none := range []map[string]any{nil, {"dropped": nil}} {
		world = up(t, world, Args{Values: none})
		assert.Equal(t, true, world.Input(ownRelease, "resetValues"))
	}

	world = up(t, world, Args{Values: map[string]any{"a": []any{map[string]any{"b": []any{}}}}})
	assert.Equal(t, []any{}, world.Input(ownRelease, "values.a[0].b"))
	assert.Equal(t, true, world.Input(ownRelease, "allowNullValues"))
}

func TestObjectsAreAppliedWithForceFromTheirNextChangeOn(t *testing.T) {
	const force = `metadata.annotations["pulumi.com/patchForce"]`
	argsWith := func(text string) Args {
		return Args{
			Apps:    map[string]App{"root": {Repo: "https://git.example.com/infra.git", Path: text, File: "root.yaml", AutoSync: true}},
			Secrets: []Secret{{Namespace: "default", Name: "db", Data: pulumi.StringMap{"key": pulumi.ToSecret(pulumi.String(text)).(pulumi.StringOutput)}}},
		}
	}
	world := up(t, up(t, newWorld("a"), argsWith("old")), argsWith("old"))
	for _, object := range []string{rootApp, dbSecret} {
		assert.Equal(t, "true", world.Input(object, force), object)
	}

	for text, isForced := range map[string]bool{"old": false, "new": true} {
		released := world.Next()
		for _, object := range []string{rootApp, dbSecret} {
			released.SetOutput(object, "metadata", map[string]any{"name": world.Input(object, "metadata.name")})
		}
		require.NoError(t, released.Run(program(argsWith(text))))
		for _, object := range []string{rootApp, dbSecret} {
			assert.Equal(t, isForced, released.HasInput(object, "metadata.annotations"), "%s %s", text, object)
		}
	}
}
