package k3s

import "slices"

// rolloutRecord is what an update sets out to do. It is stored in the stash k3s-rollout before any host is changed.
//
// Pulumi keeps a failed step's old inputs, whatever the step has done, so an edit that fails and is then undone would
// look like no change. The record gives each node an epoch, which changes with every edit and never repeats.
// The steps take it as an input, and so run again after an undo too.
type rolloutRecord struct {
	Fingerprint string `json:"fingerprint"`
	Epoch       string `json:"epoch"`
	Lead        string `json:"lead"`
	Protect     bool   `json:"protect"`
	// Servers are in the order in which they change.
	Servers  []string              `json:"servers"`
	Nodes    map[string]nodeRecord `json:"nodes"`
	Openings openingsRecord        `json:"openings"`
	// Untested holds the nodes whose paths to the others are tried before the reconcile step of this epoch.
	Untested []string     `json:"untried,omitempty"`
	Addons   addonsRecord `json:"addons,omitzero"`
	// IsAdopted says that the cluster existed before the stack.
	IsAdopted bool `json:"isAdopted,omitempty"`
	// Unmanaged holds the Nodes that are not the stack's to remove, whatever their labels say. A server's entry is its address.
	Unmanaged map[string]string `json:"leftAlone,omitempty"`
	// Requests holds what has become of the one-time actions, by node and key.
	Requests map[string]map[string]request `json:"requests,omitempty"`
	Recovery recoveryRecord                `json:"recovery,omitzero"`
	Snapshot snapshotRecord                `json:"snapshot,omitzero"`
}

// nodeRecord stays as it is until the node has work to do again, so that a second run finds the same inputs.
type nodeRecord struct {
	Fingerprint string `json:"fingerprint"`
	Epoch       string `json:"epoch"`
	// Formerly holds the unlisted nodes that its host may still be installed as.
	Formerly []string `json:"formerly,omitempty"`
	// Stale says that any etcd data on its host may be from before the last restore.
	Stale bool `json:"stale,omitempty"`
	// Founds lets a server initialize a new cluster, if its host has never started one.
	Founds bool `json:"founds,omitempty"`
	// HadDataDir says that its host has a dataDir or has had one, and so needs the code that clears it.
	HadDataDir bool `json:"hadDataDir,omitempty"`
	// AwaitsNetwork says that it must become Ready although flannel is off.
	AwaitsNetwork bool `json:"awaitsNetwork,omitempty"`
	// Drains says that it is drained in this epoch.
	Drains bool `json:"drains,omitempty"`
	// Upkeep holds the one-time actions that it carries out.
	Upkeep upkeepRecord `json:"upkeep,omitzero"`
	adoptionRecord
}

// updateRecord gives a new epoch to each node whose part of the file has changed, or whose last change is unfinished.
func (p *plan) updateRecord() {
	old := p.state.record
	p.record = rolloutRecord{Epoch: old.Epoch, Lead: p.lead.Name, Protect: p.args.Protect, Nodes: map[string]nodeRecord{}}
	p.record.Addons = p.recordAddons()
	for _, n := range p.nodes() {
		n.record = old.Nodes[n.Name]
		wanted := p.hostFingerprint(n)
		n.changes = n.record.Fingerprint != wanted || n.unfinished
		due := p.recordRequests(n)
		n.changes = n.changes || len(due.ids()) > 0
		if n.changes {
			n.record = nodeRecord{
				Fingerprint:    wanted,
				Epoch:          fingerprint(old.Epoch + n.record.Epoch + wanted),
				Formerly:       n.formerNames(),
				Stale:          n.Server && (p.restoring || !p.state.holdsData(n.stored)),
				Founds:         n == p.lead && !p.state.isInitialized() && !n.adopts() && !p.restoring,
				HadDataDir:     n.DataDir != "" || n.record.HadDataDir || slices.ContainsFunc(n.formerly, (*storedNode).hasDataDir),
				AwaitsNetwork:  p.awaitsNetwork(n),
				Drains:         n.drain.evict || due.drains(),
				Upkeep:         due,
				adoptionRecord: n.adoptionRecord,
			}
		}
		// Its steps may also run for another reason, such as a new timeout.
		n.record.AwaitsNetwork = n.record.AwaitsNetwork && p.expectsNetwork()
		p.record.Nodes[n.Name] = n.record
	}
	p.record.Fingerprint = p.clusterFingerprint()
	if p.record.Fingerprint != old.Fingerprint {
		p.record.Epoch = fingerprint(old.Epoch + p.record.Fingerprint)
	}
	p.record.Openings, p.record.Untested = p.recordOpenings(), p.recordUntested()
	p.record.IsAdopted = old.IsAdopted || p.adoptsCluster()
	p.record.Recovery, p.record.Snapshot = p.recordRecovery(), p.recordSnapshot()
	p.recordUnmanaged()
}
