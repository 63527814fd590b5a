package topology

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/portrange"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// oci also draws the existing nodes in the accounts' networks.
func (d *drawing) oci([]config.Node) {
	section, nodes := d.cfg.OCI, d.cfg.NodesInOCI()
	if section == nil {
		return
	}
	accounts := sorted.Keys(section.Accounts)
	isPeered := len(accounts) == 2 && !section.Peering.Disconnected
	for _, account := range accounts {
		d.group("account "+account, "Oracle Cloud account "+account+" · "+section.Region, func() {
			d.group("network "+account, withRange(ifExisting(section.Accounts[account].SubnetID, "VCN"), section.Accounts[account].CIDR), func() {
				d.balancers(section, account)
				d.ports(section, account)
				d.nodes(slices.DeleteFunc(d.cfg.Machines(), func(n config.Node) bool { return section.AccountOf(n) != account }))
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

// ifExisting marks what the stack file names by an ID.
func ifExisting(id, thing string) string {
	if id == "" {
		return thing
	}
	return "existing " + thing
}

func (d *drawing) balancers(section *config.OCI, account string) {
	for _, name := range sorted.Keys(section.LoadBalancers) {
		balancer := section.LoadBalancers[name]
		if balancer.Account != account {
			continue
		}
		var ports []string
		for _, listener := range sorted.Keys(balancer.Listeners) {
			ports = append(ports, describeListener(balancer.Listeners[listener]))
		}
		d.line("%s([%s])", d.id("balancer", name), label(name+" balancer", ifExisting(balancer.PublicIPID, "reserved public IP"), strings.Join(ports, ", ")))
	}
}

func describeListener(listener config.OCIListener) string {
	text := describePorts(listener.Ports()) + " → " + listener.TargetPorts().Numbers()
	if listener.ProxyProtocol {
		text += " with PROXY"
	}
	if listener.HealthCheckPort != nil {
		text += fmt.Sprintf(" checked on %d", *listener.HealthCheckPort)
	}
	return text + describeSources(listener.SourceRanges())
}

// ports draws what oci.ports opens, which is the same in each account.
func (d *drawing) ports(section *config.OCI, account string) {
	lines := []string{"open ports"}
	for _, name := range sorted.Keys(section.Ports) {
		port := section.Ports[name]
		lines = append(lines, name+" · "+describePorts(port.Ports())+describeSources(port.Sources))
	}
	if len(section.Ports) > 0 {
		d.line("%s[/%s/]", d.id("ports", account), label(lines...))
	}
}

// describePorts leaves out the protocol where it is the usual one.
func describePorts(ports portrange.Range) string {
	if ports.UDP {
		return ports.String()
	}
	return ports.Numbers()
}

func describeSources(sources []netip.Prefix) string {
	switch len(sources) {
	case 0:
		return ""
	case 1:
		return " from " + sources[0].String()
	}
	return fmt.Sprintf(" from %d ranges", len(sources))
}

func describeBackups(policy config.OCIBackupPolicy) string {
	switch {
	case policy == "":
		return ""
	case policy.IsOracles():
		return " · " + string(policy) + " backups"
	}
	return " · own backup policy"
}
