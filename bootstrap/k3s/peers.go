package k3s

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/sorted"
)

// peer is a server that holds the cluster's data, and so can run steps on behalf of another node.
// Until its own steps are registered, it is described from the state: its machine's outputs resolve only when the rollout reaches it.
type peer struct {
	name    string
	address pulumi.StringInput
	// host is nil for a server that is offline or not the stack's, or whose login is not stored.
	host    *remote.Host
	answers bool
	// stays says that it is listed and keeps its data.
	stays bool
}

func storedPeers(p *plan) (peers []peer) {
	if p.restoring {
		return nil
	}
	add := func(stored *storedNode, stays, offline bool) {
		if !p.state.holdsData(stored) {
			return
		}
		server := peer{name: stored.name, address: pulumi.String(stored.address()), stays: stays}
		if step := stored.onHost(); step != nil && !offline {
			server.host = new(step.Login.AsHost())
			server.answers = p.answers(stored)
		}
		peers = append(peers, server)
	}
	for _, n := range p.servers {
		add(n.stored, !n.rebuilt && !n.drain.leave, n.Offline)
	}
	for _, stored := range p.leaving {
		if !p.isUnmanaged(stored.name) {
			add(stored, false, false)
		}
	}
	foreign := p.foreignServers()
	for _, name := range sorted.Keys(foreign) {
		peers = append(peers, peer{name: name, address: pulumi.String(foreign[name]), stays: true})
	}
	return peers
}

// serverHost returns the host of a server whose steps are done, and so is running.
func (b *builder) serverHost(n *nodePlan) remote.Host {
	host := b.steps[n.Name].host
	host.Patience = 0
	return host
}

// addPeer notes that a server's steps are registered. Steps go to the latest, which spreads them over the servers.
func (b *builder) addPeer(n *nodePlan) {
	server := peer{name: n.Name, address: n.PrivateIP, host: new(b.serverHost(n)), stays: true}
	server.answers = n.changes || b.plan.facts.unreachable[n.Name] == nil
	b.peers = append([]peer{server}, b.otherPeers(n)...)
}

func (b *builder) otherPeers(n *nodePlan) []peer {
	return slices.DeleteFunc(slices.Clone(b.peers), func(p peer) bool {
		return p.name == n.Name || slices.Contains(n.formerNames(), p.name)
	})
}

// peerServer returns a server to run a step on behalf of the node. If none answers it returns any, whose step then fails with the cause.
func (b *builder) peerServer(n *nodePlan) (server peer, exists bool) {
	for _, p := range b.otherPeers(n) {
		if p.answers {
			return p, true
		}
		if p.host != nil && !exists {
			server, exists = p, true
		}
	}
	return server, exists
}

// apis returns the addresses at which the API may answer, the likeliest first.
func (b *builder) apis() pulumi.StringArray {
	var likely, others pulumi.StringArray
	for _, p := range b.peers {
		if p.answers {
			likely = append(likely, p.address)
		} else if p.host != nil {
			others = append(others, p.address)
		}
	}
	return append(likely, others...)
}

// staying returns the addresses of the other servers that must not be taken out of etcd to make room for this one.
func (b *builder) staying(n *nodePlan) (addresses pulumi.StringArray) {
	for _, p := range b.otherPeers(n) {
		if p.stays {
			addresses = append(addresses, p.address)
		}
	}
	return addresses
}
