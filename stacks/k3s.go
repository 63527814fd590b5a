package stacks

import (
	"maps"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/yamltext"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

func newCluster(ctx *pulumi.Context, cfg *config.Config, last outputs.Outputs, l *login, s site) (*k3s.Cluster, error) {
	args := k3s.Args{
		Name:           cfg.Name,
		Version:        string(cfg.K3s.Version),
		Lead:           last.LeadServer,
		Bastion:        bastion(cfg.SSH),
		AuthorizedKeys: l.authorizedKeys,
		TLSSans:        pulumi.ToStringArray(cfg.K3s.TLSSans),
		ProxyURL:       cfg.K3s.ProxyURL,
		PodCIDR:        cfg.K3s.PodCIDR,
		ServiceCIDR:    cfg.K3s.ServiceCIDR,
		ReleasesURL:    cfg.K3s.ReleasesURL,
		SourceURL:      cfg.K3s.SourceURL,
		MaxUnavailable: *cfg.K3s.MaxUnavailable,
		Timeout:        time.Duration(cfg.K3s.Timeout),
		Protect:        cfg.Protect,
	}
	if s.apiHost != nil {
		args.APIHost, args.TLSSans = s.apiHost, append(args.TLSSans, s.apiHost)
	}
	if cfg.K3s.APIHost != "" {
		args.APIHost = pulumi.String(cfg.K3s.APIHost)
	}
	if registries := cfg.K3s.Registries; registries != nil {
		text, err := yamltext.Marshal(registries)
		if err != nil {
			return nil, err
		}
		args.Registries, args.Secrets = text, registrySecrets(registries)
	}
	for i, node := range cfg.Nodes {
		args.Nodes = append(args.Nodes, clusterNode(cfg, node, s.machines[i], last))
	}
	return k3s.NewCluster(ctx, "k3s", args)
}

func clusterNode(cfg *config.Config, node config.Node, m machine.Machine, last outputs.Outputs) k3s.Node {
	n := k3s.Node{
		Machine:    m,
		Server:     node.Role == config.Server,
		Living:     last.Nodes[node.Name].Role == string(node.Role),
		Generation: node.Generation,
		Labels:     node.Labels,
		Settings:   maps.Clone(cfg.K3s.AgentConfig),
	}
	if n.Server {
		n.Settings = maps.Clone(cfg.K3s.ServerConfig)
	}
	maps.Copy(n.Settings, node.K3sConfig)
	for _, taint := range node.Taints {
		n.Taints = append(n.Taints, string(taint))
	}
	return n
}

func bastion(section config.SSH) *machine.Endpoint {
	given := section.Bastion
	if given == nil {
		return nil
	}
	endpoint := &machine.Endpoint{
		Host:       pulumi.String(given.Host),
		Port:       pulumi.Int(*given.Port),
		User:       pulumi.String(given.User),
		PrivateKey: secret(section.PrivateKey),
	}
	if given.PrivateKey != "" {
		endpoint.PrivateKey = secret(given.PrivateKey)
	}
	if given.HostKey != "" {
		endpoint.HostKey = pulumi.String(given.HostKey)
	}
	return endpoint
}

func registrySecrets(registries *config.Registries) (secrets []string) {
	for _, name := range sortedKeys(registries.Configs) {
		if auth := registries.Configs[name].Auth; auth != nil {
			secrets = append(secrets, string(auth.Password), string(auth.Auth), string(auth.IdentityToken))
		}
	}
	return secrets
}
