package k3s

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/keelson/keelson/internal/installation"
	"github.com/keelson/keelson/internal/k3stoken"
)

// This file compares what a host to be adopted is running with what the arguments say. No message quotes a secret.

// foundFacts are what an adoption takes from the host. A preview has none.
type foundFacts struct{ ca, nodePassword string }

// comparison compares one node in the arguments with its host.
type comparison struct {
	*differences
	plan    *plan
	node    *nodePlan
	running *installation.Installation
	// lead is the installation that stands for the cluster.
	lead *installation.Installation
}

func (c comparison) refuse(format string, args ...any) {
	c.problems.add(c.node.Name, fmt.Sprintf(format, args...))
}

func (c comparison) warn(format string, args ...any) {
	c.warnings.add(c.node.Name, fmt.Sprintf(format, args...))
}

// compareRunning takes the installations of the lead and of all nodes to be adopted.
func (p *plan) compareRunning(running map[string]*installation.Installation) *differences {
	d := &differences{compared: map[string]int{}}
	for _, n := range p.nodesToAdopt() {
		c := comparison{differences: d, plan: p, node: n, running: running[n.Name], lead: running[p.lead.Name]}
		if n == p.lead {
			c.compareToken()
		}
		// An earlier attempt has already applied the stack file's settings, and this edit may be the fix for them.
		if c.isTakenOver() {
			continue
		}
		if !c.compareIdentity() {
			continue
		}
		d.compared[n.role()]++
		c.compareNode()
		c.compareUnit()
		c.compareSettings()
		c.compareRegistries()
		c.compareDatastore()
	}
	return d
}

func (c comparison) isTakenOver() bool {
	stored := c.node.stored
	return stored != nil && stored.adopt != nil && c.running.Owner == stored.adopt.Values["CLUSTER"] && !c.running.IsAdopting
}

func (c comparison) compareToken() {
	if c.running.ServerToken == "" {
		return
	}
	actual, err := k3stoken.Parse(c.running.ServerToken)
	given, _ := k3stoken.Parse(c.plan.args.Token) // The plan has refused a faulty one.
	if err != nil || given.Password != actual.Password || cmp.Or(given.CAHash, actual.CAHash) != actual.CAHash {
		c.refuse("Its token is not k3s.token. Set that to the content of %s/server/token there.", c.running.DataDir())
	}
}

// compareIdentity reports whether the host is the node that was meant. The rest is compared only then.
func (c comparison) compareIdentity() bool {
	running := c.running
	switch {
	case running.Unit.Name == "":
		c.refuse("It has no K3s under systemd to adopt. Correct its address, or remove the key adopt and raise its generation to install one.")
	case !running.Unit.IsActive:
		c.refuse("K3s does not run there. Start it with 'systemctl start %s', and see that it stays up.", running.Unit.Name)
	case len(running.OtherUnits) > 0:
		c.refuse("It has the unit %s beside %s. Remove the one that is not used.", running.OtherUnits[0], running.Unit.Name)
	case running.Role != c.node.role():
		c.refuse("It runs K3s as %s, and a role cannot change. Write 'role: %[1]s'.", cmp.Or(running.Role, "neither server nor agent"))
	case running.CA == "":
		c.refuse("It has not joined a cluster: there is no %s/agent/server-ca.crt. Repair its K3s, or uninstall that and remove the key adopt.", running.DataDir())
	case c.lead.CA != "" && running.CA != c.lead.CA:
		c.refuse("It belongs to another cluster than %s. Correct its address, or remove it from the stack file.", c.plan.lead.Name)
	case running.NodeName != c.node.Name:
		c.refuse("Its Node is called %s, and cannot be renamed. Call it that in the stack file.", running.NodeName)
	default:
		return true
	}
	return false
}

// compareNode reads the Node object if the API answers. If an earlier attempt has left the lead down, that must not block the fix.
func (c comparison) compareNode() {
	version := c.running.Version
	at := slices.IndexFunc(c.lead.Nodes, func(node installation.Node) bool { return node.Name == c.node.Name })
	switch {
	case at >= 0:
		version = c.lead.Nodes[at].Version
		c.compareNodeObject(c.lead.Nodes[at])
	case c.lead.Nodes != nil:
		c.refuse("The cluster has no Node of that name. Restart K3s there, which registers it.")
	case !c.plan.state.record.Nodes[c.node.Name].Adopted:
		c.refuse("Its Node cannot be read, as the Kubernetes API on %s does not answer. Repair that first.", c.plan.lead.Name)
	}
	if version != c.plan.args.Version {
		c.refuse("It runs %s, and k3s.version is %s. Write 'version: %[1]s', and upgrade after the adoption.", version, c.plan.args.Version)
	}
	if owner := c.running.Owner; owner != "" && !c.running.IsAdopting {
		c.warn("A stack has managed it before. If that is another one, it can no longer change this host.")
	}
}

