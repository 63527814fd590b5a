package edits

import (
	"cmp"
	"fmt"

	"github.com/keelson/keelson/stacks/config"
)

// What the host sections of generated files name.
const (
	// BannerFile is on every host before the stack, and RestartFile is not. Only the second is one that K3s reads.
	BannerFile  = "/etc/issue.net"
	RestartFile = "/etc/rancher/k3s/note"
	Sysctl      = "net.ipv4.tcp_keepalive_time"
	// CommandFile holds the word of the last command that has run.
	CommandFile = "/var/tmp/last-command"
	ProxyURL    = "http://192.168.50.2:3128"
)

// System is a host section, of the stack or of a node. An empty field leaves its key out.
type System struct {
	// Banner and RestartText are the contents of BannerFile and RestartFile, and KeepAlive the value of Sysctl.
	Banner, RestartText, KeepAlive string
	// Word is what its command writes to CommandFile. Only a node's section has one.
	Word string
	// Fails adds a command that fails.
	Fails bool
	// ClosesFirewall adds a command that does so. Only the stack's section has it.
	ClosesFirewall bool
}

// SystemOf returns what a node gets of both host sections.
func (f File) SystemOf(n Node) System {
	all, own := f.System, n.System
	return System{
		Banner: cmp.Or(own.Banner, all.Banner), RestartText: cmp.Or(own.RestartText, all.RestartText), KeepAlive: cmp.Or(own.KeepAlive, all.KeepAlive),
		Word: own.Word, Fails: own.Fails || all.Fails, ClosesFirewall: all.ClosesFirewall,
	}
}

// StartInputs holds what K3s reads at its start beside its settings.
func (f File) StartInputs(n Node) string {
	return fmt.Sprint(f.SystemOf(n).RestartText, " ", f.HasProxy, f.AirgapImages)
}

func (s System) section() section {
	files, host := section{}, section{}
	var commands []string
	if s.ClosesFirewall {
		commands = append(commands, CloseFirewall)
	}
	if s.Word != "" {
		commands = append(commands, "echo "+s.Word+" >"+CommandFile)
	}
	if s.Fails {
		commands = append(commands, "false")
	}
	setIf(files, s.Banner != "", BannerFile, section{"content": s.Banner})
	setIf(files, s.RestartText != "", RestartFile, section{"content": s.RestartText, "mode": "0600"})
	setIf(host, len(files) > 0, "files", files)
	setIf(host, s.KeepAlive != "", "sysctls", section{Sysctl: s.KeepAlive})
	setIf(host, len(commands) > 0, "run", commands)
	return host
}

// toggle sets a value that is empty. One that is set is changed or taken out.
func (g *generator) toggle(value *string) {
	if *value != "" && g.chance(60) {
		*value = ""
	} else {
		*value = fmt.Sprint(600 + g.newNumber())
	}
}

func (g *generator) editSystem(f *File) {
	system := &f.System
	if g.chance(50) {
		system = &g.anyNode(f).System
		g.toggle(&system.Word)
	}
	g.toggle(&system.Banner)
	g.toggle(pick(g, []*string{&system.RestartText, &system.KeepAlive}))
}

func (*generator) clearSystems(f *File) {
	f.System = System{}
	for i := range f.Nodes {
		f.Nodes[i].System = System{}
	}
}

func (g *generator) toggleAnnotation(f *File) { g.toggle(&g.anyNode(f).Note) }

// The lab's proxy is on the LAN, which Oracle's networks do not reach.
func (*generator) toggleProxy(f *File) { f.HasProxy = !f.HasProxy && f.Provider != config.ProviderOCI }

func (*generator) toggleAirgap(f *File) { f.AirgapImages = !f.AirgapImages }

func (g *generator) moveDataDir(f File, n *Node) {
	g.rebuild(f, n)
	switch {
	case n.DataDir != "" && g.chance(50):
		n.DataDir = ""
	case n.HasDisk:
		n.DataDir = fmt.Sprint(Mount, "/k3s-", g.newNumber())
	default:
		n.DataDir = fmt.Sprint("/srv/k3s-", g.newNumber())
	}
}

func (g *generator) failingCommand() {
	c := g.choose(func(c change) bool { return !c.restores() })
	step := c.step(FailingCommand, Fails)
	step.Flags = g.maybeContinueOnError(40)
	victim := g.anyNode(&step.File)
	victim.System.Fails = true
	// The file is written before the command fails, and the next update has to take it back.
	g.toggle(&victim.System.Banner)
	step.MayLoseQuorum = c.stopsEtcd()
	g.followUp(c, step)
}
