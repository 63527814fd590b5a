//go:build lab

package test

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	model "github.com/keelson/keelson/lab/internal/edits"
	"github.com/keelson/keelson/lab/internal/tools"
	"github.com/keelson/keelson/stacks/config"
)

//go:embed testdata/closed-firewall.sh
var closedFirewallScript string

// TestHostsKeepWhatIsTheirs follows one server and two agents.
func TestHostsKeepWhatIsTheirs(t *testing.T) {
	takeLane(t)
	c := newEditedCluster(t)
	f := model.NewFile(config.ProviderExisting, 1, 2)
	f.Node("agent-1").HasDisk = true
	c.use(f)
	c.boot()
	c.at(firstServerIP, closedFirewallScript)
	printed := c.succeeds(f)

	c.scenario("all new hosts prepare while the first server starts", func(t *testing.T, _ *editedCluster, f model.File) {
		beforeServerRuns, _, hasRun := strings.Cut(printed, " k3s-server-1-apply created")
		require.True(t, hasRun, printed)
		for _, n := range f.Nodes {
			assert.Contains(t, beforeServerRuns, " k3s-"+n.Name+"-prepare creating")
		}
	})
	c.scenario("a new agent is four resources and at most 45 kB of state", checkStateOfAgent)
	c.scenario("a firewall's closing REJECT rule stays", keepRejectRule)
	c.scenario("a shrink that stops at its second drain can be undone", undoBlockedShrink)
	c.scenario("a mistyped address leaves the living host untouched", moveToMistypedAddress)
	c.scenario("a rebuild keeps a data disk that is bound into K3s's folder", rebuildWithBindMount)
	c.scenario("a host that has moved to another stack is left alone", editHostOfAnotherStack)
}

func checkStateOfAgent(t *testing.T, c *editedCluster, _ model.File) {
	var state struct {
		Deployment struct{ Resources []json.RawMessage }
	}
	require.NoError(t, json.Unmarshal([]byte(c.exec("pulumi", "stack", "export")), &state))
	// The state file has no indentation.
	var compact bytes.Buffer
	count := 0
	for _, text := range state.Deployment.Resources {
		var resource struct{ URN string }
		require.NoError(t, json.Unmarshal(text, &resource))
		if strings.Contains(resource.URN, "agent-2") {
			require.NoError(t, json.Compact(&compact, text))
			count++
		}
	}
	t.Logf("%d bytes", compact.Len())
	assert.Equal(t, 4, count)
	assert.LessOrEqual(t, compact.Len(), 45_000)
}

func keepRejectRule(t *testing.T, c *editedCluster, _ model.File) {
	c.at(firstServerIP, connects(firstServerIP, 5432))
	_, err := c.tryExec("sh", "-c", connects(firstServerIP, 5432))
	assert.Error(t, err, "port 5432 is open to others")
	assert.Contains(t, c.at(firstServerIP, "cat /etc/iptables/rules.v4"), "-A INPUT -j REJECT")
	c.at(firstAgentIP, connects(firstServerIP, 10250))
	_, err = c.tryExec("sh", "-c", connects(firstServerIP, 10250))
	assert.Error(t, err, "the kubelet's port is open to others than nodes")
	_, err = c.tryHosts("on", firstAgentIP, connects(firstServerIP, 2379))
	assert.Error(t, err, "etcd's port is open to an agent")
}

func undoBlockedShrink(t *testing.T, c *editedCluster, f model.File) {
	shrunk := f.Without("agent-1", "agent-2")
	shrunk.TimeoutSeconds = shortTimeout
	c.act(model.Action{Verb: model.BlockDrain, Node: *f.Node("agent-2")}, f)
	assert.Contains(t, c.fails(shrunk), "agent-2")
	c.succeeds(f)
	c.act(model.Action{Verb: model.UnblockDrain}, f)
}

func moveToMistypedAddress(t *testing.T, c *editedCluster, f model.File) {
	const volume = "/var/lib/rancher/k3s/storage/pvc-1"
	c.at(secondAgentIP, "mkdir -p "+volume+"; echo rows >"+volume+"/db")
	f.Node("agent-2").Host, f.TimeoutSeconds = 122, shortTimeout
	c.bootsNoHost = true
	assert.Contains(t, c.refuses(f), "192.168.50.122")
	c.bootsNoHost = false
	assert.Equal(t, "rows", c.at(secondAgentIP, "cat "+volume+"/db"))
}

func rebuildWithBindMount(t *testing.T, c *editedCluster, f model.File) {
	const volumes, storage = model.Mount + "/volumes", "/var/lib/rancher/k3s/storage"
	c.at(firstAgentIP, "mkdir -p "+volumes+"/pvc-1 "+storage+"; echo rows >"+volumes+"/pvc-1/db; mount --bind "+volumes+" "+storage)
	f.Node("agent-1").Generation++
	c.succeeds(f)
	assert.Equal(t, "rows", c.at(firstAgentIP, "cat "+volumes+"/pvc-1/db"))
}

// editHostOfAnotherStack runs Pulumi by itself, as the usual checks know of one cluster only.
func editHostOfAnotherStack(t *testing.T, c *editedCluster, f model.File) {
	other := model.NewFile(config.ProviderExisting, 0, 0)
	other.Nodes = []model.Node{{Name: "control", Role: config.Server, Host: f.Node("agent-2").Host}}
	c.addStack("other", other)
	toOther := []string{"--stack", "other"}
	require.NotZero(t, c.pulumiUp(toOther, 0).exit, "the other stack has taken a host that is still a node")

	c.at(secondAgentIP, "k3s-agent-uninstall.sh 2>/dev/null")
	taken := c.pulumiUp(toOther, 0)
	require.Zero(t, taken.exit, taken.printed)
	c.at(secondAgentIP, serverKubectl+"create configmap theirs")
	before := c.observeHosts()[secondAgentIP]

	f.AgentSettings, f.TimeoutSeconds = model.Settings{"debug": true}, shortTimeout
	c.use(f)
	c.boot()
	refused := c.pulumiUp(nil, 0)
	assert.NotZero(t, refused.exit)
	assert.Contains(t, refused.errors(), "agent-2")
	after := c.observeHosts()[secondAgentIP]
	assert.True(t, after.hasConfigMap("theirs"), "the other cluster has its data")
	assert.Equal(t, string(before.Config)+string(before.Invocation), string(after.Config)+string(after.Invocation))
}

// addStack starts a second stack in the lab's project, and leaves the first selected.
func (c *editedCluster) addStack(name string, f model.File) {
	c.t.Helper()
	c.use(f)
	for _, key := range []string{"k3s.releasesUrl", "k3s.sourceUrl"} {
		c.file.Set(key, "http://"+tools.MirrorAddress+"/k3s")
	}
	c.exec("pulumi", "stack", "init", name, "--no-select")
	c.exec("sh", "-c", `cat "$0" >>"$1"`, c.save(), "Pulumi."+name+".yaml")
}
