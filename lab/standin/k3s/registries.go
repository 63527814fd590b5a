package main

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/lab/standin"
)

var hostsDir = agentDir + "/etc/containerd/certs.d"

// registries is registries.yaml. Rewrites are read and not applied, as only K3s's own containerd has them.
type registries struct {
	Mirrors map[string]registryMirror
	Configs map[string]registryConfig
}

type registryMirror struct {
	Endpoint []string
	Rewrite  map[string]string
}

type registryConfig struct {
	Auth *struct {
		Username, Password, Auth string
		IdentityToken            string `yaml:"identity_token"`
	}
	TLS struct {
		CA       string `yaml:"ca_file"`
		Cert     string `yaml:"cert_file"`
		Key      string `yaml:"key_file"`
		Insecure bool   `yaml:"insecure_skip_verify"`
	}
}

func (s settings) registriesFile() string {
	return cmp.Or(s.text("private-registry"), "/etc/rancher/k3s/registries.yaml")
}

func loadRegistries(file string) (loaded registries, _ error) {
	text, err := os.ReadFile(file)
	if os.IsNotExist(err) {
		return loaded, nil
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := cmp.Or(err, decoder.Decode(&loaded)); err != nil {
		return loaded, fmt.Errorf("%s: %w", file, err)
	}
	return loaded, nil
}

// writeHosts writes containerd's hosts.toml for each registry that has mirrors, and points Docker Hub at the lab's registry.
func (r registries) writeHosts(onlyMirrors bool) error {
	if err := os.RemoveAll(hostsDir); err != nil {
		return err
	}
	hub := r.mirrorsOf("docker.io")
	fallback := "http://" + standin.Registry
	if onlyMirrors && hub != "" {
		fallback = "http://127.0.0.1:1" // Nothing listens there. Without a server, containerd would ask the real Docker Hub.
	}
	files := map[string][]byte{"docker.io/hosts.toml": fmt.Appendf(nil, "server = %q\n[host]\n%s", fallback, hub)}
	for name := range r.Mirrors {
		if name != "docker.io" {
			files[filepath.Join(strings.Replace(name, "*", "_default", 1), "hosts.toml")] = []byte("[host]\n" + r.mirrorsOf(name))
		}
	}
	return writeFiles(hostsDir, files)
}

// mirrorsOf returns the tables of a registry's mirrors, in the order in which they are tried.
func (r registries) mirrorsOf(registry string) string {
	mirror, isNamed := r.Mirrors[registry]
	if !isNamed {
		mirror = r.Mirrors["*"]
	}
	var tables strings.Builder
	for _, endpoint := range mirror.Endpoint {
		if !strings.Contains(endpoint, "://") {
			endpoint = "https://" + endpoint
		}
		location, err := url.Parse(endpoint)
		if err != nil {
			logf("warning", "Ignoring invalid endpoint URL %s for %s: %v", endpoint, registry, err)
			continue
		}
		tls := r.Configs[location.Host].TLS
		fmt.Fprintf(&tables, "[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n", endpoint)
		fmt.Fprintf(&tables, "override_path = %t\n", location.Path != "" && location.Path != "/")
		if tls.Insecure {
			tables.WriteString("skip_verify = true\n")
		}
		if tls.CA != "" {
			fmt.Fprintf(&tables, "ca = %q\n", tls.CA)
		}
		if tls.Cert != "" {
			fmt.Fprintf(&tables, "client = [[%q, %q]]\n", tls.Cert, tls.Key)
		}
	}
	return tables.String()
}
