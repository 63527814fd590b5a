package edits

import (
	"cmp"
	"fmt"

	"github.com/keelson/keelson/stacks/config"
)

// The files, the sysctl and the proxy that generated host sections use.
const (
	// BannerFile exists on every host before the stack does, and RestartFile does not. Only a change to RestartFile restarts K3s.
	BannerFile  = "/etc/issue.net"
	RestartFile = "/etc/rancher/k3s/note"
	Sysctl      = "net.ipv4.tcp_keepalive_time"
	// CommandFile holds the word of the last command that has run.
	CommandFile = "/var/tmp/last-command"
	ProxyURL    = "http://192.168.50.2:3128"
)

// HostSection is a host section, of the stack or of a node. An empty field leaves its key out.
type HostSection struct {
	// Banner and RestartText are the contents of BannerFile and RestartFile, and KeepAlive the value of Sysctl.
	Banner, RestartText, KeepAlive string
	// Word is what its command writes to CommandFile. Only a node's section has one.
	Word string
	// Fails adds a command that fails.
	Fails bool
	// ClosesFirewall adds the command CloseFirewall. Only the stack's section has it.
	ClosesFirewall bool
}

// HostSectionOf merges the stack's host section with a node's own.
func (f File) HostSectionOf(n Node) HostSection {
	all, own := f.HostSection, n.HostSection
	return HostSection{
		Banner: cmp.Or(own.Banner, all.Banner), RestartText: cmp.Or(own.RestartText, all.RestartText), KeepAlive: cmp.Or(own.KeepAlive, all.KeepAlive),
		Word: own.Word, Fails: own.Fails || all.Fails, ClosesFirewall: all.ClosesFirewall,
	}
}

// StartInputs returns a text that changes with the files, the proxy and the images that K3s reads at startup.
func (f File) StartInputs(n Node) string {
	return fmt.Sprint(f.HostSectionOf(n).RestartText, " ", f.HasProxy, f.AirgapImages)
}

func (s HostSection) section() section {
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

// toggle sets an empty value. Otherwise it changes or clears the value.
func (g *generator) toggle(value *string) {
	if *value != "" && g.chance(60) {
		*value = ""
	} else {
		*value = fmt.Sprint(600 + g.newNumber())
	}
}

func (g *generator) editHostSection(f *File) {
	host := &f.HostSection
	if g.chance(50) {
		host = &g.anyNode(f).HostSection
		g.toggle(&host.Word)
	}
	g.toggle(&host.Banner)
	g.toggle(pick(g, []*string{&host.RestartText, &host.KeepAlive}))
}

func (*generator) clearHostSections(f *File) {
	f.HostSection = HostSection{}
	for i := range f.Nodes {
		f.Nodes[i].HostSection = HostSection{}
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
	victim.HostSection.Fails = true
	// The file is written before the command fails, and the next update must revert it.
	g.toggle(&victim.HostSection.Banner)
	step.MayLoseQuorum = c.stopsEtcd()
	g.followUp(c, step)
}
