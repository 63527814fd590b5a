package k3s

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
)

// Without flannel, no node is Ready until a network plugin arrives, and that needs the cluster's API. So the steps of a new cluster
// wait only for each kubelet's heartbeat, and one more step waits for Ready after the add-ons.

// addonsRecord tracks edits of the add-ons, in a cluster without flannel.
type addonsRecord struct {
	Fingerprint string `json:"fingerprint"`
	// Epoch moves on with every edit of them, so that the nodes are checked after an undo too.
	Epoch string `json:"epoch"`
}

func (p *plan) hasFlannel() bool { return p.lead.Settings["flannel-backend"] != "none" }

func (p *plan) recordAddons() addonsRecord {
	record := p.state.record.Addons
	if p.hasFlannel() || p.args.Addons == "" && record == (addonsRecord{}) {
		return addonsRecord{}
	}
	// Salted, because the hash is stored unencrypted.
	if wanted := fingerprint(p.facts.salt + p.args.Addons); wanted != record.Fingerprint {
		return addonsRecord{Fingerprint: wanted, Epoch: fingerprint(record.Epoch + wanted)}
	}
	return record
}

// hadNetwork reports whether every node has once been seen Ready without flannel.
func (s *PreviousState) hadNetwork() bool {
	return s.network != nil && s.network.Results["ready"] == "true"
}

// expectsNetwork reports whether a node of this update can be Ready before the add-ons are deployed.
func (p *plan) expectsNetwork() bool {
	// A snapshot may be older than the plugin.
	if !p.state.hadNetwork() || p.restoring {
		return false
	}
	// After a failed update, an edit of the add-ons may be the fix for the network. So the nodes must not wait for Ready before it is deployed.
	last := p.state.record
	hasFailed := p.state.network.Triggers[0] != last.Epoch+last.Addons.Epoch
	return !hasFailed || p.record.Addons == last.Addons
}

// awaitsNetwork reports whether the rollout waits for a node to be Ready without flannel. A new node has no pods yet, and is checked at the end.
func (p *plan) awaitsNetwork(n *nodePlan) bool {
	return p.expectsNetwork() && (n.stored.hasJoined() || len(n.formerly) > 0)
}

// needsReady is for a node's apply step.
func (p *plan) needsReady(n *nodePlan) bool { return p.hasFlannel() || n.record.AwaitsNetwork }

// reconcileNeedsReady keeps the unlisted nodes until their pods have somewhere to go.
func (p *plan) reconcileNeedsReady() bool {
	return p.hasFlannel() || p.expectsNetwork() && len(p.leaving) > 0
}

// AwaitNetwork makes Ready wait for the add-ons. Without flannel, Ready and Version then also wait until every node is Ready.
// If the cluster has no add-ons and has never had a network, they do not wait: its owner needs the kubeconfig to install a plugin.
func (c *Cluster) AwaitNetwork(addons []pulumi.Resource) error {
	b := c.builder
	c.Ready = append(c.Ready, addons...)
	if b.plan.hasFlannel() {
		return nil
	}
	script := b.reconcileScript()
	script.Sources = append(script.Sources, networkSource)
	script.Values["NEEDS_READY"] = boolean(b.args.Addons != "" || b.plan.state.hadNetwork())
	step, err := b.addStep(b.name+"-network", b.reconcile.Barrier(b.ctx), remote.StepArgs{
		Host:     b.serverHost(b.plan.lead),
		Script:   script,
		Subject:  "the cluster",
		Create:   "await_network",
		Triggers: pulumi.Array{b.onceKnown(b.plan.record.Epoch + b.plan.record.Addons.Epoch), b.reconcile.InstanceID()},
		Once:     true,
		Public:   true,
	}, pulumi.DependsOn(addons))
	if err != nil {
		return err
	}
	c.Ready = append(c.Ready, step.Command)
	c.Version = pulumi.All(c.Version, step.Barrier(b.ctx)).ApplyT(func([]any) string { return b.args.Version }).(pulumi.StringOutput)
	return nil
}
