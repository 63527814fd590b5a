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

// checkOutputs finds edits that no `up` has finished applying.
func (o *observations) checkOutputs() (results checklist.List) {
	stale := func(subject, difference string) {
		results = append(results, checklist.Of("outputs", subject).Fail("stale outputs: "+difference, applyRemedy))
	}
	differ := func(subject, what, wanted, exported string) {
		if wanted != exported {
			stale(subject, fmt.Sprintf("the stack file has the %s %s, and the outputs have %s", what, wanted, exported))
		}
	}
	sameNames := func(kind string, wanted, exported []string) {
		for _, name := range sortedSet(slices.Concat(wanted, exported)) {
			if !slices.Contains(exported, name) {
				stale(name, "this "+kind+" is in the stack file, but not in the outputs")
			} else if !slices.Contains(wanted, name) {
				stale(name, "this "+kind+" is in the outputs, but no longer in the stack file")
			}
		}
	}

	var nodes, balancers, apps, exportedApps []string
	machines := map[string]outputs.Node{}
	maps.Copy(machines, o.out.Nodes)
	maps.Copy(machines, o.plain)
	for _, node := range o.cfg.Machines() {
		nodes = append(nodes, node.Name)
		if exported, ok := machines[node.Name]; ok {
			differ(node.Name, "role", string(node.Role), exported.Role)
			differ(node.Name, "generation", fmt.Sprint(node.Generation), fmt.Sprint(exported.Generation))
			if node.Address.IP.IsValid() {
				differ(node.Name, "address", node.Address.IP.String(), exported.PrivateIP)
			}
		}
	}
	differ("k3s", "version", cmp.Or(string(o.cfg.K3s.Version), "none"), cmp.Or(o.out.K3sVersion, "none"))
	wantedVIP := "none"
	if o.cfg.K3s.VIP.IsValid() {
		wantedVIP = o.cfg.K3s.VIP.String()
	}
	differ("k3s", "vip", wantedVIP, cmp.Or(o.out.VIP, "none"))
	if o.cfg.OCI != nil {
		balancers = sorted.Keys(o.cfg.OCI.LoadBalancers)
	}
	for _, name := range balancers {
		if exported, ok := o.out.LoadBalancers[name]; ok {
			differ(name, "listeners", describeWanted(o.cfg.OCI.LoadBalancers[name].Listeners), describeExported(exported.Listeners))
		}
	}
	if o.cfg.ArgoCD != nil {
		apps = sorted.Keys(o.cfg.ArgoCD.Apps)
	}
	if o.out.ArgoCD != nil {
		exportedApps = o.out.ArgoCD.Apps
	}
	sameNames("node", nodes, sorted.Keys(machines))
	sameNames("balancer", balancers, sorted.Keys(o.out.LoadBalancers))
	sameNames("add-on", sorted.Keys(o.cfg.Addons), sorted.Keys(o.out.Addons))
	sameNames("root app", apps, exportedApps)
	if results == nil {
		return checklist.List{checklist.Of("outputs", o.cfg.Name).OK("match the stack file")}
	}
	return results
}
