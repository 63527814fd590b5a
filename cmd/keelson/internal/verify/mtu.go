package verify

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

const mtuRemedy = "Give the nodes' interfaces one MTU that the network between them carries, and restart K3s where you have changed it. " +
	"A pod keeps its MTU until it is recreated."

// checkMTUs compares the MTUs that flannel has derived from each node's interface. TCP negotiates the smaller size,
// so a mismatch loses only UDP packets, and the TCP probes would miss it.
func (o *observations) checkMTUs() (results checklist.List) {
	nodesByMTU := map[int][]string{}
	var unknown []string
	for _, name := range sorted.Keys(o.hosts) {
		switch h := o.hosts[name]; {
		case h.overlayMTU != 0 && h.hasOverlay():
			nodesByMTU[h.overlayMTU] = append(nodesByMTU[h.overlayMTU], name)
		case h.err != nil || h.service != "active":
			unknown = append(unknown, name)
		case o.api.nodes[name].hasFlannelInterface():
			results = append(results, checklist.Of("network", name).Fail("flannel's interface is gone, so its pods cannot reach pods on other nodes", "Run "+o.restartK3s(name)+"."))
		}
	}
	mtus := slices.Sorted(maps.Keys(nodesByMTU))
	result := checklist.Of("network", "mtu")
	switch {
	case len(mtus) == 0:
		return results
	case len(mtus) == 1 && unknown != nil:
		return append(results, result.Skip("the MTU of "+strings.Join(unknown, ", ")+" could not be read"))
	case len(mtus) == 1:
		return append(results, result.OK(fmt.Sprint("the pod network's MTU is ", mtus[0])))
	}
	var groups []string
	for _, mtu := range mtus {
		groups = append(groups, fmt.Sprintf("%d on %s", mtu, strings.Join(nodesByMTU[mtu], ", ")))
	}
	return append(results, result.Fail("the pod network has unequal MTUs, so large packets between pods are lost: "+strings.Join(groups, "; "), mtuRemedy))
}

// hasFlannelInterface reads flannel's backend from the Node. Backends other than these two only add routes.
func (n kubeNode) hasFlannelInterface() bool {
	backend := n.Metadata.Annotations["flannel.alpha.coreos.com/backend-type"]
	return backend == "vxlan" || backend == "wireguard"
}
