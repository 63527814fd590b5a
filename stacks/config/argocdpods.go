package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// This file finds what would keep Argo CD's pods from running. Its findings are only warnings, as a cluster can have more than the
// stack file shows: a network plugin or a node that was added by hand, or a pod that was running before a taint was set.

func (cfg *Config) checkPods(c *checker) {
	// A faulty or encrypted value may be the one that lets the pods run.
	if c.HasFaults() || c.IsUnknown("addons") || c.IsUnknown(keyPath("argocd", "values")) {
		return
	}
	cfg.checkNetworkPolicy(c)
	if cfg.ArgoCD == nil {
		return
	}
	cfg.checkClusterParts(c)
	if !slices.Contains(valuesUnder(cfg.ArgoCD.Values, "tolerations", "nodeSelector"), any(decode.EncryptedPlaceholder)) {
		cfg.checkPlacement(c)
	}
}

// onAllServers reports whether a setting has that value, or lists it, on every server.
func (cfg *Config) onAllServers(flag, value string) bool {
	return !slices.ContainsFunc(cfg.Servers(), func(server Node) bool {
		return !slices.ContainsFunc(cfg.nodeSetting(server, flag), func(item string) bool { return strings.EqualFold(item, value) })
	})
}

// HasFlannel reports whether K3s provides the pod network.
func (cfg *Config) HasFlannel() bool { return !cfg.onAllServers("flannel-backend", "none") }

func (cfg *Config) checkNetworkPolicy(c *checker) {
	const flag = "disable-network-policy"
	server := cfg.Servers()[0]
	if !cfg.HasFlannel() && cfg.nodeSetting(server, flag) == nil {
		c.Warn(settingPath(server, "flannel-backend"), "is none, but K3s's network policy controller is on, which would enforce policies beside your plugin, "+
			"and stops K3s on a node that has no network for 15 minutes; before the first up, set %s: true in k3s.serverConfig", flag)
	}
}

// deploysMore reports whether the file may replace a disabled part of K3s: by an add-on, an auto-deployed manifest, or a command.
func (cfg *Config) deploysMore() bool {
	for _, n := range cfg.Nodes {
		host := cfg.HostOf(n)
		for name := range host.Files {
			if strings.Contains(name, "/manifests/") || strings.Contains(name, "/pod-manifests/") || strings.Contains(name, "/cni/") {
				return true
			}
		}
		if len(host.Run) > 0 {
			return true
		}
	}
	return len(cfg.Addons) > 0
}

func (cfg *Config) checkClusterParts(c *checker) {
	server := cfg.Servers()[0]
	for _, flag := range []string{"disable-controller-manager", "disable-scheduler"} {
		if cfg.onAllServers(flag, "true") {
			c.WarnStopsNewCluster(settingPath(server, flag), "is true on every server, so Argo CD would get no pod; remove it from at least one")
		}
	}
	if cfg.deploysMore() {
		return
	}
	hasHostNetwork := slices.Contains(valuesUnder(cfg.ArgoCD.Values, "hostNetwork"), any(true))
	switch {
	case !cfg.HasFlannel() && !hasHostNetwork:
		c.WarnStopsNewCluster(settingPath(server, "flannel-backend"), "is none and nothing in the file brings another network plugin, so no node would be Ready "+
			"and Argo CD would get no pod; list the plugin under %s:addons, which come before Argo CD", Namespace)
	case cfg.onAllServers("disable-kube-proxy", "true") && !hasHostNetwork:
		c.WarnStopsNewCluster(settingPath(server, "disable-kube-proxy"), "is true and nothing in the file replaces kube-proxy, so Argo CD's pods could not "+
			"reach the Kubernetes API; list its replacement under %s:addons, or remove the key", Namespace)
	case cfg.onAllServers("disable", "coredns"):
		c.Warn(settingPath(server, "disable"), "lists coredns and nothing in the file replaces it, so Argo CD would find neither its own parts nor Git; "+
			"list a DNS server under %s:addons", Namespace)
	}
}

