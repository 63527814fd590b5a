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
	// lead founds and restores the cluster, and runs the steps that concern all of it.
	lead *nodePlan
	// onlyCopy is set where just one of the listed servers holds the cluster's data.
	onlyCopy *nodePlan
	// leaving holds the nodes that are in the state and no longer listed.
	leaving []*storedNode
	// leftAlone is as in the marker, once this update has work to do.
	leftAlone map[string]string

	// losesData says that no server stays as it is, for the others to get the cluster's data from.
	losesData bool
	// isSerial has every node wait for the one before it, new ones too.
	isSerial  bool
	restoring bool
	// restoreRequest and restoration are as in PreviousState, once this update is done.
	restoreRequest, restoration string
	marker                      marker
	tokens                      tokens
}

// facts are what a plan needs that is in neither the arguments nor the state.
type facts struct {
	salt           string
	authorizedKeys []string
	// ownServerPassword is the stack's first, as the salt is for the agents. newPassword makes one for a rotation.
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
	// formerly holds the unlisted nodes on the same borrowed machine.
	formerly []*storedNode
	// rebuilt says that a node that has joined is installed anew.
	rebuilt    bool
	unfinished bool
	// changes says that its prepare and apply steps have work to do.
	changes bool
	mark    nodeMark
	drain   drainPlan
	adoptionMark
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
	// uninstall wipes the borrowed machine that the node moves away from.
	uninstall bool
	// unprepare cleans the borrowed machine that a new node moves away from, after a failure between its prepare and drain steps.
	unprepare bool
}

// newPlan works out which nodes stay, change and leave. Before it is carried out, call check, mark and order.
func newPlan(args Args, state *PreviousState) (*plan, error) {
	p := &plan{args: args, state: state, restoreRequest: state.restoreRequest, restoration: state.restoration}
	p.listNodes()
	p.planAdoption()
	if !slices.ContainsFunc(p.servers, func(n *nodePlan) bool { return !n.Offline }) || args.Version == "" {
		return nil, errors.New("a K3s cluster needs a version and at least one server that is not offline")
	}

	kept := slices.DeleteFunc(slices.Clone(p.servers), func(n *nodePlan) bool { return n.Offline || !state.holdsData(n.stored) })
	p.losesData = state.isFounded() && (len(kept) == 0 || len(kept) == 1 && kept[0].rebuilt)
	p.restoring = args.Snapshot != "" && (args.Restoration != state.restoreRequest || p.losesData)
	if p.restoring {
		p.restoreRequest = args.Restoration
		p.restoration = fingerprint(state.restoration + " " + args.Restoration)
	}
	if len(kept) == 1 {
		p.onlyCopy = kept[0]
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
		if successor := byHost[stored.address()]; successor != nil && stored.isBorrowed() {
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

// isRebuilt allows for a failed update, after which the machine may be as it was installed or as it was drained for.
// Undoing a rebuild is none: what that has not destroyed stays.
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
	if adoptees := slices.DeleteFunc(slices.Clone(candidates), func(n *nodePlan) bool { return !n.adopts() }); len(adoptees) > 0 {
		candidates = adoptees
	}
	if i := slices.IndexFunc(candidates, func(n *nodePlan) bool { return n.Name == p.state.marker.Lead }); i >= 0 {
		p.lead = candidates[i]
		return
	}
	p.lead = slices.Concat(kept, candidates)[0]
}

// planDrain compares with what the node was last drained for, not with what was last applied: after a failure in between,
// the machine may be either, and an undo changes it again.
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
	// Without keys to compare, a new shape may mean anything.
	replaced := edit.Replaces || reshaped && (!old.hasKeys() || !d.key.hasKeys())

	d.evict = replaced || edit.Restarts || reshaped || old.version != d.key.version
	d.stop = old.host == "" && (replaced || edit.Restarts)
	d.leave = n.Server && replaced && n != p.onlyCopy && p.state.isFounded()
	d.uninstall = old.host != "" && old.host != d.key.host
	if n.Offline || !p.state.isFounded() && !d.uninstall {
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

// order puts first what the others may depend on: the server that restores, then one that is stopped or that a failed update
// may have left down, then one that is dead. New nodes come last, and so join a cluster that has today's version and settings.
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
	// Among equals the last order holds, so an update takes up where the last one has failed.
	position := func(n *nodePlan) int {
		if i := slices.Index(p.state.marker.Servers, n.Name); i >= 0 {
			return i
		}
		if n == p.lead {
			return len(p.state.marker.Servers)
		}
		return len(p.state.marker.Servers) + 1
	}
	slices.SortStableFunc(p.servers, func(a, b *nodePlan) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(position(a), position(b)))
	})
	slices.SortStableFunc(p.agents, func(a, b *nodePlan) int { return cmp.Compare(rank(a), rank(b)) })
	p.isSerial = p.mayRebootBastion()

	p.marker.Servers = p.state.marker.Servers
	if p.hasWork() {
		p.marker.Servers = nil
		for _, n := range p.servers {
			p.marker.Servers = append(p.marker.Servers, n.Name)
		}
	}
}

// agentsFollowLead reports whether the agents may join while the other servers still do. In a new, empty cluster all have one version.
// An APIHost may be a load balancer that is slow to find the first server, and an agent would then join through the lead's own address.
func (p *plan) agentsFollowLead() bool {
	return !p.state.isFounded() && !p.restoring && len(p.adoptees()) == 0 && p.args.APIHost == nil
}

func (p *plan) hasWork() bool { return p.marker.Epoch != p.state.marker.Epoch }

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
		if stored.uninstaller() != "" || stored.isServer() && needsPeer || p.isOutdated(stored) || slices.Contains(p.marker.Openings.Leaving, stored.name) {
			add(stored)
		}
	}
	return logins
}

// answers reports whether a step can run on the host where a stored node is installed.
func (p *plan) answers(stored *storedNode) bool {
	return stored != nil && stored.onHost() != nil && p.facts.unreachable[stored.name] == nil
}

// abandons reports whether a leaving node's host is left as it is, as its uninstall could only fail.
// Its steps then stay in the state, paused, until an update has other work: a preview that follows is empty.
func (p *plan) abandons(stored *storedNode) bool {
	if stored.uninstaller() != "" {
		return p.facts.unreachable[stored.name] != nil || p.isLeftAlone(stored.name)
	}
	_, wasListed := p.state.marker.Nodes[stored.name]
	return !wasListed && !p.hasWork() && stored.drain == nil
}

// formerLife returns the installation that a borrowed machine may keep although its preflight runs again:
// the file is back at what is installed, after a rebuild or a move that has failed.
func (n *nodePlan) formerLife() string {
	if !n.Borrowed || !n.stored.hasJoined() || n.rebuilt {
		return ""
	}
	if triggers := n.stored.preflight.Triggers; triggers[0] == n.shape() && triggers[1] == strconv.Itoa(n.Generation) {
		return ""
	}
	return n.stored.lifeID()
}

// lifeID returns what the node's life is the fingerprint of. In earlier releases only the apply step's trigger held it.
func (n *storedNode) lifeID() string {
	installed := n.installed()
	if id := installed.Values["LIFE_ID"]; id != "" || len(installed.Triggers) == 0 {
		return id
	}
	return installed.Triggers[0]
}
