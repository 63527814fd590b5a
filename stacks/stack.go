package stacks

import (
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// Stack holds a stack's outputs, for resources in the same program. The keys of its maps are known in a preview too.
type Stack struct {
	// Config is the stack file with its derefusals. It holds secrets in the clear.
	Config *config.Config
	// Nodes includes the plain machines.
	Nodes         map[string]Node
	LoadBalancers map[string]LoadBalancer
	// VIP is zero for a stack without a virtual IP.
	VIP netip.Addr
	// Cluster has the kubeconfig and the API's URL. It is nil for a stack of plain machines alone.
	// A resource in the cluster must depend on its Ready.
	Cluster *k3s.Cluster
	// SSHPrivateKey is a secret, and nil unless the key was made for the stack.
	SSHPrivateKey pulumi.StringInput
}

// Node is one machine of a stack.
type Node struct {
	machine.Machine
	Role config.Role
	// Host says how to log in, for remote.NewStep or a command of one's own. A plain machine's has no host key.
	Host remote.Host
}

// LoadBalancer is a load balancer in front of the nodes.
type LoadBalancer struct {
	PublicIP  pulumi.StringInput
	Listeners map[string]outputs.Listener
}

func newStack(cfg *config.Config, l *login, provided providerResult, cluster *k3s.Cluster) *Stack {
	stack := &Stack{
		Config: cfg, Nodes: map[string]Node{}, LoadBalancers: provided.balancers,
		VIP: cfg.K3s.VIP, Cluster: cluster, SSHPrivateKey: l.generated,
	}
	for i, node := range cfg.Nodes {
		stack.Nodes[node.Name] = Node{Machine: provided.machines[i], Role: node.Role, Host: cluster.Hosts[node.Name]}
	}
	for _, m := range provided.plain {
		stack.Nodes[m.Name] = Node{Machine: m, Role: config.None, Host: plainHost(cfg, m, cluster)}
	}
	return stack
}
