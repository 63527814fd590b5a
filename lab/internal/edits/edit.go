package edits

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

// PublicKeys are the SSH keys that edits add and remove. Nobody has their private keys.
var PublicKeys = []string{
	"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILslSrazU/TKP3+PGqI04L/FQh7AUjhc2vISN+qo5HFU",
	"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEAWu0pvoRNMREy9mKFxdqiaaDlCA/F3FTuwLH6nuvGv",
}

// edit is a kind of valid edit.
type edit struct {
	name   string
	weight int
	// prepare is optional. It makes a change that an earlier update must apply before this edit.
	prepare func(g *generator, f *File)
	// apply makes the edit. If the edit is not possible in this file, the file stays unchanged.
	apply func(g *generator, f *File)
}

var validEdits = []edit{
	{"add-agent", 3, nil, (*generator).addAgent},
	{"remove-agent", 2, nil, (*generator).removeAgent},
	{"remove-two-agents", 2, (*generator).fillAgents, (*generator).removeAgents},
	{"put-agent-back", 6, nil, (*generator).putAgentBack},
	{"add-two-servers", 3, nil, (*generator).addServers},
	{"remove-two-servers", 10, nil, (*generator).removeServers},
	{"replace-server", 3, nil, (*generator).replaceServer},
	{"rename", 3, nil, onRedundantNode((*generator).rename)},
	{"re-address", 3, nil, onRedundantNode((*generator).move)},
	{"rebuild", 3, nil, onRedundantNode((*generator).rebuild)},
	{"rebuild-all-servers", 2, nil, (*generator).rebuildServers},
	{"role-setting", 3, nil, (*generator).setRoleSetting},
	{"node-setting", 2, nil, (*generator).toggleNodeSetting},
	{"label", 2, nil, (*generator).toggleLabel},
	{"annotation", 1, nil, (*generator).toggleAnnotation},
	{"host", 5, nil, (*generator).editHostSection},
	{"no-host", 8, nil, (*generator).clearHostSections},
	{"proxy", 2, nil, (*generator).toggleProxy},
	{"airgap", 1, nil, (*generator).toggleAirgap},
	{"admin-cidrs", 3, nil, (*generator).editAdminCIDRs},
	{"set-vip", 4, nil, (*generator).needVIP},
	{"change-vip", 2, (*generator).needVIP, (*generator).changeVIP},
	{"remove-vip", 2, (*generator).needVIP, (*generator).removeVIP},
	{"add-on", 2, nil, (*generator).toggleAddon},
	{"root-app", 2, nil, (*generator).setRootApp},
	{"change-root-app", 2, (*generator).needRootApp, (*generator).setRootApp},
	{"no-argocd", 8, nil, (*generator).removeRootApp},
	{"own-key", 3, nil, (*generator).toggleOwnKey},
	{"data-dir", 3, nil, onRedundantNode((*generator).moveDataDir)},
	{"keys", 3, nil, (*generator).toggleKey},
	{"disk", 3, nil, (*generator).toggleDisk},
	{"resize", 6, nil, (*generator).resize},
	{"upgrade", 2, nil, (*generator).upgrade},
	{"restore", 1, nil, (*generator).restore},
	{"rebuild-only-server", 1, (*generator).allowServerLoss, (*generator).rebuildOnlyServer},
}

const maxAgents = 2

func (g *generator) addNode(f *File, role config.Role) {
	// A created server has its disk from the start, as adding one later can replace the machine.
	hasDisk := g.chance(50) || f.IsCreated() && role == config.Server
	f.Nodes = append(f.Nodes, Node{Name: g.newName(role), Role: role, Host: g.newHost(), HasDisk: hasDisk})
}

func (g *generator) addAgent(f *File) {
	if len(f.Agents()) < maxAgents {
		g.addNode(f, config.Agent)
	}
}

func (g *generator) fillAgents(f *File) {
	for range maxAgents {
		g.addAgent(f)
	}
}

func (g *generator) removeAgent(f *File) {
	if agents := f.Agents(); len(agents) > 0 {
		*f = f.Without(pick(g, agents).Name)
	}
}

func (*generator) removeAgents(f *File) { f.Nodes = f.Servers() }

