//go:build lab

package test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	model "github.com/keelson/keelson/lab/internal/edits"
	"github.com/keelson/keelson/lab/internal/stackfile"
)

// editedCluster is a lab in which every update is checked from the outside.
// It records the objects that the test has created, and the faults that it has injected.
type editedCluster struct {
	*lab
	// overrides are set in each file, by their path, for keys that the model lacks.
	overrides map[string]any
	// bootsNoHost keeps the lab from starting hosts for new addresses.
	bootsNoHost bool
	// healthy is the last file that the cluster was seen to match.
	healthy model.File
	history []string

	// objects are the names of the ConfigMaps that must survive every update.
	objects []string
	// ledgers are the files that the test has written to data disks, by diskOwner.
	ledgers map[string]diskLedger
	// startedWith has the settings of each K3s process, by systemd's invocation ID.
	startedWith map[string]model.Settings
	// upkeep has what the one-time actions are checked against, by node.
	upkeep map[string]upkeepRecord
	tokens tokenRecord

	// lost has, for the address of each host that is off or wiped, the generation that its node had.
	lost map[string]int
	// mayKeepK3s has the addresses of hosts that Keelson may have been unable to uninstall.
	mayKeepK3s map[string]bool
}

type diskLedger struct{ address, text string }

func newEditedCluster(t *testing.T) *editedCluster {
	l := newLab(t, "lab/test/testdata/existing.yaml")
	l.env = []string{reportingKubelet}
	return &editedCluster{
		lab:       l,
		overrides: map[string]any{}, ledgers: map[string]diskLedger{}, startedWith: map[string]model.Settings{},
		lost: map[string]int{}, mayKeepK3s: map[string]bool{}, upkeep: map[string]upkeepRecord{},
	}
}

// use sets the stack file for the next l.boot or l.up.
func (c *editedCluster) use(f model.File) {
	c.t.Helper()
	text, err := f.YAML()
	require.NoError(c.t, err)
	name := filepath.Join(c.dir, "model.yaml")
	require.NoError(c.t, os.WriteFile(name, text, 0o600))
	c.file, err = stackfile.Read(name)
	require.NoError(c.t, err)
	for key, value := range c.overrides {
		c.file.Set(key, value)
	}
}

func (c *editedCluster) isDown(f model.File, n model.Node) bool {
	generation, isLost := c.lost[f.Address(n)]
	return isLost && generation == n.Generation
}

// runningServers returns the addresses of the servers that are not down.
func (c *editedCluster) runningServers(f model.File) (addresses []string) {
	for _, n := range f.Servers() {
		if !c.isDown(f, n) {
			addresses = append(addresses, f.Address(n))
		}
	}
	require.NotEmpty(c.t, addresses, "the file has no living server")
	return addresses
}

// authorizeOwnKeys adds each node's own SSH key to its host, as the host's owner must before the update.
func (c *editedCluster) authorizeOwnKeys(f model.File) {
	c.t.Helper()
	key, err := model.OwnPublicKey()
	require.NoError(c.t, err)
	script := fmt.Sprintf("cd /root/.ssh; grep -qF '%[1]s' authorized_keys || echo '%[1]s' >>authorized_keys; sync -f .", strings.TrimSpace(key))
	for _, n := range f.Nodes {
		if n.HasOwnKey && !c.isDown(f, n) {
			c.hosts("on", f.Address(n), script)
		}
	}
}

// diskOwner returns what a data disk belongs to: an existing host's address, or a created node's name.
func diskOwner(f model.File, n model.Node) string {
	if f.IsCreated() {
		return n.Name
	}
	return f.Address(n)
}

// installation returns an ID that changes whenever a node must be reinstalled.
func installation(n model.Node) string { return fmt.Sprintf("%s/%d", n.Name, n.Generation) }

// newerThan returns the name of a ConfigMap that is created after a snapshot.
func newerThan(snapshot string) string { return "newer-than-" + path.Base(snapshot) }

