package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
)

// judgeVIP wants exactly one holder, and every server ready to become it.
func (s *survey) judgeVIP() (results checklist.List) {
	vip := s.out.VIP
	if vip == "" {
		return nil
	}
	unit := "keelson-vip-" + vip
	var holders []string
	for _, name := range s.reached() {
		h := s.hosts[name]
		if slices.Contains(h.addresses, vip) {
			holders = append(holders, name)
		}
		if s.isServer(name) && h.service == "active" && h.vipService != "active" {
			results = append(results, checklist.Of("vip", name).Fail(fmt.Sprintf("cannot hold %s, as its keepalived is %s", vip, h.vipService),
				fmt.Sprintf("See `journalctl -u %s` there, then `systemctl start %[1]s`.", unit)))
		}
	}
	hasUnseenServer := false
	for name, h := range s.hosts {
		hasUnseenServer = hasUnseenServer || h.err != nil && s.isServer(name)
	}
	result := checklist.Of("vip", vip)
	switch {
	case len(holders) > 1:
		result = result.Fail("is held by "+strings.Join(holders, " and ")+" at once",
			"Let VRRP (IP protocol 112, multicast) pass between the servers, and stop whatever else announces the address.")
	case len(holders) == 1 && !s.isServer(holders[0]):
		result = result.Fail("is held by the agent "+holders[0], "Take the address off that host.")
	case len(holders) == 1 && hasUnseenServer:
		result = result.Skip("is held by " + holders[0] + ", and a server that was not reached may hold it too")
	case len(holders) == 1:
		result = result.OK("is held by " + holders[0])
	case hasUnseenServer:
		result = result.Fail("is held by none of the servers that could be asked", "Restore the login to the others, and verify again.")
	default:
		result = result.Fail("is held by no server", fmt.Sprintf("A server takes it only while its API is ready. See `journalctl -u %s -u k3s` on the servers.", unit))
	}
	return append(results, result)
}
