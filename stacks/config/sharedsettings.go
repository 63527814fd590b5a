package config

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// sharedDefaults holds the settings that K3s compares when a server joins (its CriticalControlArgs), with their defaults.
// Keelson itself writes the two ranges among them, and the default of cluster-dns follows from the service range.
var sharedDefaults = map[string]string{
	"cluster-dns":                 "",
	"cluster-domain":              "cluster.local",
	"disable":                     "",
	"disable-cloud-controller":    "false",
	"disable-helm-controller":     "false",
	"disable-network-policy":      "false",
	"egress-selector-mode":        "agent",
	"embedded-registry":           "false",
	"flannel-backend":             "vxlan",
	"flannel-external-ip":         "false",
	"flannel-ipv6-masq":           "false",
	"secrets-encryption":          "false",
	"secrets-encryption-provider": "aescbc",
	"supervisor-metrics":          "false",
}

// sharedSettings returns a server's value of each setting that K3s needs the same on all servers, with K3s's
// default where none is given, in one spelling. Of the components in "disable", only servicelb counts.
func (cfg *Config) sharedSettings(server Node) map[string]string {
	settings := map[string]string{}
	for flag, fallback := range sharedDefaults {
		values := cfg.nodeSetting(server, flag)
		value := strings.Join(values, ",")
		isOn, err := strconv.ParseBool(value)
		switch {
		case flag == "disable" && slices.Contains(values, "servicelb"):
			value = "servicelb"
		case flag == "cluster-dns" && value == "":
			value = cfg.K3s.defaultDNS().String()
		case flag == "disable" || value == "":
			value = fallback
		case fallback == "false" && err == nil:
			value = strconv.FormatBool(isOn)
		}
		settings[flag] = value
	}
	return settings
}

// nodeSetting returns the items of a setting as a node gets it.
func (cfg *Config) nodeSetting(n Node, flag string) []string {
	if given, isOwn := n.K3sConfig[flag]; isOwn {
		return settingItems(given)
	}
	if n.Role == Server {
		return settingItems(cfg.K3s.ServerConfig[flag])
	}
	return settingItems(cfg.K3s.AgentConfig[flag])
}

// settingPath returns where a node's setting is written.
func settingPath(n Node, flag string) path {
	if _, isOwn := n.K3sConfig[flag]; isOwn {
		return n.at("k3sConfig", flag)
	}
	if n.Role == Server {
		return keyPath("k3s", "serverConfig", flag)
	}
	return keyPath("k3s", "agentConfig", flag)
}

// isSettingUnknown reports whether a server's setting is faulty or encrypted.
func (cfg *Config) isSettingUnknown(c *checker, server Node, flag string) bool {
	return c.IsUnknown(settingPath(server, flag)) || slices.Contains(cfg.nodeSetting(server, flag), decode.EncryptedPlaceholder)
}

func (k *K3s) defaultDNS() netip.Addr {
	const offset = 10
	address := k.ServiceCIDR.Addr()
	for range offset {
		address = address.Next()
	}
	return address
}

func (cfg *Config) checkSharedSettings(c *checker) {
	servers := cfg.Servers()
	var settings []map[string]string
	for _, server := range servers {
		cfg.checkClusterDNS(c, server)
		settings = append(settings, cfg.sharedSettings(server))
	}
	for _, flag := range sorted.Keys(sharedDefaults) {
		other := slices.IndexFunc(settings, func(its map[string]string) bool { return its[flag] != settings[0][flag] })
		if other < 0 || slices.ContainsFunc(servers, func(n Node) bool { return cfg.isSettingUnknown(c, n, flag) }) {
			continue
		}
		// The fault is at a server that sets the flag itself.
		odd, rest := other, 0
		if _, isOwn := servers[other].K3sConfig[flag]; !isOwn {
			odd, rest = 0, other
		}
		at := settingPath(servers[odd], flag)
		if flag == "disable" {
			c.Fault(at, "disables servicelb on only one of %s and %s, and K3s needs it the same on all servers; "+
				"list it for all of them, or for none", servers[odd].Name, servers[rest].Name)
			continue
		}
		c.Fault(at, "is %q on %s but %q on %s, and K3s needs it the same on all servers; set it in k3s.serverConfig alone",
			settings[odd][flag], servers[odd].Name, settings[rest][flag], servers[rest].Name)
	}
	cfg.checkClusterWideSettings(c, servers)
}

// clusterWideSettings act on the whole cluster, and K3s does not compare them: whichever server acts decides.
var clusterWideSettings = []string{
	"default-local-storage-path", "disable", "disable-kube-proxy", "helm-job-image", "service-node-port-range", "servicelb-namespace", "system-default-registry",
}

func (cfg *Config) checkClusterWideSettings(c *checker, servers []Node) {
	for _, flag := range clusterWideSettings {
		if slices.ContainsFunc(servers, func(n Node) bool { return cfg.isSettingUnknown(c, n, flag) }) {
			continue
		}
		value := func(n Node) string {
			return strings.TrimPrefix(strings.Join(slices.Sorted(slices.Values(cfg.nodeSetting(n, flag))), ","), "false")
		}
		for _, server := range servers {
			other := slices.IndexFunc(servers, func(n Node) bool { return value(n) != value(server) })
			if _, isOwn := server.K3sConfig[flag]; isOwn && other >= 0 {
				c.Warn(settingPath(server, flag), "differs between %s and %s, and acts on the whole cluster, so the servers undo each other's work; "+
					"set it in k3s.serverConfig alone", server.Name, servers[other].Name)
				break
			}
		}
	}
}

// checkClusterDNS lets a cluster without K3s's CoreDNS name any address, such as that of a cache on each node.
func (cfg *Config) checkClusterDNS(c *checker, server Node) {
	const flag = "cluster-dns"
	if cfg.isSettingUnknown(c, server, flag) || cfg.isSettingUnknown(c, server, "disable") || c.IsUnknown(keyPath("k3s", "serviceCidr")) {
		return
	}
	if slices.Contains(cfg.nodeSetting(server, "disable"), "coredns") {
		return
	}
	for _, text := range cfg.nodeSetting(server, flag) {
		if address, _ := netip.ParseAddr(text); !cfg.K3s.ServiceCIDR.Contains(address) {
			c.Fault(settingPath(server, flag), "%q is not an address in the service range %s, so CoreDNS cannot have it; use one such as %s, or remove the key",
				text, cfg.K3s.ServiceCIDR, cfg.K3s.defaultDNS())
		}
	}
}
