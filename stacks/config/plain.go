package config

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/keelson/keelson/internal/sorted"
)

// HasCluster is false for a stack of plain machines alone.
func (cfg *Config) HasCluster() bool { return len(cfg.Nodes) > 0 }

// Machines returns the cluster's nodes and the plain machines, sorted by name.
func (cfg *Config) Machines() []Node {
	machines := slices.Concat(cfg.Nodes, cfg.PlainMachines)
	slices.SortStableFunc(machines, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return machines
}

func isPlain(n Node) bool { return n.Role == None }

// setPlainMachinesApart moves the machines with role: none from Nodes to PlainMachines.
func (cfg *Config) setPlainMachinesApart() {
	for _, n := range cfg.Nodes {
		if isPlain(n) {
			cfg.PlainMachines = append(cfg.PlainMachines, n)
		}
	}
	cfg.Nodes = slices.DeleteFunc(cfg.Nodes, isPlain)
}

// isPlainOnly reports whether the stack has machines, and no node of a cluster among them.
func (cfg *Config) isPlainOnly() bool { return !cfg.HasCluster() && len(cfg.PlainMachines) > 0 }

// checkPlain refuses the keys that would need something to run on the machine.
func (n *Node) checkPlain(c *checker) {
	if n.Provider == ProviderExisting {
		c.Fault(n.at("role"), `"none" creates a machine and runs nothing on it, so it would do nothing on an existing host; `+
			"remove the node, or give it a provider")
	}
	const reason = "has no effect with role: none, where Keelson runs nothing on the machine"
	c.refuse(n.at("host"), !reflect.ValueOf(n.Host).IsZero(), reason)
	c.refuse(n.at("dataDir"), n.DataDir != "", reason)
	c.refuse(n.at("labels"), n.Labels != nil, reason)
	c.refuse(n.at("annotations"), n.Annotations != nil, reason)
	c.refuse(n.at("taints"), n.Taints != nil, reason)
	c.refuse(n.at("k3sConfig"), n.K3sConfig != nil, reason)
	c.refuse(n.at("offline"), n.Offline, reason)
	// Proxmox VE mounts a container's disks itself.
	if n.Proxmox != nil && n.Proxmox.Kind == GuestContainer {
		return
	}
	for _, name := range sorted.Keys(n.DataDisks) {
		if !c.Given(n.at("dataDisks", name, "raw"), n.DataDisks[name].Raw) {
			c.Fault(n.at("dataDisks", name, "mount"), "is not possible with role: none, where Keelson formats and mounts nothing; write raw: true in its place")
		}
	}
}

// checkPlainOnly refuses the sections that need a cluster. The tree holds them as they were written.
func (cfg *Config) checkPlainOnly(c *checker, tree map[string]any) {
	for _, section := range []string{"k3s", "host", "addons", "argocd"} {
		if tree[section] != nil {
			c.Conflict(path(section), "needs a cluster, and every node has role: none; give one role: server, or remove this section")
		}
	}
	cfg.checkDuplicates(c)
	for _, section := range cfg.sortedSections() {
		section.checkFleet(c, cfg)
	}
}
