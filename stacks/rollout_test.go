package stacks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	pulumiresource "github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
)

// precedes reports whether one resource, given by its name, must succeed before another starts.
func precedes(t *testing.T, world *mocks.World, first, then string) bool {
	t.Helper()
	starts := func() bool {
		return slices.ContainsFunc(world.Names(), func(name string) bool { return strings.HasSuffix(name, " "+then) })
	}
	world.Failing = ""
	require.NoError(t, world.Run(Run))
	require.True(t, starts(), "there is no %s", then)
	world.Failing = first
	require.ErrorContains(t, world.Run(Run), first+" has failed")
	return !starts()
}

func TestLivingMachinesChangeInTurnAndNewOnesTogether(t *testing.T) {
	text := libvirtStack("image: /image, network: {cidr: 10.0.0.0/24}", "server: {role: server, count: 3, cpus: 2}, agent: {role: agent, count: 3, cpus: 2}")
	edited := strings.NewReplacer("k3s1", "k3s1, maxUnavailable: 2", "agent, count: 3", "agent, count: 5", "cpus: 2", "cpus: 3").Replace(text)
	world := following(t, worldOfText(t, text), livingOutputs(), edited)

	for _, pair := range [][2]string{{"server-1", "server-2"}, {"server-2", "server-3"}, {"server-3", "agent-1"}, {"server-3", "agent-2"}, {"agent-1", "agent-3"}} {
		assert.True(t, precedes(t, world, "k3s-"+pair[0]+"-apply", "k3s-"+pair[1]+"-drain"), pair)
		assert.True(t, precedes(t, world, "k3s-"+pair[1]+"-drain", "libvirt-"+pair[1]), "%s is drained before its machine changes", pair[1])
	}
	for _, pair := range [][2]string{{"agent-1", "agent-2"}, {"agent-2", "agent-3"}, {"agent-3", "agent-4"}, {"agent-4", "agent-5"}} {
		assert.False(t, precedes(t, world, "k3s-"+pair[0]+"-apply", "k3s-"+pair[1]+"-apply"), pair)
	}
	assert.True(t, precedes(t, world, "k3s-server-3-apply", "k3s-agent-5-apply"), "no kubelet is newer than the API")
	assert.True(t, precedes(t, world, "k3s-agent-5-apply", "k3s-reconcile"))
}

// The engine saves the whole state for each resource whose dependencies have changed, even in a preview.
func TestAnAgentsDependenciesStayAsItBecomesALivingNode(t *testing.T) {
	created := libvirtStack("image: /image, network: {cidr: 10.0.0.0/24}", "server: {role: server}, worker: {role: agent, count: 2}")
	for provider, text := range map[string]string{"existing": livingStack, "libvirt": created} {
		first := worldOfText(t, text)
		second := following(t, first, livingOutputs(), text)
		require.NoError(t, second.Run(Run), provider)
		require.Contains(t, first.Resources, "command:remote:Command k3s-worker-2-drain")
		for name, resource := range first.Resources {
			if strings.Contains(name, "worker") {
				assert.ElementsMatch(t, resource.RegisterRPC.GetDependencies(), second.Resources[name].RegisterRPC.GetDependencies(), name)
			}
		}
	}
}

func TestNoHostChangesBeforeAllHavePassedTheirChecks(t *testing.T) {
	world := worldOfText(t, livingStack)
	assert.True(t, precedes(t, world, "k3s-worker-2-preflight", "k3s-server-prepare"))
}

func TestNewNodesPrepareWhileTheFirstServerStarts(t *testing.T) {
	world := worldOfText(t, strings.Replace(livingStack, "role: server", "role: server, count: 3", 1))
	for _, node := range []string{"server-2", "server-3", "worker-2"} {
		assert.False(t, precedes(t, world, "k3s-server-1-prepare", "k3s-"+node+"-prepare"), node)
		assert.True(t, precedes(t, world, "k3s-server-1-apply", "k3s-"+node+"-apply"), node)
	}
}

// A failed step's error shows its command line, and so does the host's process list, even if the state encrypts it.
func TestSecretsTravelOnlyOnStandardInput(t *testing.T) {
	world := worldOfText(t, strings.Replace(livingStack, "k3s1", "k3s1, registries: {configs: {r.example.com: {auth: {username: u, password: canary}}}}", 1))
	fixPasswords(world)
	require.NoError(t, world.Run(Run))
	secrets := []string{"canary", "server-password", "agent-password"}
	for _, secret := range secrets {
		require.Contains(t, world.Input("command:remote:Command k3s-server-apply", "stdin"), secret)
		assert.NotContains(t, world.Input("command:remote:Command k3s-server-preflight", "stdin"), secret, "its host's key is not pinned yet")
	}
	for name, resource := range world.Resources {
		for key, value := range mocks.Plain(resource.Inputs) {
			text := fmt.Sprint(value)
			if !slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(text, secret) }) {
				continue
			}
			assert.True(t, resource.Inputs[pulumiresource.PropertyKey(key)].IsSecret(), "%s of %s is stored unencrypted", key, name)
			if resource.TypeToken == "command:remote:Command" {
				assert.Equal(t, "stdin", key, "%s has a secret outside its standard input", name)
			}
		}
	}
}
