package k3s

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/sorted"
)

// plan says what an update does to each node, and in which order. It is a pure function of the arguments,
// the previous state and the facts, and registers nothing.
type plan struct {
	args  Args
	state *PreviousState
	facts facts

	// servers and agents are in the order in which they change.
	servers, agents []*nodePlan
	// lead initializes and restores the cluster, and runs the cluster-wide steps.
	lead *nodePlan
	// onlyDataHolder is set where just one of the listed servers holds the cluster's data.
	onlyDataHolder *nodePlan
	// leaving holds the nodes that are in the state and no longer listed.
	leaving []*storedNode
	// unmanaged is the new value of rolloutRecord.Unmanaged. It is stored only if this update has work to do.
	unmanaged map[string]string

	// losesData says that every server with the cluster's data is rebuilt or removed, so none is left to get the data from.
	losesData bool
	// isSerial has every node wait for the one before it, new ones too.
	isSerial  bool
	restoring bool
	// restoreRequest and restoration are as in PreviousState, once this update is done.
	restoreRequest, restoration string
	record                      rolloutRecord
	tokens                      tokens
}

// facts are what a plan needs that is in neither the arguments nor the state.
type facts struct {
	salt           string
	authorizedKeys []string
	// ownServerPassword is the server password that the stack generated; salt is its agent password. newPassword generates one for a rotation.
	ownServerPassword string
	newPassword       func() string
	// unreachable holds why a node's stored login has failed. A preview tries none.
	unreachable map[string]error
	// stopped holds the servers whose K3s does not run. Only those with a one-time action are asked.
	stopped map[string]bool
}

// nodePlan is a listed node, and what happens to it.
type nodePlan struct {
	Node
	// stored is nil for a new node.
	stored *storedNode
	// formerly holds the unlisted nodes on the same existing host: its former names.
	formerly []*storedNode
	// rebuilt says that a node that has joined is installed anew.
	rebuilt    bool
	unfinished bool
	// changes says that its prepare and apply steps have work to do.
	changes bool
	record  nodeRecord
	drain   drainPlan
	adoptionRecord
	found foundFacts
}

// drainPlan says how a node is taken out of service. Each of stop, leave and uninstall implies evict.
type drainPlan struct {
	key   drainKey
	evict bool
	// stop also stops K3s and the pods, and unmounts the data disks, as the machine is about to restart or go.
	stop bool
	// leave takes a server out of etcd, as its data is about to go.
	leave bool
	// uninstall wipes the existing host that the node moves away from.
	uninstall bool
	// unprepare cleans the existing host that a new node moves away from, after a failure between its prepare and drain steps.
	unprepare bool
}

// newPlan works out which nodes stay, change and leave. Before it is carried out, call check, updateRecord and order.
func newPlan(args Args, state *PreviousState) (*plan, error) {
	p := &plan{args: args, state: state, restoreRequest: state.restoreRequest, restoration: state.restoration}
	p.listNodes()
	p.planAdoption()
	if !slices.ContainsFunc(p.servers, func(n *nodePlan) bool { return !n.Offline }) || args.Version == "" {
		return nil, errors.New("a K3s cluster needs a version and at least one server that is not offline")
	}

	kept := slices.DeleteFunc(slices.Clone(p.servers), func(n *nodePlan) bool { return n.Offline || !state.holdsData(n.stored) })
	p.losesData = state.isInitialized() && (len(kept) == 0 || len(kept) == 1 && kept[0].rebuilt)
	p.restoring = args.Snapshot != "" && (args.Restoration != state.restoreRequest || p.losesData)
	if p.restoring {
		p.restoreRequest = args.Restoration
		p.restoration = fingerprint(state.restoration + " " + args.Restoration)
	}
	if len(kept) == 1 {
		p.onlyDataHolder = kept[0]
	}
	p.chooseLead(kept)
	for _, n := range p.nodes() {
		n.drain = p.planDrain(n)
	}
	return p, nil
}

func (p *plan) nodes() []*nodePlan { return slices.Concat(p.servers, p.agents) }

