package config

import (
	"encoding/binary"
	"net/netip"
	"net/url"
	"slices"

	"github.com/keelson/keelson/internal/sorted"
)

const useAPIHost = "use k3s.apiHost with a load balancer instead"

// checkVIP applies the rules that the file alone can decide. Each server later checks its real subnet and neighbours.
func (cfg *Config) checkVIP(c *checker) {
	at, vip := keyPath("k3s", "vip"), cfg.K3s.VIP
	if !vip.IsValid() {
		return
	}
	if len(cfg.NodesInOCI()) > 0 {
		c.Conflict(at, "%s cannot move between Oracle Cloud's instances, whose network carries no VRRP; remove it, and set kubernetesApi: true on a balancer", vip)
		return
	}
	if owner, isTaken := cfg.addressOwners()[vip]; isTaken {
		c.Conflict(at, "%s is %s; use a free address in the servers' subnet", vip, owner)
		return
	}
	for _, reserved := range cfg.clusterRanges() {
		if reserved.prefix.Contains(vip) && !c.IsUnknown(reserved.at) {
			c.Conflict(at, "%s is in %s of %s; use a free address in the servers' subnet", vip, reserved.prefix, reserved.at)
			return
		}
	}
	for _, server := range cfg.Servers() {
		if !cfg.checkVIPSubnet(c, at, server) {
			return
		}
	}
	cfg.checkVIPAllocation(c, at)
	cfg.checkVIPReachable(c, at)
}

// addressOwners maps each address in the file to a description of its use.
func (cfg *Config) addressOwners() map[netip.Addr]string {
	owners := map[netip.Addr]string{}
	claim := func(host, owner string) {
		if address, err := netip.ParseAddr(host); err == nil {
			owners[address] = owner
		}
	}
	claimURL := func(text, owner string) {
		if parsed, err := url.Parse(text); err == nil {
			claim(parsed.Hostname(), owner)
		}
	}
	for _, name := range sorted.Keys(cfg.Pools) {
		pool := cfg.Pools[name]
		if address := pool.Address.IP; address.IsValid() && pool.Count != nil {
			for range min(*pool.Count, MaxNodes) {
				owners[address], address = "among the addresses of the pool "+name, address.Next()
			}
		}
	}
	for _, n := range cfg.Machines() {
		claim(n.SSH.Host, "where "+n.Name+" is reached by SSH")
		owners[n.PublicAddress] = "the public address of " + n.Name
		if !n.Address.NetBox {
			owners[n.Address.IP] = "the address of " + n.Name
		}
		if proxy := cfg.HostOf(n).Proxy; proxy != nil {
			claimURL(proxy.URL, "the address of the proxy")
		}
	}
	if cfg.SSH.Bastion != nil {
		claim(cfg.SSH.Bastion.Host, "the address of the bastion")
	}
	claimNetwork := func(gateway netip.Addr, nameServers []netip.Addr) {
		for _, address := range nameServers {
			owners[address] = "the address of a name server"
		}
		owners[gateway] = "the network's gateway"
	}
	if section := cfg.Proxmox; section != nil {
		claimURL(section.Endpoint, "the address of the Proxmox host")
		claimNetwork(section.Network.Gateway, section.Network.DNS)
		if section.SSH != nil {
			for _, host := range section.SSH.Hosts {
				claim(host.Address, "the address of the Proxmox host")
			}
		}
	}
	if cfg.NetBox != nil {
		claimURL(cfg.NetBox.URL, "the address of NetBox")
	}
	if section := cfg.Libvirt; section != nil {
		claimURL(section.URI, "the address of the hypervisor")
		claimNetwork(section.Network.Gateway, section.Network.DNS)
		if section.Network.IsOwn() && section.Network.CIDR.IsValid() {
			claimNetwork(section.Network.CIDR.Addr().Next(), nil)
		}
	}
	return owners
}

// subnetOf returns the node's subnet, or a zero prefix if the file does not give it.
func (cfg *Config) subnetOf(n Node) netip.Prefix {
	switch {
	case n.Provider == ProviderProxmox && cfg.Proxmox != nil:
		return cfg.Proxmox.Network.CIDR
	case n.Provider == ProviderLibvirt && cfg.Libvirt != nil:
		return cfg.Libvirt.Network.CIDR
	}
	return netip.Prefix{}
}

// checkVIPSubnet reports whether the address may be in the server's subnet.
func (cfg *Config) checkVIPSubnet(c *checker, at path, server Node) bool {
	const widestSubnet = 8
	vip, subnet := cfg.K3s.VIP, cfg.subnetOf(server)
	switch address := server.Address.IP; {
	case subnet.IsValid() && !subnet.Contains(vip):
		c.Conflict(at, "%s is outside %s, the subnet of the server %s; all servers and the address must share one, or else %s", vip, subnet, server.Name, useAPIHost)
	case subnet.IsValid() && (vip == subnet.Addr() || !subnet.Contains(vip.Next())):
		c.checkHostIn(at, vip, subnet, netip.Addr{})
	case address.IsValid() && !netip.PrefixFrom(address, widestSubnet).Contains(vip):
		c.Conflict(at, "%s cannot be in the subnet of the server %s at %s; all servers and the address must share one, or else %s", vip, server.Name, address, useAPIHost)
	default:
		return true
	}
	return false
}

// checkVIPAllocation refuses an address near the start of a libvirt network that Keelson creates, where nodes get their addresses.
func (cfg *Config) checkVIPAllocation(c *checker, at path) {
	nodes := cfg.NodesOn(ProviderLibvirt)
	isNumbered := slices.ContainsFunc(nodes, func(n Node) bool { return !n.Address.IP.IsValid() })
	if cfg.Libvirt == nil || !cfg.Libvirt.Network.IsOwn() || !isNumbered || !cfg.Libvirt.Network.CIDR.Contains(cfg.K3s.VIP) {
		return
	}
	number := func(address netip.Addr) int64 { return int64(binary.BigEndian.Uint32(address.AsSlice())) }
	// A node that leaves keeps its address while the one that replaces it gets the next.
	if network := cfg.Libvirt.Network.CIDR; number(cfg.K3s.VIP)-number(network.Addr()) <= int64(1+2*len(nodes)) {
		c.Conflict(at, "%s may go to a node, as those without an address are numbered from the start of %s; use one near its end", cfg.K3s.VIP, network)
	}
}

// checkVIPReachable warns if the kubeconfig would name the virtual IP although Pulumi seems to run outside the servers' network.
func (cfg *Config) checkVIPReachable(c *checker, at path) {
	if c.Given(keyPath("k3s", "proxyUrl"), cfg.K3s.ProxyURL != "") || c.Given(keyPath("k3s", "apiHost"), cfg.K3s.APIHost != "") {
		return
	}
	for _, server := range cfg.Servers() {
		if server.PublicAddress.IsValid() {
			c.Warn(at, "%s goes into the kubeconfig, but %s is reached at %s; without a route to the servers' subnet, set k3s.apiHost or k3s.proxyUrl",
				cfg.K3s.VIP, server.Name, server.PublicAddress)
			return
		}
	}
}
