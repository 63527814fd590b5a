// Package discover reads a running cluster through one of its servers, and makes the stack file that adopts it.
package discover

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/draft"
	"github.com/keelson/keelson/internal/installation"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// Cluster is the stack file of a running cluster.
type Cluster struct {
	draft.File
	// Notes say what the file may lack, and what the adoption will refuse.
	Notes []string

	// nodes has the servers first.
	nodes []*node
	// source is the server that was read over SSH.
	source *node
}

// node is a Node with its K3s's settings. A setting is removed from here once it is in the stack file.
type node struct {
	installation.Node
	settings installation.Settings
	// isUnknown says that the Node has no record of its settings.
	isUnknown bool
}

func (n *node) role() string {
	if n.IsServer {
		return "server"
	}
	return "agent"
}

func (n *node) address() (first netip.Addr) {
	if i := slices.IndexFunc(n.Addresses, netip.Addr.Is4); i >= 0 {
		return n.Addresses[i]
	}
	return first
}

// take removes a setting, and returns its values.
func (n *node) take(flag string) []string {
	defer delete(n.settings, flag)
	return n.settings[flag].Texts()
}

func (c *Cluster) note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

// Describe makes the file from what Server.Read has found. It refuses a cluster that no file could adopt.
func Describe(found *installation.Installation, login Login) (*Cluster, error) {
	if err := checkServer(found); err != nil {
		return nil, err
	}
	c := &Cluster{}
	c.Comment = "A running cluster, to be taken over in place. Every key is described in Keelson's docs/config.md."
	if err := c.listNodes(found); err != nil {
		return nil, err
	}
	c.noteLimits(found)

	c.describeLogin(login)
	c.Set(found.Version, "k3s", "version")
	c.Set(config.Secret(found.ServerToken), "k3s", "token")
	c.describeNetwork()
	c.describeRegistries(found.Registries)
	for _, n := range c.nodes {
		c.describeNode(n)
	}
	c.describeServerLogin(login)
	c.describeSettings()
	return c, nil
}

func checkServer(found *installation.Installation) error {
	switch {
	case found.Unit.Name == "":
		return errors.New("that host has no K3s service; give --from one of the cluster's servers")
	case found.Role != "server":
		joined, _ := url.Parse(found.Settings.Text("server"))
		if joined == nil || joined.Hostname() == "" {
			return errors.New("that host is an agent; give --from one of the cluster's servers")
		}
		return fmt.Errorf("that host is an agent; give --from one of the cluster's servers, which it reaches at %s", joined.Hostname())
	case found.Settings["datastore-endpoint"] != nil && found.Datastore != installation.Etcd:
		return errors.New("the cluster has an external datastore, and Keelson runs only embedded etcd; it cannot be adopted")
	case len(found.Settings["cluster-cidr"]) > 1 || strings.Contains(found.Settings.Text("cluster-cidr"), ":"):
		return errors.New("the cluster uses IPv6, and Keelson runs only IPv4 clusters; it cannot be adopted")
	case found.Nodes == nil || found.ServerToken == "":
		return fmt.Errorf("the API of that server does not answer; see `journalctl -u %s` there, or give --from another server", found.Unit.Name)
	}
	return nil
}

func (c *Cluster) listNodes(found *installation.Installation) error {
	for _, isServer := range []bool{true, false} {
		for _, listed := range found.Nodes {
			if listed.IsServer != isServer {
				continue
			}
			n := &node{Node: listed, settings: listed.Settings()}
			if listed.Name == found.NodeName {
				n.settings, c.source = found.Settings, n
			}
			n.isUnknown = n.settings == nil
			c.nodes = append(c.nodes, n)
		}
	}
	if c.source == nil || !c.source.IsServer {
		return fmt.Errorf("the server %s has no Node in the cluster, and Keelson runs a kubelet on every server; "+
			"start K3s there without disable-agent, and use a taint instead", found.NodeName)
	}
	return nil
}

// noteLimits adds notes on what cannot be read from one server, and on what would block the adoption.
func (c *Cluster) noteLimits(found *installation.Installation) {
	if len(c.nodes) > 1 {
		c.note("Only %s was read. The other nodes' settings are those that their Nodes show, and their logins and registries are assumed to be the same. "+
			"`pulumi up` compares each host with the file before it changes anything.", c.source.Name)
	}
	if found.Owner != "" {
		c.note("A Keelson stack manages %s, or once did. After the adoption it can no longer change these hosts. "+
			"If you have that stack's file, copy its host, dataDisks, vip, addons and argocd.", c.source.Name)
	}
	if found.Datastore == installation.SQLite {
		c.note("%s runs on SQLite. The adoption copies its database, and moves it to etcd.", c.source.Name)
	}
	for _, name := range sorted.Keys(found.Unit.Environment()) {
		if strings.HasSuffix(strings.ToUpper(name), "HTTPS_PROXY") {
			c.note("K3s on %s has %s. If its host needs that proxy for apt and for downloads, set host.proxy.", c.source.Name, name)
			break
		}
	}
	for _, n := range c.nodes {
		if n.isUnknown {
			c.note("The Node %s does not show its settings. Add those that differ from the other nodes' to its k3sConfig.", n.Name)
		}
		if !n.IsReady {
			c.note("%s is not Ready. Repair it, or remove it from the file: a node that is not listed is left alone.", n.Name)
		}
		if n.Version != found.Version {
			c.note("%s runs %s, and k3s.version is %s. Bring all nodes to one version first.", n.Name, n.Version, found.Version)
		}
	}
}