func (p *plan) listNodes() {
	listed := map[string]*nodePlan{}
	byHost := map[string]*nodePlan{}
	for _, node := range p.args.Nodes {
		n := &nodePlan{Node: node, stored: p.state.nodes[node.Name]}
		n.rebuilt = n.stored.hasJoined() && n.isRebuilt()
		n.unfinished = !n.Offline && n.stored != nil && p.state.isUnfinished(n.stored)
		listed[n.Name] = n
		if n.Borrowed {
			byHost[n.shape()] = n
		}
	}
	for _, name := range sorted.Keys(listed) {
		if n := listed[name]; n.Server {
			p.servers = append(p.servers, n)
		} else {
			p.agents = append(p.agents, n)
		}
	}
	for _, name := range sorted.Keys(p.state.nodes) {
		stored := p.state.nodes[name]
		if listed[name] != nil {
			continue
		}
		p.leaving = append(p.leaving, stored)
		if successor := byHost[stored.address()]; successor != nil && stored.isExistingHost() {
			successor.formerly = append(successor.formerly, stored)
		}
	}
}

// edit tells what becomes of the node's machine between two keys.
func (n *nodePlan) edit(from, to machineKey) (edit machine.Edit) {
	if from.hasKeys() && to.hasKeys() {
		m := n.Machine
		m.Keys = to.keys
		edit = m.EditSince(from.keys, n.stored.address())
	}
	edit.Replaces = edit.Replaces || from.generation != to.generation || from.host != to.host
	return edit
}

// isRebuilt reports whether the node gets a new installation. After a failed update the machine may be as it was installed, or already
// as the last drain expected it to become, so both are compared. Undoing a failed rebuild is no rebuild: an installation that survived it stays.
func (n *nodePlan) isRebuilt() bool {
	installed, wanted := n.stored.installedKey(), n.machineKey()
	if n.edit(installed, wanted).Replaces {
		return true
	}
	if n.stored.drain == nil {
		return false
	}
	drained := n.stored.drainedKey().machineKey
	return n.edit(drained, wanted).Replaces && !n.edit(installed, drained).Replaces
}

func (n *nodePlan) formerNames() (names []string) {
	for _, former := range n.formerly {
		names = append(names, former.name)
	}
	return names
}

// chooseLead keeps the lead for as long as it can: every agent's settings name it, and a snapshot is looked for there.
func (p *plan) chooseLead(kept []*nodePlan) {
	candidates := kept
	if len(kept) == 0 || p.restoring {
		candidates = slices.DeleteFunc(slices.Clone(p.servers), func(n *nodePlan) bool { return n.Offline })
	}
	if nodesToAdopt := slices.DeleteFunc(slices.Clone(candidates), func(n *nodePlan) bool { return !n.adopts() }); len(nodesToAdopt) > 0 {
		candidates = nodesToAdopt
	}
	if i := slices.IndexFunc(candidates, func(n *nodePlan) bool { return n.Name == p.state.record.Lead }); i >= 0 {
		p.lead = candidates[i]
		return
	}
	p.lead = slices.Concat(kept, candidates)[0]
}

// planDrain compares with the edit that the node was last drained for, not the one that was last applied. If an update failed between the two,
// the machine may already have changed, and undoing the edit changes it again.
func (p *plan) planDrain(n *nodePlan) drainPlan {
	d := drainPlan{key: drainKey{n.machineKey(), p.args.Version, n.shape()}}
	if n.adopts() {
		return d
	}
	if n.stored == nil || n.stored.drain == nil {
		isRenamed := slices.ContainsFunc(n.formerly, (*storedNode).hasJoined)
		d.evict = isRenamed && !n.Offline
		d.leave = d.evict && n.Server && n.formerly[0].isServer()
		d.unprepare = !isRenamed && !n.Offline && n.stored.isOnlyPrepared() && n.stored.prepare.Values["HOST_ID"] != d.key.host
		return d
	}

	old := n.stored.drainedKey()
	edit := n.edit(old.machineKey, d.key.machineKey)
	reshaped := old.shape != d.key.shape && d.key.shape != ""
	// Without keys to compare, assume the worst of a new shape: that it replaces the machine.
	replaced := edit.Replaces || reshaped && (!old.hasKeys() || !d.key.hasKeys())

	d.evict = replaced || edit.Restarts || reshaped || old.version != d.key.version
	d.stop = old.host == "" && (replaced || edit.Restarts)
	d.leave = n.Server && replaced && n != p.onlyDataHolder && p.state.isInitialized()
	d.uninstall = old.host != "" && old.host != d.key.host
	if n.Offline || !p.state.isInitialized() && !d.uninstall {
		return drainPlan{key: d.key}
	}
	return d
}

// rolls reports whether the node waits for the one before it, as its host may be running workloads. New nodes do not.
func (n *nodePlan) rolls() bool { return n.stored.hasJoined() || n.drain.evict || n.adopts() }

// origin returns the stored node whose host the drain step goes to, or nil.
func (n *nodePlan) origin() *storedNode {
	if n.stored == nil && len(n.formerly) > 0 {
		return n.formerly[0]
	}
	return n.stored
}

