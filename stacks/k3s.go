package stacks

import (
	"maps"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/internal/yamltext"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

func newCluster(ctx *pulumi.Context, t transition, record outputs.Record, l *login, s site, turns *k3s.Turns) (*k3s.Cluster, error) {
	cfg := t.cfg
	args := k3s.Args{
		Name:           cfg.Name,
		Version:        string(cfg.K3s.Version),
		Past:           past(t.last),
		Turns:          turns,
		Renewals:       record.Renewals,
		Restoration:    record.Restoration,
		Snapshot:       cfg.K3s.Restore,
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
	formerNames := t.formerNames()
	for i, node := range cfg.Nodes {
		args.Nodes = append(args.Nodes, clusterNode(cfg, node, s.machines[i], formerNames[node.Name]))
	}
	return k3s.NewCluster(ctx, "k3s", args)
}

func past(last outputs.Outputs) k3s.Past {
	// A token is K10, the hash of the cluster's CA, and a login.
	id, _, _ := strings.Cut(strings.TrimPrefix(last.AgentToken, "K10"), "::")
	p := k3s.Past{ID: id, Lead: last.LeadServer, Version: last.K3sVersion, Restoration: last.Record.Restoration, Nodes: map[string]k3s.PastNode{}}
	for name, node := range last.Nodes {
		p.Nodes[name] = k3s.PastNode{PrivateIP: node.PrivateIP, SSHHost: node.SSHHost, HostKey: node.HostKey}
	}
	return p
}

// k3sSettings returns what the stack file adds to a node's config.yaml.
func k3sSettings(cfg *config.Config, node config.Node) map[string]any {
	settings := map[string]any{}
	if node.Role == config.Server {
		maps.Copy(settings, cfg.K3s.Snapshots.Settings())
		maps.Copy(settings, cfg.K3s.ServerConfig)
	} else {
		maps.Copy(settings, cfg.K3s.AgentConfig)
	}
	maps.Copy(settings, node.K3sConfig)
	return settings
}

func clusterNode(cfg *config.Config, node config.Node, m machine.Machine, formerly string) k3s.Node {
	n := k3s.Node{
		Machine:    m,
		Server:     node.Role == config.Server,
		Formerly:   formerly,
		Offline:    node.Offline,
		Generation: node.Generation,
		Labels:     node.Labels,
		Settings:   k3sSettings(cfg, node),
	}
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
	for _, name := range sorted.Keys(registries.Configs) {
		if auth := registries.Configs[name].Auth; auth != nil {
			secrets = append(secrets, string(auth.Password), string(auth.Auth), string(auth.IdentityToken))
		}
	}
	return secrets
}
