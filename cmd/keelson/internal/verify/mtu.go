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
	"A pod keeps its MTU until it is made again."

// judgeMTUs compares what flannel has derived from each node's interface. TCP agrees on the smaller size, so a difference
// shows only as lost UDP packets, and no connection that is tried would find it.
func (s *survey) judgeMTUs() (results checklist.List) {
	nodesByMTU := map[int][]string{}
	var unseen []string
	for _, name := range sorted.Keys(s.hosts) {
		switch h := s.hosts[name]; {
		case h.overlayMTU != 0 && h.hasOverlay():
			nodesByMTU[h.overlayMTU] = append(nodesByMTU[h.overlayMTU], name)
		case h.err != nil || h.service != "active":
			unseen = append(unseen, name)
		case s.api.nodes[name].hasFlannelInterface():
			results = append(results, checklist.Of("network", name).Fail("flannel's interface is gone, so its pods reach no other node's", "Run "+s.restartK3s(name)+"."))
		}
	}
	mtus := slices.Sorted(maps.Keys(nodesByMTU))
	result := checklist.Of("network", "mtu")
	switch {
	case len(mtus) == 0:
		return results
	case len(mtus) == 1 && unseen != nil:
		return append(results, result.Skip("that of "+strings.Join(unseen, ", ")+" could not be read"))
	case len(mtus) == 1:
		return append(results, result.OK(fmt.Sprint("the pod network's is ", mtus[0])))
	}
	var groups []string
	for _, mtu := range mtus {
		groups = append(groups, fmt.Sprintf("%d on %s", mtu, strings.Join(nodesByMTU[mtu], ", ")))
	}
	return append(results, result.Fail("the pod network has unequal MTUs, so large packets between pods are lost: "+strings.Join(groups, "; "), mtuRemedy))
}

// hasFlannelInterface goes by what flannel has noted on the Node. Its other backends only add routes.
func (n kubeNode) hasFlannelInterface() bool {
	backend := n.Metadata.Annotations["flannel.alpha.coreos.com/backend-type"]
	return backend == "vxlan" || backend == "wireguard"
}
