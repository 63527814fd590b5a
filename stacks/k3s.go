package stacks

import (
	"maps"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/addons"
	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/internal/yamltext"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// clusterName names the component, and starts the name of each of its steps.
const clusterName = "k3s"

// clusterArgs holds what follows from the stack file and the machines.
func clusterArgs(t transition, record outputs.Record, machines []machine.Machine) k3s.Args {
	cfg := t.cfg
	args := k3s.Args{
		Name:           cfg.Name,
		Version:        string(cfg.K3s.Version),
		Previous:       t.previous,
		Token:          string(cfg.K3s.Token),
		Renewals:       record.Renewals,
		Restoration:    record.Restoration,
		Snapshot:       cfg.K3s.Restore,
		SnapshotFile:   cfg.K3s.RestoreFile,
		Drill:          cfg.K3s.Drill,
		Bastion:        bastion(cfg.SSH),
		TLSSans:        pulumi.ToStringArray(cfg.K3s.TLSSans),
		VIP:            cfg.K3s.VIP,
		ProxyURL:       cfg.K3s.ProxyURL,
		PodCIDR:        cfg.K3s.PodCIDR,
		ServiceCIDR:    cfg.K3s.ServiceCIDR,
		ReleasesURL:    cfg.K3s.ReleasesURL,
		SourceURL:      cfg.K3s.SourceURL,
		AirgapImages:   cfg.K3s.AirgapImages,
		Networks:       cfg.Networks(),
		MaxUnavailable: *cfg.K3s.MaxUnavailable,
		Timeout:        time.Duration(cfg.K3s.Timeout),
		Protect:        cfg.Protect,
		Upkeep:         upkeep(cfg.Host),
		PlainMachines:  plainNames(cfg),
	}
	args.TokenGeneration, args.SnapshotsBeforeChanges = cfg.K3s.TokenGeneration, cfg.K3s.Snapshots.BeforeChanges
	for i, node := range cfg.Nodes {
		args.Nodes = append(args.Nodes, clusterNode(cfg, node, machines[i]))
	}
	return args
}

// nodeArgs adds the SSH keys, the API's address and the registries to clusterArgs.
func nodeArgs(t transition, record outputs.Record, l *login, provided providerResult) (k3s.Args, error) {
	args := clusterArgs(t, record, provided.machines)
	args.AuthorizedKeys = l.authorizedKeys
	if provided.apiHost != nil {
		args.APIHost, args.TLSSans = provided.apiHost, append(args.TLSSans, provided.apiHost)
	}
	if t.cfg.K3s.APIHost != "" {
		args.APIHost = pulumi.String(t.cfg.K3s.APIHost)
	}
	if registries := t.cfg.K3s.Registries; registries != nil {
		text, err := yamltext.Marshal(registries)
		if err != nil {
			return args, err
		}
		args.Registries, args.Secrets = text, registrySecrets(registries)
	}
	return args, nil
}

func newCluster(ctx *pulumi.Context, t transition, record outputs.Record, l *login, provided providerResult, rollout *k3s.Rollout, clients *apiClients) (*k3s.Cluster, error) {
	args, err := nodeArgs(t, record, l, provided)
	if err != nil {
		return nil, err
	}
	args.Rollout = rollout
	args.APIClients = clients.all
	described, err := addons.Describe(addonsOf(t.cfg))
	if err != nil {
		return nil, err
	}
	args.Addons = described
	return k3s.NewCluster(ctx, clusterName, args)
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

func clusterNode(cfg *config.Config, node config.Node, m machine.Machine) k3s.Node {
	section := cfg.HostOf(node)
	n := k3s.Node{
		Machine:     m,
		Server:      node.Role == config.Server,
		Offline:     node.Offline,
		Adopt:       node.Adopt,
		Uninstall:   node.Uninstall,
		Generation:  node.Generation,
		Labels:      node.Labels,
		Settings:    k3sSettings(cfg, node),
		DataDir:     node.DataDir,
		Host:        hostSettings(cfg, section),
		Upkeep:      upkeep(node.Host),
		Proxy:       hostProxy(section.Proxy),
		AdminCIDRs:  section.AdminCIDRs,
		Annotations: map[string]string{},
	}
	n.AuthorizedKeys = ownAuthorizedKeys(node)
	for key, value := range node.Annotations {
		n.Annotations[key] = string(value)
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
