package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

func withoutPlainMachines(out outputs.Outputs) (_ outputs.Outputs, plain map[string]outputs.Node) {
	plain, members := map[string]outputs.Node{}, map[string]outputs.Node{}
	for name, node := range out.Nodes {
		if node.Role == string(config.None) {
			plain[name] = node
		} else {
			members[name] = node
		}
	}
	out.Nodes = members
	return out, plain
}

// judgeOutputs finds edits that no `up` has finished applying.
func (s *survey) judgeOutputs() (results checklist.List) {
	stale := func(subject, difference string) {
		results = append(results, checklist.Of("outputs", subject).Fail("stale outputs: "+difference, applyEdit))
	}
	differ := func(subject, what, wanted, exported string) {
		if wanted != exported {
			stale(subject, fmt.Sprintf("the stack file has the %s %s, and the outputs have %s", what, wanted, exported))
		}
	}
	sameNames := func(kind string, wanted, exported []string) {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(wanted, exported)))) {
			if !slices.Contains(exported, name) {
				stale(name, "this "+kind+" is in the stack file, but not in the outputs")
			} else if !slices.Contains(wanted, name) {
				stale(name, "this "+kind+" is in the outputs, but no longer in the stack file")
			}
		}
	}

	var nodes, balancers, apps, exportedApps []string
	machines := map[string]outputs.Node{}
	maps.Copy(machines, s.out.Nodes)
	maps.Copy(machines, s.plain)
	for _, node := range s.cfg.Machines() {
		nodes = append(nodes, node.Name)
		if exported, ok := machines[node.Name]; ok {
			differ(node.Name, "role", string(node.Role), exported.Role)
			differ(node.Name, "generation", fmt.Sprint(node.Generation), fmt.Sprint(exported.Generation))
			if node.Address.IP.IsValid() {
				differ(node.Name, "address", node.Address.IP.String(), exported.PrivateIP)
			}
		}
	}
	differ("k3s", "version", cmp.Or(string(s.cfg.K3s.Version), "none"), cmp.Or(s.out.K3sVersion, "none"))
	wantedVIP := "none"
	if s.cfg.K3s.VIP.IsValid() {
		wantedVIP = s.cfg.K3s.VIP.String()
	}
	differ("k3s", "vip", wantedVIP, cmp.Or(s.out.VIP, "none"))
	if s.cfg.OCI != nil {
		balancers = sorted.Keys(s.cfg.OCI.LoadBalancers)
	}
	for _, name := range balancers {
		if exported, ok := s.out.LoadBalancers[name]; ok {
			differ(name, "listeners", describeWanted(s.cfg.OCI.LoadBalancers[name].Listeners), describeExported(exported.Listeners))
		}
	}
	if s.cfg.ArgoCD != nil {
		apps = sorted.Keys(s.cfg.ArgoCD.Apps)
	}
	if s.out.ArgoCD != nil {
		exportedApps = s.out.ArgoCD.Apps
	}
	sameNames("node", nodes, sorted.Keys(machines))
	sameNames("balancer", balancers, sorted.Keys(s.out.LoadBalancers))
	sameNames("add-on", sorted.Keys(s.cfg.Addons), sorted.Keys(s.out.Addons))
	sameNames("root app", apps, exportedApps)
	if results == nil {
		return checklist.List{checklist.Of("outputs", s.cfg.Name).OK("match the stack file")}
	}
	return results
}
