// Package config reads a stack file into one typed, validated Config. It registers nothing and reaches no host.
package config

import (
	"cmp"
	"regexp"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// Namespace prefixes every key of a stack file, whatever the Pulumi project is called.
const Namespace = decode.Namespace

//go:generate go run ./internal/reference

// Config is a stack file with its defaults filled in.
type Config struct {
	// Name is the cluster's name. Machine names and default MAC addresses are derived from it. Default: the stack's name.
	Name string `json:"name"`
	// Protect blocks the deletion and replacement of data disks, reserved IPs and a cluster's only server. Default: true.
	Protect bool `json:"protect"`
	// SSH holds the login to the nodes.
	SSH SSH `json:"ssh"`
	// Host holds the operating system settings of every node, which are applied before K3s starts.
	Host Host `json:"host"`
	// K3s holds the K3s version and the cluster-wide settings. A stack needs it unless all its nodes have role: none.
	K3s K3s `json:"k3s"`
	// Libvirt describes a libvirt hypervisor to create nodes on.
	Libvirt *Libvirt `json:"libvirt"`
	// OCI describes the Oracle Cloud accounts to create nodes in.
	OCI *OCI `json:"oci"`
	// Proxmox describes a Proxmox VE cluster to create nodes on.
	Proxmox *Proxmox `json:"proxmox"`
	// NetBox allocates the addresses of nodes on Proxmox VE and on a libvirt bridge.
	NetBox *NetBox `json:"netbox"`
	// Pools are the machines, by name. Each entry is one node or, with a count, a pool of like nodes. Required.
	Pools map[string]Pool `json:"nodes"`
	// Addons are Helm charts and manifests to deploy after K3s and before Argo CD, by name. A CNI plugin goes here.
	Addons map[string]Addon `json:"addons"`
	// ArgoCD installs Argo CD and points it at your Git repository. Without this section, Keelson stops after K3s and the add-ons.
	ArgoCD *ArgoCD `json:"argocd"`

	// Nodes are the expanded pools, sorted by name. Those with role: none are in PlainMachines instead.
	Nodes         []Node `json:"-"`
	PlainMachines []Node `json:"-"`
	// ProjectFiles are the other files that were read, sorted by key.
	ProjectFiles []ProjectFile `json:"-"`

	encryptedTexts map[string]bool
}

// Load decodes and validates a source. The config is nil when the report holds a fault.
func Load(source Source) (*Config, Report) {
	if source.Getenv == nil {
		source.Getenv = func(string) string { return "" }
	}
	c := newChecker(source)
	// The file only adds lines and spellings to the values, which Pulumi has read already.
	file, _ := decode.ParseStackFile(source.File, sectionNames())
	tree := c.ReadValues(source.Values, source.SecretKeys, file)
	if tree == nil {
		return nil, c.report()
	}
	if len(tree) == 0 {
		report := c.report()
		report.Faults = append(report.Faults, Finding{File: source.FileName, Message: noSettings})
		return nil, report
	}
	cfg := &Config{Protect: true}
	c.Decode(tree, cfg)
	cfg.check(c, source, tree)
	if c.HasFaults() {
		return nil, c.report()
	}

	cfg.encryptedTexts = c.EncryptedTexts()
	for _, at := range sorted.Keys(c.projectFiles) {
		cfg.ProjectFiles = append(cfg.ProjectFiles, ProjectFile{Key: at.String(), Path: c.projectFiles[at]})
	}
	return cfg, c.report()
}

const noSettings = `there are no settings; under "config:", write at least ` + Namespace + ":k3s and " + Namespace + ":nodes"

// check fills in defaults and validates: first each section, then each node, then the cluster as a whole.
func (cfg *Config) check(c *checker, source Source, tree map[string]any) {
	cfg.Name = cmp.Or(cfg.Name, source.Stack)
	if !clusterName.MatchString(cfg.Name) {
		c.Fault("name", "%q cannot go into machine names; set this key to at most 100 letters, digits, '.', '_' and '-'", cfg.Name)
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
