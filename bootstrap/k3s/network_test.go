package k3s

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/internal/shelltest"
)

var noFlannel = set("s1", "flannel-backend", "none")

func withAddons(text string) edit { return func(a *Args) { a.Addons = text } }

// upWithNetwork runs an update that ends with the network step, which finds the nodes Ready or not. One step may fail.
func upWithNetwork(t *testing.T, last *mocks.World, args Args, isReady bool, failing string) *mocks.World {
	t.Helper()
	world := last.Next()
	world.Failing = failing
	world.Outputs = func(resource pulumi.MockResourceArgs) map[string]any {
		if resource.Name == "k3s-network" && isReady {
			return map[string]any{"stdout": "keelson:ready=true"}
		}
		return nil
	}
	err := world.Run(func(ctx *pulumi.Context) error {
		cluster, err := NewCluster(ctx, "k3s", args)
		if err != nil {
			return err
		}
		err = cluster.AwaitNetwork(nil)
		ctx.Export("version", cluster.Version)
		return err
	})
	require.Equal(t, failing != "", err != nil, err)
	return world
}

// waitsForReady returns what the steps of s1, of a1 and of the network were told.
func waitsForReady(t *testing.T, world *mocks.World) []string {
	t.Helper()
	state := stateOf(t, world)
	return []string{state.nodes["s1"].apply.Values["NEEDS_READY"], state.nodes["a1"].apply.Values["NEEDS_READY"], state.network.Values["NEEDS_READY"]}
}

func TestWithoutFlannelNodesAreWaitedForAfterTheAddons(t *testing.T) {
	args := newArgs(1, 1).edited(noFlannel, withAddons("plugin"))
	first := upWithNetwork(t, &mocks.World{}, args, true, "")
	assert.Equal(t, []string{"false", "false", "true"}, waitsForReady(t, first))
	assert.Empty(t, upWithNetwork(t, first, args, true, "").Changed)
	assert.Equal(t, []string{"k3s-network"}, upWithNetwork(t, first, args.edited(withAddons("edited")), true, "").Dialled)

	for name, later := range map[string]Args{"an upgrade": args.edited(upgrade), "one of the plugin too": args.edited(upgrade, withAddons("edited"))} {
		upgraded := upWithNetwork(t, first, later, true, "")
		assert.Equal(t, []string{"true", "true", "true"}, waitsForReady(t, upgraded), name)
		assert.Empty(t, upWithNetwork(t, upgraded, later, true, "").Changed, name)
	}

	undone := upWithNetwork(t, upWithNetwork(t, first, args.edited(withAddons("broken")), false, "k3s-network"), args, true, "")
	assert.Equal(t, []string{"k3s-network"}, undone.Dialled)
}

func TestAnEditOfTheAddonsCanRepairARollout(t *testing.T) {
	args := newArgs(1, 1).edited(noFlannel, withAddons("plugin"))
	failed := upWithNetwork(t, upWithNetwork(t, &mocks.World{}, args, true, ""), args.edited(upgrade), true, "k3s-s1-apply")
	assert.Equal(t, []string{"true", "true", "true"}, waitsForReady(t, upWithNetwork(t, failed, args.edited(upgrade), true, "")))
	assert.Equal(t, []string{"false", "false", "true"}, waitsForReady(t, upWithNetwork(t, failed, args.edited(upgrade, withAddons("newer")), true, "")))

	upgraded := upWithNetwork(t, failed, args.edited(upgrade), true, "")
	broken := upWithNetwork(t, upgraded, args.edited(upgrade, withAddons("broken")), false, "k3s-network")
	repaired := upWithNetwork(t, broken, args.edited(upgrade), true, "")
	assert.Equal(t, []string{"false", "false", "true"}, waitsForReady(t, repaired), "nor may a node that has not changed hold the repair up")
	assert.Empty(t, upWithNetwork(t, repaired, args.edited(upgrade), true, "").Changed)
}

func TestAClusterWithoutAddonsNeedsANetworkOnlyOnceItHasHadOne(t *testing.T) {
	args := newArgs(1, 1).edited(noFlannel)
	for hasPlugin, wanted := range map[bool]string{false: "false", true: "true"} {
		first := upWithNetwork(t, &mocks.World{}, args, hasPlugin, "")
		assert.Equal(t, []string{"false", "false", "false"}, waitsForReady(t, first))
		assert.Equal(t, []string{wanted, wanted, wanted}, waitsForReady(t, upWithNetwork(t, first, args.edited(upgrade), hasPlugin, "")))
	}
}

func TestFlannelNeedsNoNetworkStep(t *testing.T) {
	first := upWithNetwork(t, &mocks.World{}, newArgs(1, 1), true, "")
	assert.Nil(t, stateOf(t, first).network)
	assert.Empty(t, upWithNetwork(t, first, newArgs(1, 1).edited(withAddons("any")), true, "").Changed)
}

func TestANodeThatHasItsNetworkMustGetItBack(t *testing.T) {
	const stubs = `NEEDS_READY=false; touch "$STATE/applied"; load_node() { :; }`
	for ready, wanted := range map[string]string{"True": "true", "False": "false"} {
		assert.Equal(t, wanted, shelltest.Run(t, emptyHost, noFlannelSource, stubs, "READY="+ready, `hooks stop; echo "$NEEDS_READY"`))
	}
}

func TestAnAgentThatWaitsForItsNetworkCountsAsStarted(t *testing.T) {
	const stubs = `ROLE=agent UNIT=k3s-agent SUBSTATE=start SINCE='1 minute ago'
		systemctl() { false; }
		unit_property() { [[ $1 == SubState ]] && echo "$SUBSTATE" || echo "$SINCE"; }`
	for change, wanted := range map[string]string{":": "up", "SINCE=now": "", "SUBSTATE=auto-restart": "", "ROLE=server": ""} {
		assert.Equal(t, wanted, shelltest.Run(t, noFlannelSource, stubs, change, "! has_stayed_up 5 || echo up"), change)
	}
}

func TestTheNetworkStepFailsOnlyWhereANetworkIsDue(t *testing.T) {
	const stubs = `TIMEOUT=0 NETWORK_LAG=0 FAILURE='a1 is not Ready'; require_our_k3s() { :; }; all_ready() { [[ $NEEDS_READY == true && $READY == True ]]; }`
	assert.Contains(t, shelltest.Run(t, networkSource, stubs, "NEEDS_READY=true READY=False; await_network"), "an add-on must bring a network plugin")
	assert.Empty(t, shelltest.Run(t, networkSource, stubs, "NEEDS_READY=false READY=False; await_network"))
	assert.Contains(t, shelltest.Run(t, networkSource, stubs, "NEEDS_READY=false READY=True; await_network"), "ready=true")
}
