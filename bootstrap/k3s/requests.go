package k3s

import (
	"slices"

	"github.com/keelson/keelson/internal/sorted"
)

// This file says which one-time actions are pending on a node. Each change of a key's value is a request, which stays pending until the node's
// apply step has run. It survives failed updates, and waits while the node is offline or the key is removed.

// Upkeep holds the one-time actions on hosts. Each acts once for each change of its value, node by node; an empty one does nothing.
// A node that is new or rebuilt counts as having done what was asked before.
type Upkeep struct {
	// Patch drains a node, upgrades its packages, and reboots it if its system asks for that.
	Patch string
	// Reboot drains a node and reboots it.
	Reboot string
	// Reapply runs a node's steps again, and restarts K3s if that has changed its settings.
	Reapply string
}

// upkeepRecord holds the IDs of the requests that a node carries out in its epoch. The cluster's key and its own can each have one.
type upkeepRecord struct {
	Patch   []string `json:"patch,omitempty"`
	Reboot  []string `json:"reboot,omitempty"`
	Reapply []string `json:"reapply,omitempty"`
}

func (m upkeepRecord) ids() []string { return slices.Concat(m.Patch, m.Reboot, m.Reapply) }

func (m upkeepRecord) drains() bool { return len(m.Patch)+len(m.Reboot) > 0 }

// request is the state of one key on one node.
type request struct {
	// Value is the fingerprint of the key's last value. It stays when the key goes, so that putting the key back is no change.
	Value string `json:"value"`
	// ID is set if the node had to act on that value.
	ID string `json:"id,omitempty"`
	// Earlier holds the values that the node had already acted on. Going back to one is an undo and requests nothing,
	// unless an update has succeeded in between, that is, unless the reconcile step's epoch differs from Since.
	Earlier []string `json:"earlier,omitempty"`
	Since   string   `json:"since,omitempty"`
}

// changedTo returns the request for a new value. If r is done, its ID must have been cleared.
func (r request) changedTo(value, id, reconciled string) request {
	next := request{Value: value, Since: reconciled}
	if r.Since == reconciled {
		next.Earlier = slices.Clone(r.Earlier)
	}
	if r.Value != "" && r.ID == "" {
		next.Earlier = append(next.Earlier, r.Value)
	}
	if !slices.Contains(next.Earlier, value) {
		next.ID = id
	}
	return next
}

// upkeepKey is a key as one node sees it.
type upkeepKey struct {
	value    string
	isShared bool
	// due is where its request goes if the node is to act on it.
	due *[]string
}

// upkeepKeys returns the keys by the names under which the rollout record stores their requests.
func upkeepKeys(shared, own Upkeep, due *upkeepRecord) map[string]upkeepKey {
	return map[string]upkeepKey{
		"patch": {shared.Patch, true, &due.Patch}, "ownPatch": {own.Patch, false, &due.Patch},
		"reboot": {shared.Reboot, true, &due.Reboot}, "ownReboot": {own.Reboot, false, &due.Reboot},
		"reapply": {shared.Reapply, true, &due.Reapply}, "ownReapply": {own.Reapply, false, &due.Reapply},
	}
}

// isInstalledAnew reports whether the node starts an installation in this update.
func (n *nodePlan) isInstalledAnew() bool { return !n.stored.hasJoined() || n.rebuilt || n.drain.leave }

// reconciledEpoch is that of the last update that has succeeded.
func (s *PreviousState) reconciledEpoch() string {
	if s.reconcile == nil {
		return ""
	}
	return s.reconcile.Triggers[0]
}

// doneRequests returns the IDs of the node's last epoch, if its apply step has followed.
func (s *PreviousState) doneRequests(n *nodePlan) []string {
	record := s.record.Nodes[n.Name]
	if n.stored == nil || n.stored.apply == nil || n.stored.apply.Values["EPOCH"] != record.Epoch {
		return nil
	}
	return record.Upkeep.ids()
}

// planRequests returns a node's requests for the rollout record, and those that are due in this update.
// n.changes must already say whether the node changes for any other reason.
func (p *plan) planRequests(n *nodePlan) (requests map[string]request, due upkeepRecord) {
	old, done := p.state.record, p.state.doneRequests(n)
	requests = map[string]request{}
	keys := upkeepKeys(p.args.Upkeep, n.Upkeep, &due)
	for _, name := range sorted.Keys(keys) {
		key, r := keys[name], old.Requests[n.Name][name]
		if key.isShared && r.Value == "" && n.isInstalledAnew() {
			r = old.Requests[old.Lead][name]
		}
		if n.isInstalledAnew() || slices.Contains(done, r.ID) {
			r.ID = ""
		}
		if value := fingerprint(key.value); key.value != "" && value != r.Value {
			r = r.changedTo(value, fingerprint(old.Epoch+r.ID+name+value), p.state.reconciledEpoch())
		}
		if n.isInstalledAnew() {
			r.ID = ""
		}
		if r.ID != "" && key.value != "" && !n.Offline {
			*key.due = append(*key.due, r.ID)
		}
		if r.Value != "" {
			requests[name] = r
		}
	}
	if n.changes || len(due.ids()) > 0 {
		return requests, due
	}
	// The node keeps its epoch, which still shows that these requests are done. Clearing their IDs would make a second run show a change.
	for name, r := range requests {
		if was := old.Requests[n.Name][name]; was.Value == r.Value {
			requests[name] = was
		}
	}
	return requests, due
}

// recordRequests stores a node's requests in the rollout record, and returns those that are due.
func (p *plan) recordRequests(n *nodePlan) upkeepRecord {
	requests, due := p.planRequests(n)
	if len(requests) > 0 {
		if p.record.Requests == nil {
			p.record.Requests = map[string]map[string]request{}
		}
		p.record.Requests[n.Name] = requests
	}
	return due
}

// checkUpkeep refuses to drain or reboot a server that a restore has stopped: it would start again on the data from before.
func (p *plan) checkUpkeep(n *nodePlan) error {
	if !n.Server || n.isInstalledAnew() || !p.restoring && p.state.holdsData(n.stored) && n.stored.restore == nil {
		return nil
	}
	_, due := p.planRequests(n)
	if !due.drains() {
		return nil
	}
	key := "host.patch"
	if len(due.Patch) == 0 {
		key = "host.reboot"
	}
	return refusal(key, "is due on the server %s, which a restore has to bring back first; remove that key for this update, and put it back afterwards", n.Name)
}
