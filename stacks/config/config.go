// Package config reads a stack file into one typed, validated Config. It registers nothing and reaches no host.
package config

import (
	"cmp"
	"regexp"

	"github.com/keelson/keelson/internal/sorted"
)

// Namespace prefixes every key of a stack file, whatever the Pulumi project is called.
const Namespace = "keelson"

//go:generate go run ./internal/reference

// Config is a stack file with its defaults filled in.
type Config struct {
	// Name goes into the names of machines and their MAC addresses. Default: the stack's name.
	Name string `json:"name"`
	// Protect guards data disks, reserved IPs and a cluster's only server against deletion and replacement. Default: true.
	Protect bool `json:"protect"`
	// SSH says how to log in to the nodes.
	SSH SSH `json:"ssh"`
	// Host is what every node's system gets before K3s starts.
	Host Host `json:"host"`
	// K3s holds the cluster's own settings. A stack needs it unless all its nodes have role: none.
	K3s K3s `json:"k3s"`
	// Libvirt describes a hypervisor that nodes are created on.
	Libvirt *Libvirt `json:"libvirt"`
	// OCI describes the Oracle Cloud accounts that nodes are created in.
	OCI *OCI `json:"oci"`
	// Proxmox describes a Proxmox VE cluster that nodes are created on.
	Proxmox *Proxmox `json:"proxmox"`
	// NetBox allocates the addresses of nodes on Proxmox VE and on a libvirt bridge.
	NetBox *NetBox `json:"netbox"`
	// Pools are the cluster's machines by name, each entry one node or a pool of them. Required.
	Pools map[string]Pool `json:"nodes"`
	// Addons are deployed after K3s and before Argo CD, by name. A network plugin goes here.
	Addons map[string]Addon `json:"addons"`
	// ArgoCD hands the cluster to Git. Without it the job ends at K3s.
	ArgoCD *ArgoCD `json:"argocd"`

	// Nodes are what the pools expand to, sorted by name. Those with role: none are PlainMachines instead.
	Nodes         []Node `json:"-"`
	PlainMachines []Node `json:"-"`
	// ProjectFiles are the other files that were read, sorted by key.
	ProjectFiles []ProjectFile `json:"-"`

	encryptedTexts map[Text]bool
}

// Load decodes and validates a source. The config is nil when the report holds a fault.
func Load(source Source) (*Config, Report) {
	if source.Getenv == nil {
		source.Getenv = func(string) string { return "" }
	}
	c := newChecker(source)
	tree := c.readSource(source)
	if tree == nil {
		return nil, c.report()
	}
	cfg := &Config{Protect: true}
	c.decode("", tree, cfg)

	cfg.Name = cmp.Or(cfg.Name, source.Stack)
	if !clusterName.MatchString(cfg.Name) {
		c.fault("name", "%q cannot go into machine names; set this key to at most 100 letters, digits, '.', '_' and '-'", cfg.Name)
	}
	cfg.SSH.check(c)
	cfg.Host.check(c, locator(keyPath).below("host"))
	cfg.K3s.check(c)
	for _, section := range cfg.sortedSections() {
		section.check(c, source.Getenv)
	}
	if cfg.NetBox != nil {
		cfg.NetBox.check(c)
	}
	if cfg.ArgoCD != nil {
		cfg.ArgoCD.check(c)
	}
	cfg.checkAddons(c)
	hasNodes := cfg.expandPools(c, tree["nodes"])
	for i := range cfg.Nodes {
		cfg.checkNode(c, &cfg.Nodes[i])
	}
	cfg.setPlainMachinesApart()
	cfg.checkRanges(c)
	cfg.checkNetBox(c)
	if cfg.isPlainOnly() {
		cfg.checkPlainOnly(c, tree)
	} else {
		c.require(keyPath("k3s", "version"), cfg.K3s.Version != "", "pin a K3s release, such as v1.36.5+k3s1")
	}
	if hasNodes && !cfg.isPlainOnly() {
		cfg.checkCluster(c)
		cfg.checkPods(c)
		cfg.checkDrill(c)
	}

	report := c.report()
	if len(report.Faults) > 0 {
		return nil, report
	}
	cfg.encryptedTexts = c.encryptedTexts
	for _, at := range sorted.Keys(c.projectFiles) {
		cfg.ProjectFiles = append(cfg.ProjectFiles, ProjectFile{Key: at.String(), Path: c.projectFiles[at]})
	}
	return cfg, report
}

// NodesOn returns the nodes of one provider, with its plain machines.
func (cfg *Config) NodesOn(provider Provider) []Node {
	var nodes []Node
	for _, node := range cfg.Machines() {
		if node.Provider == provider {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Servers returns the nodes that run the control plane.
func (cfg *Config) Servers() []Node {
	var servers []Node
	for _, node := range cfg.Nodes {
		if node.Role == Server {
			servers = append(servers, node)
		}
	}
	return servers
}

var clusterName = regexp.MustCompile(`^[\w.-]{1,100}$`)
