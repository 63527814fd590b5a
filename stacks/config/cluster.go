package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// maxServers is where etcd's own guidance ends: more members only slow it down.
const maxServers = 7

// checkCluster applies the rules that involve several nodes.
func (cfg *Config) checkCluster(c *checker) {
	cfg.checkServers(c)
	cfg.checkSharedSettings(c)
	cfg.checkSettingScopes(c)
	cfg.checkDuplicates(c)
	cfg.checkNodeAddresses(c)
	cfg.checkHosts(c)
	cfg.checkMix(c)
	cfg.checkAPIReachable(c)
	cfg.checkVIP(c)
	cfg.checkAdoption(c)
	for _, section := range cfg.sortedSections() {
		section.checkFleet(c, cfg)
	}

	if room := 1 << (24 - cfg.K3s.PodCIDR.Bits()); len(cfg.Nodes) > room {
		c.Warn(keyPath("k3s", "podCidr"), "%s has a /24 for only %d of the %d nodes, and the rest will not run pods; use a wider range",
			cfg.K3s.PodCIDR, room, len(cfg.Nodes))
	}
}

func (cfg *Config) checkServers(c *checker) {
	if slices.ContainsFunc(cfg.Nodes, func(n Node) bool { return c.IsUnknown(n.at("role")) || c.IsUnknown(n.at("count")) }) {
		return
	}
	servers := cfg.Servers()
	if len(servers) == 0 {
		c.Conflict("nodes", "no node is a server; give one role: server")
		return
	}
	if !slices.ContainsFunc(servers, func(n Node) bool { return !n.Offline }) {
		c.Fault(servers[0].at("offline"), "is true, and so every server is offline; remove that key; "+
			"to rebuild from a snapshot, raise generation and set k3s.restore")
	}
	at := path("nodes")
	if last := servers[len(servers)-1]; last.pool != keyPath("nodes", last.Name) {
		at = last.pool.Key("count")
	}
	switch count := len(servers); {
	case count > maxServers:
		c.Conflict(at, "%d servers are too many for etcd; use a count of at most %d and make the rest agents", count, maxServers)
	case count%2 == 0:
		c.Conflict(at, "%d servers survive no more failures than %d, and etcd needs a majority; use an odd count, such as %[2]d or %d",
			count, count-1, count+1)
	}
}

func (cfg *Config) checkDuplicates(c *checker) {
	owners := map[string]string{}
	claim := func(n *Node, at path, what, value string) {
		if owner, taken := owners[what+" "+value]; taken {
			c.Fault(at, "%s gets the %s %s, which %s has too; give each node its own", n.Name, what, value, owner)
		}
		owners[what+" "+value] = n.Name
	}
	machines := cfg.Machines()
	for i := range machines {
		n := &machines[i]
		if i > 0 && machines[i-1].Name == n.Name {
			c.Conflict(n.pool, "makes a node called %q, and so does %s; rename one", n.Name, machines[i-1].pool)
			continue
		}
		if n.Address.IP.IsValid() {
			claim(n, n.at("address"), "address", n.Address.IP.String())
		}
		if n.MAC != "" {
			claim(n, n.at("mac"), "MAC", string(n.MAC))
		}
		if n.Proxmox != nil && n.Proxmox.VMID != nil {
			claim(n, n.at("proxmox", "vmId"), "vmId", strconv.Itoa(*n.Proxmox.VMID))
		}
		// Several machines may stand behind one public address, each on a port of its own.
		switch {
		case n.SSH.Port == nil:
		case n.SSH.Host != "":
			claim(n, n.at("ssh", "host"), "SSH endpoint", fmt.Sprintf("%s:%d", n.SSH.Host, *n.SSH.Port))
		case n.PublicAddress.IsValid():
			claim(n, n.at("publicAddress"), "SSH endpoint", fmt.Sprintf("%s:%d", n.PublicAddress, *n.SSH.Port))
		}
	}
}

