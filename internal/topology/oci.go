package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

func (d *drawing) oci(section *config.OCI) {
	nodes, accounts := d.cfg.NodesOn(config.ProviderOCI), sortedKeys(section.Accounts)
	for _, account := range accounts {
		d.group("account "+account, "Oracle Cloud account "+account+" · "+section.Region, func() {
			d.group("network "+account, withRange("VCN", section.Accounts[account].CIDR), func() {
				d.balancers(section, account)
				d.nodes(slices.DeleteFunc(slices.Clone(nodes), func(n config.Node) bool { return n.OCI.Account != account }))
				if len(accounts) == 2 {
					d.line("%s{{%s}}", d.id("gateway", account), label("peering gateway"))
				}
			})
		})
	}
	if len(accounts) == 2 {
		d.line("%s <==>|%s| %s", d.id("gateway", accounts[0]), label("peering"), d.id("gateway", accounts[1]))
	}
	for _, name := range sortedKeys(section.LoadBalancers) {
		d.line("%s((%s)) --> %s", d.id("internet", ""), label("Internet"), d.id("balancer", name))
		listeners := section.LoadBalancers[name].Listeners
		for _, node := range nodes {
			if slices.ContainsFunc(sortedKeys(listeners), func(l string) bool { return passesTo(listeners[l], node, nodes) }) {
				d.line("%s -.-> %s", d.id("balancer", name), d.id("node", node.Name))
			}
		}
	}
}

func passesTo(_ config.OCIListener, node config.Node, _ []config.Node) bool {
	return node.Role == config.Agent
}

func (d *drawing) balancers(section *config.OCI, account string) {
	for _, name := range sortedKeys(section.LoadBalancers) {
		balancer := section.LoadBalancers[name]
		if balancer.Account != account {
			continue
		}
		var ports []string
		for _, listener := range sortedKeys(balancer.Listeners) {
			ports = append(ports, fmt.Sprintf("%d → %d", balancer.Listeners[listener].Port, *balancer.Listeners[listener].TargetPort))
		}
		d.line("%s([%s])", d.id("balancer", name), label(name, "balancer on a reserved IP", strings.Join(ports, ", ")))
	}
}
