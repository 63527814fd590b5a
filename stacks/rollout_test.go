package stacks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/stacks/outputs"
)

// precedes reports whether one resource, given by its name, must be done before another starts.
func precedes(world *mocks.World, first, then string) bool {
	seen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		for _, resource := range world.Resources {
			if resource.Name != name || !resource.Custom {
				continue
			}
			for _, urn := range resource.RegisterRPC.GetDependencies() {
				if earlier := urn[strings.LastIndex(urn, "::")+2:]; !seen[earlier] {
					seen[earlier] = true
					visit(earlier)
				}
			}
		}
	}
	visit(then)
	return seen[first]
}

func TestLivingMachinesChangeInTurnAndNewOnesTogether(t *testing.T) {
	last := livingOutputs()
	last.LeadServer, last.Nodes = "server-2", map[string]outputs.Node{}
	for i, name := range []string{"server-1", "server-2", "server-3", "agent-1", "agent-2", "agent-3"} {
		last.Nodes[name] = outputs.Node{Role: name[:len(name)-2], Provider: "libvirt", PrivateIP: fmt.Sprint("10.0.0.", 2+i)}
	}
	text := libvirtStack("image: /image, network: {cidr: 10.0.0.0/24}", "server: {role: server, count: 3}, agent: {role: agent, count: 5}")
	world := worldAfter(t, last, strings.Replace(text, "k3s1", "k3s1, maxUnavailable: 2", 1))
	require.NoError(t, world.Run(Run))

	for _, pair := range [][2]string{{"server-2", "server-1"}, {"server-1", "server-3"}, {"server-3", "agent-1"}, {"server-3", "agent-2"}, {"agent-1", "agent-3"}} {
		assert.True(t, precedes(world, "k3s-"+pair[0]+"-ready", "k3s-"+pair[1]+"-drain"), pair)
		assert.True(t, precedes(world, "k3s-"+pair[1]+"-drain", "libvirt-"+pair[1]), "%s is drained before its machine changes", pair[1])
	}
	for _, pair := range [][2]string{{"agent-1", "agent-2"}, {"agent-2", "agent-3"}, {"agent-3", "agent-4"}, {"agent-4", "agent-5"}} {
		assert.False(t, precedes(world, "k3s-"+pair[0]+"-apply", "k3s-"+pair[1]+"-apply"), pair)
	}
	assert.True(t, precedes(world, "k3s-server-3-ready", "k3s-agent-5-apply"), "no kubelet is newer than the API")
	assert.True(t, precedes(world, "k3s-agent-5-apply", "k3s-roster"))
}

func TestNoHostChangesBeforeAllHavePassedTheirChecks(t *testing.T) {
	world := worldOfText(t, livingStack)
	require.NoError(t, world.Run(Run))
	assert.True(t, precedes(world, "k3s-worker-2-preflight", "k3s-server-apply"))
}

func TestSecretsTravelOnlyOnStandardInput(t *testing.T) {
	world := worldOfText(t, strings.Replace(livingStack, "k3s1", "k3s1, registries: {configs: {r.example.com: {auth: {username: u, password: canary}}}}", 1))
	require.NoError(t, world.Run(Run))
	const apply = "command:remote:Command k3s-worker-1-apply"
	require.Contains(t, world.Input(apply, "stdin"), "canary")
	assert.NotContains(t, world.Input("command:remote:Command k3s-worker-1-preflight", "stdin"), "canary", "its host's key is not pinned yet")
	for name, resource := range world.Resources {
		for key, input := range resource.Inputs {
			assert.False(t, !input.IsSecret() && strings.Contains(input.String(), "canary"), "%s of %s", key, name)
		}
	}
}
