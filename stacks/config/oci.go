package config

import "net/netip"

// OCI describes Oracle Cloud accounts and their load balancers.
type OCI struct {
	// Region holds all accounts' networks. Required.
	Region string `json:"region"`
	// AdminCIDRs may reach SSH and the Kubernetes API. Required.
	AdminCIDRs []netip.Prefix `json:"adminCidrs"`
	// Accounts are the tenancies, by a name of your choice.
	Accounts map[string]OCIAccount `json:"accounts"`
	// LoadBalancers pass TCP from a reserved address to the nodes.
	LoadBalancers map[string]OCILoadBalancer `json:"loadBalancers"`
}

// OCIAccount is one tenancy.
type OCIAccount struct {
	// Profile names a section of ~/.oci/config.
	Profile string `json:"profile"`
	// TenancyID is the tenancy's OCID. Required.
	TenancyID string `json:"tenancyId"`
	// CIDR is the range of the account's network. Required.
	CIDR netip.Prefix `json:"cidr"`
	// Group is the IAM group that may peer with the other account.
	Group *OCIGroup `json:"group"`
}

// OCIGroup is an IAM group.
type OCIGroup struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// OCILoadBalancer is a network load balancer.
type OCILoadBalancer struct {
	// Account owns it. Default: the only account.
	Account string `json:"account"`
	// Listeners are its ports, by name.
	Listeners map[string]OCIListener `json:"listeners"`
}

// OCIListener is one port of a load balancer.
type OCIListener struct {
	// Port is the public port. Required.
	Port int `json:"port"`
	// TargetPort is the port on the nodes. Default: Port.
	TargetPort *int `json:"targetPort"`
}

// OCINode places a node in Oracle Cloud.
type OCINode struct {
	// Account owns the instance. Default: the only account.
	Account string `json:"account"`
}

func (o *OCI) check(c *checker) {
	at := keyPath("oci")
	c.require(at.key("region"), o.Region != "", "name one, such as eu-frankfurt-1")
	c.require(at.key("adminCidrs"), len(o.AdminCIDRs) > 0, "list the ranges that may reach SSH and the Kubernetes API")
	for i, cidr := range o.AdminCIDRs {
		if cidr.Bits() == 0 {
			c.warn(at.key("adminCidrs").index(i), "%s opens SSH and the Kubernetes API to everyone; list your own ranges", cidr)
		}
	}
	c.require(at.key("accounts"), len(o.Accounts) > 0, "describe at least one tenancy")
	for _, name := range sortedKeys(o.Accounts) {
		account, at := o.Accounts[name], at.key("accounts", name)
		c.checkName(at, name, maxLabelLength)
		c.require(at.key("tenancyId"), account.TenancyID != "", "give the tenancy's OCID")
		if c.require(at.key("cidr"), account.CIDR.IsValid(), "give the range of its network, such as 10.0.0.0/16") {
			c.checkPrefixLength(at.key("cidr"), account.CIDR, 16, 29)
		}
	}
	for _, name := range sortedKeys(o.LoadBalancers) {
		balancer, at := o.LoadBalancers[name], at.key("loadBalancers", name)
		c.checkName(at, name, maxLabelLength)
		o.chooseAccount(c, at.key("account"), &balancer.Account)
		c.require(at.key("listeners"), len(balancer.Listeners) > 0, "give at least one, with a port")
		for _, name := range sortedKeys(balancer.Listeners) {
			listener, at := balancer.Listeners[name], at.key("listeners", name)
			if c.checkRange(at.key("port"), listener.Port, 1, maxPort); !c.isUnknown(at.key("port")) {
				c.defaultInt(at.key("targetPort"), &listener.TargetPort, listener.Port, 1, maxPort)
			}
			balancer.Listeners[name] = listener
		}
		o.LoadBalancers[name] = balancer
	}
}

func (o *OCI) chooseAccount(c *checker, at path, account *string) {
	names := sortedKeys(o.Accounts)
	if *account == "" && len(names) == 1 {
		*account = names[0]
	}
	if len(names) > 0 && c.require(at, *account != "", "say which account owns it") {
		c.checkReference(at, *account, "an account", names)
	}
}

func (o *OCI) checkNode(c *checker, n *Node) {
	if n.OCI == nil {
		n.OCI = &OCINode{}
	}
	o.chooseAccount(c, n.at("oci", "account"), &n.OCI.Account)
	cidr := o.Accounts[n.OCI.Account].CIDR
	c.checkHostIn(n.at("address"), n.Address.IP, cidr, cidr.Addr().Next())
}
