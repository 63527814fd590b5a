package k3s

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// This file says which paths between nodes are tried, and what a failure means.

type probeKind string

const (
	// portProbe must connect. A firewall's REJECT looks like a port on which nothing listens.
	portProbe probeKind = "port"
	// pathProbe may also be refused, as K3s does not always listen there.
	pathProbe probeKind = "path"
	// overlayProbe connects through flannel, and sizeProbe sends the largest packet that its sender would.
	overlayProbe probeKind = "overlay"
	sizeProbe    probeKind = "size"
)

// endpoint is a node at one end of a path.
type endpoint struct {
	Node
	address string
	isNew   bool
}

// probe is one thing to try from one node.
type probe struct {
	kind     probeKind
	from, to *endpoint
	port     int
	purpose  string
}

// A new node tests its paths to all servers, and to as many other nodes as keep the total within pairBudget, but at least leastPeers.
const (
	pairBudget = 400
	leastPeers = 3
)

// planProbes returns the probes of the lead, which tries each new node, and of each new node. No other node is logged in to.
// Their number grows with the nodes, not with their pairs.
func planProbes(nodes []*endpoint, lead string, t traffic) map[string][]probe {
	newNodes := slices.DeleteFunc(slices.Clone(nodes), func(e *endpoint) bool { return !e.isNew })
	probes := map[string][]probe{}
	for i, from := range nodes {
		var peers []*endpoint
		if from.isNew {
			peers = samplePeers(slices.Concat(nodes[i+1:], nodes[:i]), max(leastPeers, pairBudget/len(newNodes)))
		}
		for _, to := range nodes {
			if to != from && (slices.Contains(peers, to) || from.Name == lead && to.isNew) {
				probes[from.Name] = append(probes[from.Name], probesBetween(from, to, t)...)
			}
		}
	}
	return probes
}

// samplePeers takes every server, the first few of the others, and beyond those one for each of a few further networks.
func samplePeers(others []*endpoint, count int) (peers []*endpoint) {
	const mostNetworks = 8
	var networks []netip.Prefix
	for i, e := range others {
		address, _ := netip.ParseAddr(e.address) // Without one it shares the zero network.
		network := netip.PrefixFrom(address, 24).Masked()
		isFurther := len(networks) < mostNetworks && !slices.Contains(networks, network)
		if isFurther {
			networks = append(networks, network)
		}
		if e.Server || i < count || isFurther {
			peers = append(peers, e)
		}
	}
	return peers
}

func probesBetween(from, to *endpoint, t traffic) (probes []probe) {
	add := func(applies bool, kind probeKind, port int, purpose string) {
		if applies {
			probes = append(probes, probe{kind: kind, from: from, to: to, port: port, purpose: purpose})
		}
	}
	// Nodes that meet at external addresses need not reach each other's private ones.
	isDirect := !from.hasExternalAddress() && !to.hasExternalAddress()
	add(isDirect && to.Server, portProbe, apiServerPort, "the API")
	add(from.Server && to.Server, portProbe, etcdClientPort, "etcd")
	add(from.Server && to.Server, portProbe, etcdPeerPort, "etcd")
	add(isDirect && !to.movesKubelet(), portProbe, kubeletPort, "the kubelet")
	add(isDirect && t.registry, pathProbe, registryPort, "the registry mirror")
	add(t.hasOverlay(), overlayProbe, kubeletPort, "the pod network")
	add(true, sizeProbe, kubeletPort, "")
	return probes
}

func (t traffic) hasOverlay() bool { return t.backend != "none" && t.backend != "host-gw" }

func (n Node) hasExternalAddress() bool {
	return n.Settings["node-external-ip"] != nil || n.Settings["vpn-auth"] != nil || n.Settings["vpn-auth-file"] != nil
}

// movesKubelet reports whether a setting has the kubelet listen elsewhere than on port 10250 of the node's address.
func (n Node) movesKubelet() bool {
	return n.Settings["bind-address"] != nil || slices.ContainsFunc(strings.Split(settingText(n.Settings["kubelet-arg"], ""), ","), func(arg string) bool {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		return name == "port" || name == "address"
	})
}

// line is the probe as paths.sh reads it.
func (p probe) line() string {
	return fmt.Sprint(p.kind, " ", p.to.Name, " ", p.to.address, " ", p.port)
}

// isTolerated turns an old node's wrong MTU into a warning, as the cluster has worked with it. The new node's own MTU is tested separately.
func (p probe) isTolerated(answer string) bool {
	return p.kind == sizeProbe && !p.from.isNew && answer != ""
}

// fault puts an answer other than "passed" into words, with its remedy.
func (p probe) fault(answer string, t traffic) string {
	between := fmt.Sprintf("from %s (%s) to %s (%s)", p.from.Name, p.from.address, p.to.Name, p.to.address)
	switch {
	case answer == "":
		return fmt.Sprintf("the path %s was not tried, as the script there gave no answer. Run pulumi up again.", between)
	case p.kind == sizeProbe:
		return fmt.Sprintf("packets of %s bytes %s are lost, while small ones pass. "+
			"Give the nodes' interfaces one MTU that the network between them carries, and restart K3s where you have changed it.", answer, between)
	case p.kind == overlayProbe:
		return fmt.Sprintf("%s (%d/udp) is blocked %s or back. Open that port in both directions, and on %s all traffic from the pod range.",
			p.purpose, t.overlayPorts()[0], between, p.to.Name)
	case answer == "refused":
		return fmt.Sprintf("%s (%d/tcp) is refused %s. Open that port on %s and on the way, or see whether K3s runs there.", p.purpose, p.port, between, p.to.Name)
	}
	return fmt.Sprintf("%s (%d/tcp) is blocked %s. Open that port on %s and on the way. If that node is down, mark it offline.", p.purpose, p.port, between, p.to.Name)
}
