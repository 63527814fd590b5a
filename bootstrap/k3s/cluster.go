// Package k3s turns machines into a K3s cluster, and keeps it as its arguments say.
//
// Each node has three steps. "preflight" checks the host and pins its key, once per machine. "apply" converges the
// host. "member" runs on a server: it waits for an agent to be Ready, and takes any node out when it is deleted.
package k3s

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/pulumi/pulumi-command/sdk/go/command"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
)

// Node is a machine and its part in the cluster.
type Node struct {
	machine.Machine
	Server bool
	// Living marks a node that is in the cluster already. Living nodes change in turn; new ones join together.
	Living bool
	// Generation reinstalls the node whenever it changes.
	Generation int
	Labels     map[string]string
	// Taints are spelt key=value:Effect or key:Effect.
	Taints []string
	// Settings pass through to K3s's config.yaml.
	Settings map[string]any
}

// Args describes a cluster. Version and Nodes are required.
type Args struct {
	// Name names the kubeconfig's cluster, user and context. Default: the stack's name.
	Name    string
	Version string
	Nodes   []Node
	// Lead is the server that founds the cluster and that others join through.
	// If it names no server, the first living one leads, or else the first.
	Lead string
	// Bastion is a jump host for all nodes, in place of any that a machine names.
	Bastion *machine.Endpoint
	// AuthorizedKeys are kept authorised on every node; each ends in host.KeyMark.
	AuthorizedKeys pulumi.StringArrayInput

	// APIHost goes into the kubeconfig. Default: where the operator reaches the lead.
	APIHost pulumi.StringInput
	// TLSSans are further names for the API's certificate.
	TLSSans pulumi.StringArray
	// ProxyURL goes into the kubeconfig.
	ProxyURL string
	// PodCIDR and ServiceCIDR default to K3s's own.
	PodCIDR, ServiceCIDR netip.Prefix
	// Registries is the text of registries.yaml.
	Registries string
	// Secrets are the credentials in Registries, to be masked in errors.
	Secrets []string

	// ReleasesURL and SourceURL default to GitHub.
	ReleasesURL, SourceURL string
	// MaxUnavailable is how many living agents may change at a time. Default: 1.
	MaxUnavailable int
	// Timeout bounds each wait on a node. Default: ten minutes.
	Timeout time.Duration
	// Protect keeps a cluster's only server from being reinstalled or wiped.
	Protect bool
}

// Cluster is a running K3s cluster.
type Cluster struct {
	pulumi.ResourceState

	// Lead is the name of the leading server.
	Lead string
	// ID changes only when the cluster is founded anew.
	ID pulumi.StringOutput
	// Lifetime is deleted with the cluster and never replaced: a target for pulumi.DeletedWith.
	Lifetime pulumi.Resource
	// Ready holds the steps after which every node is Ready.
	Ready []pulumi.Resource
	// Hosts holds each node's SSH endpoint, with its key pinned.
	Hosts map[string]remote.Host

	APIURL, PrivateAPIURL pulumi.StringOutput
	// These four are secrets.
	Kubeconfig, PrivateKubeconfig, ServerToken, AgentToken pulumi.StringOutput
}

// NewCluster registers a cluster.
func NewCluster(ctx *pulumi.Context, name string, args Args, opts ...pulumi.ResourceOption) (*Cluster, error) {
	args.fillDefaults(ctx)
	servers, agents := arrange(args.Nodes, args.Lead)
	if len(servers) == 0 || args.Version == "" {
		return nil, errors.New("a K3s cluster needs a version and at least one server")
	}

	cluster := &Cluster{Lead: servers[0].Name, Hosts: map[string]remote.Host{}}
	if err := ctx.RegisterComponentResource("keelson:k3s:Cluster", name, cluster, opts...); err != nil {
		return nil, fmt.Errorf("registering %s: %w", name, err)
	}
	provider, err := command.NewProvider(ctx, name, nil, pulumi.Parent(cluster))
	if err != nil {
		return nil, fmt.Errorf("registering the SSH provider: %w", err)
	}
	g := &graph{
		ctx: ctx, name: name, args: args, cluster: cluster, servers: servers, agents: agents,
		options: pulumi.Composite(pulumi.Parent(cluster), pulumi.Provider(provider)),
	}
	for _, stage := range []func() error{g.identify, g.checkHosts, g.applyServers, g.removableServers, g.applyAgents} {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	return cluster, ctx.RegisterResourceOutputs(cluster, pulumi.Map{})
}

func (a *Args) fillDefaults(ctx *pulumi.Context) {
	a.Name = cmp.Or(a.Name, ctx.Stack())
	a.PodCIDR = cmp.Or(a.PodCIDR, netip.MustParsePrefix("10.42.0.0/16"))
	a.ServiceCIDR = cmp.Or(a.ServiceCIDR, netip.MustParsePrefix("10.43.0.0/16"))
	a.ReleasesURL = cmp.Or(a.ReleasesURL, "https://github.com/k3s-io/k3s/releases/download")
	a.SourceURL = cmp.Or(a.SourceURL, "https://raw.githubusercontent.com/k3s-io/k3s")
	a.MaxUnavailable = max(a.MaxUnavailable, 1)
	a.Timeout = cmp.Or(a.Timeout, 10*time.Minute)
}

// arrange returns the servers and the agents in the order in which they change: the lead, the living, the new.
func arrange(nodes []Node, lead string) (servers, agents []*node) {
	rank := func(n Node) int {
		switch {
		case n.Name == lead && n.Server:
			return 0
		case n.Living:
			return 1
		default:
			return 2
		}
	}
	for _, n := range slices.SortedFunc(slices.Values(nodes), func(a, b Node) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name))
	}) {
		if n.Server {
			servers = append(servers, &node{Node: n})
		} else {
			agents = append(agents, &node{Node: n})
		}
	}
	return servers, agents
}