// recordHealthy notes that the cluster matches a file, and writes the objects and files that later checks look for.
func (c *editedCluster) recordHealthy(f model.File, hosts map[string]hostState) {
	c.t.Helper()
	c.healthy = f.Clone()
	scripts := []string{"on"}
	for _, n := range f.Nodes {
		if c.isDown(f, n) {
			continue
		}
		address := f.Address(n)
		delete(c.lost, address)
		delete(c.mayKeepK3s, address)
		c.startedWith[trimmed(hosts[address].Invocation)] = startedAs(f, n)
		if len(hosts[address].InstalledAs) == 0 {
			scripts = append(scripts, address, "mkdir -p /var/lib/rancher/k3s; echo "+installation(n)+" >/var/lib/rancher/k3s/installed-as")
		}
		if !n.HasDisk {
			continue
		}
		ledger, isWritten := c.ledgers[diskOwner(f, n)]
		if !isWritten {
			ledger.text = rand.Text()
			scripts = append(scripts, address, "cd "+model.Mount+"; echo "+ledger.text+" >ledger; sync -f .")
		}
		c.ledgers[diskOwner(f, n)] = diskLedger{address, ledger.text}
	}
	c.hosts(scripts...)
	object := fmt.Sprint("written-", len(c.history))
	c.kubectlOnServer("create configmap " + object)
	c.objects = append(c.objects, object)
}

// forgetDeletedDisks stops tracking the disks that a file tells the provider to delete.
func (c *editedCluster) forgetDeletedDisks(f model.File) {
	for owner := range c.ledgers {
		if n := f.Node(owner); f.IsCreated() && !f.Protect && (n == nil || !n.HasDisk) {
			delete(c.ledgers, owner)
		}
	}
}

// kubectlOnServer runs commands of kubectl on whichever server still has a quorum.
func (c *editedCluster) kubectlOnServer(commands ...string) {
	c.t.Helper()
	for _, command := range commands {
		require.NoError(c.t, retryFor(apiTimeout, func() (err error) {
			for _, address := range c.runningServers(c.healthy) {
				_, err = c.tryHosts("on", address, serverKubectl+command)
				// A request that has timed out may have been carried out.
				if err == nil || strings.Contains(err.Error(), "already exists") {
					return nil
				}
			}
			return err
		}), command)
	}
}

// act runs an action before the update to the next file. The lab must not have booted that file yet.
func (c *editedCluster) act(action model.Action, next model.File) {
	c.t.Helper()
	address := next.Address(action.Node)
	switch action.Verb {
	case model.PowerOff:
		c.must("host", "off", address)
		c.lost[address], c.mayKeepK3s[address] = action.Node.Generation, true
	case model.Reinstall:
		c.must("host", "wipe", address)
		c.lost[address] = action.Node.Generation
	case model.PowerOn:
		c.must("host", "on", address)
		delete(c.lost, address)
		c.awaitReturn(address, next)
	case model.BlockDrain:
		c.kubectlOnServer(
			`run guarded --image=app --overrides='{"spec":{"nodeName":"`+action.Node.Name+`"}}'`,
			"wait --for=condition=Ready pod/guarded",
			"create poddisruptionbudget guarded --selector=run=guarded --min-available=1")
	case model.UnblockDrain:
		c.kubectlOnServer("delete --force --wait=false poddisruptionbudget/guarded pod/guarded")
	case model.TakeSnapshot:
		c.takeSnapshot(next.Restore)
	case model.InstallByHand:
		c.installClusterByHand(next)
	case model.LoseState:
		c.startNewStack()
	case model.WithholdRelease:
		// run does this later, as the boot publishes the release.
	}
}

// awaitReturn waits until a node that was powered on is Ready. For a removed node, it allows time for an attempt to rejoin.
func (c *editedCluster) awaitReturn(address string, next model.File) {
	c.t.Helper()
	i := slices.IndexFunc(next.Nodes, func(n model.Node) bool { return next.Address(n) == address })
	if i < 0 {
		time.Sleep(20 * time.Second)
		return
	}
	name := next.Nodes[i].Name
	require.NoError(c.t, retryFor(2*apiTimeout, func() error {
		_, err := c.tryHosts("on", address, "systemctl -q is-active k3s k3s-agent")
		return err
	}), "K3s does not start after a power cut on %s", name)
	c.kubectlOnServer("wait --for=condition=Ready node/" + name)
}

func (c *editedCluster) takeSnapshot(file string) {
	c.t.Helper()
	c.hosts(append([]string{"snapshot", file}, c.runningServers(c.healthy)...)...)
	c.kubectlOnServer("create configmap " + newerThan(file))
}
