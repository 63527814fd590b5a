package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/keelson/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

// kubeNode holds the fields of a Node that are judged. client-go's type would bring most of Kubernetes into the build.
type kubeNode struct {
	Metadata struct{ Name string }
	Spec     struct{ Unschedulable bool }
	Status   struct {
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

func (s *survey) judgeNodes() (results checklist.List) {
	if s.api.nodes == nil {
		return checklist.List{checklist.Of("node", "all").Skip(apiIsDown)}
	}
	for _, name := range sorted.Keys(s.out.Nodes) {
		results = append(results, s.judgeNode(name))
	}
	for _, name := range sorted.Keys(s.api.nodes) {
		_, isOutput := s.out.Nodes[name]
		if _, isWanted := s.wanted(name); !isOutput && !isWanted {
			results = append(results, checklist.Of("node", name).Fail("is in the cluster, but not in the stack",
				"Stop K3s on that machine, then run `kubectl delete node NAME`."))
		}
	}
	return results
}

func (s *survey) judgeNode(name string) checklist.Result {
	result, wantedIP := checklist.Of("node", name), s.out.Nodes[name].PrivateIP
	node, listed := s.api.nodes[name]
	version, ips := node.Status.NodeInfo.KubeletVersion, node.internalIPs()
	restart := fmt.Sprintf("See `journalctl -u %s` on the node, and restart that unit; or raise its generation to build it anew.", s.unit(name))
	service := ""
	if state := s.hosts[name].service; state != "" && state != "active" {
		service = fmt.Sprintf(" (%s is %s)", s.unit(name), state)
	}
	switch {
	case !listed:
		return result.Fail("is in the stack, but missing from the cluster"+service, restart)
	case !node.isReady():
		return result.Fail("is not Ready"+service+": "+cmp.Or(node.readiness().Message, "it has not reported yet"), restart)
	case service != "":
		return result.Fail("was Ready when it last reported"+service, restart)
	case len(ips) > 0 && !slices.Contains(ips, wantedIP):
		return result.Fail(fmt.Sprintf("stale outputs: it is at %s, and they say %s", ips[0], wantedIP),
			"Give the machine its old address again, or run `pulumi up --refresh`.")
	case version != string(s.cfg.K3s.Version):
		return result.Fail(fmt.Sprintf("runs %s, not %s", version, s.cfg.K3s.Version),
			"Run `pulumi up`. If something else has upgraded the node, set k3s.version to match.")
	case node.Spec.Unschedulable:
		return result.Warn("is Ready at "+version+", but cordoned", "Run `kubectl uncordon NAME` once the work on it is done.")
	}
	return result.OK("Ready at " + version)
}
