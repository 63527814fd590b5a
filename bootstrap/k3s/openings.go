package k3s

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/remote"
)

// This file says what a closed host firewall must let through, and from whom.

const (
	etcdClientPort = 2379
	etcdPeerPort   = 2380
	registryPort   = 5001
	apiServerPort  = 6443
	vxlanPort      = 8472
	kubeletPort    = 10250
	wireGuardPort  = 51820
)

// traffic describes the node-to-node traffic that depends on the cluster's settings.
type traffic struct {
	// backend is flannel's.
	backend string
	// registry is K3s's embedded registry mirror, and vrrp the virtual IP's election.
	registry, vrrp bool
}

func (p *plan) traffic() traffic {
	return traffic{
		backend: settingText(p.lead.Settings["flannel-backend"], "vxlan"),
		registry: slices.ContainsFunc(p.servers, func(n *nodePlan) bool {
			return settingText(n.Settings["embedded-registry"], "false") == "true"
		}),
		// VRRP stays open for a former virtual IP too: that is released only after the firewalls are closed, and must keep a single holder until then.
		vrrp: slices.ContainsFunc(p.servers, p.hasVIPPart),
	}
}

// overlayPorts are the pod network's, all UDP.
func (t traffic) overlayPorts() []int {
	switch t.backend {
	case "host-gw":
		return nil
	case "wireguard-native":
		return []int{wireGuardPort}
	case "none":
		// The plugin is not known. Earlier releases have opened these, which Cilium's VXLAN and Calico's WireGuard use.
		return []int{vxlanPort, wireGuardPort}
	}
	return []int{vxlanPort}
}

// sender is where a node's packets come from.
type sender struct {
	name   string
	server bool
	from   []netip.Prefix
	// fromSubnet stands for an address that is not known yet, and is in no known network.
	fromSubnet bool
}

// senderAt leaves out what is no IPv4 address, such as one that a preview does not know.
func senderAt(name string, server bool, addresses ...string) sender {
	s := sender{name: name, server: server}
	for _, text := range addresses {
		if address, err := netip.ParseAddr(strings.TrimSpace(text)); err == nil && address.Is4() {
			s.from = append(s.from, netip.PrefixFrom(address, address.BitLen()))
		}
	}
	return s
}

// sender has the node's external addresses too: with flannel-external-ip, the pod network uses those.
func (n Node) sender(address string) sender {
	external := strings.Split(settingText(n.Settings["node-external-ip"], ""), ",")
	return senderAt(n.Name, n.Server, append(external, address)...)
}

// sender allows for a move that has failed halfway, after which the node may be at either address.
func (n *storedNode) sender() sender {
	addresses := []string{n.address()}
	for _, step := range []*remote.Stored{n.prepare, n.apply} {
		if step != nil {
			addresses = append(addresses, step.Values["PRIVATE_IP"])
		}
	}
	return senderAt(n.name, n.isServer(), addresses...)
}

// sendersDuringUpdate returns every address that a node may have during the update: its old one and its new one.
// It cannot wait for the machines, because a machine may be created only after a node that needs the openings has changed.
// So it uses the providers' whole networks for an address that is not allocated yet.
func (p *plan) sendersDuringUpdate() (senders []sender) {
	for _, n := range p.nodes() {
		address := literal(n.PrivateIP)
		s := n.sender(address)
		if mayMove := !n.stored.hasJoined() || n.rebuilt || n.drain.stop; address == "" && mayMove {
			s.from, s.fromSubnet = append(s.from, p.args.Networks...), len(p.args.Networks) == 0
		}
		senders = append(senders, s)
	}
	for _, stored := range p.state.nodes {
		senders = append(senders, stored.sender())
	}
	return senders
}

// openings returns what the firewall of one node must let through from the others and from pods.
func (p *plan) openings(name string, server bool, senders []sender) host.Openings {
	t := p.traffic()
	nodes := host.Opening{TCP: []int{kubeletPort}, UDP: t.overlayPorts()}
	servers := host.Opening{}
	if server {
		servers.TCP, servers.VRRP = []int{etcdClientPort, etcdPeerPort}, t.vrrp
	}
	// The registry mirror serves its images on the API's port, also on an agent.
	if server || t.registry {
		nodes.TCP = append(nodes.TCP, apiServerPort)
	}
	if t.registry {
		nodes.TCP = append(nodes.TCP, registryPort)
	}
	for _, s := range senders {
		if s.name == name {
			continue
		}
		nodes.From, nodes.FromSubnet = append(nodes.From, s.from...), nodes.FromSubnet || s.fromSubnet
		if s.server {
			servers.From, servers.FromSubnet = append(servers.From, s.from...), servers.FromSubnet || s.fromSubnet
		}
	}
	return host.Openings{
		nodes, servers,
		{From: []netip.Prefix{p.args.PodCIDR, p.args.ServiceCIDR}, All: true},
		{From: []netip.Prefix{p.args.PodCIDR}, Forward: true},
	}
}

// openingsOf adds the API's opening for a server's operators.
func (p *plan) openingsOf(n *nodePlan, senders []sender) host.Openings {
	openings := p.openings(n.Name, n.Server, senders)
	if !n.Server {
		return openings
	}
	admins := n.AdminCIDRs
	if len(admins) == 0 {
		admins = []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0)}
	}
	return append(openings, host.Opening{From: admins, TCP: []int{apiServerPort}})
}

// openingsRecord is the firewalls' part of the rollout record. It has an epoch of its own, so that other edits run no firewall step.
type openingsRecord struct {
	Fingerprint string `json:"fingerprint"`
	Epoch       string `json:"epoch"`
	// Leaving holds the nodes with a closed firewall that were being removed when the epoch began.
	Leaving []string `json:"leaving,omitempty"`
}

func (p *plan) recordOpenings() openingsRecord {
	entries := map[string]string{}
	for _, n := range p.nodes() {
		entries[n.Name] = fmt.Sprint(n.Server, n.sender(literal(n.PrivateIP)).from, n.AdminCIDRs)
		if literal(n.PrivateIP) == "" {
			entries[n.Name] += fmt.Sprint(n.Generation, n.shape(), n.Keys)
		}
	}
	old, wanted := p.state.record.Openings, fingerprint(fmt.Sprint(entries, p.traffic()))
	if old.Fingerprint == wanted {
		return old
	}
	record := openingsRecord{Fingerprint: wanted, Epoch: fingerprint(old.Epoch + wanted)}
	for _, stored := range p.leaving {
		// An existing host without an uninstaller was offline, and nothing is run there.
		if stored.hasClosedFirewall() && (stored.uninstaller() != "" || !stored.isExistingHost()) {
			record.Leaving = append(record.Leaving, stored.name)
		}
	}
	return record
}

func (n *storedNode) hasClosedFirewall() bool {
	return n != nil && n.firewall != nil && n.firewall.Results["closed"] == "true"
}
