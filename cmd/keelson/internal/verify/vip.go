package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
)

// checkVIP requires that exactly one server holds the virtual IP, and that keepalived runs on every server.
func (o *observations) checkVIP() (results checklist.List) {
	vip := o.out.VIP
	if vip == "" {
		return nil
	}
	unit := "keelson-vip-" + vip
	var holders []string
	for _, name := range o.reached() {
		h := o.hosts[name]
		if slices.Contains(h.addresses, vip) {
			holders = append(holders, name)
		}
		if o.isServer(name) && h.service == "active" && h.vipService != "active" {
			results = append(results, checklist.Of("vip", name).Fail(fmt.Sprintf("cannot hold %s, as its keepalived is %s", vip, h.vipService),
				fmt.Sprintf("See `journalctl -u %s` there, then `systemctl start %[1]s`.", unit)))
		}
	}
	hasUnreachedServer := false
	for name, h := range o.hosts {
		hasUnreachedServer = hasUnreachedServer || h.err != nil && o.isServer(name)
	}
	result := checklist.Of("vip", vip)
	switch {
	case len(holders) > 1:
		result = result.Fail("is held by "+strings.Join(holders, " and ")+" at once",
			"Let VRRP (IP protocol 112, multicast) pass between the servers, and stop whatever else announces the address.")
	case len(holders) == 1 && !o.isServer(holders[0]):
		result = result.Fail("is held by the agent "+holders[0], "Remove the address from that host.")
	case len(holders) == 1 && hasUnreachedServer:
		result = result.Skip("is held by " + holders[0] + ", and a server that was not reached may hold it too")
	case len(holders) == 1:
		result = result.OK("is held by " + holders[0])
	case hasUnreachedServer:
		result = result.Fail("is held by none of the servers that were reached", "Restore SSH access to the others, and verify again.")
	default:
		result = result.Fail("is held by no server", fmt.Sprintf("A server takes it only while its API is ready. See `journalctl -u %s -u k3s` on the servers.", unit))
	}
	return append(results, result)
}
