package k3s

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/sorted"
)

const clusterType = "keelson:k3s:Cluster"

// PreviousState is what Pulumi's state holds of a cluster: the last success of each step. It is zero for a new cluster.
//
// Unlike a stack's outputs it is always current, but a step that failed or was killed may have done more than it shows.
// So it decides only order and early refusals, and each script checks the running cluster before it destroys anything.
type PreviousState struct {
	// id is the hash of the cluster's CA, once the credentials have been read.
	id     string
	record rolloutRecord
	tokens tokens
	// restoreRequest is the Args.Restoration that was last carried out. restoration changes with each restore, and so identifies the data.
	restoreRequest, restoration string
	nodes                       map[string]*storedNode
	reconcile                   *remote.Stored
	// stopped names the servers that a restore has stopped, whether or not they are still nodes.
	stopped []string
	// network is the step that waits for Ready where flannel is off.
	network *remote.Stored
	// snapshot is the step before a change of the servers, and rotated the one that ends a rotation of the tokens.
	snapshot, rotated *remote.Stored
}

// storedNode is a node that has passed its preflight. A step that is not in the state is nil.
type storedNode struct {
	name                                        string
	preflight, prepare, configure, drain, apply *remote.Stored
	// restore is set for the server that has restored a snapshot, until its apply step has followed.
	restore *remote.Stored
	// adopt is set for a node that came with its K3s.
	adopt *remote.Stored
	// unmount is set for a machine that has, or has had, a data disk that outlives it.
	unmount *remote.Stored
	// These are set for a host with a firewall.
	openFirewall, firewall, closeFirewall *remote.Stored
}

// ReadPreviousState reads the cluster of that name. The stack must have a resource already, such as one with outputs has.
func ReadPreviousState(ctx *pulumi.Context, name string) (*PreviousState, error) {
	children, err := remote.ReadChildren(ctx, clusterType)
	if err != nil {
		return nil, err
	}
	return parseState(name, children)
}

func parseState(cluster string, children remote.Children) (*PreviousState, error) {
	steps := map[string]remote.Stored{}
	for name, stored := range children.Steps {
		steps[currentName(name)] = stored
	}
	step := func(name string) *remote.Stored {
		if stored, exists := steps[cluster+"-"+name]; exists {
			return &stored
		}
		return nil
	}
	s := &PreviousState{nodes: map[string]*storedNode{}, reconcile: step("reconcile"), network: step("network")}
	s.snapshot, s.rotated = step("snapshot"), step("rotated")
	for name, target := range map[string]any{cluster + "-rollout": &s.record, cluster + "-tokens": &s.tokens} {
		if text := children.Stashes[name]; text != "" {
			if err := json.Unmarshal([]byte(text), target); err != nil {
				return nil, fmt.Errorf("reading %s from the stack's state: %w", name, err)
			}
		}
	}
	for name, stored := range steps {
		switch node := stored.Values["NODE"]; name {
		case cluster + "-" + node + "-stop-k3s":
			s.stopped = append(s.stopped, node)
		case cluster + "-" + node + "-preflight":
			s.nodes[node] = &storedNode{
				name: node, preflight: &stored, prepare: step(node + "-prepare"), configure: step(node + "-configure"),
				drain: step(node + "-drain"), apply: step(node + "-apply"), adopt: step(node + "-adopt"),
				openFirewall: step(node + "-firewall-open"), firewall: step(node + "-firewall"), closeFirewall: step(node + "-firewall-close"),
				unmount: step(node + "-unmount"),
			}
		}
	}
	if credentials := step("credentials"); credentials != nil {
		s.id = credentials.Results["ca-hash"]
	}
	s.readRestoration(step("restore"))
	return s, nil
}

func (s *PreviousState) readRestoration(restore *remote.Stored) {
	// Earlier releases have no rollout record and no restore step. They keep the lead and the restoration in the lead's apply step.
	for _, name := range sorted.Keys(s.nodes) {
		if apply := s.nodes[name].apply; apply != nil && apply.Values["IS_LEAD"] == "true" {
			s.record.Lead = cmp.Or(s.record.Lead, name)
			s.restoration = apply.Values["RESTORATION"]
			s.restoreRequest = s.restoration
		}
	}
	if restore == nil {
		return
	}
	s.restoreRequest, s.restoration = restore.Triggers[0], restore.Triggers[1]
	node := s.nodes[restore.Values["NODE"]]
	if node == nil || node.prepare == nil || node.prepare.Values["LIFE"] != restore.Values["LIFE"] {
		return
	}
	if node.apply == nil || node.apply.Values["RESTORATION"] != s.restoration {
		node.restore = restore
	}
}

// HasNode reports whether an update has begun to install a node of that name.
func (s *PreviousState) HasNode(name string) bool {
	stored := s.nodes[name]
	return stored != nil && (stored.hasJoined() || stored.prepare != nil)
}