func (c comparison) compareNodeObject(node installation.Node) {
	address := parseAddress(literal(c.node.PrivateIP))
	switch {
	case len(node.Addresses) > 1:
		c.refuse("Its Node has several addresses, and Keelson gives a node one IPv4 address. Leave it unlisted.")
	case len(node.Addresses) == 1 && node.Addresses[0] != address:
		c.refuse("Its Node has the address %s. Write 'address: %[1]s', and any other that you reach it at as publicAddress.", node.Addresses[0])
	case !node.IsReady:
		c.refuse("Its Node is not Ready. Repair it first, or leave it unlisted.")
	}
	// Keelson would move flannel to the interface of the node's address.
	flannel := node.Annotations["flannel.alpha.coreos.com/public-ip"]
	isElsewhere := flannel != "" && !slices.Contains(node.Addresses, parseAddress(flannel)) && c.lead.Settings["flannel-external-ip"] == nil
	if isElsewhere && c.running.Settings["flannel-iface"] == nil && c.running.Owner == "" && c.node.Settings["flannel-iface"] == nil {
		c.addSetting(c.node, "flannel-iface", c.running.DefaultInterface)
	}
	// Labels and taints that a former stack has set look like this stack's, and would be removed unless they are listed.
	c.compareLabels(fields(node.Annotations["keelson/labels"]))
	c.compareTaints(fields(node.Annotations["keelson/taints"]))
}

// parseAddress returns the zero address, which no Node has, for an invalid text.
func parseAddress(text string) netip.Addr {
	address, _ := netip.ParseAddr(text)
	return address
}

func (c comparison) compareDatastore() {
	if c.node != c.plan.lead {
		return
	}
	servers := slices.DeleteFunc(slices.Clone(c.lead.Nodes), func(node installation.Node) bool { return !node.IsServer })
	// Room for the backup of the database, and for etcd's data beside it.
	needed := 2*c.running.DatabaseMiB + 256
	switch {
	case c.running.Settings["datastore-endpoint"] != nil:
	case c.running.Datastore == "":
		c.refuse("It has neither etcd's data nor an SQLite database in %s/server/db. Adopt a server that has.", c.running.DataDir())
	case c.running.Datastore == installation.Etcd && len(servers) == 2:
		c.refuse("Its cluster has two servers, and loses etcd's quorum when either restarts. First join a third by hand, or remove one.")
	case c.running.Datastore == installation.SQLite && c.running.FreeMiB < needed:
		c.refuse("%s has %d MiB free, and moving from SQLite to etcd takes %d MiB. Make room.", c.running.DataDir(), c.running.FreeMiB, needed)
	case c.running.Datastore == installation.SQLite:
		c.warn("Its data moves from SQLite to etcd, after a copy to %s/server/db/sqlite-before-adoption. Controllers and unlisted agents "+
			"may then miss changes until they are restarted; see docs/adoption.md.", c.running.DataDir())
	}
}

// takeHostFacts puts into the plan what only the hosts know.
func (p *plan) takeHostFacts(running map[string]*installation.Installation) {
	for _, n := range p.nodesToAdopt() {
		n.found = foundFacts{ca: running[n.Name].CA, nodePassword: running[n.Name].NodePassword}
	}
	lead := running[p.lead.Name]
	if p.adoptsCluster() {
		// Keep the cluster's agent token: unlisted agents still use it, and with another one K3s fails at its second start.
		agent, _ := k3stoken.Parse(cmp.Or(lead.AgentToken, lead.Settings.Text("agent-token"), lead.ServerToken))
		p.tokens.Agent = agent.Password
		p.noteUnlisted(lead.Nodes)
	}
}

// noteUnlisted notes the servers, which count for the quorum, and the nodes that a former stack has labelled as its own.
func (p *plan) noteUnlisted(nodes []installation.Node) {
	for _, node := range nodes {
		switch {
		case p.isListed(node.Name):
		case node.IsServer && len(node.Addresses) > 0:
			p.unmanaged[node.Name] = node.Addresses[0].String()
		case node.Labels["keelson/life"] != "":
			p.unmanaged[node.Name] = ""
		}
	}
	p.recordUnmanaged()
}
