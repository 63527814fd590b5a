// Package k3s turns machines into a K3s cluster, and keeps it as its arguments say.
//
// A node's "preflight" step checks its host and pins the host's key, and its "apply" step converges the host.
// All other steps are errands: they run once for each value of their triggers, on whichever server is there that day.
// No step that deletes depends on another machine than its own, so a dead or rebuilt server blocks no removal.
package k3s

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/pulumi/pulumi-command/sdk/go/command"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
)

// Args describes a cluster. Version and Nodes are required.
type Args struct {
	// Name names the kubeconfig's cluster, user and context. Default: the stack's name.
	Name    string
	Version string
	Nodes   []Node
	// Past is what the last complete update left. Without it, every node is treated as new:
	// agents restart together, and none is drained first.
	Past Past
	// Turns lets the nodes' machines change in turn too. It is optional.
	Turns *Turns
	// Bastion is a jump host for all nodes, in place of any that a machine names.
	Bastion *machine.Endpoint
	// AuthorizedKeys are kept authorised on every node; each ends in host.KeyMark.
	AuthorizedKeys pulumi.StringArrayInput

	// APIHost goes into the kubeconfig, and agents join through it. Default: the lead.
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

	// Renewals rotates every node's certificates and the kubeconfig's when it changes.
	Renewals int
	// Restoration restores the cluster from Snapshot when it differs from that of Past.
	Restoration string
	// Snapshot is a path on the lead, or a name in the lead's S3 bucket or else in its snapshot folder.
	Snapshot string

	// ReleasesURL and SourceURL default to GitHub.
	ReleasesURL, SourceURL string
	// MaxUnavailable is how many living agents may change at a time. Default: 1.
	MaxUnavailable int
	// Timeout bounds each wait on a node. Default: ten minutes.
	Timeout time.Duration
	// Protect keeps a cluster's only server from being reinstalled or wiped.
	Protect bool
}

// Past describes the cluster as its last complete update left it. It is zero for a new one.
//
// After a failed update it lags behind the hosts. So it decides order and whether an errand has anything to do,
// and the scripts look at the living cluster before they remove anything.
type Past struct {
	// ID, Lead and Version are those of the Cluster.
	ID, Lead, Version string
	// Restoration is that of the Args.
	Restoration string
	// Nodes holds the nodes by name.
	Nodes map[string]PastNode
}

// PastNode says where a node was.
type PastNode struct {
	PrivateIP, SSHHost, HostKey string
}

// Cluster is a running K3s cluster.
type Cluster struct {
	pulumi.ResourceState

	// Lead is the name of the server that founds the cluster, that others join through, and that errands run on.
	Lead string
	// ID is the hash of the cluster's CA, which a restore keeps.
	ID pulumi.StringOutput
	// Version resolves once every node runs it.
	Version pulumi.StringOutput
	// Lifetime is deleted with the cluster and never replaced: a target for pulumi.DeletedWith.
	Lifetime pulumi.Resource
	// Ready holds the steps after which every node is Ready.
	Ready []pulumi.Resource
	// Hosts holds each node's SSH endpoint, with its key pinned.
	Hosts map[string]remote.Host

	APIURL, PrivateAPIURL pulumi.StringOutput
	// KubeconfigExpires is in RFC 3339.
	KubeconfigExpires pulumi.StringOutput
	// These four are secrets.
	Kubeconfig, PrivateKubeconfig, ServerToken, AgentToken pulumi.StringOutput
}

// NewCluster registers a cluster.
func NewCluster(ctx *pulumi.Context, name string, args Args, opts ...pulumi.ResourceOption) (*Cluster, error) {
	args.fillDefaults(ctx)
	servers, agents := arrange(args.Nodes, args.Past)
	if len(servers) == 0 || servers[0].Offline || args.Version == "" {
		return nil, errors.New("a K3s cluster needs a version and at least one server that is not offline")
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
	for _, stage := range []func() error{g.identify, g.pinBastion, g.checkNewcomers, g.addServers, g.addAgents, g.addRoster} {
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