// isInitialized reports whether a server has ever started, and so whether there is data to lose.
func (s *PreviousState) isInitialized() bool {
	for _, node := range s.nodes {
		if node.isServer() && node.hasJoined() {
			return true
		}
	}
	return s.id != ""
}

// holdsData reports whether the node is a server with the cluster's data as of the last restore.
func (s *PreviousState) holdsData(node *storedNode) bool {
	if !node.hasJoined() || !node.isServer() {
		return false
	}
	// A server that an earlier release stored as offline has no values, and no restore was allowed meanwhile.
	restoration, isRecorded := node.installed().Values["RESTORATION"]
	return !isRecorded || restoration == s.restoration
}

// serverSettings returns the config.yaml of a server that holds the cluster's data, or nil.
func (s *PreviousState) serverSettings() (settings map[string]any) {
	for _, name := range sorted.Keys(s.nodes) {
		if node := s.nodes[name]; settings == nil && s.holdsData(node) {
			_ = yaml.Unmarshal([]byte(node.installed().Values["CONFIG"]), &settings) // Keelson wrote it.
		}
	}
	return settings
}

// installed returns the step that last installed the node.
func (n *storedNode) installed() *remote.Stored { return cmp.Or(n.restore, n.apply) }

func (n *storedNode) hasJoined() bool { return n != nil && n.installed() != nil }

// isOnlyPrepared reports whether the node has not joined, and has changed a host that it must leave clean.
func (n *storedNode) isOnlyPrepared() bool {
	return n != nil && !n.hasJoined() && n.uninstaller() == "prepare"
}

func (n *storedNode) isServer() bool { return n.preflight.Values["ROLE"] == "server" }

func (n *storedNode) hasDataDir() bool {
	return n.prepare != nil && n.prepare.Values["DATA_DIR"] != "" || n.hasJoined() && n.installed().Values["DATA_DIR"] != ""
}

// isExistingHost goes by the machine's ID, which for an existing host is its address.
func (n *storedNode) isExistingHost() bool {
	return n.uninstaller() != "" || n.preflight.Triggers[0] == n.preflight.Values["PRIVATE_IP"]
}

// uninstaller names the step whose deletion uninstalls K3s, if there is one. In earlier releases that was apply.
func (n *storedNode) uninstaller() string {
	switch {
	case n.apply != nil && n.apply.HasDelete:
		return "apply"
	case n.prepare != nil && n.prepare.HasDelete:
		return "prepare"
	}
	return ""
}

// onHost returns the latest step that has run on the host where the node is installed, or nil.
// After a move that has failed halfway, prepare is on the new host already.
func (n *storedNode) onHost() *remote.Stored {
	for _, step := range []*remote.Stored{n.prepare, n.apply} {
		if step == nil || step.Login.Host == "" {
			continue
		}
		host, isExistingHost := step.Values["HOST_ID"]
		if !isExistingHost || n.drain == nil || host == n.drain.Triggers[2] {
			return step
		}
	}
	return nil
}

// address returns the private address at which the node was last installed.
func (n *storedNode) address() string { return cmp.Or(n.onHost(), n.preflight).Values["PRIVATE_IP"] }

// installedKey returns the node's machineKey as of its last installation. Earlier releases stored it only in triggers.
func (n *storedNode) installedKey() machineKey {
	values := n.installed().Values
	if generation, isStored := values["GENERATION"]; isStored {
		return parseMachineKey(generation, values["HOST_ID"], values["KEYS"])
	}
	if n.drain != nil && len(n.drain.Triggers) == 3 {
		return n.drainedKey().machineKey
	}
	if n.isExistingHost() {
		return parseMachineKey(n.preflight.Triggers[1], n.preflight.Triggers[0], "")
	}
	return parseMachineKey(n.preflight.Triggers[1], "", "")
}

// drainedKey returns the key of the node's last drain, or the one that it joined with if it has never been drained.
func (n *storedNode) drainedKey() drainKey {
	triggers := append(slices.Clone(n.drain.Triggers), "")
	key := drainKey{version: triggers[0], shape: triggers[2]}
	host := ""
	if _, err := netip.ParseAddr(key.shape); err == nil || key.shape == cmp.Or(n.onHost(), n.preflight).Values["HOST_ID"] {
		host = key.shape
	}
	key.machineKey = parseMachineKey(triggers[1], host, triggers[3])
	return key
}

// isUnfinished reports whether an update has set out to change the node, and its apply step has not followed.
func (s *PreviousState) isUnfinished(node *storedNode) bool {
	entry, isRecorded := s.record.Nodes[node.name]
	if !isRecorded || node.apply == nil || node.prepare == nil {
		return isRecorded
	}
	return node.apply.Values["EPOCH"] != entry.Epoch || node.apply.Values["PREPARED"] != node.prepare.Results["run"]
}