// order sorts the nodes for the rollout. First come those that the others may depend on: the server that restores, a stopped one, one that
// a failed update may have left down, and an unreachable one. New nodes come last, so they join a cluster that has the new version and settings.
func (p *plan) order() {
	const (
		restores = iota
		stopped
		unfinished
		dead
		rolling
		joining
	)
	rank := func(n *nodePlan) int {
		switch {
		case n == p.lead && (p.restoring || p.state.id == "" || n.stored.restore != nil):
			return restores
		case p.facts.stopped[n.Name]:
			return stopped
		case n.unfinished && n.Server, p.wasInUpkeep(n):
			return unfinished
		case n.changes && p.facts.unreachable[n.Name] != nil && n.Server:
			return dead
		case n.rolls():
			return rolling
		}
		return joining
	}
	// Servers of equal rank keep their last order, so an update resumes where the last one failed.
	position := func(n *nodePlan) int {
		if i := slices.Index(p.state.record.Servers, n.Name); i >= 0 {
			return i
		}
		if n == p.lead {
			return len(p.state.record.Servers)
		}
		return len(p.state.record.Servers) + 1
	}
	slices.SortStableFunc(p.servers, func(a, b *nodePlan) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(position(a), position(b)))
	})
	slices.SortStableFunc(p.agents, func(a, b *nodePlan) int { return cmp.Compare(rank(a), rank(b)) })
	p.isSerial = p.mayRebootBastion()

	p.record.Servers = p.state.record.Servers
	if p.hasWork() {
		p.record.Servers = nil
		for _, n := range p.servers {
			p.record.Servers = append(p.record.Servers, n.Name)
		}
	}
}

// agentsFollowLead reports whether the agents may join while the other servers still do. In a new, empty cluster all have one version.
// An APIHost may be a load balancer that is slow to find the first server, and an agent would then join through the lead's own address.
func (p *plan) agentsFollowLead() bool {
	return !p.state.isInitialized() && !p.restoring && len(p.nodesToAdopt()) == 0 && p.args.APIHost == nil
}

func (p *plan) hasWork() bool { return p.record.Epoch != p.state.record.Epoch }

// toProbe returns the logins on whose answer the plan depends.
func (p *plan) toProbe() map[string]remote.Login {
	logins := map[string]remote.Login{}
	add := func(stored *storedNode) {
		if stored != nil && stored.onHost() != nil {
			logins[stored.name] = stored.onHost().Login
		}
	}
	needsPeer := slices.ContainsFunc(p.nodes(), func(n *nodePlan) bool { return n.changes && n.Server })
	for _, n := range p.nodes() {
		if !n.Offline && (n.changes || n.Server && needsPeer) {
			add(n.stored)
		}
	}
	for _, stored := range p.leaving {
		if stored.uninstaller() != "" || stored.isServer() && needsPeer || p.isOutdated(stored) || slices.Contains(p.record.Openings.Leaving, stored.name) {
			add(stored)
		}
	}
	return logins
}

// answers reports whether a step can run on the host where a stored node is installed.
func (p *plan) answers(stored *storedNode) bool {
	return stored != nil && stored.onHost() != nil && p.facts.unreachable[stored.name] == nil
}

// abandons reports whether a leaving node's host is left as it is, because its uninstall could only fail.
// Its steps then stay in the state, paused, until an update has other work. That keeps the next preview empty.
func (p *plan) abandons(stored *storedNode) bool {
	if stored.uninstaller() != "" {
		return p.facts.unreachable[stored.name] != nil || p.isUnmanaged(stored.name)
	}
	_, wasListed := p.state.record.Nodes[stored.name]
	return !wasListed && !p.hasWork() && stored.drain == nil
}

// formerInstallID returns the installation that an existing host may keep although its preflight runs again.
// That happens when a rebuild or a move has failed, and the edit is then undone.
func (n *nodePlan) formerInstallID() string {
	if !n.Borrowed || !n.stored.hasJoined() || n.rebuilt {
		return ""
	}
	if triggers := n.stored.preflight.Triggers; triggers[0] == n.shape() && triggers[1] == strconv.Itoa(n.Generation) {
		return ""
	}
	return n.stored.installID()
}

// installID identifies the stored installation; the label keelson/life is its fingerprint.
// Earlier releases stored it only as the apply step's trigger.
func (n *storedNode) installID() string {
	installed := n.installed()
	if id := installed.Values["LIFE_ID"]; id != "" || len(installed.Triggers) == 0 {
		return id
	}
	return installed.Triggers[0]
}