// checkMix refuses nodes that could not reach each other's private addresses.
func (cfg *Config) checkMix(c *checker) {
	var used []string
	for _, n := range cfg.Nodes {
		if n.Provider != "" && !slices.Contains(used, string(n.Provider)) {
			used = append(used, string(n.Provider))
		}
	}
	if len(used) < 2 {
		return
	}
	slices.Sort(used)
	mix := strings.Join(used, " and ")
	if slices.Contains(used, string(ProviderOCI)) {
		// Existing nodes may be in an account's network, which the section checks.
		if len(used) > 2 || used[0] != string(ProviderExisting) {
			c.Conflict("nodes", "mixes %s, but only Oracle's own machines reach the private addresses there; use separate stacks", mix)
		}
		return
	}
	if slices.Contains(used, string(ProviderLibvirt)) {
		cfg.checkLibvirtInMix(c, mix)
	}
	cfg.checkExistingInMix(c)
}

func (cfg *Config) checkLibvirtInMix(c *checker, mix string) {
	at := keyPath("libvirt", "network")
	if cfg.Libvirt == nil || c.IsUnknown(at.Key("bridge")) || c.IsUnknown(at.Key("name")) {
		return
	}
	network := cfg.Libvirt.Network
	switch {
	case network.IsOwn() || network.Name == "default":
		c.Conflict("nodes", "mixes %s, but no other machine reaches libvirt guests behind NAT; set libvirt.network.bridge", mix)
	case network.Name != "":
		c.Warn(at.Key("name"), "the other providers' nodes reach guests on %q only if it is routed or bridged; behind NAT they cannot join", network.Name)
	}
	if cfg.Proxmox != nil && cfg.Proxmox.Network.FirewallGroup != "" &&
		slices.ContainsFunc(cfg.NodesOn(ProviderLibvirt), func(n Node) bool { return !n.Address.IP.IsValid() }) {
		c.require(at.Key("cidr"), network.CIDR.IsValid(), "the Proxmox guests' firewall lets libvirt guests without a fixed address in by their range")
	}
}

// checkExistingInMix warns of existing hosts that seem to be at another site than the guests. The file does not show routes or VPNs.
func (cfg *Config) checkExistingInMix(c *checker) {
	var lans []netip.Prefix
	if cfg.Proxmox != nil {
		lans = append(lans, cfg.Proxmox.Network.CIDR)
	}
	if cfg.Libvirt != nil {
		lans = append(lans, cfg.Libvirt.Network.CIDR)
	}
	guestsArePrivate := slices.ContainsFunc(lans, func(lan netip.Prefix) bool { return lan.Addr().IsPrivate() })
	for _, n := range cfg.NodesOn(ProviderExisting) {
		address := n.Address.IP
		isElsewhere := address.IsValid() && !slices.ContainsFunc(lans, func(lan netip.Prefix) bool { return lan.Contains(address) })
		if guestsArePrivate && isElsewhere && (n.PublicAddress.IsValid() || !address.IsPrivate()) {
			c.Warn(n.at("address"), "%s seems to be at another site than the guests; they must reach each other's addresses without NAT, "+
				"by a route or a VPN, or pods there cannot talk to the others", address)
		}
	}
}

// checkAPIReachable refuses add-ons and Argo CD if Pulumi's Kubernetes provider, which cannot tunnel through SSH, cannot reach the API.
func (cfg *Config) checkAPIReachable(c *checker) {
	hasRoute := c.Given(keyPath("k3s", "proxyUrl"), cfg.K3s.ProxyURL != "") || c.Given(keyPath("k3s", "apiHost"), cfg.K3s.APIHost != "")
	if cfg.apiUser() == "" || hasRoute {
		return
	}
	const remedy = "set k3s.proxyUrl (such as socks5://127.0.0.1:1080, with `ssh -D 1080`), or k3s.apiHost to an address that you reach"
	for _, n := range cfg.Servers() {
		switch {
		case n.Provider == ProviderLibvirt && cfg.Libvirt != nil && cfg.Libvirt.IsRemote() && cfg.Libvirt.Network.IsOwn():
			c.Conflict(cfg.apiUser(), "needs the Kubernetes API, which is behind the NAT of a remote hypervisor; %s", remedy)
		case cfg.SSH.Bastion != nil && n.Provider != ProviderOCI && (!n.PublicAddress.IsValid() || cfg.K3s.VIP.IsValid()):
			c.Conflict(cfg.apiUser(), "needs the Kubernetes API, which cannot be reached through ssh.bastion; %s", remedy)
		}
	}
}
