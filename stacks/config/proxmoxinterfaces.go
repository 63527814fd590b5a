package config

import (
	"fmt"
	"net/netip"

	"github.com/keelson/keelson/internal/sorted"
)

// ProxmoxInterface is an additional network interface, as for storage traffic. It has no gateway, and K3s does not use it.
type ProxmoxInterface struct {
	// Bridge is the name of its bridge or VNet. Required.
	Bridge string `json:"bridge"`
	// VLAN is the VLAN tag. Default: untagged.
	VLAN int `json:"vlan"`
	// MTU is the interface's MTU, at most that of the bridge. Default: the bridge's, or 1500 for a VM on Proxmox VE 8.
	MTU int `json:"mtu"`
	// CIDR is the network's address range. Required.
	CIDR netip.Prefix `json:"cidr"`
	// Address is a static IPv4 address. In a pool, it goes up by one for each node. Required.
	Address netip.Addr `json:"address"`
	// Unfiltered exempts the interface from the firewall that network.firewallGroup turns on.
	Unfiltered bool `json:"unfiltered"`

	// Name is its name in the guest. MAC follows from that and from the node's own MAC, and so is as stable.
	Name string `json:"-"`
	MAC  MAC    `json:"-"`
}

// The plugin takes the addresses of eight interfaces.
const maxFurtherInterfaces = 7

// InterfaceList returns the guest's further interfaces, from eth1 on.
func (g *ProxmoxNode) InterfaceList() (list []ProxmoxInterface) {
	interfaces := g.interfaces()
	for _, name := range sorted.Keys(interfaces) {
		list = append(list, interfaces[name])
	}
	return list
}

func (g *ProxmoxNode) interfaces() map[string]ProxmoxInterface {
	if g == nil || g.Interfaces == nil {
		return nil
	}
	return *g.Interfaces
}

// countUpInterfaces gives the pool's i-th node its own addresses, unless its member entry does.
func (n *Node) countUpInterfaces(i int) {
	interfaces := n.Proxmox.interfaces()
	for name, card := range interfaces {
		if !n.overridden("proxmox", "interfaces", name, "address") {
			for range i {
				card.Address = card.Address.Next()
			}
		}
		interfaces[name] = card
	}
}

func (c *checker) checkLink(at func(key string) path, bridge string, vlan, mtu int) {
	c.require(at("bridge"), bridge != "", "name a bridge or VNet, such as vmbr0")
	c.checkProxmoxID(at("bridge"), bridge, "a bridge or VNet, such as vmbr0")
	if vlan != 0 {
		c.checkRange(at("vlan"), vlan, 1, 4094)
	}
	if mtu != 0 {
		c.checkRange(at("mtu"), mtu, 576, 65520)
	}
}

func (network ProxmoxNetwork) checkInterfaces(c *checker, n *Node) {
	interfaces := n.Proxmox.interfaces()
	if len(interfaces) > maxFurtherInterfaces {
		c.Fault(n.at("proxmox", "interfaces"), "%d interfaces are too many; list at most %d", len(interfaces), maxFurtherInterfaces)
	}
	if len(interfaces) > 0 && n.Address.DHCP {
		c.Fault(n.at("address"), `"dhcp" cannot be used with additional interfaces, as discovery takes the first address that any interface reports; `+
			"write a static address, or a reserved one with network.dhcp: true")
	}
	for slot, name := range sorted.Keys(interfaces) {
		card, at := interfaces[name], func(key string) path { return n.at("proxmox", "interfaces", name, key) }
		if next := fmt.Sprint("eth", slot+1); name != next {
			c.Fault(n.at("proxmox", "interfaces", name), "%q is not the guest's next interface; name them eth1, eth2 and so on without a gap, and this one %s", name, next)
		}
		c.checkLink(at, card.Bridge, card.VLAN, card.MTU)
		if card.Bridge == network.Bridge && card.VLAN == network.VLAN {
			c.Fault(at("bridge"), "%q is the network that eth0 is on; name another bridge or VLAN", card.Bridge)
		}
		if c.require(at("cidr"), card.CIDR.IsValid(), "give the range of the interface's network") {
			c.checkPrefixLength(at("cidr"), card.CIDR, 8, 30)
		}
		// The plugin cannot clear an address, so without one the interface would get the template's, or an earlier one.
		c.require(at("address"), card.Address.IsValid(), "give a static address, as DHCP could add a second default route")
		c.checkHostIn(at("address"), card.Address, card.CIDR, netip.Addr{})
		c.refuse(at("unfiltered"), card.Unfiltered && !c.Given(keyPath("proxmox", "network", "firewallGroup"), network.FirewallGroup != ""),
			"has no effect without network.firewallGroup")
		card.Name, card.MAC = name, stableMAC(string(n.MAC), name)
		interfaces[name] = card
	}
}

// checkInterfaceRanges refuses a network that would draw the cluster's traffic away from eth0, and an address that two guests have.
func (p *Proxmox) checkInterfaceRanges(c *checker, cfg *Config, guests []Node) {
	type place struct {
		bridge  string
		vlan    int
		address netip.Addr
	}
	owners := map[place]string{}
	for _, n := range guests {
		taken := append(cfg.clusterRanges(), p.ranges()...)
		for _, card := range n.Proxmox.InterfaceList() {
			at := n.at("proxmox", "interfaces", card.Name, "cidr")
			for _, other := range taken {
				if card.CIDR.Overlaps(other.prefix) && !c.IsUnknown(other.at) {
					c.Fault(at, "%s overlaps %s of %s; move one of them", card.CIDR, other.prefix, other.at)
				}
			}
			taken = append(taken, addressRange{at: at, prefix: card.CIDR})
			for _, peer := range cfg.Nodes {
				if card.CIDR.Contains(peer.Address.IP) {
					c.Fault(at, "%s holds %s, the address of %s, whose traffic would leave by %s; use another range", card.CIDR, peer.Address.IP, peer.Name, card.Name)
				}
			}

			its := place{card.Bridge, card.VLAN, card.Address}
			if owner, isTaken := owners[its]; isTaken && card.Address.IsValid() {
				c.Fault(n.at("proxmox", "interfaces", card.Name, "address"), "%s gets the address %s, which %s has too; give each node its own", n.Name, card.Address, owner)
			}
			owners[its] = n.Name
		}
	}
}
