package config

import (
	"slices"

	"github.com/keelson/keelson/internal/sorted"
)

// This file checks what a stack uses in Oracle Cloud without having created it: subnets, addresses, volumes and nodes.

// AccountOf names the account in whose network a node is, or nothing. An existing node is in the one whose range holds its address.
func (o *OCI) AccountOf(n Node) string {
	switch {
	case o == nil:
	case n.Provider == ProviderOCI && n.OCI != nil:
		return n.OCI.Account
	case n.Provider == ProviderExisting:
		for _, name := range sorted.Keys(o.Accounts) {
			if account := o.Accounts[name]; account.hasSubnet && account.CIDR.Contains(n.Address.IP) {
				return name
			}
		}
	}
	return ""
}

// NodesInOCI returns the nodes in the Oracle Cloud accounts' networks, both created and existing ones.
func (cfg *Config) NodesInOCI() []Node {
	return slices.DeleteFunc(slices.Clone(cfg.Nodes), func(n Node) bool { return n.Provider != ProviderOCI && cfg.OCI.AccountOf(n) == "" })
}

// accountsWithSubnet returns the names of those that have a subnetId.
func (o *OCI) accountsWithSubnet() []string {
	return slices.DeleteFunc(sorted.Keys(o.Accounts), func(name string) bool { return !o.Accounts[name].hasSubnet })
}

// checkExistingPeering is for two accounts of which at least one has a subnetId.
func (o *OCI) checkExistingPeering(c *checker, section path) {
	for _, name := range sorted.Keys(o.Accounts) {
		account, at := o.Accounts[name], section.Key("accounts", name)
		if !account.hasSubnet {
			c.Fault(at.Key("subnetId"), "is missing, and %s has one; a peering needs a route in that subnet's table, which Keelson does not change; "+
				"create this account's network and the peering yourself, and give its subnetId", o.accountsWithSubnet()[0])
			return
		}
	}
	const reason = "has no effect on existing networks, which their owner has peered"
	c.refuse(section.Key("peering"), o.Peering != OCIPeering{}, reason)
	for _, name := range sorted.Keys(o.Accounts) {
		c.refuse(section.Key("accounts", name, "group"), o.Accounts[name].Group != nil, reason)
	}
}

// checkVolumeID reports whether a data disk names a volume, and so needs no size.
func (n *Node) checkVolumeID(c *checker, name string) bool {
	disk, at := n.DataDisks[name], n.at("dataDisks", name, "volumeId")
	if !c.Given(at, disk.VolumeID != "") || c.IsUnknown(n.at("dataDisks", name)) {
		return false
	}
	switch n.Provider {
	case ProviderOCI:
		c.checkOCID(at, disk.VolumeID, "volume")
		c.refuse(n.at("dataDisks", name, "size"), disk.Size != 0, "cannot be used beside volumeId, as Keelson never resizes that volume")
	case ProviderExisting:
		c.Fault(at, "%q cannot be attached to a machine that Keelson has not created; attach it yourself, and give its device instead", disk.VolumeID)
	default:
		c.Fault(at, "%q applies only with provider: oci; give a size instead", disk.VolumeID)
	}
	return true
}

// checkIDsUnique refuses an ID that two keys have.
func (o *OCI) checkIDsUnique(c *checker, nodes []Node) {
	users := map[string]string{}
	use := func(at path, id, user, remedy string) {
		if other, isUsed := users[id]; isUsed && id != "" {
			c.Fault(at, "%q is given to both %s and %s; %s", id, other, user, remedy)
		}
		users[id] = user
	}
	for _, name := range sorted.Keys(o.Accounts) {
		use(keyPath("oci", "accounts", name, "subnetId"), o.Accounts[name].SubnetID, "account "+name, "one subnet needs only one account")
	}
	for _, name := range sorted.Keys(o.LoadBalancers) {
		use(keyPath("oci", "loadBalancers", name, "publicIpId"), o.LoadBalancers[name].PublicIPID, "balancer "+name, "an address serves one balancer")
	}
	for _, n := range nodes {
		for _, name := range sorted.Keys(n.DataDisks) {
			use(n.at("dataDisks", name, "volumeId"), n.DataDisks[name].VolumeID, "disk "+name+" of "+n.Name,
				"give each disk its own, in a pool under members")
		}
	}
}

// checkExistingInOCI checks that each existing host is in an account's network, if any node is in Oracle Cloud.
func (cfg *Config) checkExistingInOCI(c *checker) {
	if cfg.OCI == nil || len(cfg.NodesInOCI()) == 0 {
		return
	}
	for _, name := range cfg.OCI.accountsWithSubnet() {
		if !cfg.OCI.Accounts[name].CIDR.IsValid() {
			return
		}
	}
	for _, n := range cfg.NodesOn(ProviderExisting) {
		account := cfg.OCI.AccountOf(n)
		if account == "" && n.Address.IP.IsValid() {
			c.Fault(n.at("address"), "%s is in the cidr of no account with a subnetId, and only machines in those networks reach the nodes in Oracle Cloud; "+
				"give its account the subnetId and cidr of that network, or use separate stacks", n.Address.IP)
		}
		hasWayIn := c.Given(n.at("publicAddress"), n.PublicAddress.IsValid()) || c.Given(n.at("ssh", "host"), n.SSH.Host != "") || cfg.SSH.Bastion != nil
		if account != "" && !hasWayIn {
			c.Warn(n.at("address"), "%s is private to account %s, and SSH goes there; unless you have a VPN into that network, give the node's publicAddress",
				n.Address.IP, account)
		}
	}
}
