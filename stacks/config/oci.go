package config

import (
	"net/netip"
	"regexp"

	"github.com/keelson/keelson/internal/sorted"
)

// OCI describes Oracle Cloud accounts and their load balancers.
type OCI struct {
	// Region is the region of all accounts, such as eu-frankfurt-1. Required.
	Region string `json:"region"`
	// AdminCIDRs lists the CIDRs that may reach SSH and the Kubernetes API. Required.
	AdminCIDRs []netip.Prefix `json:"adminCidrs"`
	// PublicPorts lists the nodes' TCP ports that are open to everyone. Default: 80 and 443.
	PublicPorts []int `json:"publicPorts"`
	// Ports opens more ports on the nodes, by a name of your choice. Use it for UDP, port ranges, or limited sources.
	Ports map[string]OCIPort `json:"ports"`
	// Accounts describes one or two tenancies, by a name of your choice. Required.
	Accounts map[string]OCIAccount `json:"accounts"`
	// Peering holds the settings of the peering between two accounts' networks.
	Peering OCIPeering `json:"peering"`
	// LoadBalancers are network load balancers, by name. Each forwards TCP and UDP from a reserved public IP to the nodes.
	LoadBalancers map[string]OCILoadBalancer `json:"loadBalancers"`
}

// OCIPeering holds the settings of the peering between two accounts' networks.
type OCIPeering struct {
	// Requestor is the account that requests the peering; the other accepts it. Default: the account that has a group.
	Requestor string `json:"requestor"`
	// PoliciesExist says that IAM policies in both tenancies already allow the peering, so Keelson creates none.
	PoliciesExist bool `json:"policiesExist"`
	// Disconnected deletes both peering gateways and their routes. Set it for one update to recreate a broken peering.
	Disconnected bool `json:"disconnected"`
}

const (
	kubernetesAPIPort = 6443
	// A security list holds 200 ingress rules. Each admin range takes two, and Keelson's own take nine.
	maxAdminCIDRs  = 70
	maxPublicPorts = 50
)

var (
	regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)
	ocid       = regexp.MustCompile(`^ocid1\.([a-z]+)\.oc\d+\.([a-z0-9-]*\.){1,2}[a-z0-9]+$`)
)

func (o *OCI) check(c *checker, _ func(string) string) {
	at := keyPath("oci")
	c.require(at.Key("region"), o.Region != "", "name one, such as eu-frankfurt-1")
	if !regionName.MatchString(o.Region) {
		c.Fault(at.Key("region"), "%q is not a region; write its identifier, such as eu-frankfurt-1", o.Region)
	}
	o.checkAdminCIDRs(c, at.Key("adminCidrs"))
	o.checkPublicPorts(c, at.Key("publicPorts"))
	o.checkPorts(c, at.Key("ports"))
	o.checkAccounts(c, at.Key("accounts"))
	o.checkRuleRoom(c, at)
	o.checkPeering(c, at)
	o.checkLoadBalancers(c, at.Key("loadBalancers"))
	o.checkExposure(c, at)
}

func (o *OCI) ranges() (ranges []addressRange) {
	for _, name := range sorted.Keys(o.Accounts) {
		ranges = append(ranges, addressRange{at: keyPath("oci", "accounts", name, "cidr"), prefix: o.Accounts[name].CIDR})
	}
	return ranges
}

func (o *OCI) checkAdminCIDRs(c *checker, at path) {
	c.require(at, len(o.AdminCIDRs) > 0, "list the ranges that may reach SSH and the Kubernetes API")
	if len(o.AdminCIDRs) > maxAdminCIDRs {
		c.Fault(at, "%d ranges are too many for a security list; merge them into at most %d", len(o.AdminCIDRs), maxAdminCIDRs)
	}
	for i, cidr := range o.AdminCIDRs {
		switch {
		case cidr.Bits() == 0:
			c.Warn(at.Index(i), "%s opens SSH and the Kubernetes API to everyone; list your own ranges", cidr)
		case cidr.Addr().IsPrivate():
			c.Warn(at.Index(i), "%s is a private range, but nodes are reached over the internet; list the address that you come from there", cidr)
		}
	}
}

func (o *OCI) checkPublicPorts(c *checker, at path) {
	if o.PublicPorts == nil {
		o.PublicPorts = []int{80, 443}
	}
	if len(o.PublicPorts) > maxPublicPorts {
		c.Fault(at, "%d ports are too many for a security list; list at most %d", len(o.PublicPorts), maxPublicPorts)
	}
	for i, port := range o.PublicPorts {
		c.checkRange(at.Index(i), port, 1, maxPort)
		if isAdminPort(port) {
			c.Fault(at.Index(i), "%d is opened by oci.adminCidrs alone; remove it", port)
		}
	}
}

func isAdminPort(port int) bool { return port == defaultSSHPort || port == kubernetesAPIPort }

func (o *OCI) checkPeering(c *checker, section path) {
	at, peering, names := section.Key("peering"), &o.Peering, sorted.Keys(o.Accounts)
	if len(names) != 2 {
		c.refuse(at, len(names) == 1 && *peering != OCIPeering{}, "applies only to two accounts")
		return
	}
	if len(o.accountsWithSubnet()) > 0 {
		o.checkExistingPeering(c, section)
		return
	}
	if peering.Disconnected {
		c.Warn(at.Key("disconnected"), "cuts the nodes of %s off from those of %s; remove it after this `pulumi up`", names[0], names[1])
	}
	var withGroup []string
	for _, name := range names {
		if c.Given(section.Key("accounts", name, "group"), o.Accounts[name].Group != nil) {
			withGroup = append(withGroup, name)
		}
	}
	oneTenancy := o.Accounts[names[0]].TenancyID == o.Accounts[names[1]].TenancyID
	switch {
	case c.Given(at.Key("requestor"), peering.Requestor != ""):
		c.checkReference(at.Key("requestor"), peering.Requestor, "an account", names)
	case len(withGroup) == 1:
		peering.Requestor = withGroup[0]
	case !oneTenancy && (len(withGroup) == 2 || peering.PoliciesExist):
		c.require(at.Key("requestor"), false, "say which account requests the peering")
	default:
		peering.Requestor = names[0]
	}
	if requestor, known := o.Accounts[peering.Requestor]; known && !oneTenancy && !peering.PoliciesExist {
		c.require(section.Key("accounts", peering.Requestor, "group"), requestor.Group != nil,
			"peering two tenancies needs the name and id of a group that holds this account's user, or oci.peering.policiesExist")
	}
}

// checkOCID checks an identifier unless it is empty. The match is strict because an OCID may go into the text of an IAM policy.
func (c *checker) checkOCID(at path, id, kind string) {
	if match := ocid.FindStringSubmatch(id); id != "" && (match == nil || match[1] != kind) {
		c.Fault(at, "%q is not the right kind of OCID; copy the one that starts with ocid1.%s. from Oracle's console", id, kind)
	}
}
