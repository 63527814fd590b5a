package installation

import "strings"

// ReplacedSettings are settings that Keelson writes itself, with the same effect.
var ReplacedSettings = strings.Fields("token token-file agent-token agent-token-file server cluster-init node-name with-node-id node-ip")

// UnsupportedSettings cannot be in a stack file. Harmless is the one value that is tolerated on an adopted host.
var UnsupportedSettings = map[string]struct{ Harmless, Remedy string }{
	"config":                     {"/etc/rancher/k3s/config.yaml", "Move that file to /etc/rancher/k3s/config.yaml, and remove the flag"},
	"private-registry":           {"/etc/rancher/k3s/registries.yaml", "Move that file to /etc/rancher/k3s/registries.yaml, and remove the flag"},
	"write-kubeconfig":           {"/etc/rancher/k3s/k3s.yaml", "Remove that flag, and restart K3s"},
	"https-listen-port":          {"6443", "Move the API to port 6443 first"},
	"datastore-endpoint":         {"", "Keelson runs only embedded etcd, and K3s cannot move there from an external datastore"},
	"disable-etcd":               {"false", "Keelson's servers all run etcd, so leave this one unlisted"},
	"disable-apiserver":          {"false", "Keelson's servers all run the API, so leave this one unlisted"},
	"disable-agent":              {"false", "Keelson's servers all run a kubelet, so remove that flag first"},
	"rootless":                   {"false", "Keelson runs K3s as root, so leave this host unlisted"},
	"cluster-reset":              {"false", "Remove that flag"},
	"cluster-reset-restore-path": {"", "Remove that flag"},
}