// valuesUnder returns the values of the given keys at any depth, as each component of a chart has its own.
func valuesUnder(values map[string]any, keys ...string) (found []any) {
	for _, key := range sorted.Keys(values) {
		section, _ := values[key].(map[string]any)
		if slices.Contains(keys, key) {
			found = append(found, values[key])
		} else if key != argoCDChart {
			found = append(found, valuesUnder(section, keys...)...)
		}
	}
	return found
}

// checkPlacement warns unless some node has the labels of global.nodeSelector, and only taints that some component of the chart tolerates.
func (cfg *Config) checkPlacement(c *checker) {
	var obstacles []string
	for _, n := range cfg.Nodes {
		obstacle := cfg.obstacleOn(n)
		if obstacle == "" {
			return
		}
		obstacles = append(obstacles, n.Name+" "+obstacle)
	}
	if len(obstacles) > 3 {
		obstacles = append(obstacles[:3], "and so on")
	}
	c.WarnStopsNewCluster("argocd", "would get no pod, as no node can take one (%s); add a node that can, "+
		"or set global.tolerations and global.nodeSelector under argocd.values to fit one", strings.Join(obstacles, ", "))
}

func (cfg *Config) obstacleOn(n Node) string {
	if n.Offline {
		return "is offline"
	}
	for _, taint := range cfg.lastingTaints(n) {
		if !isTolerated(taint, valuesUnder(cfg.ArgoCD.Values, "tolerations")) {
			return "has the taint " + string(taint)
		}
	}
	global, _ := cfg.ArgoCD.Values["global"].(map[string]any)
	selector, _ := global["nodeSelector"].(map[string]any)
	for _, key := range sorted.Keys(selector) {
		// Kubernetes and K3s label nodes too, and so may an add-on.
		othersMaySet := strings.Contains(key, "kubernetes.io/") || strings.Contains(key, "k3s.io/") || cfg.deploysMore()
		label, isSet := n.Labels[key]
		wanted := selector[key]
		if wanted == nil || wanted == decode.EncryptedPlaceholder || !isSet && othersMaySet {
			continue
		}
		if !isSet || label != fmt.Sprint(wanted) {
			return "lacks the label " + key + " of global.nodeSelector"
		}
	}
	return ""
}

// lastingTaints returns the taints that keep pods off a node for good. It omits PreferNoSchedule, and those that a CNI plugin or cloud
// controller removes.
func (cfg *Config) lastingTaints(n Node) (taints []Taint) {
	for _, taint := range n.Taints {
		isForStart := strings.Contains(string(taint), "not-ready") || strings.Contains(string(taint), "uninitialized")
		if !strings.HasSuffix(string(taint), ":PreferNoSchedule") && (!isForStart || !cfg.deploysMore()) {
			taints = append(taints, taint)
		}
	}
	if cfg.onAllServers("disable-cloud-controller", "true") && !cfg.deploysMore() {
		settings := mergeTrees(cfg.K3s.AgentConfig, n.K3sConfig)
		if n.Role == Server {
			settings = mergeTrees(cfg.K3s.ServerConfig, n.K3sConfig)
		}
		if strings.Contains(fmt.Sprint(settings["kubelet-arg"]), "cloud-provider=external") {
			taints = append(taints, "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule")
		}
	}
	return taints
}

func isTolerated(taint Taint, lists []any) bool {
	pair, effect, _ := strings.Cut(string(taint), ":")
	key, value, _ := strings.Cut(pair, "=")
	for _, list := range lists {
		tolerations, _ := list.([]any)
		for _, item := range tolerations {
			toleration, _ := item.(map[string]any)
			has := func(field string, choices ...string) bool {
				text := ""
				if toleration[field] != nil {
					text = fmt.Sprint(toleration[field])
				}
				return text == decode.EncryptedPlaceholder || slices.Contains(choices, text)
			}
			if has("effect", "", effect) && (has("operator", "Exists") && has("key", "", key) || has("key", key) && has("value", value)) {
				return true
			}
		}
	}
	return false
}
