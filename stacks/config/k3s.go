package config

import (
	"cmp"
	"net/netip"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/sorted"
)

// K3s holds the cluster's own settings.
type K3s struct {
	// Version is the release that every node runs. Required, so that only an edit upgrades a cluster.
	Version Version `json:"version"`
	// Token is the server token of a cluster to adopt, or of a snapshot to restore in a new stack. Default: Keelson makes one.
	Token Secret `json:"token"`
	// TokenGeneration rotates the server and agent tokens, once for each change of its value, which is any text but 0.
	// K3s restarts on each node in turn.
	TokenGeneration string `json:"tokenGeneration"`
	// VIP is a free address in the servers' subnet. A healthy server holds it, and agents and the kubeconfig use it.
	VIP netip.Addr `json:"vip"`
	// APIHost is the name or address that the exported kubeconfig uses. Default: the vip, or else a server's own.
	APIHost string `json:"apiHost"`
	// TLSSans are further names for the API's certificate.
	TLSSans []string `json:"tlsSans"`
	// ProxyURL is an HTTP or SOCKS5 proxy through which the operator reaches the API.
	ProxyURL string `json:"proxyUrl"`
	// PodCIDR is the range of pod addresses; each node takes a /24. Default: 10.42.0.0/16.
	PodCIDR netip.Prefix `json:"podCidr"`
	// ServiceCIDR is the range of service addresses. Default: 10.43.0.0/16.
	ServiceCIDR netip.Prefix `json:"serviceCidr"`
	// Registries becomes /etc/rancher/k3s/registries.yaml on every node.
	Registries *Registries `json:"registries"`
	// Snapshots says when the servers save etcd, and where. Default: as K3s does, twice a day to their system disks.
	Snapshots Snapshots `json:"snapshots"`
	// Restore takes the cluster back to a snapshot, once for each value: its name, its path on the lead server, or ./FILE on this machine.
	// A new stack also needs token.
	Restore string `json:"restore"`
	// RestoreFile is the absolute path of such a file.
	RestoreFile string `json:"-"`
	// Drill makes a new stack's restore a rehearsal beside the original: none of the snapshot's pods starts, no snapshot is taken,
	// and argocd and addons are left out.
	Drill bool `json:"drill"`
	// ServerConfig holds any other K3s setting for the servers, by the name of its flag.
	ServerConfig map[string]any `json:"serverConfig"`
	// AgentConfig holds any other K3s setting for the agents.
	AgentConfig map[string]any `json:"agentConfig"`
	// ReleasesURL is where nodes download VERSION/k3s and its checksums from. Default: GitHub.
	ReleasesURL string `json:"releasesUrl"`
	// SourceURL is where nodes download VERSION/install.sh from. Default: GitHub.
	SourceURL string `json:"sourceUrl"`
	// AirgapImages installs the release's bundle of K3s's own images from releasesUrl, so that no registry is needed for them.
	AirgapImages bool `json:"airgapImages"`
	// MaxUnavailable is how many agents may restart at a time. Default: 1.
	MaxUnavailable *int `json:"maxUnavailable"`
	// Timeout bounds each wait on a node: for cloud-init, a download, K3s to start, Ready. Default: 10m.
	Timeout Duration `json:"timeout"`
}

// Registries has the shape of K3s's registries.yaml.
type Registries struct {
	Mirrors map[string]RegistryMirror `json:"mirrors,omitempty"`
	Configs map[string]RegistryConfig `json:"configs,omitempty"`
}

// RegistryMirror says where a registry's images are pulled from.
type RegistryMirror struct {
	Endpoint []string          `json:"endpoint,omitempty"`
	Rewrite  map[string]string `json:"rewrite,omitempty"`
}

// RegistryConfig says how to log in to a registry and how to trust it.
type RegistryConfig struct {
	Auth *RegistryAuth `json:"auth,omitempty"`
	TLS  *RegistryTLS  `json:"tls,omitempty"`
}

// RegistryAuth is a registry login.
type RegistryAuth struct {
	Username      string `json:"username,omitempty"`
	Password      Secret `json:"password,omitempty"`
	Auth          Secret `json:"auth,omitempty"`
	IdentityToken Secret `json:"identity_token,omitempty"`
}

// RegistryTLS names files on the nodes.
type RegistryTLS struct {
	CAFile             string `json:"ca_file,omitempty"`
	CertFile           string `json:"cert_file,omitempty"`
	KeyFile            string `json:"key_file,omitempty"`
	InsecureSkipVerify bool   `json:"insecure_skip_verify,omitempty"`
}

func (k *K3s) check(c *checker) {
	at := keyPath("k3s")
	if k.APIHost != "" {
		c.checkHost(at.key("apiHost"), &k.APIHost)
	}
	for i := range k.TLSSans {
		c.checkHost(at.key("tlsSans").index(i), &k.TLSSans[i])
	}
	if k.ProxyURL != "" {
		c.checkURL(at.key("proxyUrl"), k.ProxyURL, "http", "https", "socks5")
	}
	for key, base := range map[string]*string{"releasesUrl": &k.ReleasesURL, "sourceUrl": &k.SourceURL} {
		if *base = strings.TrimRight(*base, "/"); *base != "" {
			c.checkURL(at.key(key), *base, "https", "http")
		}
	}
	k.PodCIDR = c.defaultRange(at.key("podCidr"), k.PodCIDR, "10.42.0.0/16", 8, 24)
	k.ServiceCIDR = c.defaultRange(at.key("serviceCidr"), k.ServiceCIDR, "10.43.0.0/16", 12, 27)
	c.defaultInt(at.key("maxUnavailable"), &k.MaxUnavailable, 1, 1, MaxNodes)
	k.Timeout = cmp.Or(k.Timeout, Duration(10*time.Minute))
	k.ServerConfig = c.checkK3sSettings(at.key("serverConfig"), k.ServerConfig)
	k.AgentConfig = c.checkK3sSettings(at.key("agentConfig"), k.AgentConfig)

	k.checkToken(c)
	c.checkOneTimeAction(at.key("tokenGeneration"), &k.TokenGeneration)
	k.checkSnapshots(c)
	k.checkRestore(c)

	if k.Registries != nil {
		for _, registry := range sorted.Keys(k.Registries.Mirrors) {
			for i, endpoint := range k.Registries.Mirrors[registry].Endpoint {
				if !strings.Contains(endpoint, "://") {
					endpoint = "https://" + endpoint // As K3s reads it.
				}
				c.checkURL(at.key("registries", "mirrors", registry, "endpoint").index(i), endpoint, "https", "http")
			}
		}
	}
}
