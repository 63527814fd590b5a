package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// This file finds what would keep Argo CD's pods from running. The stack file is not all there is to a cluster: a network plugin
// may have been installed by hand, a node joined by hand, and a running pod outlasts a new taint. So these findings are no faults.

func (cfg *Config) checkPods(c *checker) {
	// A faulty or encrypted value may be the very one that lets the pods run.
	if len(c.found.Faults) > 0 || c.isUnknown("addons") || c.isUnknown(keyPath("argocd", "values")) {
		return
	}
	cfg.checkNetworkPolicy(c)
	if cfg.ArgoCD == nil {
		return
	}
	cfg.checkClusterParts(c)
	if !slices.Contains(valuesUnder(cfg.ArgoCD.Values, "tolerations", "nodeSelector"), any(sealed)) {
		cfg.checkPlacement(c)
	}
}

func (c *checker) noPods(at path, format string, args ...any) {
	c.warn(at, format, args...)
	c.found.Warnings[len(c.found.Warnings)-1].StopsNewCluster = true
}

// onAllServers reports whether every server has a setting with that value, or with that item.
func (cfg *Config) onAllServers(flag, value string) bool {
	return !slices.ContainsFunc(cfg.Servers(), func(server Node) bool {
		return !slices.ContainsFunc(cfg.nodeSetting(server, flag), func(item string) bool { return strings.EqualFold(item, value) })
	})
}

// HasFlannel reports whether K3s brings the pod network.
func (cfg *Config) HasFlannel() bool { return !cfg.onAllServers("flannel-backend", "none") }

func (cfg *Config) checkNetworkPolicy(c *checker) {
	const flag = "disable-network-policy"
	server := cfg.Servers()[0]
	if !cfg.HasFlannel() && cfg.nodeSetting(server, flag) == nil {
		c.warn(settingPath(server, "flannel-backend"), "is none, but K3s's network policy controller is on, which would enforce policies beside your plugin, "+
			"and stops K3s on a node that has no network for 15 minutes; before the first up, set %s: true in k3s.serverConfig", flag)
	}
}

// deploysMore reports whether the file may bring what K3s is told to leave out: by an add-on, a manifest for K3s, or a command.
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
			c.noPods(settingPath(server, flag), "is true on every server, so Argo CD would get no pod; leave it out on at least one")
		}
	}
	if cfg.deploysMore() {
		return
	}
	hasHostNetwork := slices.Contains(valuesUnder(cfg.ArgoCD.Values, "hostNetwork"), any(true))
	switch {
	case !cfg.HasFlannel() && !hasHostNetwork:
		c.noPods(settingPath(server, "flannel-backend"), "is none and nothing in the file brings another network plugin, so no node would be Ready "+
			"and Argo CD would get no pod; list the plugin under %s:addons, which come before Argo CD", Namespace)
	case cfg.onAllServers("disable-kube-proxy", "true") && !hasHostNetwork:
		c.noPods(settingPath(server, "disable-kube-proxy"), "is true and nothing in the file replaces kube-proxy, so Argo CD's pods could not "+
			"reach the Kubernetes API; list its replacement under %s:addons, or remove the key", Namespace)
	case cfg.onAllServers("disable", "coredns"):
		c.warn(settingPath(server, "disable"), "lists coredns and nothing in the file replaces it, so Argo CD would find neither its own parts nor Git; "+
			"list a DNS server under %s:addons", Namespace)
	}
}

// valuesUnder returns all that stands under one of the keys, at any depth. Each of a chart's parts has its own.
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

// checkPlacement asks for one node whose taints some part of the chart tolerates, and that has the labels which all parts ask for.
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
	c.noPods("argocd", "would get no pod, as no node can take one (%s); add a node that can, "+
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
		isOthers := strings.Contains(key, "kubernetes.io/") || strings.Contains(key, "k3s.io/") || cfg.deploysMore()
		label, isSet := n.Labels[key]
		if wanted := selector[key]; (isSet || !isOthers) && wanted != nil && wanted != sealed && (!isSet || label != fmt.Sprint(wanted)) {
			return "lacks the label " + key + " of global.nodeSelector"
		}
	}
	return ""
}

// lastingTaints leaves out those that only ask, and those that a network plugin or a cloud controller takes off once it runs.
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
				return text == sealed || slices.Contains(choices, text)
			}
			if has("effect", "", effect) && (has("operator", "Exists") && has("key", "", key) || has("key", key) && has("value", value)) {
				return true
			}
		}
	}
	return false
}
