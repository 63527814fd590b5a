package config

import (
	"net/netip"
	"slices"

	"github.com/keelson/keelson/internal/portrange"
	"github.com/keelson/keelson/internal/sorted"
)

// This file checks the ports and listeners against each other, and against the cluster's own ports.

const kubeletPort = 10250

// clusterPorts are for the nodes alone.
var clusterPorts = []struct {
	ports  portrange.Range
	danger string
}{
	{portrange.Range{First: 2379, Last: 2380, TCP: true}, "etcd, which holds every Secret, and has only its client certificates between them and the internet"},
	{portrange.Range{First: kubeletPort, Last: kubeletPort, TCP: true}, "the kubelet, whose API runs commands in any pod for whoever gets hold of a credential"},
	{portrange.Range{First: 8472, Last: 8472, UDP: true}, "the overlay's VXLAN, which has no authentication, so anyone can send packets to any pod"},
	{portrange.Range{First: 51820, Last: 51821, UDP: true}, "the overlay's WireGuard with flannel-backend: wireguard-native, where a flood can cut the pods off"},
}

// opening admits some sources to some ports. Without sources it admits everyone.
type opening struct {
	at path
	// key is its name in a finding about another opening.
	key     string
	ports   portrange.Range
	sources []netip.Prefix
}

// nodeOpenings are rules of the whole subnet, so they apply to its balancers too.
func (o *OCI) nodeOpenings(c *checker, section path) (openings []opening) {
	for i, port := range o.PublicPorts {
		if at := section.Key("publicPorts").Index(i); !c.IsUnknown(at) {
			openings = append(openings, opening{at, "oci.publicPorts (default: 80 and 443)", portrange.Range{First: port, Last: port, TCP: true}, nil})
		}
	}
	for _, name := range sorted.Keys(o.Ports) {
		if port, at := o.Ports[name], section.Key("ports", name); port.isKnown(c, at) {
			openings = append(openings, opening{at, "oci.ports." + name, port.Ports(), port.Sources})
		}
	}
	return openings
}

func (o *OCI) checkExposure(c *checker, section path) {
	onNodes := o.nodeOpenings(c, section)
	for _, own := range onNodes {
		own.warnOfClusterPorts(c)
		own.refuseVoidSources(c, onNodes)
	}
	for _, balancer := range sorted.Keys(o.LoadBalancers) {
		listeners := o.LoadBalancers[balancer].Listeners
		for _, name := range sorted.Keys(listeners) {
			listener, at := listeners[name], section.Key("loadBalancers", balancer, "listeners", name)
			if !listener.IsAPI() && listener.front().isKnown(c, at) && !c.IsUnknown(at.Key("targetPort")) {
				listener.checkExposure(c, at, onNodes)
			}
		}
	}
}

func (l OCIListener) checkExposure(c *checker, at path, onNodes []opening) {
	front := opening{at: at, ports: l.Ports(), sources: l.SourceRanges()}
	back := opening{at: at, ports: l.TargetPorts(), sources: l.SourceRanges()}
	back.warnOfClusterPorts(c)
	if front.refuseVoidSources(c, onNodes) {
		return
	}
	for _, other := range onNodes {
		if common, overlaps := front.ports.Common(other.ports); overlaps && front.isNarrowerThan(other) {
			c.Warn(at.Key("sources"), "%s also opens %s of the balancer to %s; list those here, or use another port", other.key, common, describeSources(other.sources))
			continue
		}
		common, overlaps := back.ports.Common(other.ports)
		switch {
		case overlaps && back.isNarrowerThan(other):
			c.Warn(at.Key("sources"), "can be bypassed, as %s opens %s of the nodes themselves to %s; remove the port there",
				other.key, common, describeSources(other.sources))
		case overlaps && common.TCP && l.ProxyProtocol && isEveryone(other.sources):
			c.Warn(at.Key("proxyProtocol"), "anyone can send a node a PROXY header with a false address, as %s opens %s of the nodes to everyone; "+
				"remove the port there, as with publicPorts: []", other.key, common)
		}
	}
}

func (own opening) warnOfClusterPorts(c *checker) {
	for _, inner := range clusterPorts {
		if common, overlaps := own.ports.Common(inner.ports); overlaps && isEveryone(own.sources) {
			c.Warn(own.at, "opens %s of the nodes to everyone: that is %s; leave the port out, or admit only your own sources", common, inner.danger)
		}
	}
}

// refuseVoidSources refuses sources that have no effect because another rule opens one of the ports to everyone. It reports whether it did.
func (own opening) refuseVoidSources(c *checker, others []opening) bool {
	if isEveryone(own.sources) {
		return false
	}
	for _, other := range others {
		if common, overlaps := own.ports.Common(other.ports); overlaps && isEveryone(other.sources) {
			c.Fault(own.at.Key("sources"), "%s would not restrict %s, which %s opens to everyone in the whole subnet; "+
				"remove the port there, as with publicPorts: []", describeSources(own.sources), common, other.key)
			return true
		}
	}
	return false
}

// isNarrowerThan reports whether the other admits a range that this one does not.
func (own opening) isNarrowerThan(other opening) bool {
	if isEveryone(own.sources) {
		return false
	}
	return isEveryone(other.sources) || !holdsAll(own.sources, other.sources)
}

// holdsAll reports whether each of the inner ranges is in one of the outer ones.
func holdsAll(outer, inner []netip.Prefix) bool {
	for _, part := range inner {
		if !slices.ContainsFunc(outer, func(whole netip.Prefix) bool { return whole.Bits() <= part.Bits() && whole.Contains(part.Addr()) }) {
			return false
		}
	}
	return true
}
