package k3s

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/sorted"
)

// Node is a machine and its part in the cluster.
type Node struct {
	machine.Machine
	Server bool
	// Formerly is the name under which a borrowed machine has been a node so far.
	//
	// Deprecated: a renamed node is recognised by its machine's ID.
	Formerly string
	// Offline marks a node that has joined and cannot be reached. Nothing is run on it, not even when it is removed.
	Offline bool
	// Generation reinstalls the node whenever it changes.
	Generation int
	Labels     map[string]string
	// Taints are spelt key=value:Effect or key:Effect.
	Taints []string
	// Settings pass through to K3s's config.yaml.
	Settings map[string]any
}

func (n Node) role() string {
	if n.Server {
		return "server"
	}
	return "agent"
}

// operatorHost is where the operator reaches the node.
func (n Node) operatorHost() pulumi.StringInput {
	if n.PublicIP != nil {
		return n.PublicIP
	}
	return n.SSH.Host
}

func (n Node) labelList() string {
	var labels []string
	for _, key := range sorted.Keys(n.Labels) {
		labels = append(labels, key+"="+n.Labels[key])
	}
	return strings.Join(labels, " ")
}

func (n Node) taintList() string { return strings.Join(n.Taints, " ") }

// literal returns a value that is known without waiting for any resource, and else nothing.
func literal(value pulumi.StringInput) string {
	text, _ := value.(pulumi.String)
	return string(text)
}

// shape changes whenever an edit restarts the node's machine, or gives it another.
func (n Node) shape() string {
	if n.Borrowed {
		return literal(n.ID)
	}
	return n.Shape
}
