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

// answer is how an attempt to connect ended. A refusal, too, shows that packets get there and back.
type answer string

const (
	open    answer = "open"
	refused answer = "refused"
	silent  answer = "silent"
	// stalled is a connection that opens, and then carries no full-size packet.
	stalled answer = "stalled"
)

const (
	apiPort     = 6443
	kubeletPort = 10250
)

// podNetwork is the purpose of a path through flannel. Its replies are UDP flows of their own, which a firewall judges anew.
const podNetwork = "the pod network (8472/udp, or 51820/udp)"

func address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// path is one connection from a node to another.
type path struct {
	from, to string
	// purpose names the traffic as a firewall rule would.
	purpose string
	target  string
	answer  answer
	// failure says why a path has no answer.
	failure error
}

// pathsFrom leads to every server and to the next node in each account, so that the work grows no faster than the cluster.
// A node that was not reached is no target: its silence would say nothing of the network.
func (s *survey) pathsFrom(from string, reached []string) (paths []path) {
	at, seen := slices.Index(reached, from), map[string]bool{}
	for _, to := range slices.Concat(reached[at+1:], reached[:at]) {
		node := s.out.Nodes[to]
		if s.isServer(to) {
			paths = append(paths, path{from: from, to: to, purpose: "the API (6443/tcp)", target: address(node.PrivateIP, apiPort)})
		}
		if seen[node.Account] {
			continue
		}
		seen[node.Account] = true
		paths = append(paths, path{from: from, to: to, purpose: "the kubelet (10250/tcp)", target: address(node.PrivateIP, kubeletPort)})
		if s.hosts[from].hasOverlay() && s.hosts[to].hasOverlay() {
			paths = append(paths, path{from: from, to: to, purpose: podNetwork, target: address(s.hosts[to].overlayIP, kubeletPort)})
		}
	}
	return paths
}

func (s *survey) tryPaths(run runner) {
	reached := s.reached()
	s.paths = slices.Concat(checklist.Each(reached, func(from string) []path {
		paths, dial := s.pathsFrom(from, reached), []string{"dial"}
		if len(paths) == 0 {
			return nil
		}
		for _, p := range paths {
			dial = append(dial, p.target)
		}
		printed, err := run(from, hostScript+call(dial...))
		answers := parseHost(printed).listens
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

func (s *survey) judgePaths() (results checklist.List) {
	byLink, accounts := map[link][]path{}, map[string]int{}
	for _, p := range s.paths {
		l := link{s.out.Nodes[p.from].Account, s.out.Nodes[p.to].Account}
		byLink[l] = append(byLink[l], p)
	}
	for _, node := range s.out.Nodes {
		accounts[node.Account]++
	}
	for _, from := range sorted.Keys(accounts) {
		for _, to := range sorted.Keys(accounts) {
			if l := (link{from, to}); from != to || accounts[from] > 1 {
				results = append(results, s.judgeLink(l, byLink[l], byLink[link{to, from}]))
			}
		}
	}
	return results
}

// judgeLink tells a route from a security list. Lists are stateful, so one that is too tight stops one direction or
// some ports; without a route the replies are lost too, and nothing passes either way.
func (s *survey) judgeLink(l link, there, back []path) checklist.Result {
	result := checklist.Of("network", l.String())
	blocked := slices.DeleteFunc(slices.Clone(there), func(p path) bool { return p.answer != silent })
	narrow := slices.DeleteFunc(slices.Clone(there), func(p path) bool { return p.answer != stalled })
	untried := slices.IndexFunc(there, func(p path) bool { return p.answer == "" })
	passes := func(p path) bool { return p.answer == open || p.answer == refused || p.answer == stalled }
	isBlockedTCP := func(p path) bool { return p.answer == silent && p.purpose != podNetwork }
	isUnreached := func(name string) bool {
		account := s.out.Nodes[name].Account
		return s.hosts[name].err != nil && (account == l.from || account == l.to)
	}
	var targets []string
	for _, p := range blocked {
		targets = append(targets, p.to)
	}
	switch {
	case len(blocked) == 0 && len(narrow) > 0:
		return result.Fail("the network's MTU is below the nodes': small packets pass, and full-size ones are lost to "+describe(narrow), mtuRemedy)
	case len(blocked) == 0 && untried >= 0:
		// No other fault explains this, so to skip the check would be to pass it.
		p := there[untried]
		return result.Fail(fmt.Sprintf("the paths from %s could not be tried: %v", p.from, cmp.Or(p.failure, errors.New("it gave no answer"))),
			"Run `keelson verify` again.")
	case len(blocked) == 0 && (len(there) == 0 || slices.ContainsFunc(sorted.Keys(s.hosts), isUnreached)):
		return result.Skip("its nodes were not all reached")
	case len(blocked) == 0:
		return result.OK(fmt.Sprintf("connections tried: %d", len(there)))
	case l.from != l.to && l.from != "" && l.to != "" && !slices.ContainsFunc(slices.Concat(there, back), passes):
		return result.Fail("nothing passes between the accounts either way: the peering or a route has drifted",
			"`pulumi up --refresh` puts back the routes and security lists. If a peering gateway shows REVOKED, apply oci.peering.disconnected once. "+
				"In an account with a subnetId, the routes and the peering are yours to repair.")
	case !slices.ContainsFunc(there, isBlockedTCP) && slices.ContainsFunc(back, isBlockedTCP):
		return result.Skip("the pod network cannot be tried while the way back is blocked")
	case l.to == "":
		return result.Fail("a firewall blocks "+describe(blocked), s.blockedRemedy(targets))
	}
	return result.Fail("a security list or a host's firewall is too tight: it blocks "+describe(blocked), s.blockedRemedy(targets))
}

// describe gives one example for each kind of traffic.
func describe(paths []path) string {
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
