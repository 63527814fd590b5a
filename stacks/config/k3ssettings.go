package config

import (
	"regexp"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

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
	"data-dir":                   "use the node's dataDir",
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
		remedy, managed := managedSettings[flag]
		switch {
		case !flagName.MatchString(flag):
			c.Fault(at.Key(key), "is not how K3s names a setting; use the flag's name, such as kubelet-arg")
		case managed:
			c.Fault(at.Key(key), "is managed by Keelson: %s; remove it", remedy)
		case twice:
			c.Fault(at.Key(key), "is also given as --%s; keep one", flag)
		case settings[key] == nil:
			c.Fault(at.Key(key), "has no value; write true to switch a flag on")
		case holdsSection(settings[key]):
			c.Fault(at.Key(key), "holds a section, but K3s takes a value or a list; write entries such as max-pods=200")
		default:
			c.checkFlag(at.Key(key), flag, settings[key])
		}
		checked[flag] = settings[key]
	}
	return checked
}

// holdsSection reports whether a value is a section, or a list with a section or a list in it.
func holdsSection(value any) bool {
	list, _ := value.([]any)
	for _, item := range list {
		switch item.(type) {
		case map[string]any, []any:
			return true
		}
	}
	_, isSection := value.(map[string]any)
	return isSection
}
