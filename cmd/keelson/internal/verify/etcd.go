package verify

import (
	"slices"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

// memberState is how one of etcd's members stands.
type memberState string

const (
	healthyMember memberState = "healthy"
	learner       memberState = "learner"
)

// judgeMembers goes by the first server that is part of a quorum, as all of those have one list.
func (s *survey) judgeMembers() (results checklist.List) {
	asked := slices.DeleteFunc(s.reached(), func(name string) bool { return !s.isServer(name) })
	at := slices.IndexFunc(asked, func(name string) bool { return len(s.hosts[name].members) > 0 })
	if len(asked) == 0 {
		return checklist.List{checklist.Of("etcd", "members").Skip("no server was reached")}
	} else if at < 0 {
		return checklist.List{checklist.Of("etcd", "members").Fail("no server that was reached is part of a quorum",
			"See `journalctl -u k3s` on the servers, and bring a majority of them back. If those are lost, raise their generation and set k3s.restore.")}
	}
	members, listed := s.hosts[asked[at]].members, map[string]bool{}
	for _, name := range sorted.Keys(s.out.Nodes) {
		if address := s.out.Nodes[name].PrivateIP; s.isServer(name) {
			listed[address] = true
			results = append(results, s.judgeMember(name, members[address]))
		}
	}
	for _, address := range sorted.Keys(members) {
		if !listed[address] {
			results = append(results, s.judgeUnlistedMember(address, members[address]))
		}
	}
	return results
}

func (s *survey) judgeMember(name string, state memberState) checklist.Result {
	result := checklist.Of("etcd", name)
	const look = "See `journalctl -u k3s` there, and whether 2379/tcp and 2380/tcp pass between the servers. "
	switch state {
	case healthyMember:
		return result.OK("is a healthy voter")
	case learner:
		return result.Fail("is a learner, which has not caught up and does not vote", look+s.rebuild(name))
	case "":
		return result.Fail("is no member", s.throughUpdate(name, "Change the node's host.reapply and run `pulumi up`, which has it join again."))
	}
	return result.Fail("is a member, but not healthy, so the quorum has less to spare", look+s.rebuild(name))
}

func (s *survey) judgeUnlistedMember(address string, state memberState) checklist.Result {
	result := checklist.Of("etcd", address)
	for _, name := range sorted.Keys(s.api.nodes) {
		node := s.api.nodes[name]
		if !slices.Contains(node.internalIPs(), address) || node.Metadata.Labels[lifeLabel] != "" {
			continue
		}
		const remedy = "Run `kubectl delete node NAME`, which takes it out of etcd, and then stop K3s on that machine; or list it with `adopt: true`."
		switch {
		case !s.isLeftAlone(node):
			return result.Fail("is the member of "+name+", which is not in the stack", remedy)
		case state != healthyMember:
			return result.Fail("is the member of the unlisted server "+name+", and no healthy voter", "Repair K3s there. "+remedy)
		}
		return result.OK("is the member of " + name + ", which is not listed and is left alone")
	}
	return result.Fail("is a member that is no server of the stack, and counts towards the quorum",
		"Stop K3s at that address, if it runs. Then change host.reapply and run `pulumi up`, which removes the member.")
}
