// Package k3s turns machines into a K3s cluster, and keeps it as its arguments say.
//
// A plan, which is a pure function of the arguments and Pulumi's state, decides what happens to each node and in which
// order. One function then registers a node's steps. Each script checks its host and the running cluster before it
// destroys anything. docs/architecture.md has the rules.
//
// Three terms recur. A node's installation is one install of K3s on one machine; a rebuild starts another. Its hash is stored
// under the name "life". A node's epoch is a value that changes with each edit of the node. The lead is the server that initializes the cluster.
package k3s

import (
	"cmp"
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
	// Rollout makes the nodes' machines restart and be replaced one at a time, each after its node is drained.
	// Without it, only upgrades and changes of settings are rolled out node by node.
	Rollout *Rollout
	// Previous is optional, for a program that has read it already.
	Previous *PreviousState
	// Past is ignored.
	//
	// Deprecated: NewCluster reads the previous state by itself.
	Past Past
	// Turns is the former name of Rollout.
	//
	// Deprecated: use Rollout.
	Turns *Turns
	// Bastion is a jump host for all nodes, in place of any that a machine names.
	Bastion *machine.Endpoint
	// AuthorizedKeys are kept authorised on every node; each ends in host.KeyMark.
	AuthorizedKeys pulumi.StringArrayInput

	// VIP is a free IPv4 address in the servers' subnet, for a healthy one to hold. Agents join through it.
	VIP netip.Addr
	// APIClients is optional. A former VIP is held until these resources, which use the kubeconfig, are up to date.
	APIClients pulumi.ResourceArrayInput
	// APIHost goes into the kubeconfig, and without a VIP agents join through it. Default: the VIP, or else the lead.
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

	// Token is the server token of a cluster that is adopted or restored, in either of K3s's forms. Default: a new one.
	// Once the cluster is the stack's, it only serves to open a snapshot.
	Token string
	// TokenGeneration rotates the server and the agent token whenever it changes to a value that is not empty.
	TokenGeneration string

	// Upkeep patches, reboots or repairs every node.
	Upkeep Upkeep
	// Renewals rotates every node's certificates and the kubeconfig's when it changes.
	Renewals int
	// Restoration restores the cluster from Snapshot once for each of its values.
	Restoration string
	// Snapshot is a path on the lead, or a name in the lead's S3 bucket or else in its snapshot folder.
	Snapshot string
	// SnapshotFile is a path on the operator's machine, in place of Snapshot.
	SnapshotFile string
	// SnapshotsBeforeChanges is how many pre-change snapshots a server keeps; one is taken before any server changes. 0 takes none. Default: 5.
	SnapshotsBeforeChanges *int
	// Drill restores the snapshot as a test copy, which starts none of the snapshot's pods, takes no snapshots, and has tokens of its own.
	Drill bool

	// ReleasesURL and SourceURL default to GitHub.
	ReleasesURL, SourceURL string
	// AirgapImages installs the release's bundle of K3s's own images from ReleasesURL.
	AirgapImages bool
	// Networks are those in which providers allocate the nodes' addresses. No node's Proxy is used for them.
	Networks []netip.Prefix
	// Addons describes what the program deploys before it calls AwaitNetwork, if anything. Only a salted hash of it is stored.
	Addons string
	// MaxUnavailable is how many agents may change at a time. Default: 1.
	MaxUnavailable int
	// Timeout bounds each wait on a node. Default: ten minutes.
	Timeout time.Duration
	// Protect refuses to destroy a cluster with one server, and any edit that leaves no server with the cluster's data.
	Protect bool
	// PlainMachines names the stack's machines that are not nodes. A node cannot become one, as K3s would keep running there.
	PlainMachines []string

	// ask stands in for the hosts in tests.
	ask asker
}

// Past describes the cluster as its last complete update left it.
//
// Deprecated: NewCluster reads the previous state by itself.
type Past struct {
	// ID, Lead and Version are those of the Cluster.
	ID, Lead, Version string
	// Restoration is that of the Args.
	Restoration string
	// Nodes holds the nodes by name.
	Nodes map[string]PastNode
}

// PastNode says where a node was.
//
// Deprecated: see Past.
type PastNode struct {
	PrivateIP, SSHHost, HostKey string
}

