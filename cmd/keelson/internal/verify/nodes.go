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

// kubeNode holds the fields of a Node that are judged. client-go's type would bring most of Kubernetes into the build.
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
			results = append(results, s.judgeUnlisted(name))
		}
	}
	return results
}

// isLeftAlone reports whether an unlisted Node is one that an adopted cluster came with.
func (s *survey) isLeftAlone(node kubeNode) bool {
	return node.Metadata.Labels[lifeLabel] == "" && slices.ContainsFunc(s.cfg.Nodes, func(n config.Node) bool { return n.Adopt })
}

func (s *survey) judgeUnlisted(name string) checklist.Result {
	result := checklist.Of("node", name)
	if s.isLeftAlone(s.api.nodes[name]) {
		return result.OK("is not listed, and is left alone")
	}
	return result.Fail("is in the cluster, but not in the stack", "Stop K3s on that machine, then run `kubectl delete node NAME`.")
}

func (s *survey) judgeNode(name string) checklist.Result {
	result, wantedIP := checklist.Of("node", name), s.out.Nodes[name].PrivateIP
	node, listed := s.api.nodes[name]
	version, ips := node.Status.NodeInfo.KubeletVersion, node.internalIPs()
	restart := fmt.Sprintf("See `journalctl -u %s` on the node, and restart that unit. %s", s.unit(name), s.rebuild(name))
	if h, exists := s.hosts[name]; exists && h.err != nil {
		restart = "First restore the login to it. " + restart
	}
	service := ""
	if state := s.hosts[name].service; state != "" && state != "active" {
		service = fmt.Sprintf(" (%s is %s)", s.unit(name), state)
	}
	switch {
	case !listed:
		// A server whose Node was deleted has left etcd, and no mere restart brings it back.
		return result.Fail("is in the stack, but missing from the cluster"+service, s.reapply(name)+" That restarts K3s there, and has it join again.")
	case !node.isReady():
		return result.Fail("is not Ready"+service+": "+cmp.Or(node.readiness().Message, "it has not reported yet"), restart)
	case service != "":
		return result.Fail("was Ready when it last reported"+service, restart)
	case len(ips) > 0 && !slices.Contains(ips, wantedIP):
		return result.Fail(fmt.Sprintf("stale outputs: it is at %s, and they say %s", ips[0], wantedIP), s.movedRemedy(name))
	case version != string(s.cfg.K3s.Version):
		return result.Fail(fmt.Sprintf("runs %s, not %s", version, s.cfg.K3s.Version),
			"If k3s.version was raised, run `pulumi up`. If something else has upgraded the node, set k3s.version to match, and run it. "+s.rebuild(name))
	case len(ips) == 0:
		return result.Skip("is Ready at " + version + ", but shows no address")
	case node.Spec.Unschedulable:
		return result.Warn("is Ready at "+version+", but cordoned", "Run `kubectl uncordon NAME` once the work on it is done.")
	}
	return result.OK("Ready at " + version)
}
