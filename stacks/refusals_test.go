package stacks

import (
	"encoding/json"
	"fmt"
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

// livingOutputs are those of an update of livingStack that the next one reads.
func livingOutputs() outputs.Outputs {
	return outputs.Outputs{SchemaVersion: 1, Record: outputs.Record{Protect: true}}
}

// worldAfter returns a world for a stack file that follows an update of livingStack.
func worldAfter(t *testing.T, last outputs.Outputs, text string) *mocks.World {
	t.Helper()
	return following(t, worldOfText(t, livingStack), last, text)
}

// following runs an update, and returns a world for the stack file that follows it.
func following(t *testing.T, first *mocks.World, last outputs.Outputs, text string) *mocks.World {
	t.Helper()
	require.NoError(t, first.Run(Run))
	world := first.Next()
	world.Config = worldOfText(t, text).Config
	encoded, err := json.Marshal(last)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &world.LastOutputs))
	return world
}

func TestEditsThatCannotFollowAreRefusedBeforeAnythingIsRegistered(t *testing.T) {
	const server, version, unprotected = "role: server", "v1.36.5+k3s1", "protect: false"
	for wanted, edits := range map[string][]string{
		"k3s.version: v1.36.4+k3s1 is older than":                    {version, "v1.36.4+k3s1"},
		"k3s.version: v1.36.5-rc2+k3s1 is older than":                {version, "v1.36.5-rc2+k3s1"},
		"skips a minor release":                                      {version, "v1.38.0+k3s1"},
		"k3s.podCidr: 10.50.0.0/16 is not the 10.42.0.0/16":          {version, version + ", podCidr: 10.50.0.0/16"},
		"worker-1 has the role agent, and cannot become server":      {"role: agent", server},
		"worker-3 is offline, and has never joined":                  {"count: 2", "count: 3, offline: true"},
		"worker-1 is to be rebuilt, and is marked offline":           {"count: 2", "count: 2, offline: true, generation: 1"},
		"worker-1 gets the address 10.0.0.22, which the machine":     {"0.21", "0.22"},
		"serverConfig.secrets-encryption: true is not the false":     {version, version + ", serverConfig: {secrets-encryption: true}"},
		"serverConfig.cluster-dns: 10.43.0.53 is not the 10.43.0.10": {version, version + ", serverConfig: {cluster-dns: 10.43.0.53}"},
		"serverConfig.flannel-backend: none is not the vxlan":        {version, version + ", serverConfig: {flannel-backend: none}"},
		"protect: is on, and this edit leaves no server":             {server, server + ", generation: 1"},
		"first run pulumi up with only protect: false":               {"protect: true", unprotected, "    server:", "    renamed:"},
		"k3s.restore: is missing":                                    {"was", unprotected, "protect: true", unprotected, "0.11", "0.12"},
		"/server/db/snapshots/nightly would go with the old server":  {"was", unprotected, "protect: true", unprotected, "0.11", "0.12", version, version + ", restore: nightly"},
	} {
		before := livingStack
		if edits[0] == "was" {
			before, edits = strings.Replace(before, "protect: true", unprotected, 1), edits[2:]
		}
		world := following(t, worldOfText(t, before), livingOutputs(), strings.NewReplacer(edits...).Replace(livingStack))
		assert.ErrorContains(t, world.Run(Run), wanted)
		assert.Empty(t, world.Names(), wanted)
	}
}

func TestEditsThatCanFollow(t *testing.T) {
	const version = "v1.36.5+k3s1"
	all := []string{"server", "worker-1", "worker-2"}
	for _, c := range []struct {
		from, to string
		// applied are the nodes whose apply step runs.
		applied []string
	}{
		{version, "v1.36.5+k3s2", all},
		{version, "v1.36.10+k3s1", all},
		{version, "v1.37.0-rc1+k3s1", all},
		{"    worker:", "    renamed:", []string{"renamed-1", "renamed-2"}},
		{"count: 2", "count: 1, generation: 3", []string{"worker-1"}},
		{"count: 2", "count: 2, offline: true", nil},
		{version, version + ", serverConfig: {secrets-encryption: false, cluster-dns: 10.43.0.10, flannel-backend: vxlan}", []string{"server"}},
	} {
		world := worldAfter(t, livingOutputs(), strings.Replace(livingStack, c.from, c.to, 1))
		require.NoError(t, world.Run(Run), c.to)
		var applied []string
		for _, step := range world.Dialled {
			if node, isApply := strings.CutSuffix(strings.TrimPrefix(step, "k3s-"), "-apply"); isApply {
				applied = append(applied, node)
			}
		}
		assert.ElementsMatch(t, c.applied, applied, c.to)
		assert.Contains(t, world.Dialled, "k3s-reconcile", c.to)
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

func TestEveryServerOfflineIsRefused(t *testing.T) {
	world := worldAfter(t, livingOutputs(), strings.Replace(livingStack, "role: server", "role: server, offline: true", 1))
	assert.ErrorContains(t, world.Run(Run), "every server is offline")
	assert.Empty(t, world.Names())
}

func TestEditsThatWouldReplaceTheServersMachinesAreRefused(t *testing.T) {
	const withDisk = "      role: server\n      dataDisks: {d: {size: %dGiB, mount: /mnt/d}}\n"
	disk := func(gib int) *mocks.World {
		return proxmoxWorld(t, "proxmox-vms", "      role: server\n", fmt.Sprintf(withDisk, gib), "config:\n", "config:\n  keelson:protect: false\n")
	}
	for wanted, worlds := range map[string][2]*mocks.World{
		"k3s.restore: is missing":   {disk(20), disk(40)},
		"master gets a new network": {newOracle(t).World, newOracle(t, "10.0.0.0/16", "10.0.0.0/20").World},
	} {
		world := following(t, worlds[0], livingOutputs(), livingStack)
		world.Config = worlds[1].Config
		assert.ErrorContains(t, world.Run(Run), wanted)
		assert.Empty(t, world.Names(), wanted)
	}
}

func TestANewNameThatChangesMACsIsRefused(t *testing.T) {
	text := libvirtStack("image: /image, network: {cidr: 10.0.0.0/24}", "a: {role: server}")
	last := livingOutputs()
	last.Nodes = map[string]outputs.Node{"a": {Provider: "libvirt", MAC: "02:00:00:00:00:01"}}
	assert.ErrorContains(t, following(t, worldOfText(t, text), last, text).Run(Run), "set keelson:name to the stack's former name")

	pinned := strings.Replace(text, "role: server", `role: server, mac: "02:00:00:00:00:01"`, 1)
	assert.NoError(t, following(t, worldOfText(t, pinned), last, pinned).Run(Run))
}