// Cluster is a running K3s cluster.
type Cluster struct {
	pulumi.ResourceState

	// Lead is the name of the server that initializes the cluster, that agents join through, and that runs the cluster-wide steps.
	Lead string
	// ID is the hash of the cluster's CA, which a restore keeps.
	ID pulumi.StringOutput
	// Version resolves once every node has been seen to run it, and fails where that step has failed or was left out.
	Version pulumi.StringOutput
	// Restoration is the Args.Restoration of the last restore, including one in this update.
	Restoration string
	// IsAdopted says that the cluster was running before the stack had it.
	IsAdopted bool
	// IsRestored says that the stack began with another's snapshot, so the cluster has objects that the state lacks.
	IsRestored bool
	// Lifetime is deleted with the cluster and never replaced: a target for pulumi.DeletedWith.
	Lifetime pulumi.Resource
	// Ready holds the steps after which every node is Ready. Without flannel, that holds only after AwaitNetwork.
	Ready []pulumi.Resource
	// Hosts holds each node's SSH endpoint, with its key pinned.
	Hosts map[string]remote.Host

	APIURL, PrivateAPIURL pulumi.StringOutput
	// KubeconfigExpires is in RFC 3339.
	KubeconfigExpires pulumi.StringOutput
	// These four are secrets.
	Kubeconfig, PrivateKubeconfig, ServerToken, AgentToken pulumi.StringOutput
	// FormerServerTokens open the snapshots from before a rotation, the latest first. They are secrets too.
	FormerServerTokens pulumi.StringArray

	builder *builder
}

// NewCluster registers a cluster. During an update it first logs in to the hosts that are about to change or leave.
func NewCluster(ctx *pulumi.Context, name string, args Args, opts ...pulumi.ResourceOption) (_ *Cluster, err error) {
	args.Name = cmp.Or(args.Name, ctx.Stack())
	args.fillDefaults()
	defer func() { args.Rollout.abort(err) }()

	cluster := &Cluster{Hosts: map[string]remote.Host{}}
	if err := ctx.RegisterComponentResource(clusterType, name, cluster, opts...); err != nil {
		return nil, fmt.Errorf("registering %s: %w", name, err)
	}
	provider, err := command.NewProvider(ctx, name, nil, pulumi.Parent(cluster))
	if err != nil {
		return nil, fmt.Errorf("registering the SSH provider: %w", err)
	}
	b := &builder{
		ctx: ctx, name: name, args: args, cluster: cluster, steps: map[string]*nodeSteps{},
		// Create replacements first. If one fails, the old step is still in the state, so undoing the edit changes nothing.
		options: pulumi.Composite(pulumi.Parent(cluster), pulumi.Provider(provider), pulumi.DeleteBeforeReplace(false)),
	}
	cluster.builder = b
	stages := []func() error{
		// Plan, and refuse what cannot work.
		b.addPasswords, b.makePlan, b.checkLogins, b.compareNodesToAdopt,
		// Store the intent before any host changes.
		b.liftProtection, b.addRecord, b.addTokens,
		// Check the hosts, and get the cluster ready for the change.
		b.pinBastion, b.checkHosts, b.checkVIP, b.addChangeSnapshot, b.addRotation, b.openFirewalls,
		// Roll it out.
		b.addServers, b.stopReplacedServers, b.addRevocation, b.addAgents,
		// Check the result, remove the unlisted nodes, and clean up.
		b.abandonHosts, b.addReconcile, b.protect, b.closeFirewalls, b.releaseFormerVIPs,
		b.logSummary,
	}
	for _, stage := range stages {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	// If the version fails, so does the program, and the engine then deletes nothing.
	return cluster, ctx.RegisterResourceOutputs(cluster, pulumi.Map{"version": cluster.Version})
}

// These are K3s's own.
const defaultPodCIDR, defaultServiceCIDR = "10.42.0.0/16", "10.43.0.0/16"

func (a *Args) fillDefaults() {
	a.Rollout = cmp.Or(a.Rollout, a.Turns)
	a.PodCIDR = cmp.Or(a.PodCIDR, netip.MustParsePrefix(defaultPodCIDR))
	a.ServiceCIDR = cmp.Or(a.ServiceCIDR, netip.MustParsePrefix(defaultServiceCIDR))
	a.ReleasesURL = cmp.Or(a.ReleasesURL, "https://github.com/k3s-io/k3s/releases/download")
	a.SourceURL = cmp.Or(a.SourceURL, "https://raw.githubusercontent.com/k3s-io/k3s")
	if a.SnapshotFile != "" {
		a.Snapshot = uploadPath(a.SnapshotFile)
	}
	a.MaxUnavailable = max(a.MaxUnavailable, 1)
	a.Timeout = cmp.Or(a.Timeout, 10*time.Minute)
}