func (c *Cluster) describeLogin(login Login) {
	c.Set(login.User, "ssh", "user")
	if login.Port != 22 {
		c.Set(login.Port, "ssh", "port")
	}
	if login.Jump != nil {
		c.Set(login.Jump.Host, "ssh", "bastion", "host")
		c.Set(login.Jump.User, "ssh", "bastion", "user")
		if login.Jump.Port != 22 {
			c.Set(login.Jump.Port, "ssh", "bastion", "port")
		}
	}
	if login.HasOtherProxy {
		c.note("Your ssh reaches %s through a command or several jump hosts, and Keelson does not read ssh_config. Set ssh.bastion.", c.source.Name)
	}
}

// describeServerLogin records where the operator has reached the server, if not at its own address.
func (c *Cluster) describeServerLogin(login Login) {
	address, _ := netip.ParseAddr(login.Host)
	switch {
	case address == c.source.address():
		return
	case address.Is4() && !address.IsLoopback() && login.Jump == nil:
		c.Set(login.Host, "nodes", c.source.Name, "publicAddress")
	default:
		c.Set(login.Host, "nodes", c.source.Name, "ssh", "host")
	}
	if len(c.nodes) > 1 && login.Jump == nil {
		c.note("You reached %s at %s, not at its address %s. If you cannot reach the other nodes at theirs, give each a publicAddress, or set ssh.bastion.",
			c.source.Name, login.Host, c.source.address())
	}
}

func (c *Cluster) describeNetwork() {
	for _, key := range []struct{ flag, name string }{{"cluster-cidr", "podCidr"}, {"service-cidr", "serviceCidr"}} {
		if given := c.source.settings.Text(key.flag); given != "" {
			c.Set(given, "k3s", key.name)
		}
	}
	var names, joinHosts []string
	for _, n := range c.nodes {
		names = append(names, n.take("tls-san")...)
		joined, err := url.Parse(n.settings.Text("server"))
		if err == nil && joined.Hostname() != "" && !slices.ContainsFunc(c.nodes, func(s *node) bool { return s.address().String() == joined.Hostname() }) {
			joinHosts = append(joinHosts, joined.Hostname())
		}
	}
	if names != nil {
		c.Set(list(unique(names)), "k3s", "tlsSans")
	}
	if joinHosts != nil {
		c.note("Nodes join through %s, which is not a server's address. If that is a load balancer or a DNS name for the API, set it as k3s.apiHost.", strings.Join(unique(joinHosts), " and "))
	}
}

func (c *Cluster) describeNode(n *node) {
	c.Set(n.role(), "nodes", n.Name, "role")
	if n.address().IsValid() {
		c.Set(n.address().String(), "nodes", n.Name, "address")
	}
	c.Set(true, "nodes", n.Name, "adopt")
	for _, dir := range n.take("data-dir") {
		if dir = strings.TrimRight(dir, "/"); dir != installation.DefaultDataDir {
			c.Set(dir, "nodes", n.Name, "dataDir")
		}
	}
	// A former stack has recorded the labels and taints that it has set, and has labels of its own.
	for _, label := range append(n.take("node-label"), strings.Fields(n.Annotations["keelson/labels"])...) {
		if key, value, _ := strings.Cut(label, "="); !strings.HasPrefix(key, "keelson/") {
			c.Set(value, "nodes", n.Name, "labels", key)
		}
	}
	if taints := append(n.take("node-taint"), strings.Fields(n.Annotations["keelson/taints"])...); len(taints) > 0 {
		c.Set(list(unique(taints)), "nodes", n.Name, "taints")
	}
	flannel := n.Annotations["flannel.alpha.coreos.com/public-ip"]
	if flannel != "" && flannel != n.address().String() && n.settings["flannel-iface"] == nil && c.source.settings.Text("flannel-external-ip") != "true" {
		c.note("The pod network of %s uses %s, not the node's address. Set flannel-iface in its k3sConfig to the interface that has %[2]s.", n.Name, flannel)
	}
}

func unique(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

func list(texts []string) (items []any) {
	for _, text := range texts {
		items = append(items, text)
	}
	return items
}
