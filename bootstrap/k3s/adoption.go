package k3s

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/keelson/keelson/internal/sorted"
)

// This file plans the adoption of nodes that already run K3s. docs/adoption.md describes the whole process.

// adoptionRecord is the part of a nodeRecord that says whether the node was adopted.
type adoptionRecord struct {
	// Adopted stays set when the key is removed from the stack file, so that removing the key never uninstalls the node.
	Adopted bool `json:"adopted,omitempty"`
	// Outlives says that it keeps running when it leaves the file, or the stack is destroyed.
	Outlives bool `json:"outlives,omitempty"`
}

// adopts reports whether this update takes over the K3s on the node's host.
func (n *nodePlan) adopts() bool { return n.Adopted && !n.stored.hasJoined() }

// wasAdopted is false for an unfinished adoption whose generation has changed since: that is how a user abandons it.
func (n *nodePlan) wasAdopted() bool {
	if n.stored == nil || n.stored.adopt == nil {
		return false
	}
	return n.stored.hasJoined() || n.stored.adopt.Values["GENERATION"] == strconv.Itoa(n.Generation)
}

// planAdoption finds out which nodes are adopted, and which unlisted ones must not be removed.
func (p *plan) planAdoption() {
	old := p.state.record
	p.unmanaged = map[string]string{}
	maps.Copy(p.unmanaged, old.Unmanaged)
	for _, n := range p.nodes() {
		n.Adopted = n.wasAdopted() || n.Adopt && !n.stored.hasJoined()
		n.Outlives = (n.Adopted || n.Adopt) && !n.Uninstall
	}
	for name, record := range old.Nodes {
		// A node that has not joined may have been listed by mistake.
		if p.state.nodes[name].hasJoined() {
			delete(p.unmanaged, name)
		}
		if !record.Outlives || p.isListed(name) {
			continue
		}
		p.unmanaged[name] = ""
		if stored := p.state.nodes[name]; stored != nil && stored.isServer() {
			p.unmanaged[name] = stored.address()
		}
	}
}

func (p *plan) isListed(name string) bool {
	return slices.ContainsFunc(p.args.Nodes, func(n Node) bool { return n.Name == name })
}

func (p *plan) isUnmanaged(name string) bool {
	_, isNoted := p.unmanaged[name]
	return isNoted && !p.isListed(name)
}

// recordUnmanaged changes the rollout record only in an update that has other work. Otherwise the next preview would show a change.
func (p *plan) recordUnmanaged() {
	p.record.Unmanaged = p.state.record.Unmanaged
	if p.hasWork() {
		p.record.Unmanaged = p.unmanaged
	}
}

func (p *plan) unmanagedNames() []string {
	return slices.DeleteFunc(sorted.Keys(p.unmanaged), p.isListed)
}

// foreignServers returns the address of each server that holds the cluster's data and is not the stack's, or not yet.
func (p *plan) foreignServers() map[string]string {
	servers := map[string]string{}
	for _, name := range p.unmanagedNames() {
		if address := p.unmanaged[name]; address != "" {
			servers[name] = address
		}
	}
	for _, n := range p.servers {
		if n.adopts() {
			servers[n.Name] = literal(n.PrivateIP)
		}
	}
	return servers
}

// serverCount includes the unmanaged servers, as they are etcd members too.
func (p *plan) serverCount() int {
	count := len(p.servers)
	for name := range p.foreignServers() {
		if !p.isListed(name) {
			count++
		}
	}
	return count
}

func (p *plan) nodesToAdopt() []*nodePlan {
	return slices.DeleteFunc(p.nodes(), func(n *nodePlan) bool { return !n.adopts() })
}

// adoptsCluster reports whether the cluster is running already, and no server of it is the stack's yet.
func (p *plan) adoptsCluster() bool { return !p.state.isInitialized() && p.lead.adopts() }

func (p *plan) checkAdoption() (faults []error) {
	if p.adoptsCluster() && p.args.Token == "" {
		faults = append(faults, refusal("k3s.token", "is missing, and %s is to be adopted; set it to the content of %s/server/token there", p.lead.Name, p.lead.dataDir()))
	}
	for _, n := range p.nodes() {
		faults = append(faults, p.checkAdoptedNode(n))
	}
	return faults
}

func (p *plan) checkAdoptedNode(n *nodePlan) error {
	for _, former := range n.formerly {
		if p.isUnmanaged(former.name) {
			return refusal("nodes", "%s is on the host of %s, which is adopted, and a new name would wipe it; keep the name, "+
				"or first run pulumi up with uninstall: true on %[2]s", n.Name, former.name)
		}
	}
	leavesHost := n.stored.hasJoined() && n.stored.installedKey().host != n.machineKey().host
	switch {
	case n.Outlives && leavesHost:
		return refusal("nodes", "%s is adopted, and moving it would uninstall K3s at %s; set uninstall: true on it, or set its address back", n.Name, n.stored.address())
	case !n.adopts():
		return nil
	case !n.Borrowed:
		return refusal("nodes", "%s is to be adopted, and its machine is a new one; use an existing machine, or another name", n.Name)
	case p.args.Snapshot != "" && p.restoring:
		return refusal("k3s.restore", "is set, and %s is still to be adopted; adopt it first, or remove the key adopt if its host has no K3s", n.Name)
	case !p.state.isInitialized() && !p.lead.adopts():
		return refusal("nodes", "%s is to be adopted, and the servers would start another cluster; list a server of its cluster with adopt: true", n.Name)
	}
	return nil
}

func (p *plan) adoptionWarnings() (warnings []string) {
	var nodesToAdopt []string
	for _, n := range p.nodesToAdopt() {
		nodesToAdopt = append(nodesToAdopt, n.Name)
	}
	if len(nodesToAdopt) > 0 {
		warnings = append(warnings, someNames(nodesToAdopt)+": pulumi up compares the running K3s with the stack file, and then restarts it once; pods keep running")
	}
	for _, stored := range p.leaving {
		switch record := p.state.record.Nodes[stored.name]; {
		case !record.Outlives:
		case p.state.isUnfinished(stored):
			warnings = append(warnings, fmt.Sprintf("%s is adopted and is left as it is, although its last update has not finished; "+
				"if K3s does not run there, list it again", stored.name))
		default:
			warnings = append(warnings, fmt.Sprintf("%s is adopted, so it stays in the cluster and is no longer managed; "+
				"to remove it instead, first run pulumi up with uninstall: true on it", stored.name))
		}
	}
	outliving := len(p.foreignServers())
	for _, n := range p.servers {
		if n.Outlives && !n.adopts() {
			outliving++
		}
	}
	if !p.args.Protect && outliving > 0 && outliving <= p.serverCount()/2 {
		warnings = append(warnings, "pulumi destroy would leave the adopted servers running without etcd's quorum; before a destroy, remove the other servers with an edit")
	}
	if p.restoring && len(p.foreignServers()) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s: an unlisted server keeps the data from before the restore; stop K3s there first", someNames(sorted.Keys(p.foreignServers()))))
	}
	return warnings
}
