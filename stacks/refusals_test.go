package stacks

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/stacks/outputs"
)

const livingStack = `config:
  keelson:protect: true
  keelson:k3s: {version: v1.36.5+k3s1}
  keelson:nodes:
    server: {role: server, address: 10.0.0.11}
    worker: {role: agent, count: 2, address: 10.0.0.21}
`

// livingOutputs are what an update of livingStack leaves.
func livingOutputs() outputs.Outputs {
	node := func(role, address string) outputs.Node {
		return outputs.Node{Role: role, Provider: "existing", PrivateIP: address, SSHHost: address, HostKey: "ssh-ed25519 pinned"}
	}
	return outputs.Outputs{
		SchemaVersion: 1, K3sVersion: "v1.36.5+k3s1", LeadServer: "server", AgentToken: "K10cafe::node:password",
		PodCIDR: "10.42.0.0/16", ServiceCIDR: "10.43.0.0/16", Record: outputs.Record{Protect: true},
		Nodes: map[string]outputs.Node{
			"server": node("server", "10.0.0.11"), "worker-1": node("agent", "10.0.0.21"), "worker-2": node("agent", "10.0.0.22"),
		},
	}
}

// worldAfter returns a world for a stack file that follows an update.
func worldAfter(t *testing.T, last outputs.Outputs, text string) *mocks.World {
	t.Helper()
	world := worldOfText(t, text)
	encoded, err := json.Marshal(last)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &world.LastOutputs))
	return world
}

func TestEditsThatCannotFollowAreRefusedBeforeAnythingIsRegistered(t *testing.T) {
	const server, version, unprotected = "role: server", "v1.36.5+k3s1", "protect: false"
	for wanted, edits := range map[string][]string{
		"k3s.version: v1.36.4+k3s1 is older than":                   {version, "v1.36.4+k3s1"},
		"k3s.version: v1.36.5-rc2+k3s1 is older than":               {version, "v1.36.5-rc2+k3s1"},
		"skips a minor release":                                     {version, "v1.38.0+k3s1"},
		"k3s.podCidr: 10.50.0.0/16 is not the 10.42.0.0/16":         {version, version + ", podCidr: 10.50.0.0/16"},
		"worker-1 has the role agent, and cannot become server":     {"role: agent", server},
		"worker-3 is offline, and has never joined":                 {"count: 2", "count: 3, offline: true"},
		"worker-1 is to be rebuilt, and is marked offline":          {"count: 2", "count: 2, offline: true, generation: 1"},
		"worker-1 gets the address 10.0.0.22, which the machine":    {"0.21", "0.22"},
		"every server is offline":                                   {server, server + ", offline: true"},
		"protect: is on, and this edit leaves no server":            {server, server + ", generation: 1"},
		"first run pulumi up with only protect: false":              {"protect: true", unprotected, "    server:", "    renamed:"},
		"k3s.restore: is missing":                                   {"was", unprotected, "protect: true", unprotected, "0.11", "0.12"},
		"/server/db/snapshots/nightly would go with the old server": {"was", unprotected, "protect: true", unprotected, "0.11", "0.12", version, version + ", restore: nightly"},
	} {
		last := livingOutputs()
		if edits[0] == "was" {
			last.Record.Protect, edits = false, edits[2:]
		}
		world := worldAfter(t, last, strings.NewReplacer(edits...).Replace(livingStack))
		assert.ErrorContains(t, world.Run(Run), wanted)
		assert.Equal(t, []string{"pulumi:pulumi:StackReference last-outputs"}, world.Names(), wanted)
	}
}

func TestEditsThatCanFollow(t *testing.T) {
	for _, edits := range [][]string{
		{"v1.36.5+k3s1", "v1.36.5+k3s2"}, {"v1.36.5+k3s1", "v1.36.10+k3s1"}, {"v1.36.5+k3s1", "v1.37.0-rc1+k3s1"},
		{"    worker:", "    renamed:"}, {"count: 2", "count: 1, generation: 3"}, {"count: 2", "count: 2, offline: true"},
	} {
		assert.NoError(t, worldAfter(t, livingOutputs(), strings.NewReplacer(edits...).Replace(livingStack)).Run(Run), edits)
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	last := livingOutputs()
	last.SchemaVersion++
	require.ErrorContains(t, worldAfter(t, last, livingStack).Run(Run), "a newer Keelson")
}

func TestCertificatesAreRenewedInTheirLastSixtyDays(t *testing.T) {
	for days, renewals := range map[int]int{61: 0, 59: 1, -1: 1} {
		last := livingOutputs()
		last.KubeconfigExpires = time.Now().AddDate(0, 0, days).Format(time.RFC3339)
		world := worldAfter(t, last, livingStack)
		require.NoError(t, world.Run(Run))
		assert.EqualValues(t, renewals, world.Input("command:remote:Command k3s-credentials", "triggers[0]"), days)
	}
}
