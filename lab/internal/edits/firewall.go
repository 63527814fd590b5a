package edits

import (
	"fmt"

	"github.com/keelson/keelson/stacks/config"
)

// ClosingRule is the last rule of a host whose firewall a file has closed. It lasts until the host restarts.
const ClosingRule = "-A INPUT -j DROP"

// CloseFirewall is a command that admits only the lab's own addresses, from which the tests look at the cluster.
const CloseFirewall = "iptables -C INPUT -j DROP || { for match in '-i lo' '-m state --state ESTABLISHED,RELATED' '-s 192.168.50.1,198.18.0.0/15'; " +
	"do iptables -A INPUT $match -j ACCEPT; done; iptables " + ClosingRule + "; }"

// editAdminCIDRs also closes the hosts' firewalls, so all later edits meet them. Oracle's hosts have their cloud's.
func (g *generator) editAdminCIDRs(f *File) {
	f.System.ClosesFirewall = f.Provider != config.ProviderOCI
	if f.AdminCIDR != "" && g.chance(40) {
		f.AdminCIDR = ""
	} else {
		f.AdminCIDR = fmt.Sprintf("203.0.113.%d/32", g.newNumber()%250+1)
	}
}
