package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// OCIAllowance is how much a tenancy may use before a preview warns.
type OCIAllowance struct {
	// CPUs is the total OCPUs of VM.Standard.A1.Flex instances. Default: 2.
	CPUs *int `json:"cpus"`
	// Memory is the total memory of those instances. Default: 12GiB.
	Memory *Size `json:"memory"`
	// Storage is the total size of boot and data volumes. Default: 200GiB.
	Storage *Size `json:"storage"`
	// Backups is the number of backups that the data disks' policies keep. Default: 5.
	Backups *int `json:"backups"`
	// LoadBalancers is the number of network load balancers. Default: 1.
	LoadBalancers *int `json:"loadBalancers"`
	// PaidInstances is the number of instances of any other shape, not counting two of VM.Standard.E2.1.Micro. Default: 0.
	PaidInstances *int `json:"paidInstances"`
}

const (
	microShape = "VM.Standard.E2.1.Micro"
	freeMicros = 2
)

func (a *OCIAllowance) check(c *checker, at path) {
	const most = 1_000_000
	c.defaultInt(at.Key("cpus"), &a.CPUs, 2, 0, most)
	c.defaultInt(at.Key("backups"), &a.Backups, 5, 0, most)
	c.defaultInt(at.Key("loadBalancers"), &a.LoadBalancers, 1, 0, most)
	c.defaultInt(at.Key("paidInstances"), &a.PaidInstances, 0, 0, most)
	a.Memory, a.Storage = cmp.Or(a.Memory, new(12*GiB)), cmp.Or(a.Storage, new(200*GiB))
}

// ociUsage is what a stack puts into some accounts.
type ociUsage struct {
	nodes, balancers, cpus, micros, paid, backups int
	memory, storage                               Size
}

func (o *OCI) usage(nodes []Node, accounts ...string) (u ociUsage) {
	for _, balancer := range o.LoadBalancers {
		if slices.Contains(accounts, balancer.Account) {
			u.balancers++
		}
	}
	for _, n := range nodes {
		if !slices.Contains(accounts, n.OCI.Account) {
			continue
		}
		u.nodes, u.storage = u.nodes+1, u.storage+*n.Disk
		for _, disk := range n.DataDisks {
			u.storage += disk.Size
			u.backups += disk.BackupPolicy.backups()
		}
		switch {
		case n.OCI.Shape == ampereShape:
			u.cpus, u.memory = u.cpus+*n.CPUs, u.memory+*n.Memory
		case n.OCI.Shape == microShape && u.micros < freeMicros:
			u.micros++
		default:
			u.paid++
		}
	}
	return u
}

// checkFleet checks the nodes as a whole against the accounts' networks and allowances.
func (o *OCI) checkFleet(c *checker, cfg *Config) {
	// A node whose provider is faulty has not been given its defaults.
	nodes := slices.DeleteFunc(cfg.NodesOn(ProviderOCI), func(n Node) bool { return n.OCI == nil || n.Disk == nil })
	switch at := keyPath("oci", "loadBalancers"); {
	case len(o.LoadBalancers) == 0 || len(cfg.NodesInOCI()) > 0:
	case len(nodes) > 0:
		c.Conflict(at, "pass connections only to a cluster's nodes, and all machines in Oracle Cloud have role: none; remove them, and open oci.ports instead")
	case len(cfg.NodesOn(ProviderExisting)) == len(cfg.Nodes):
		c.Conflict(at, "have no node in Oracle Cloud to pass connections to; remove them, or give the subnetId of the nodes' account")
	}
	cfg.checkExistingInOCI(c)
	o.checkIDsUnique(c, nodes)
	o.checkBackends(c, cfg.NodesInOCI())

	tenancies := map[string][]string{}
	for _, name := range sorted.Keys(o.Accounts) {
		account := o.Accounts[name]
		o.usage(nodes, name).checkRoom(c, name, account)
		tenancy := cmp.Or(account.TenancyID, name)
		tenancies[tenancy] = append(tenancies[tenancy], name)
	}
	for _, tenancy := range sorted.Keys(tenancies) {
		names := tenancies[tenancy]
		if excess := o.usage(nodes, names...).beyond(o.Accounts[names[0]].Allowance); excess != nil {
			c.Warn(keyPath("oci", "accounts", names[0]), "exceeds the tenancy's Always Free allowance, with %s; "+
				"Oracle bills the rest or refuses it, so use less, or raise this account's allowance", strings.Join(excess, ", "))
		}
	}
}

func (u ociUsage) checkRoom(c *checker, name string, account OCIAccount) {
	const reserved = 3 // Oracle keeps a subnet's first two addresses and its last.
	if !account.CIDR.IsValid() {
		return
	}
	if room, needed := 1<<(32-account.CIDR.Bits())-reserved, u.nodes+u.balancers; needed > room {
		c.Fault(keyPath("oci", "accounts", name, "cidr"), "%s has room for %d of the %d nodes and load balancers; use a wider range", account.CIDR, room, needed)
	}
}

func (u ociUsage) beyond(allowed OCIAllowance) (excess []string) {
	over := func(exceeds bool, used string, limit any) {
		if exceeds {
			excess = append(excess, fmt.Sprintf("%s (allowed: %v)", used, limit))
		}
	}
	over(u.cpus > *allowed.CPUs, plural(u.cpus, "A1 OCPU"), *allowed.CPUs)
	over(u.memory > *allowed.Memory, u.memory.String()+" of A1 memory", *allowed.Memory)
	over(u.storage > *allowed.Storage, u.storage.String()+" of volumes", *allowed.Storage)
	over(u.backups > *allowed.Backups, plural(u.backups, "volume backup"), *allowed.Backups)
	over(u.balancers > *allowed.LoadBalancers, plural(u.balancers, "load balancer"), *allowed.LoadBalancers)
	over(u.paid > *allowed.PaidInstances, plural(u.paid, "paid instance"), *allowed.PaidInstances)
	return excess
}
