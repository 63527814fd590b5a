package verify

import (
	"fmt"
	"slices"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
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
	for _, name := range slices.DeleteFunc(sorted.Keys(s.hosts), s.isServer) {
		h, result := s.hosts[name], checklist.Of("join", name)
		switch {
		case h.err != nil:
			result = result.Skip(notReached)
		case h.joinURL == "":
			result = result.Fail("its K3s settings name no server", s.reapply(name))
		case !slices.Contains(ways, h.joinURL):
			remedy := s.reapply(name)
			if h.joinFile != joinFile {
				remedy = fmt.Sprintf("Take `server` out of %s, and run %s.", h.joinFile, s.restartK3s(name))
			}
			result = result.Fail(fmt.Sprintf("wrong server address: %s is no server of this stack, so a join times out", h.joinURL), remedy)
		default:
			result = result.OK(h.joinURL)
		}
		results = append(results, result)
	}
	return results
}
