package config

import (
	"cmp"
	"net/netip"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/sorted"
)

// K3s holds the K3s version and the cluster-wide settings.
type K3s struct {
	// Version is the exact K3s release, such as v1.36.5+k3s1. Changing it starts a rolling upgrade. Required.
	Version Version `json:"version"`
	// Token is the server token of a cluster to adopt, or of a snapshot to restore in a new stack. Default: a generated one.
	Token Secret `json:"token"`
	// TokenGeneration is a one-time action: rotates the server and agent tokens, with a rolling restart of K3s.
	TokenGeneration string `json:"tokenGeneration"`
	// VIP is a virtual IP for the Kubernetes API: an unused address in the servers' subnet. One healthy server holds it, and the agents and the
	// kubeconfig use it.
	VIP netip.Addr `json:"vip"`
	// APIHost is the API's host name or address in the exported kubeconfig. Default: the vip, or else a server's address.
	APIHost string `json:"apiHost"`
	// TLSSans lists extra host names and addresses for the API server's certificate.
	TLSSans []string `json:"tlsSans"`
	// ProxyURL is an HTTP or SOCKS5 proxy through which Pulumi and kubectl reach the API.
	ProxyURL string `json:"proxyUrl"`
	// PodCIDR is the pod network. Each node gets a /24 of it. Default: 10.42.0.0/16.
	PodCIDR netip.Prefix `json:"podCidr"`
	// ServiceCIDR is the network of the Services' cluster IPs. Default: 10.43.0.0/16.
	ServiceCIDR netip.Prefix `json:"serviceCidr"`
	// Registries holds registry mirrors and credentials, written to /etc/rancher/k3s/registries.yaml on every node.
	Registries *Registries `json:"registries"`
	// Snapshots holds the schedule and the storage of etcd snapshots. Default: as in K3s, twice a day to each server's system disk.
	Snapshots Snapshots `json:"snapshots"`
	// Restore is an etcd snapshot to restore: its name, its path on the lead server, or ./FILE for a local file. The restore runs once for each
	// value. A new stack also needs token.
	Restore string `json:"restore"`
	// RestoreFile is the absolute path of Restore, if that is a local file.
	RestoreFile string `json:"-"`
	// Drill makes the restore in a new stack a rehearsal that can run beside the original cluster: the snapshot's pods do not start, no
	// snapshots are taken, and argocd and addons are skipped.
	Drill bool `json:"drill"`
	// ServerConfig holds any other K3s flags for the servers, as in K3s's config.yaml.
	ServerConfig map[string]any `json:"serverConfig"`
	// AgentConfig holds any other K3s flags for the agents, as in K3s's config.yaml.
	AgentConfig map[string]any `json:"agentConfig"`
	// ReleasesURL is the base URL from which nodes download VERSION/k3s and its checksums. Default: GitHub.
	ReleasesURL string `json:"releasesUrl"`
	// SourceURL is the base URL from which nodes download VERSION/install.sh. Default: GitHub.
	SourceURL string `json:"sourceUrl"`
	// AirgapImages installs K3s's air-gap image bundle from releasesUrl, so that K3s's own images need no registry.
	AirgapImages bool `json:"airgapImages"`
	// MaxUnavailable is how many agents a rolling update may drain or restart at a time. Default: 1.
	MaxUnavailable *int `json:"maxUnavailable"`
	// Timeout limits each wait on a node: for cloud-init, a download, the start of K3s, or Ready. Default: 10m.
	Timeout Duration `json:"timeout"`
}

// Registries has the format of K3s's registries.yaml.
type Registries struct {
	// Mirrors holds the mirrors, by the name of the registry that they serve, such as docker.io.
	Mirrors map[string]RegistryMirror `json:"mirrors,omitempty"`
	// Configs holds the credentials and TLS settings, by the host of a registry or mirror.
	Configs map[string]RegistryConfig `json:"configs,omitempty"`
}

// RegistryMirror says where a registry's images are pulled from.
type RegistryMirror struct {
	// Endpoint lists the mirrors' URLs, which are tried in order.
	Endpoint []string `json:"endpoint,omitempty"`
	// Rewrite maps a regular expression for image names to its replacement on the mirror.
	Rewrite map[string]string `json:"rewrite,omitempty"`
}

// RegistryConfig holds the credentials and TLS settings of a registry.
type RegistryConfig struct {
	Auth *RegistryAuth `json:"auth,omitempty"`
	TLS  *RegistryTLS  `json:"tls,omitempty"`
}

// RegistryAuth is a registry login.
type RegistryAuth struct {
	// Username is the user for basic authentication.
	Username string `json:"username,omitempty"`
	// Password is that user's password.
	Password Secret `json:"password,omitempty"`
	// Auth is USER:PASSWORD in base64, instead of those two keys.
	Auth Secret `json:"auth,omitempty"`
	// IdentityToken is a token that the registry exchanges for an access token.
	IdentityToken Secret `json:"identity_token,omitempty"`
}

// RegistryTLS holds the TLS settings of a registry. Its paths are on the nodes; host.files can write the files.
type RegistryTLS struct {
	// CAFile is the CA certificate that verifies the registry.
	CAFile string `json:"ca_file,omitempty"`
	// CertFile is the client certificate.
	CertFile string `json:"cert_file,omitempty"`
	// KeyFile is the client certificate's private key.
	KeyFile string `json:"key_file,omitempty"`
	// InsecureSkipVerify accepts any certificate.
	InsecureSkipVerify bool `json:"insecure_skip_verify,omitempty"`
}

func (k *K3s) check(c *checker) {
	at := keyPath("k3s")
	if k.APIHost != "" {
		c.checkHost(at.Key("apiHost"), &k.APIHost)
	}
	for i := range k.TLSSans {
		c.checkHost(at.Key("tlsSans").Index(i), &k.TLSSans[i])
	}
	if k.ProxyURL != "" {
		c.checkURL(at.Key("proxyUrl"), k.ProxyURL, "http", "https", "socks5")
	}
	for key, base := range map[string]*string{"releasesUrl": &k.ReleasesURL, "sourceUrl": &k.SourceURL} {
		*base = strings.TrimRight(*base, "/")
		if *base != "" {
			c.checkURL(at.Key(key), *base, "https", "http")
		}
	}
	k.PodCIDR = c.defaultRange(at.Key("podCidr"), k.PodCIDR, "10.42.0.0/16", 8, 24)
	k.ServiceCIDR = c.defaultRange(at.Key("serviceCidr"), k.ServiceCIDR, "10.43.0.0/16", 12, 27)
	c.defaultInt(at.Key("maxUnavailable"), &k.MaxUnavailable, 1, 1, MaxNodes)
	k.Timeout = cmp.Or(k.Timeout, Duration(10*time.Minute))
	k.ServerConfig = c.checkK3sSettings(at.Key("serverConfig"), k.ServerConfig)
	k.AgentConfig = c.checkK3sSettings(at.Key("agentConfig"), k.AgentConfig)

	k.checkToken(c)
	c.checkOneTimeAction(at.Key("tokenGeneration"), &k.TokenGeneration)
	k.checkSnapshots(c)
	k.checkRestore(c)

	if k.Registries != nil {
		for _, registry := range sorted.Keys(k.Registries.Mirrors) {
			for i, endpoint := range k.Registries.Mirrors[registry].Endpoint {
				if !strings.Contains(endpoint, "://") {
					endpoint = "https://" + endpoint // As K3s reads it.
				}
				c.checkURL(at.Key("registries", "mirrors", registry, "endpoint").Index(i), endpoint, "https", "http")
			}
		}
	}
}
