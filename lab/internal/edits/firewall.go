package edits

import (
	"fmt"

	"github.com/keelson/keelson/stacks/config"
)

// ClosingRule is the last rule of a firewall that CloseFirewall has closed. It lasts until the host reboots.
const ClosingRule = "-A INPUT -j DROP"

// CloseFirewall is a command that blocks all but the lab's own addresses, from which the tests inspect the cluster.
const CloseFirewall = "iptables -C INPUT -j DROP || { for match in '-i lo' '-m state --state ESTABLISHED,RELATED' '-s 192.168.50.1,198.18.0.0/15'; " +
	"do iptables -A INPUT $match -j ACCEPT; done; iptables " + ClosingRule + "; }"

// editAdminCIDRs also closes the hosts' firewalls, so all later edits run behind them. Oracle's hosts use the cloud's firewall instead.
func (g *generator) editAdminCIDRs(f *File) {
	f.HostSection.ClosesFirewall = f.Provider != config.ProviderOCI
	if f.AdminCIDR != "" && g.chance(40) {
		f.AdminCIDR = ""
	} else {
		f.AdminCIDR = fmt.Sprintf("203.0.113.%d/32", g.newNumber()%250+1)
	}
}
