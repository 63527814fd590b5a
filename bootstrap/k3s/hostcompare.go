package k3s

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/internal/sorted"
)

// This file compares new hosts with each other, and with those that have joined. Any difference may be harmless, so it only warns.

type peerHost struct {
	name    string
	address netip.Addr
	hostKey string
	host.Identity
	// isStale says that the identity is from the host's own preflight, in an earlier update.
	isStale bool
}

func (i inspection) asPeer() peerHost {
	return peerHost{name: i.node.Name, address: i.address, hostKey: i.results["host-key"], Identity: i.Identity}
}

func (h peerHost) label() string {
	if h.isStale {
		return h.name + " (when it joined)"
	}
	return h.name
}

// compareHosts reports only differences that involve a joining host.
func (p *plan) compareHosts(joining, old []peerHost) []string {
	all := slices.Concat(joining, old)
	warnings := compareMTUs(joining, all)
	for _, names := range sharing(joining, all, func(h peerHost) string { return h.MachineID }) {
		warnings = append(warnings, names+" have the same /etc/machine-id, as clones do. DHCP may give them one address, and their virtual interfaces one MAC. "+
			"On all but one, empty that file and /var/lib/dbus/machine-id, and reboot.")
	}
	for _, names := range sharing(joining, all, func(h peerHost) string { return h.hostKey }) {
		warnings = append(warnings, names+" have the same SSH host key, as clones do, so each could pass for another. "+
			"On all but one, make new keys and raise the node's generation.")
	}
	return append(warnings, p.compareNetworks(joining, all)...)
}

// sharing names each group of hosts, with a new one among them, that have the same value.
func sharing(joining, all []peerHost, value func(peerHost) string) (groups []string) {
	byValue := map[string][]string{}
	for _, h := range all {
		byValue[value(h)] = append(byValue[value(h)], h.label())
	}
	delete(byValue, "")
	for _, h := range joining {
		if names := byValue[value(h)]; len(names) > 1 {
			groups = append(groups, someNames(names))
			delete(byValue, value(h))
		}
	}
	return groups
}

func compareMTUs(joining, all []peerHost) []string {
	byMTU := map[int][]string{}
	for _, h := range all {
		byMTU[h.MTU] = append(byMTU[h.MTU], h.label())
	}
	delete(byMTU, 0)
	if len(byMTU) < 2 || !slices.ContainsFunc(joining, func(h peerHost) bool { return h.MTU != 0 }) {
		return nil
	}
	var groups []string
	for _, mtu := range slices.Sorted(maps.Keys(byMTU)) {
		groups = append(groups, fmt.Sprintf("%d on %s", mtu, someNames(byMTU[mtu])))
	}
	return []string{"the nodes' interfaces have unequal MTUs, so large packets between pods can be lost: " + strings.Join(groups, "; ") +
		". Give them one MTU that the network between them carries."}
}

func (p *plan) compareNetworks(joining, all []peerHost) []string {
	var warnings warningList
	needsOneSubnet := p.flannelBackend() == "host-gw"
	for index, h := range all {
		own, isKnown := h.Find(h.address)
		if !isKnown {
			continue
		}
		others := all
		if index >= len(joining) {
			others = joining
		}
		var outside []string
		hidden := map[string][]string{}
		for _, other := range others {
			if other.name == h.name || !other.address.IsValid() {
				continue
			}
			if !own.Contains(other.address) {
				outside = append(outside, other.name)
			}
			if network, isHidden := h.hides(own, other.address); isHidden {
				hidden[network] = append(hidden[network], other.name)
			}
		}
		for _, network := range sorted.Keys(hidden) {
			warnings.add(h.label(), fmt.Sprintf("Its network %s covers the address of %s, so that traffic leaves by that interface and not by %s. "+
				"Unless it leads there, move that network.", network, someNames(hidden[network]), own.Interface))
		}
		if needsOneSubnet && len(outside) > 0 && index < len(joining) {
			warnings.add(h.name, fmt.Sprintf("Its subnet %s does not hold %s, and flannel's host-gw needs all nodes on one link. Use vxlan.",
				own.Masked(), someNames(outside)))
		}
	}
	return warnings.lines()
}

// hides returns a network on another interface, such as Docker's bridge, that takes the traffic for an address.
func (h peerHost) hides(own host.Address, address netip.Addr) (string, bool) {
	for _, other := range h.Addresses {
		isCloser := !own.Contains(address) || other.Bits() > own.Bits()
		if other.Interface != own.Interface && other.Contains(address) && isCloser {
			return fmt.Sprintf("%s on %s", other.Masked(), other.Interface), true
		}
	}
	return "", false
}
