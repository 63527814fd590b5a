package verify

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

// dialResult is the result of a TCP connection attempt. A refused connection still proves that packets pass both ways.
type dialResult string

const (
	open    dialResult = "open"
	refused dialResult = "refused"
	noReply dialResult = "silent"
	// stalled is a connection that opens, and then carries no full-size packet.
	stalled dialResult = "stalled"
)

const (
	apiPort     = 6443
	kubeletPort = 10250
)

// podNetwork is the purpose of a path through flannel. Replies are separate UDP flows, so a firewall in either direction can block it.
const podNetwork = "the pod network (8472/udp, or 51820/udp)"

func address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// path is one connection from a node to another.
type path struct {
	from, to string
	// purpose names the traffic as a firewall rule would.
	purpose string
	target  string
	answer  dialResult
	// failure is set if the probe could not be run.
	failure error
}

// pathsFrom returns paths to every server and to the next node in each account, so the number of probes is linear in the nodes.
// Nodes that were not reached over SSH are left out: they may be down, which says nothing about the network.
func (o *observations) pathsFrom(from string, reached []string) (paths []path) {
	at, seen := slices.Index(reached, from), map[string]bool{}
	for _, to := range slices.Concat(reached[at+1:], reached[:at]) {
		node := o.out.Nodes[to]
		if o.isServer(to) {
			paths = append(paths, path{from: from, to: to, purpose: "the API (6443/tcp)", target: address(node.PrivateIP, apiPort)})
		}
		if seen[node.Account] {
			continue
		}
		seen[node.Account] = true
		paths = append(paths, path{from: from, to: to, purpose: "the kubelet (10250/tcp)", target: address(node.PrivateIP, kubeletPort)})
		if o.hosts[from].hasOverlay() && o.hosts[to].hasOverlay() {
			paths = append(paths, path{from: from, to: to, purpose: podNetwork, target: address(o.hosts[to].overlayIP, kubeletPort)})
		}
	}
	return paths
}

func (o *observations) probePaths(run runner) {
	reached := o.reached()
	o.paths = slices.Concat(checklist.Each(reached, func(from string) []path {
		paths, dial := o.pathsFrom(from, reached), []string{"dial"}
		if len(paths) == 0 {
			return nil
		}
		for _, p := range paths {
			dial = append(dial, p.target)
		}
		printed, err := run(from, hostScript+call(dial...))
		answers := parseHost(printed).dials
		for i := range paths {
			paths[i].answer, paths[i].failure = answers[paths[i].target], err
		}
		return paths
	})...)
}

// link is a direction between two accounts, or within one. Nodes outside Oracle Cloud share the empty account.
type link struct{ from, to string }

func (l link) String() string {
	if l.from == l.to {
		return cmp.Or(l.from, "nodes")
	}
	return l.from + " to " + l.to
}

func (o *observations) checkPaths() (results checklist.List) {
	byLink, accounts := map[link][]path{}, map[string]int{}
	for _, p := range o.paths {
		l := link{o.out.Nodes[p.from].Account, o.out.Nodes[p.to].Account}
		byLink[l] = append(byLink[l], p)
	}
	for _, node := range o.out.Nodes {
		accounts[node.Account]++
	}
	for _, from := range sorted.Keys(accounts) {
		for _, to := range sorted.Keys(accounts) {
			if l := (link{from, to}); from != to || accounts[from] > 1 {
				results = append(results, o.checkLink(l, byLink[l], byLink[link{to, from}]))
			}
		}
	}
	return results
}

// checkLink distinguishes a missing route from a security list. Security lists are stateful, so a strict one blocks one direction
// or some ports. Without a route the replies are lost too, and nothing passes either way.
func (o *observations) checkLink(l link, forward, reverse []path) checklist.Result {
	result := checklist.Of("network", l.String())
	blocked := slices.DeleteFunc(slices.Clone(forward), func(p path) bool { return p.answer != noReply })
	narrow := slices.DeleteFunc(slices.Clone(forward), func(p path) bool { return p.answer != stalled })
	untried := slices.IndexFunc(forward, func(p path) bool { return p.answer == "" })
	passes := func(p path) bool { return p.answer == open || p.answer == refused || p.answer == stalled }
	isBlockedTCP := func(p path) bool { return p.answer == noReply && p.purpose != podNetwork }
	isUnreached := func(name string) bool {
		account := o.out.Nodes[name].Account
		return o.hosts[name].err != nil && (account == l.from || account == l.to)
	}
	var targets []string
	for _, p := range blocked {
		targets = append(targets, p.to)
	}
	switch {
	case len(blocked) == 0 && len(narrow) > 0:
		return result.Fail("the network's MTU is below the nodes': small packets pass, and full-size ones are lost to "+describePaths(narrow), mtuRemedy)
	case len(blocked) == 0 && untried >= 0:
		// No other fault explains this, so it is reported as a fault of its own.
		p := forward[untried]
		return result.Fail(fmt.Sprintf("the paths from %s could not be tried: %v", p.from, cmp.Or(p.failure, errors.New("it gave no answer"))),
			"Run `keelson verify` again.")
	case len(blocked) == 0 && (len(forward) == 0 || slices.ContainsFunc(sorted.Keys(o.hosts), isUnreached)):
		return result.Skip("its nodes were not all reached")
	case len(blocked) == 0:
		return result.OK(fmt.Sprintf("connections tried: %d", len(forward)))
	case l.from != l.to && l.from != "" && l.to != "" && !slices.ContainsFunc(slices.Concat(forward, reverse), passes):
		return result.Fail("nothing passes between the accounts either way: the peering or a route has drifted",
			"`pulumi up --refresh` puts back the routes and security lists. If a peering gateway shows REVOKED, apply oci.peering.disconnected once. "+
				"In an account with a subnetId, the routes and the peering are yours to repair.")
	case !slices.ContainsFunc(forward, isBlockedTCP) && slices.ContainsFunc(reverse, isBlockedTCP):
		return result.Skip("the pod network cannot be tried while the reverse direction is blocked")
	case l.to == "":
		return result.Fail("a firewall blocks "+describePaths(blocked), o.blockedRemedy(targets))
	}
	return result.Fail("a security list or a host's firewall blocks "+describePaths(blocked), o.blockedRemedy(targets))
}

// describePaths gives one example for each kind of traffic.
func describePaths(paths []path) string {
	var purposes, examples []string
	for _, p := range paths {
		if slices.Contains(purposes, p.purpose) {
			continue
		}
		example := fmt.Sprintf("%s from %s to %s", p.purpose, p.from, p.to)
		if p.purpose == podNetwork {
			example += " or back"
		}
		purposes, examples = append(purposes, p.purpose), append(examples, example)
	}
	return strings.Join(examples, "; ")
}
