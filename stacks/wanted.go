package stacks

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/internal/k3stoken"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// Wanted returns what an update with this stack file leaves on each node, by name.
// The outputs, with their secrets, supply what the providers have allocated and the stack has generated.
func Wanted(ctx context.Context, cfg *config.Config, out outputs.Outputs) (map[string]k3s.Wanted, error) {
	l := &login{given: secret(cfg.SSH.PrivateKey)}
	if l.given == nil {
		l.generated = secret(config.Secret(out.SSHPrivateKey))
	}
	l.authorize(cfg.SSH.PublicKeys)
	args, err := nodeArgs(transition{cfg: cfg}, out.Record, l, exportedMachines(cfg, out))
	if err != nil {
		return nil, err
	}
	server, serverErr := k3stoken.Parse(out.ServerToken)
	agent, agentErr := k3stoken.Parse(out.AgentToken)
	if err := cmp.Or(serverErr, agentErr); err != nil {
		return nil, fmt.Errorf("a token in the stack's outputs %w; run `pulumi up` to its end", err)
	}
	settled := k3s.Settled{ServerPassword: server.Password, AgentPassword: agent.Password, FormerVIPs: map[string][]string{}}
	for name, node := range out.Nodes {
		settled.FormerVIPs[name] = strings.Fields(node.FormerVIPs)
	}
	return k3s.Want(ctx, args, settled)
}

// exportedMachines rebuilds the providers' result from the last outputs.
func exportedMachines(cfg *config.Config, out outputs.Outputs) providerResult {
	provided := providerResult{machines: plannedMachines(cfg)}
	for i, node := range cfg.Nodes {
		m, exported := &provided.machines[i], out.Nodes[node.Name]
		if node.Provider == config.ProviderExisting {
			continue
		}
		m.PrivateIP, m.SSH.Host = pulumi.String(exported.PrivateIP), pulumi.String(exported.SSHHost)
		if exported.PublicIP != "" {
			m.PublicIP = pulumi.String(exported.PublicIP)
		}
		if node.Provider == config.ProviderProxmox {
			m.K3sSettings = proxmoxGuest(node).K3sSettings()
		}
	}
	if cfg.OCI == nil {
		return provided
	}
	for name, balancer := range cfg.OCI.LoadBalancers {
		if balancer.KubernetesAPI {
			provided.apiHost = pulumi.String(out.LoadBalancers[name].PublicIP)
		}
	}
	return provided
}
