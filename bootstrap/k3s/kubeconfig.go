package k3s

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"time"

	"gopkg.in/yaml.v3"
)

// kubeconfig holds what K3s writes. client-go's type would bring most of Kubernetes into the build.
type kubeconfig struct {
	APIVersion     string            `yaml:"apiVersion"`
	Kind           string            `yaml:"kind"`
	Clusters       []kubeconfigEntry `yaml:"clusters"`
	Users          []kubeconfigEntry `yaml:"users"`
	Contexts       []kubeconfigEntry `yaml:"contexts"`
	CurrentContext string            `yaml:"current-context"`
}

type kubeconfigEntry struct {
	Name    string            `yaml:"name"`
	Cluster map[string]string `yaml:"cluster,omitempty"`
	User    map[string]string `yaml:"user,omitempty"`
	Context map[string]string `yaml:"context,omitempty"`
}

// The parsers' own errors quote the text, which holds a key.
var errStrangeKubeconfig = errors.New("/etc/rancher/k3s/k3s.yaml on the lead server is not the kubeconfig that K3s writes; restart K3s there")

// parseKubeconfig reads a server's kubeconfig, given in base64.
func parseKubeconfig(encoded string) (config kubeconfig, _ error) {
	text, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || yaml.Unmarshal(text, &config) != nil || len(config.Clusters) != 1 || len(config.Users) != 1 || config.Clusters[0].Cluster == nil {
		return config, errStrangeKubeconfig
	}
	return config, nil
}

// retarget names a server's kubeconfig, and points it at a URL.
func retarget(encoded, name, url, proxyURL string) (string, error) {
	config, err := parseKubeconfig(encoded)
	if err != nil {
		return "", err
	}
	config.Clusters[0].Cluster["server"] = url
	if proxyURL != "" {
		config.Clusters[0].Cluster["proxy-url"] = proxyURL
	}
	config.Clusters[0].Name, config.Users[0].Name, config.CurrentContext = name, name, name
	config.Contexts = []kubeconfigEntry{{Name: name, Context: map[string]string{"cluster": name, "user": name}}}
	text, err := yaml.Marshal(config)
	return string(text), err
}

// expiry returns when a server's kubeconfig stops working.
func expiry(encoded string) (string, error) {
	config, err := parseKubeconfig(encoded)
	if err != nil {
		return "", err
	}
	text, _ := base64.StdEncoding.DecodeString(config.Users[0].User["client-certificate-data"])
	if block, _ := pem.Decode(text); block != nil {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return certificate.NotAfter.UTC().Format(time.RFC3339), nil
		}
	}
	return "", errStrangeKubeconfig
}
