package verify

import (
	"fmt"
	"slices"

	"github.com/keelson/keelson/internal/checklist"
)

// judgeJoins leaves servers out: once they are etcd members they no longer use the address.
func (s *survey) judgeJoins() (results checklist.List) {
	// The API's own URL is that of a balancer or of k3s.apiHost, where the stack has one, and the private URL that of k3s.vip.
	ways := []string{s.out.APIURL, s.out.PrivateAPIURL}
	for name, node := range s.out.Nodes {
		if s.isServer(name) {
			ways = append(ways, "https://"+address(node.PrivateIP, apiPort))
		}
	}
	for _, name := range slices.DeleteFunc(s.reached(), s.isServer) {
		h, result := s.hosts[name], checklist.Of("join", name)
		switch {
		case h.joinURL == "":
			result = result.Fail("its K3s settings name no server", "Raise the node's generation and run `pulumi up`, which installs it again.")
		case !slices.Contains(ways, h.joinURL):
			result = result.Fail(fmt.Sprintf("wrong server address: %s is no server of this stack, so a join times out", h.joinURL),
				fmt.Sprintf("Write `server: %s` in %s there, then `systemctl restart k3s-agent`.", s.out.PrivateAPIURL, h.joinFile))
		default:
			result = result.OK(h.joinURL)
		}
		results = append(results, result)
	}
	return results
}