func (g *generator) putAgentBack(f *File) {
	for _, agent := range g.formerAgents {
		isTaken := slices.ContainsFunc(slices.Concat(f.Nodes, g.file.Nodes), func(n Node) bool { return n.Name == agent.Name || n.Host == agent.Host })
		if !isTaken && len(f.Agents()) < maxAgents {
			f.Nodes = append(f.Nodes, agent)
			return
		}
	}
}

func (g *generator) addServers(f *File) {
	if len(f.Servers()) < g.maxServers {
		g.addNode(f, config.Server)
		g.addNode(f, config.Server)
	}
}

func (g *generator) removeServers(f *File) {
	if len(f.Servers()) > 1 {
		*f = f.Without(pick(g, f.Servers()).Name)
		*f = f.Without(pick(g, f.Servers()).Name)
	}
}

func (g *generator) replaceServer(f *File) {
	if len(f.Servers()) > 1 {
		*f = f.Without(pick(g, f.Servers()).Name)
		g.addNode(f, config.Server)
	}
}

// onRedundantNode edits a random node, unless that is the only server.
func onRedundantNode(apply func(*generator, File, *Node)) func(*generator, *File) {
	return func(g *generator, f *File) {
		if n := g.anyNode(f); !f.isOnlyServer(*n) {
			apply(g, *f, n)
		}
	}
}

func (g *generator) rename(f File, n *Node) {
	n.Name = g.newName(n.Role)
	if f.IsCreated() {
		g.move(f, n)
	}
}

func (g *generator) move(_ File, n *Node) { n.Host = g.newHost() }

func (g *generator) rebuild(_ File, n *Node) { n.Generation = g.newNumber() }

func (g *generator) rebuildServers(f *File) {
	if len(f.Servers()) == 3 {
		g.raiseServerGenerations(f)
	}
}

func (g *generator) raiseServerGenerations(f *File) {
	for _, server := range f.Servers() {
		g.rebuild(*f, f.Node(server.Name))
	}
}

func (f *File) roleSettings(role config.Role) *Settings {
	if role == config.Server {
		return &f.ServerSettings
	}
	return &f.AgentSettings
}

func (g *generator) setRoleSetting(f *File) {
	settings := f.roleSettings(g.anyNode(f).Role)
	wasSet := (*settings)["kubelet-arg"] != nil
	*settings = settings.With(Settings{"kubelet-arg": []any{fmt.Sprint("max-pods=", 110+g.newNumber())}})
	if wasSet && g.chance(60) {
		delete(*settings, "kubelet-arg")
	}
}

func (g *generator) toggleNodeSetting(f *File) {
	n := g.anyNode(f)
	if n.Settings == nil {
		n.Settings = Settings{"debug": true}
	} else {
		n.Settings = nil
	}
}

func (g *generator) toggleLabel(f *File) {
	n := g.anyNode(f)
	if n.Tier == "" {
		n.Tier = fmt.Sprint("tier-", g.newNumber())
	} else {
		n.Tier = ""
	}
}

func (g *generator) toggleKey(f *File) {
	f.PublicKeys = pick(g, [][]string{nil, PublicKeys[:1], PublicKeys[1:], PublicKeys})
}

func (g *generator) toggleDisk(f *File) {
	if n := g.anyNode(f); (!f.IsCreated() || n.Role == config.Agent) && !strings.HasPrefix(n.DataDir, Mount) {
		n.HasDisk = !n.HasDisk
	}
}

func (g *generator) resize(f *File) {
	if f.IsCreated() {
		g.anyNode(f).ExtraGiB++
	}
}

func (g *generator) upgrade(f *File) {
	if g.chance(70) {
		f.Version.Patch++
	} else {
		f.Version = Version{f.Version.Minor + 1, 2}
	}
}

func (g *generator) restore(f *File) { f.Restore = fmt.Sprint("/var/backups/snapshot-", g.newNumber()) }

func (*generator) allowServerLoss(f *File) {
	f.Protect = false
	for _, server := range f.Servers() {
		f.Node(server.Name).HasDisk = true
	}
}

func (g *generator) rebuildOnlyServer(f *File) {
	if len(f.Servers()) == 1 {
		g.rebuildFromSnapshot(f)
	}
}

func (g *generator) rebuildFromSnapshot(f *File) {
	g.raiseServerGenerations(f)
	f.Restore = fmt.Sprint(Mount, "/snapshot-", g.newNumber())
}
