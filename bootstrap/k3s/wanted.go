package k3s

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/keelson/keelson/bootstrap/host"
)

// Wanted is what a node's steps leave on it. It holds secrets.
type Wanted struct {
	// Config is the text of config.yaml, and Registries that of registries.yaml, if Keelson writes one.
	Config, Registries string
	// Overrides holds the settings that a drill lays over those.
	Overrides string
	// Token is the password with which it joins.
	Token string
	// PicksInterface says that Keelson names flannel's interface, which is the one with the node's address.
	PicksInterface bool
	Host           host.Settings
	// StartFiles are those of Host's files that K3s reads only when it starts.
	StartFiles []string
	Proxy      *host.Proxy
	// AuthorizedKeys each end in host.KeyMark.
	AuthorizedKeys      []string
	Labels, Annotations map[string]string
	Taints              []string
}

// Settled holds what a running cluster has that its Args do not say.
type Settled struct {
	// ServerPassword and AgentPassword are those in its tokens.
	ServerPassword, AgentPassword string
	// FormerVIPs holds Cluster.FormerVIPs by server.
	FormerVIPs map[string][]string
}

// Want returns what each node must have, by name, from the code that makes its steps. It registers nothing and needs no engine,
// so the Args must depend on no resource.
func Want(ctx context.Context, args Args, settled Settled) (map[string]Wanted, error) {
	args.fillDefaults()
	p, err := newPlan(args, &PreviousState{})
	if err != nil {
		return nil, err
	}
	all := map[string]Wanted{}
	for _, n := range p.nodes() {
		b := &builder{args: args, plan: p, agentToken: pulumi.String(settled.AgentPassword).ToStringOutput()}
		b.args.TLSSans = slices.Concat(args.TLSSans, pulumi.ToStringArray(settled.FormerVIPs[n.Name]))
		b.args.AuthorizedKeys = b.authorizedKeys()
		config, configErr := internals.UnsafeAwaitOutput(ctx, b.configFile(n.Node))
		keys, keysErr := internals.UnsafeAwaitOutput(ctx, b.keysOf(n).ToStringArrayOutput())
		if err := cmp.Or(configErr, keysErr); err != nil {
			return nil, fmt.Errorf("working out the settings of %s: %w", n.Name, err)
		}
		wanted := Wanted{
			Registries: args.Registries, Token: settled.AgentPassword, PicksInterface: n.picksInterface(),
			Host: n.Host, StartFiles: p.startFiles(n), Proxy: p.proxy(n),
			Labels: n.Labels, Annotations: n.Annotations, Taints: n.Taints,
		}
		wanted.Config, _ = config.Value.(string)
		wanted.AuthorizedKeys, _ = keys.Value.([]string)
		if n.Server {
			wanted.Token = settled.ServerPassword
		}
		if n.Server && p.isDrill() {
			wanted.Overrides = literal(b.snapshotOverrides().Values["OVERRIDES"])
		}
		all[n.Name] = wanted
	}
	return all, nil
}

func (n Node) picksInterface() bool {
	_, hasInterface := n.Settings["flannel-iface"]
	return !hasInterface
}

// startFiles returns the paths of the host's files whose change restarts K3s.
func (p *plan) startFiles(n *nodePlan) (paths []string) {
	for _, file := range n.Host.Files {
		if file.RestartsK3s || p.readsAtStart(n, file.Path) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// FormerVIPs returns the virtual IPs that a server has had before today's, and that its certificate still names.
func (c *Cluster) FormerVIPs(server string) []string {
	p := c.builder.plan
	return slices.DeleteFunc(p.vipsOf(server), func(vip string) bool { return vip == p.vip() })
}

// MembersSource is bash for a server. It defines load_members, which changes nothing, and with which the steps check etcd's quorum.
func MembersSource() string { return "ROLE=server\n" + ownerSource + kubeSource + etcdSource }
