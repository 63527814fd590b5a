package verify

import (
	"fmt"
	"slices"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

// checkJoins checks only agents: a server that is an etcd member no longer uses its join address.
func (o *observations) checkJoins() (results checklist.List) {
	// APIURL covers a load balancer or k3s.apiHost, and PrivateAPIURL covers k3s.vip.
	validURLs := []string{o.out.APIURL, o.out.PrivateAPIURL}
	for name, node := range o.out.Nodes {
		if o.isServer(name) {
			validURLs = append(validURLs, "https://"+address(node.PrivateIP, apiPort))
		}
	}
	for _, name := range slices.DeleteFunc(sorted.Keys(o.hosts), o.isServer) {
		h, result := o.hosts[name], checklist.Of("join", name)
		switch {
		case h.err != nil:
			result = result.Skip(notReached)
		case h.joinURL == "":
			result = result.Fail("its K3s settings name no server", o.reapplyRemedy(name))
		case !slices.Contains(validURLs, h.joinURL):
			remedy := o.reapplyRemedy(name)
			if h.joinFile != joinFile {
				remedy = fmt.Sprintf("Remove `server` from %s, and run %s.", h.joinFile, o.restartK3s(name))
			}
			result = result.Fail(fmt.Sprintf("wrong server address: %s is not a server of this stack, so a join times out", h.joinURL), remedy)
		default:
			result = result.OK(h.joinURL)
		}
		results = append(results, result)
	}
	return results
}
