//go:build lab && slow

package test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	model "github.com/keelson/keelson/lab/internal/edits"
	"github.com/keelson/keelson/stacks/config"
)

func TestSlowThreeServersKeepTheirQuorum(t *testing.T) {
	takeLane(t)
	c := newEditedCluster(t)
	c.succeeds(model.NewFile(config.ProviderExisting, 3, 1))
	c.scenario("a bad kubelet flag stops at the first server", stopAtFirstServer)
	c.scenario("secrets-encryption cannot be turned on later", func(t *testing.T, c *editedCluster, f model.File) {
		f.ServerSettings = f.ServerSettings.With(model.Settings{"secrets-encryption": true})
		assert.Contains(t, c.refuses(f), "secrets-encryption")
	})
	c.scenario("replacing the founding server's apply founds no second cluster", func(_ *testing.T, c *editedCluster, f model.File) {
		c.succeeds(f, "--replace", c.urn("k3s-server-1-apply"))
	})
	c.scenario("an upgrade stays under a firewall's limit on SSH logins", countUpgradeLogins)
	c.scenario("with one server dead no other is restarted", changeSettingWithDeadServer)
}

func stopAtFirstServer(t *testing.T, c *editedCluster, f model.File) {
	bad := f.Clone()
	bad.ServerSettings = f.ServerSettings.With(model.Settings{"kubelet-arg": []any{"no-such-flag"}})
	before := c.observeHosts()
	c.fails(bad)
	var touched []string
	for address, host := range c.observeHosts() {
		if strings.Contains(string(host.Config), "no-such-flag") || trimmed(host.Invocation) != trimmed(before[address].Invocation) {
			touched = append(touched, address)
		}
	}
	assert.Len(t, touched, 1)
	c.succeeds(f)
}

// limitLogins adds (-A) or deletes (-D) the rules of `ufw limit 22`, which refuse the sixth connection within 30 seconds.
func (c *editedCluster) limitLogins(f model.File, operation string) {
	c.t.Helper()
	rule := "iptables -w " + operation + " INPUT -p tcp --dport 22 -m conntrack --ctstate NEW -m recent "
	for _, n := range f.Nodes {
		c.at(f.Address(n), rule+"--set; "+rule+"--update --seconds 30 --hitcount 6 -j REJECT")
	}
}

// countUpgradeLogins upgrades hosts that have such a limit. The lead has more steps than the limit allows in 30 seconds.
func countUpgradeLogins(t *testing.T, c *editedCluster, f model.File) {
	const mostLogins, window = 5, 30.0
	c.limitLogins(f, "-A")
	defer c.limitLogins(f, "-D")
	listLogins := fmt.Sprintf("journalctl -q -u ssh --since @%d -o short-unix | awk '/Accepted publickey/ { print $1 }'", time.Now().Unix())
	f.Version.Patch++
	c.succeeds(f)
	for _, n := range f.Nodes {
		var logins []float64
		for stamp := range strings.FieldsSeq(c.at(f.Address(n), listLogins)) {
			at, err := strconv.ParseFloat(stamp, 64)
			require.NoError(t, err)
			logins = append(logins, at)
		}
		require.NotEmpty(t, logins, "the journal of %s shows no login", n.Name)
		for i := mostLogins; i < len(logins); i++ {
			assert.Greater(t, logins[i]-logins[i-mostLogins], window, "seconds in which %s had %d logins", n.Name, mostLogins+1)
		}
	}
}

func changeSettingWithDeadServer(t *testing.T, c *editedCluster, f model.File) {
	c.act(model.Action{Verb: model.PowerOff, Node: *f.Node("server-1")}, f)
	f.Node("server-1").Offline = true
	c.succeeds(f)
	bad := f.Clone()
	bad.ServerSettings = f.ServerSettings.With(model.Settings{"kube-apiserver-arg": []any{"no-such-flag"}})
	assert.Contains(t, c.refuses(bad), "quorum")
	c.succeeds(f)
}

func TestSlowOnlyServerComesBack(t *testing.T) {
	takeLane(t)
	c := newEditedCluster(t)
	c.scenario("a failed install can be finished under another name", renameFailedInstall)
	c.scenario("a compressed snapshot restores", func(t *testing.T, c *editedCluster, f model.File) {
		compressed := f.Clone()
		compressed.ServerSettings = f.ServerSettings.With(model.Settings{"etcd-snapshot-compress": true})
		c.succeeds(compressed)
		compressed.Restore = c.saveNamedSnapshot()
		require.Regexp(t, `\.zip$`, compressed.Restore)
		c.succeeds(compressed)
		c.succeeds(f)
	})
	c.scenario("a protected server with Argo CD comes back after losing its system disk", restoreLostProtectedServer)
}

func renameFailedInstall(t *testing.T, c *editedCluster, _ model.File) {
	c.overrides["k3s.snapshots.dir"] = snapshotFolder
	f := model.NewFile(config.ProviderExisting, 1, 0)
	f.RootApp = model.RootApp{Shape: model.FolderRoot, Word: "platform"}
	f.Protect, f.Nodes[0].HasDisk = false, true
	f.Nodes[0].Settings = model.Settings{"misspelt": true}
	assert.Contains(t, c.fails(f), "has no server setting called: misspelt")
	f.Protect, f.Nodes[0].Name, f.Nodes[0].Settings = true, "control", nil
	c.succeeds(f)
}

// saveNamedSnapshot has K3s itself take a snapshot, and returns its name.
func (c *editedCluster) saveNamedSnapshot() string {
	c.t.Helper()
	name := c.at(firstServerIP, "cd "+snapshotFolder+"; k3s etcd-snapshot save >&2; sync -f .; ls -t | head -n 1")
	c.kubectlOnServer("create configmap " + newerThan(name))
	return name
}

func restoreLostProtectedServer(t *testing.T, c *editedCluster, f model.File) {
	const rootApp = serverKubectl + "-n argocd get application root -o jsonpath={.metadata.uid}"
	app, snapshot := c.at(firstServerIP, rootApp), c.saveNamedSnapshot()
	c.act(model.Action{Verb: model.Reinstall, Node: f.Nodes[0]}, f)

	// With no server there is no cluster to check. Pulumi stores protect: false even though this update fails.
	unprotected := f.Clone()
	unprotected.Protect, unprotected.TimeoutSeconds = false, shortTimeout
	c.use(unprotected)
	c.boot()
	t.Logf("the update with only protect: false has exited %d", c.pulumiUp(nil, 0).exit)

	f.Protect, f.Restore = false, snapshot
	f.Nodes[0].Generation++
	c.succeeds(f)
	assert.Equal(t, app, c.at(firstServerIP, rootApp))
	f.Restore = ""
	c.succeeds(f)
}
