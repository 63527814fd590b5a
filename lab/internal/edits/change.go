package edits

import (
	"reflect"
	"slices"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

// change is one edit, or several at once.
type change struct {
	names         []string
	before, after File
}

func (c change) name() string { return strings.Join(c.names, "+") }

func (c change) upgrades() bool { return c.before.Version != c.after.Version }

func (c change) restores() bool { return c.after.Restore != "" }

// keeps reports whether a node stays the same installation on the same machine.
func (c change) keeps(n Node) bool {
	was, is := c.before.Node(n.Name), c.after.Node(n.Name)
	return was != nil && is != nil && was.Host == is.Host && was.Generation == is.Generation
}

func (c change) kept() []Node {
	return slices.DeleteFunc(slices.Clone(c.before.Nodes), func(n Node) bool { return !c.keeps(n) })
}

// changesMembers reports whether a server joins or leaves etcd.
func (c change) changesMembers() bool {
	return slices.ContainsFunc(slices.Concat(c.before.Servers(), c.after.Servers()), func(n Node) bool { return !c.keeps(n) })
}

// changesMachines reports whether a provider would have anything to do.
func (c change) changesMachines() bool {
	return !slices.EqualFunc(c.before.Nodes, c.after.Nodes, func(was, is Node) bool {
		return c.keeps(was) && was.Name == is.Name && was.HasDisk == is.HasDisk && was.ExtraGiB == is.ExtraGiB
	})
}

// drains reports whether a node of the old file is drained.
func (c change) drains(n Node) bool {
	return !c.keeps(n) || c.upgrades() || n.ExtraGiB != c.after.Node(n.Name).ExtraGiB || c.requests(n).Reboots()
}

// restarts reports whether K3s stops on a node that is in both files.
func (c change) restarts(n Node) bool {
	is := c.after.Node(n.Name)
	if is == nil {
		return false
	}
	readsOther := !reflect.DeepEqual(c.before.SettingsOf(n), c.after.SettingsOf(*is)) || c.before.StartInputs(n) != c.after.StartInputs(*is)
	return c.drains(n) || c.restores() || c.rotates() || readsOther || n.Role == config.Server && c.addsVIP()
}

func (c change) restartsServer() bool { return slices.ContainsFunc(c.before.Servers(), c.restarts) }

// stopsEtcd reports whether etcd briefly has no quorum even in a successful update.
func (c change) stopsEtcd() bool {
	return c.restores() || len(c.before.Servers()) == 1 && c.restartsServer()
}

// needs reports whether the change fails while the host of a kept node is down.
func (c change) needs(n Node) bool {
	return c.before.isOnlyServer(n) || c.restarts(n) || c.requests(n).Reapply || n.HasDisk != c.after.Node(n.Name).HasDisk || c.before.VIP != c.after.VIP ||
		!slices.Equal(c.before.PublicKeys, c.after.PublicKeys) || c.before.HostSectionOf(n) != c.after.HostSectionOf(*c.after.Node(n.Name))
}

func (f File) isOnlyServer(n Node) bool { return n.Role == config.Server && len(f.Servers()) == 1 }
