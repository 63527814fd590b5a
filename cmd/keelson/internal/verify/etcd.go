package verify

import (
	"slices"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
)

// memberState is healthy, unhealthy or learner. It is empty for an address that is not a member.
type memberState string

const (
	healthyMember memberState = "healthy"
	learner       memberState = "learner"
)

// checkMembers uses the member list of the first server that is part of a quorum; all such servers have the same list.
func (o *observations) checkMembers() (results checklist.List) {
	asked := o.reachedServers()
	at := slices.IndexFunc(asked, func(name string) bool { return len(o.hosts[name].members) > 0 })
	if len(asked) == 0 {
		return checklist.List{checklist.Of("etcd", "members").Skip("no server was reached")}
	}
	if at < 0 {
		return checklist.List{checklist.Of("etcd", "members").Fail("no server that was reached is part of a quorum",
			"See `journalctl -u k3s` on the servers, and bring a majority of them back. If those are lost, raise their generation and set k3s.restore.")}
	}
	members, listed := o.hosts[asked[at]].members, map[string]bool{}
	for _, name := range sorted.Keys(o.out.Nodes) {
		if address := o.out.Nodes[name].PrivateIP; o.isServer(name) {
			listed[address] = true
			results = append(results, o.checkMember(name, members[address]))
		}
	}
	for _, address := range sorted.Keys(members) {
		if !listed[address] {
			results = append(results, o.checkUnlistedMember(address, members[address]))
		}
	}
	return results
}

func (o *observations) checkMember(name string, state memberState) checklist.Result {
	result := checklist.Of("etcd", name)
	const inspectRemedy = "See `journalctl -u k3s` there, and whether 2379/tcp and 2380/tcp pass between the servers. "
	switch state {
	case healthyMember:
		return result.OK("is a healthy voter")
	case learner:
		return result.Fail("is a learner, which has not caught up and does not vote", inspectRemedy+o.rebuildRemedy(name))
	case "":
		return result.Fail("is not a member", o.withOfflineHint(name, "Change the node's host.reapply and run `pulumi up`, which makes it join again."))
	}
	return result.Fail("is a member, but not healthy, so etcd tolerates one failure fewer", inspectRemedy+o.rebuildRemedy(name))
}

func (o *observations) checkUnlistedMember(address string, state memberState) checklist.Result {
	result := checklist.Of("etcd", address)
	for _, name := range sorted.Keys(o.api.nodes) {
		node := o.api.nodes[name]
		if !slices.Contains(node.internalIPs(), address) || node.Metadata.Labels[installationLabel] != "" {
			continue
		}
		const remedy = "Run `kubectl delete node NAME`, which removes it from etcd, and then stop K3s on that machine; or list it with `adopt: true`."
		switch {
		case !o.isUnmanaged(node):
			return result.Fail("is the member of "+name+", which is not in the stack", remedy)
		case state != healthyMember:
			return result.Fail("is the member of the unlisted server "+name+", and is not a healthy voter", "Repair K3s there. "+remedy)
		}
		return result.OK("is the member of " + name + ", which is not listed and is left alone")
	}
	return result.Fail("is a member but not a server of the stack, and counts towards the quorum",
		"Stop K3s at that address, if it runs. Then change host.reapply and run `pulumi up`, which removes the member.")
}
