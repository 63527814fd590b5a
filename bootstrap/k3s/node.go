package k3s

import (
	"encoding/json"
	"maps"
	"net/netip"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/sorted"
)

// Node is a machine and its part in the cluster.
type Node struct {
	machine.Machine
	Server bool
	// Formerly is the name under which an existing host has been a node so far.
	//
	// Deprecated: a renamed node is recognised by its machine's ID.
	Formerly string
	// Offline marks a node that has joined and cannot be reached. Nothing is run on it, not even when it is removed.
	Offline bool
	// Adopt takes over the K3s that an existing host runs. The node stays adopted for as long as it is listed.
	Adopt bool
	// Uninstall lets an adopted node be removed and uninstalled as any other. Without it, it is left running.
	Uninstall bool
	// Generation reinstalls the node whenever it changes.
	Generation int
	Labels     map[string]string
	// Annotations are stored unencrypted.
	Annotations map[string]string
	// Taints are spelt key=value:Effect or key:Effect.
	Taints []string
	// Settings pass through to K3s's config.yaml.
	Settings map[string]any
	// DataDir is K3s's folder, in place of /var/lib/rancher/k3s. It changes only when the node is installed anew.
	DataDir string
	// AuthorizedKeys are kept authorised on this node beside those of the Args; each ends in host.KeyMark.
	AuthorizedKeys []string
	// Host is what its system gets before K3s starts.
	Host host.Settings
	// Upkeep acts on this node alone, beside that of the Args.
	Upkeep Upkeep
	// Proxy is nil for a node with direct outbound access. The cluster's own addresses are added to its Bypass.
	Proxy *host.Proxy
	// AdminCIDRs may reach a server's API through its host's firewall, where that is closed. Default: everyone, with a warning.
	AdminCIDRs []netip.Prefix
}

func (n Node) unit() string {
	if n.Server {
		return "k3s"
	}
	return "k3s-agent"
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

// annotationList returns the annotations as the members of a JSON object, with one more that lists their keys.
func (n Node) annotationList() string {
	if len(n.Annotations) == 0 {
		return ""
	}
	annotations := maps.Clone(n.Annotations)
	annotations["keelson/annotations"] = strings.Join(sorted.Keys(n.Annotations), " ")
	object, _ := json.Marshal(annotations) // A map of text cannot fail.
	return string(object[1 : len(object)-1])
}

func (n Node) taintList() string { return strings.Join(n.Taints, " ") }

// literal returns the value if it is a plain string, and "" if it is another resource's output.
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
