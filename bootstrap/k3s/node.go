package k3s

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
)

// Node is a machine and its part in the cluster.
type Node struct {
	machine.Machine
	Server bool
	// Formerly is the name under which a borrowed machine has been a node so far. That node is taken out first.
	Formerly string
	// Offline marks a living node that cannot be reached. Nothing is run on it, not even when it is removed.
	Offline bool
	// Generation reinstalls the node whenever it changes.
	Generation int
	Labels     map[string]string
	// Taints are spelt key=value:Effect or key:Effect.
	Taints []string
	// Settings pass through to K3s's config.yaml.
	Settings map[string]any
}

// node is a Node and the steps registered for it so far.
type node struct {
	Node
	// living marks a node that is in the cluster already. Living nodes change in turn; new ones join together.
	living bool
	past   PastNode
	host   remote.Host
	// revision changes exactly when K3s must restart on the node.
	revision pulumi.StringOutput

	drain, preflight, halt, attempt, apply, ready *remote.Step
}

func (n *node) role() string {
	if n.Server {
		return "server"
	}
	return "agent"
}

// takesTurn reports whether the node's host may be running workloads.
func (n *node) takesTurn() bool { return n.living || n.Formerly != "" }

// operatorHost is where the operator reaches the node.
func (n *node) operatorHost() pulumi.StringInput {
	if n.PublicIP != nil {
		return n.PublicIP
	}
	return n.SSH.Host
}

// shape changes whenever an edit restarts the node's machine, or gives it another.
func (n *node) shape() pulumi.StringInput {
	if n.Borrowed {
		return n.ID
	}
	return pulumi.String(n.Shape)
}

// life is the value of the Node's keelson/life label. It changes whenever the node is installed anew.
func (n *node) life() pulumi.StringOutput { return fingerprint(n.preflight.Life()) }

// arrange returns the servers and the agents in the order in which they change. The lead is the first server.
func arrange(nodes []Node, past Past) (servers, agents []*node) {
	all := make([]*node, len(nodes))
	for i, given := range nodes {
		all[i] = &node{Node: given}
		all[i].past, all[i].living = past.Nodes[given.Name]
	}
	rank := func(n *node) int {
		return slices.Index([]bool{n.Name == past.Lead && !n.Offline, n.living && !n.Offline, n.takesTurn(), true}, true)
	}
	slices.SortFunc(all, func(a, b *node) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name)) })
	for _, n := range all {
		if n.Server {
			servers = append(servers, n)
		} else {
			agents = append(agents, n)
		}
	}
	return servers, agents
}
