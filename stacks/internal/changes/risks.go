package changes

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

// risks maps the ID of each dangerous state that a config is in to its caution, which is given once, as the state begins.
// The IDs are stored. No caution quotes a value, which may be secret; the summary has those that are not.
//
// A safeguard that a stack has no use for is listed with an empty caution. So it is no news when, say, a Proxmox VE
// section is added without a firewall, but it is when the firewall is turned off.
type risks map[string]string

func risksOf(cfg *config.Config) risks {
	r := risks{}
	r.addScheduling(cfg)
	r.addAdminAccess(cfg)
	r.addUnverifiedTLS(cfg)
	r.addServerSettings(cfg)
	if cfg.ArgoCD != nil && cfg.ArgoCD.Anonymous {
		r["argocd-anonymous"] = "Anyone who reaches Argo CD can see its apps and their manifests without logging in (argocd.anonymous)."
	}
	return r
}

// addMissingSafeguard lists a risk with its caution only if the stack has a use for the safeguard.
func (r risks) addMissingSafeguard(id string, hasUse bool, caution string) {
	r[id] = ""
	if hasUse {
		r[id] = caution
	}
}

// workers returns the agents, or the servers of a cluster without agents, and the word for one of them.
func workers(cfg *config.Config) ([]config.Node, string) {
	agents := slices.DeleteFunc(slices.Clone(cfg.Nodes), func(node config.Node) bool { return node.Role != config.Agent })
	if len(agents) == 0 {
		return cfg.Nodes, "node"
	}
	return agents, "agent"
}

func (r risks) addScheduling(cfg *config.Config) {
	nodes, noun := workers(cfg)
	for _, taint := range taintsOnAll(nodes, "NoExecute") {
		r["taint-"+hash(taint)] = fmt.Sprintf("Every %s has a NoExecute taint, which evicts each pod that does not tolerate it.", noun)
	}
	for _, taint := range taintsOnAll(cfg.Nodes, "NoSchedule") {
		r["taint-"+hash(taint)] = "Every node has a NoSchedule taint, so a new pod that does not tolerate it stays Pending."
	}
	if noun == "agent" && len(nodes) > 1 && *cfg.K3s.MaxUnavailable >= len(nodes) {
		r["all-agents-at-once"] = "k3s.maxUnavailable lets all agents be drained or restarted at the same time."
	}
}

// taintsOnAll returns the nodes' taints of one effect, or none unless each node that is online has such a taint.
func taintsOnAll(nodes []config.Node, effect string) (taints []string) {
	for _, node := range nodes {
		before := len(taints)
		for _, taint := range node.Taints {
			if strings.HasSuffix(string(taint), ":"+effect) {
				taints = append(taints, string(taint))
			}
		}
		if len(taints) == before && !node.Offline {
			return nil
		}
	}
	return taints
}

// isEveryone also counts a range that is larger than any one network, such as 0.0.0.0/1.
func isEveryone(sources []netip.Prefix) bool {
	const largestNetwork = 8
	return len(sources) == 0 || slices.ContainsFunc(sources, func(source netip.Prefix) bool { return source.Bits() < largestNetwork })
}

func (r risks) addAdminAccess(cfg *config.Config) {
	if cfg.OCI != nil && isEveryone(cfg.OCI.AdminCIDRs) {
		r["oci-admin-open"] = "SSH and the Kubernetes API are opened to everyone (oci.adminCidrs)."
	}

	hasProxmox := cfg.Proxmox != nil
	hasFirewall := hasProxmox && cfg.Proxmox.Network.FirewallGroup != ""
	if !hasFirewall {
		r.addMissingSafeguard("proxmox-firewall-off", hasProxmox,
			"The guests' Proxmox VE firewall is turned off, which opens all their ports (proxmox.network.firewallGroup).")
	}
	if !hasFirewall || isEveryone(cfg.Proxmox.Network.AdminCIDRs) {
		r.addMissingSafeguard("proxmox-admin-open", hasFirewall,
			"Proxmox VE's firewall opens SSH and the Kubernetes API to everyone (proxmox.network.adminCidrs).")
	}

	hasOpenServer := slices.ContainsFunc(cfg.Servers(), func(server config.Node) bool { return isEveryone(cfg.HostOf(server).AdminCIDRs) })
	if hasOpenServer || !cfg.HasCluster() {
		r.addMissingSafeguard("host-admin-open", hasOpenServer, "A server's host firewall opens the Kubernetes API to everyone (host.adminCidrs).")
	}
}

func (r risks) addUnverifiedTLS(cfg *config.Config) {
	const consequence = " is no longer verified, so its login can be intercepted"
	if cfg.Proxmox == nil || cfg.Proxmox.Insecure {
		// Proxmox VE starts with a self-signed certificate, so only a stack that has verified it is cautioned.
		r.addMissingSafeguard("proxmox-insecure", cfg.Proxmox != nil, "Proxmox VE's certificate"+consequence+" (proxmox.insecure).")
	}
	if cfg.NetBox == nil || cfg.NetBox.Insecure {
		r.addMissingSafeguard("netbox-insecure", cfg.NetBox != nil, "NetBox's certificate"+consequence+" (netbox.insecure).")
	}
	if cfg.K3s.Registries == nil {
		return
	}
	for name, registry := range cfg.K3s.Registries.Configs {
		if registry.TLS != nil && registry.TLS.InsecureSkipVerify {
			r["registry-insecure-"+hash(name)] = "A registry's certificate is not verified, so its images can be forged (insecure_skip_verify)."
		}
	}
}

// packagedComponents holds what stops working when K3s uninstalls one of them.
var packagedComponents = map[string]string{
	"coredns":       "cluster DNS stops",
	"traefik":       "its Ingresses stop serving",
	"servicelb":     "Services of type LoadBalancer lose their addresses",
	"local-storage": "new local-path volume claims stay Pending",
}

func (r risks) addServerSettings(cfg *config.Config) {
	if cfg.K3s.Snapshots.S3 == nil {
		r.addMissingSafeguard("no-snapshot-uploads", cfg.HasCluster(),
			"etcd snapshots are no longer uploaded, so new ones are lost with the servers (k3s.snapshots.s3).")
	}
	for _, server := range cfg.Servers() {
		for _, component := range serverFlag(cfg, server, "disable") {
			if consequence, ok := packagedComponents[component]; ok {
				r["disable-"+component] = fmt.Sprintf("K3s uninstalls %s, so %s unless something else takes over.", component, consequence)
			}
		}
		if slices.Contains(serverFlag(cfg, server, "etcd-disable-snapshots"), "true") {
			r["no-snapshots"] = "Scheduled etcd snapshots are turned off (etcd-disable-snapshots)."
		}
		if slices.Contains(serverFlag(cfg, server, "disable-network-policy"), "true") {
			r["no-network-policy"] = "K3s stops enforcing NetworkPolicies (disable-network-policy)."
		}
		if slices.Contains(serverFlag(cfg, server, "kube-apiserver-arg"), "anonymous-auth=true") {
			r["anonymous-api"] = "The Kubernetes API accepts requests without a login (anonymous-auth)."
		}
	}
}

// serverFlag returns the values that a K3s flag has on a server.
func serverFlag(cfg *config.Config, server config.Node, name string) (values []string) {
	value, isOwn := server.K3sConfig[name]
	if !isOwn {
		value = cfg.K3s.ServerConfig[name]
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		for part := range strings.SplitSeq(fmt.Sprint(item), ",") {
			values = append(values, strings.TrimPrefix(strings.TrimSpace(part), "--"))
		}
	}
	return values
}
