package verify

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// kubeNode holds the fields of a Node that are checked. The type in k8s.io/api would add much to the build.
type kubeNode struct {
	Metadata struct {
		Name                string
		Labels, Annotations map[string]string
		CreationTimestamp   time.Time
	}
	Spec struct {
		Unschedulable bool
		Taints        []taint
	}
	Status struct {
		Addresses  []struct{ Type, Address string }
		Conditions []condition
		NodeInfo   struct{ KubeletVersion string }
	}
}

type condition struct{ Type, Status, Message string }

func (n kubeNode) readiness() condition {
	for _, c := range n.Status.Conditions {
		if c.Type == "Ready" {
			return c
		}
	}
	return condition{}
}

func (n kubeNode) isReady() bool { return n.readiness().Status == "True" }

func (n kubeNode) internalIPs() (ips []string) {
	for _, a := range n.Status.Addresses {
		if a.Type == "InternalIP" {
			ips = append(ips, a.Address)
		}
	}
	return ips
}

func (o *observations) checkNodes() (results checklist.List) {
	if o.api.nodes == nil {
		return checklist.List{checklist.Of("node", "all").Skip(apiIsDown)}
	}
	for _, name := range sorted.Keys(o.out.Nodes) {
		results = append(results, o.checkNode(name))
	}
	for _, name := range sorted.Keys(o.api.nodes) {
		_, isOutput := o.out.Nodes[name]
		if _, isWanted := o.nodeConfig(name); !isOutput && !isWanted {
			results = append(results, o.checkUnlisted(name))
		}
	}
	return results
}

// isUnmanaged reports whether an unlisted Node belongs to an adopted cluster and has never been managed by Keelson.
func (o *observations) isUnmanaged(node kubeNode) bool {
	return node.Metadata.Labels[installationLabel] == "" && slices.ContainsFunc(o.cfg.Nodes, func(n config.Node) bool { return n.Adopt })
}

func (o *observations) checkUnlisted(name string) checklist.Result {
	result := checklist.Of("node", name)
	if o.isUnmanaged(o.api.nodes[name]) {
		return result.OK("is not listed, and is left alone")
	}
	return result.Fail("is in the cluster, but not in the stack", "Stop K3s on that machine, then run `kubectl delete node NAME`.")
}

func (o *observations) checkNode(name string) checklist.Result {
	result, wantedIP := checklist.Of("node", name), o.out.Nodes[name].PrivateIP
	node, listed := o.api.nodes[name]
	version, ips := node.Status.NodeInfo.KubeletVersion, node.internalIPs()
	restart := fmt.Sprintf("See `journalctl -u %s` on the node, and restart that unit. %s", o.unit(name), o.rebuildRemedy(name))
	if h, exists := o.hosts[name]; exists && h.err != nil {
		restart = "First restore SSH access to it. " + restart
	}
	service := ""
	if state := o.hosts[name].service; state != "" && state != "active" {
		service = fmt.Sprintf(" (%s is %s)", o.unit(name), state)
	}
	switch {
	case !listed:
		// A server whose Node was deleted has left etcd, and a restart alone does not bring it back.
		return result.Fail("is in the stack, but missing from the cluster"+service, o.reapplyRemedy(name)+" That restarts K3s there, and makes it join again.")
	case !node.isReady():
		return result.Fail("is not Ready"+service+": "+cmp.Or(node.readiness().Message, "it has not reported yet"), restart)
	case service != "":
		return result.Fail("was Ready when it last reported"+service, restart)
	case len(ips) > 0 && !slices.Contains(ips, wantedIP):
		return result.Fail(fmt.Sprintf("stale outputs: it is at %s, but the outputs say %s", ips[0], wantedIP), o.movedRemedy(name))
	case version != string(o.cfg.K3s.Version):
		return result.Fail(fmt.Sprintf("runs %s, not %s", version, o.cfg.K3s.Version),
			"If k3s.version was raised, run `pulumi up`. If something else has upgraded the node, set k3s.version to match, and run it. "+o.rebuildRemedy(name))
	case len(ips) == 0:
		return result.Skip("is Ready at " + version + ", but shows no address")
	case node.Spec.Unschedulable:
		return result.Warn("is Ready at "+version+", but cordoned", "Run `kubectl uncordon NAME` once the work on it is done.")
	}
	return result.OK("Ready at " + version)
}
