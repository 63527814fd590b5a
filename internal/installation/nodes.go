package installation

import (
	"encoding/json"
	"net/netip"
	"slices"
)

// Node is a Node of the cluster.
type Node struct {
	Name, Version     string
	IsServer, IsReady bool
	// Addresses are its InternalIPs, with the primary IP family first.
	Addresses           []netip.Addr
	Labels, Annotations map[string]string
}

type nodeObject struct {
	Metadata struct {
		Name                string
		Labels, Annotations map[string]string
	}
	Status struct {
		NodeInfo   struct{ KubeletVersion string }
		Addresses  []struct{ Type, Address string }
		Conditions []condition
	}
}

type condition struct{ Type, Status string }

func parseNodes(list string) ([]Node, error) {
	if list == "" {
		return nil, nil
	}
	var objects struct{ Items []nodeObject }
	if err := json.Unmarshal([]byte(list), &objects); err != nil {
		return nil, err
	}
	nodes := []Node{}
	for _, object := range objects.Items {
		labels := object.Metadata.Labels
		node := Node{
			Name: object.Metadata.Name, Version: object.Status.NodeInfo.KubeletVersion, Labels: labels, Annotations: object.Metadata.Annotations,
			IsServer: labels["node-role.kubernetes.io/control-plane"] == "true" || labels["node-role.kubernetes.io/etcd"] == "true",
			IsReady:  slices.Contains(object.Status.Conditions, condition{"Ready", "True"}),
		}
		for _, entry := range object.Status.Addresses {
			if address, err := netip.ParseAddr(entry.Address); err == nil && entry.Type == "InternalIP" {
				node.Addresses = append(node.Addresses, address)
			}
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}
