package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

func (d *drawing) oci(nodes []config.Node) {
	section := d.cfg.OCI
	if section == nil {
		return
	}
	accounts := sorted.Keys(section.Accounts)
	isPeered := len(accounts) == 2 && !section.Peering.Disconnected
	for _, account := range accounts {
		d.group("account "+account, "Oracle Cloud account "+account+" · "+section.Region, func() {
			d.group("network "+account, withRange("VCN", section.Accounts[account].CIDR), func() {
				d.balancers(section, account)
				d.nodes(slices.DeleteFunc(slices.Clone(nodes), func(n config.Node) bool { return n.OCI.Account != account }))
				if isPeered {
					d.line("%s{{%s}}", d.id("gateway", account), label("peering gateway"))
				}
			})
		})
	}
	if isPeered {
		d.line("%s <==> %s", d.id("gateway", accounts[0]), d.id("gateway", accounts[1]))
	}
	for _, name := range sorted.Keys(section.LoadBalancers) {
		backends := map[string]bool{}
		for _, listener := range section.LoadBalancers[name].Listeners {
			for _, node := range listener.Backends(nodes) {
				backends[node.Name] = true
			}
		}
		for _, node := range sorted.Keys(backends) {
			d.line("%s -.-> %s", d.id("balancer", name), d.id("node", node))
		}
	}
}

func (d *drawing) balancers(section *config.OCI, account string) {
	for _, name := range sorted.Keys(section.LoadBalancers) {
		balancer := section.LoadBalancers[name]
		if balancer.Account != account {
			continue
		}
		var ports []string
		for _, listener := range sorted.Keys(balancer.Listeners) {
			ports = append(ports, fmt.Sprintf("%d → %d", balancer.Listeners[listener].Port, *balancer.Listeners[listener].TargetPort))
		}
		d.line("%s([%s])", d.id("balancer", name), label(name+" balancer", "reserved public IP", strings.Join(ports, ", ")))
	}
}
