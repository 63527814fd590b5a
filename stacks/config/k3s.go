package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/sorted"
)

// K3s holds the cluster's own settings.
type K3s struct {
	// Version is the release that every node runs. Required, so that only an edit upgrades a cluster.
	Version Version `json:"version"`
	// APIHost is the name or address that the exported kubeconfig uses. Default: a server's own.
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
	// Restore takes the cluster back to a snapshot, once for each value: its name, or its path on the lead server.
	Restore string `json:"restore"`
	// ServerConfig holds any other K3s setting for the servers, by the name of its flag.
	ServerConfig map[string]any `json:"serverConfig"`
	// AgentConfig holds any other K3s setting for the agents.
	AgentConfig map[string]any `json:"agentConfig"`
	// ReleasesURL is where nodes download VERSION/k3s and its checksums from. Default: GitHub.
	ReleasesURL string `json:"releasesUrl"`
	// SourceURL is where nodes download VERSION/install.sh from. Default: GitHub.
	SourceURL string `json:"sourceUrl"`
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

// Version is a K3s release, such as v1.36.5+k3s1.
type Version string

// Container tags write the suffix with '-', URLs with %2B.
var versionPattern = regexp.MustCompile(`^v?(1\.(\d{1,3})\.\d{1,3}(?:-rc\d+)?)(?:(?:\+|-|%2b)(k3s\d+))?$`)

// oldestMinor is the first Kubernetes that the pinned Argo CD chart and every K3s setting we write work with.
const oldestMinor = 25

// UnmarshalText reads an exact release.
func (v *Version) UnmarshalText(text []byte) error {
	match := versionPattern.FindStringSubmatch(strings.ToLower(string(text)))
	if match == nil {
		return errors.New("is not an exact K3s release; write one such as v1.36.5+k3s1")
	}
	if match[3] == "" {
		return fmt.Errorf("lacks the K3s build; write v%s+k3s1", match[1])
	}
	if minor, _ := strconv.Atoi(match[2]); minor < oldestMinor {
		return fmt.Errorf("is too old; use v1.%d or later", oldestMinor)
	}
	*v = Version("v" + match[1] + "+" + match[3])
	return nil
}

// numbers returns the minor, the patch, the release candidate and the K3s build.
func (v Version) numbers() []int {
	var minor, patch, build int
	candidate := math.MaxInt
	release, suffix, _ := strings.Cut(string(v), "+k3s")
	_, _ = fmt.Sscanf(release, "v1.%d.%d-rc%d", &minor, &patch, &candidate) // A release ends after the patch.
	_, _ = fmt.Sscan(suffix, &build)
	return []int{minor, patch, candidate, build}
}

// Minor returns 36 for v1.36.5+k3s1.
func (v Version) Minor() int { return v.numbers()[0] }

// Before reports whether v is the older release.
func (v Version) Before(other Version) bool { return slices.Compare(v.numbers(), other.numbers()) < 0 }

func (k *K3s) check(c *checker) {
	at := keyPath("k3s")
	c.require(at.key("version"), k.Version != "", "pin a K3s release, such as v1.36.5+k3s1")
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

	k.checkSnapshots(c)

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

// managedSettings are the K3s settings that Keelson writes or relies on, with what to do instead.
var managedSettings = map[string]string{
	"token":                      "read the serverToken output",
	"token-file":                 "read the serverToken output",
	"agent-token":                "read the agentToken output",
	"agent-token-file":           "read the agentToken output",
	"server":                     "nodes find their server by themselves",
	"cluster-init":               "servers always use embedded etcd",
	"cluster-reset":              "it would reset etcd at every start",
	"cluster-reset-restore-path": "use k3s.restore",
	"datastore-endpoint":         "servers always use embedded etcd",
	"disable-etcd":               "servers always use embedded etcd",
	"disable-apiserver":          "every server runs the API",
	"disable-agent":              "use the node's taints to keep workloads off a server",
	"cluster-cidr":               "use k3s.podCidr",
	"service-cidr":               "use k3s.serviceCidr",
	"tls-san":                    "use k3s.tlsSans",
	"private-registry":           "use k3s.registries",
	"node-name":                  "a node is named by its key in nodes",
	"with-node-id":               "a node is named by its key in nodes",
	"node-ip":                    "use the node's address",
	"node-label":                 "use the node's labels",
	"node-taint":                 "use the node's taints",
	"data-dir":                   "to keep volumes on a data disk, set default-local-storage-path",
	"https-listen-port":          "the API listens on 6443",
	"write-kubeconfig":           "read the kubeconfig output",
	"config":                     "write the settings here",
}

var flagName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// checkK3sSettings returns pass-through settings under the names that config.yaml takes.
func (c *checker) checkK3sSettings(at path, settings map[string]any) map[string]any {
	checked := map[string]any{}
	for _, key := range sorted.Keys(settings) {
		flag := strings.TrimPrefix(key, "--")
		_, twice := checked[flag]
		switch remedy, managed := managedSettings[flag]; {
		case !flagName.MatchString(flag):
			c.fault(at.key(key), "is not how K3s names a setting; use the flag's name, such as kubelet-arg")
		case managed:
			c.fault(at.key(key), "is managed by Keelson: %s; take it out", remedy)
		case twice:
			c.fault(at.key(key), "is also given as --%s; keep one", flag)
		case settings[key] == nil:
			c.fault(at.key(key), "has no value; write true to switch a flag on")
		case holdsSection(settings[key]):
			c.fault(at.key(key), "holds a section, but K3s takes a value or a list; write entries such as max-pods=200")
		}
		checked[flag] = settings[key]
	}
	return checked
}

func holdsSection(value any) bool {
	if list, ok := value.([]any); ok {
		for _, item := range list {
			if kindOf(item) != kindOf("") {
				return true
			}
		}
	}
	_, isSection := value.(map[string]any)
	return isSection
}
