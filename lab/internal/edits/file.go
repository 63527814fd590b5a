// Package edits generates a sequence of stack files and injected faults from a seed, with the expected outcome of each update.
// It runs nothing: the lab's tests apply the sequence.
package edits

import (
	"fmt"
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/stacks/config"
)

// Mount is where a node's data disk appears.
const Mount = "/mnt/data"

// Settings are K3s settings by flag name. Copies of a file share them, so they are never changed in place.
type Settings map[string]any

// With returns a copy of these settings, overridden by the others.
func (s Settings) With(others Settings) Settings {
	merged := Settings{}
	maps.Copy(merged, s)
	maps.Copy(merged, others)
	return merged
}

// Version is a K3s release.
type Version struct{ Minor, Patch int }

func (v Version) String() string { return fmt.Sprintf("v1.%d.%d+k3s1", v.Minor, v.Patch) }

// Node is an entry of a stack file's nodes.
type Node struct {
	Name string
	Role config.Role
	// Host is the last byte of the address. A Proxmox VM's ID follows from it.
	Host       int
	Generation int
	Offline    bool
	// Tier is the value of the label "tier", or empty.
	Tier     string
	Settings Settings
	HasDisk  bool
	// ExtraGiB adds to the memory of a created machine.
	ExtraGiB int
	// Note is the value of the annotation "note", or empty.
	Note        string
	DataDir     string
	HostSection HostSection
	Upkeep      Upkeep
	// HasOwnKey gives the node an ssh.privateKey.
	HasOwnKey bool
}

// File is a stack file whose nodes all come from one provider.
type File struct {
	Provider        config.Provider
	Protect         bool
	Version         Version
	TimeoutSeconds  int
	Restore         string
	TokenGeneration int
	PublicKeys      []string
	ServerSettings  Settings
	AgentSettings   Settings
	HostSection     HostSection
	Upkeep          Upkeep
	HasProxy        bool
	AirgapImages    bool
	// UsesExistingIDs makes a file for Oracle Cloud use an existing subnet, reserved IP and volumes.
	UsesExistingIDs bool
	// Addon is the suffix of the name of the add-on's ConfigMap. If it is empty, the file has no add-on.
	Addon     string
	AdminCIDR string
	VIP       string
	RootApp   RootApp
	// Adopts sets k3s.token, and adopt: true on every node. Uninstalls sets uninstall: true on every node.
	Adopts, Uninstalls bool
	Nodes              []Node
}

// NewFile returns a file with the nodes server-1, server-2, … from host 11 on, and agent-1, agent-2, … from host 21 on.
func NewFile(provider config.Provider, servers, agents int) File {
	f := File{Provider: provider, Protect: true, Version: Version{36, 5}, TimeoutSeconds: 100}
	// With this grace period, a dead node becomes NotReady before an update times out.
	f.ServerSettings = Settings{"kube-controller-manager-arg": []any{"node-monitor-grace-period=30s"}}
	for i := 1; i <= servers; i++ {
		f.Nodes = append(f.Nodes, Node{Name: fmt.Sprint("server-", i), Role: config.Server, Host: 10 + i})
	}
	for i := 1; i <= agents; i++ {
		f.Nodes = append(f.Nodes, Node{Name: fmt.Sprint("agent-", i), Role: config.Agent, Host: 20 + i})
	}
	return f
}

// Clone returns a copy that can be edited.
func (f File) Clone() File {
	f.Nodes = slices.Clone(f.Nodes)
	return f
}

// Node returns the node with a name, for editing, or nil.
func (f File) Node(name string) *Node {
	for i := range f.Nodes {
		if f.Nodes[i].Name == name {
			return &f.Nodes[i]
		}
	}
	return nil
}

// Without returns a copy that lacks some nodes.
func (f File) Without(names ...string) File {
	f.Nodes = slices.DeleteFunc(slices.Clone(f.Nodes), func(n Node) bool { return slices.Contains(names, n.Name) })
	return f
}

// Servers returns the nodes that run etcd.
func (f File) Servers() []Node { return f.withRole(config.Server) }

// Agents returns the other nodes.
func (f File) Agents() []Node { return f.withRole(config.Agent) }

func (f File) withRole(role config.Role) []Node {
	return slices.DeleteFunc(slices.Clone(f.Nodes), func(n Node) bool { return n.Role != role })
}

// IsCreated reports whether the stack creates its machines.
func (f File) IsCreated() bool { return f.Provider != config.ProviderExisting }

// Address returns a node's private address.
func (f File) Address(n Node) string {
	if f.Provider == config.ProviderOCI {
		return fmt.Sprint("10.0.0.", n.Host)
	}
	return fmt.Sprint("192.168.50.", n.Host)
}

// SettingsOf returns the settings that a node is to run with.
func (f File) SettingsOf(n Node) Settings {
	if n.Role == config.Server {
		return f.ServerSettings.With(n.Settings)
	}
	return f.AgentSettings.With(n.Settings)
}

type section = map[string]any

// YAML returns the text of the stack file.
func (f File) YAML() ([]byte, error) {
	k3s := section{"version": f.Version.String(), "timeout": fmt.Sprint(f.TimeoutSeconds, "s")}
	setIf(k3s, f.Adopts, "token", Token)
	setIf(k3s, f.TokenGeneration != 0, "tokenGeneration", f.TokenGeneration)
	setIf(k3s, f.Restore != "", "restore", f.Restore)
	setIf(k3s, len(f.ServerSettings) > 0, "serverConfig", f.ServerSettings)
	setIf(k3s, len(f.AgentSettings) > 0, "agentConfig", f.AgentSettings)
	setIf(k3s, f.AirgapImages, "airgapImages", true)
	setIf(k3s, f.VIP != "", "vip", f.VIP)
	host := f.HostSection.section()
	f.Upkeep.addTo(host)
	setIf(host, f.HasProxy, "proxy", section{"url": ProxyURL})
	setIf(host, f.AdminCIDR != "", "adminCidrs", []string{f.AdminCIDR})
	key, err := ownKey()
	if err != nil {
		return nil, err
	}
	nodes := section{}
	for _, n := range f.Nodes {
		nodes[n.Name] = f.nodeSection(n, key)
	}
	top := section{"keelson:protect": f.Protect, "keelson:k3s": k3s, "keelson:nodes": nodes}
	setIf(top, f.Addon != "", "keelson:addons", f.addonsSection())
	setIf(top, f.RootApp != RootApp{}, "keelson:argocd", f.RootApp.argoCDSection())
	setIf(top, len(host) > 0, "keelson:host", host)
	setIf(top, len(f.PublicKeys) > 0, "keelson:ssh", section{"publicKeys": f.PublicKeys})
	setIf(top, f.Provider == config.ProviderOCI, "keelson:oci", f.ociSection())
	setIf(top, f.Provider == config.ProviderProxmox, "keelson:proxmox", section{
		"endpoint": "https://pve.example.com:8006", "apiToken": "keelson@pve!iac=00000000-0000-4000-8000-00000000c0de",
		"node": "pve1", "datastore": "app-1", "template": section{"vmId": 9000},
		"network": section{"bridge": "vmbr0", "cidr": "192.168.50.0/24", "gateway": "192.168.50.1"},
	})
	return yaml.Marshal(section{"config": top})
}

func (f File) nodeSection(n Node, own keyPair) section {
	disk := section{"mount": Mount}
	setIf(disk, f.IsCreated() && !f.UsesExistingIDs, "size", "50GiB")
	setIf(disk, f.UsesExistingIDs, "volumeId", VolumeID(n))
	setIf(disk, !f.IsCreated(), "device", "/dev/disk/by-id/virtio-data")

	host := n.HostSection.section()
	n.Upkeep.addTo(host)

	node := section{"role": string(n.Role), "address": f.Address(n)}
	setIf(node, n.Generation != 0, "generation", n.Generation)
	setIf(node, n.HasOwnKey, "ssh", section{"privateKey": own.private})
	setIf(node, f.Adopts, "adopt", true)
	setIf(node, f.Uninstalls, "uninstall", true)
	setIf(node, n.Offline, "offline", true)
	setIf(node, n.Tier != "", "labels", section{"tier": n.Tier})
	setIf(node, n.Note != "", "annotations", section{"note": n.Note})
	setIf(node, n.DataDir != "", "dataDir", n.DataDir)
	setIf(node, len(host) > 0, "host", host)
	setIf(node, len(n.Settings) > 0, "k3sConfig", n.Settings)
	setIf(node, n.HasDisk, "dataDisks", section{"data": disk})
	setIf(node, f.IsCreated(), "cpus", 1)
	setIf(node, f.IsCreated(), "memory", fmt.Sprint(4+n.ExtraGiB, "GiB"))
	setIf(node, f.Provider == config.ProviderProxmox, "proxmox", section{"vmId": 200 + n.Host})
	return node
}

func setIf(s section, condition bool, key string, value any) {
	if condition {
		s[key] = value
	}
}
