package config

import (
	slashpath "path"
	"regexp"
	"slices"

	"github.com/keelson/keelson/internal/sorted"
)

// DefaultDataDir is where K3s keeps its data on a node without a dataDir.
const DefaultDataDir = "/var/lib/rancher/k3s"

// The path goes into systemd units and into patterns for pgrep, and its sockets' paths must fit into 108 bytes.
var dataDirPath = regexp.MustCompile(`^(/\w[\w.-]*)+$`)

const maxDataDirLength = 64

// volatileTrees are emptied at a reboot, or by the system's own cleaning.
var volatileTrees = []string{"/tmp", "/var/tmp", "/var/run", "/var/cache"}

func (n *Node) checkDataDir(c *checker) {
	if n.DataDir == "" {
		return
	}
	at := n.at("dataDir")
	n.DataDir = slashpath.Clean(n.DataDir)
	holdsIt := func(tree string) bool { return within(n.DataDir, tree) }
	switch {
	case n.DataDir == DefaultDataDir:
		n.DataDir = ""
		return
	case !dataDirPath.MatchString(n.DataDir) || len(n.DataDir) > maxDataDirLength:
		c.Fault(at, "%q cannot be K3s's folder; write an absolute path of at most %d letters, digits, '.', '_' and '-', such as /mnt/ssd/k3s", n.DataDir, maxDataDirLength)
	case slices.Contains(systemFolders, n.DataDir) || slices.ContainsFunc(slices.Concat(systemTrees, volatileTrees, []string{"/var/lib/keelson"}), holdsIt):
		c.Fault(at, "%q belongs to the system or to K3s; use a folder of its own, such as /mnt/ssd/k3s", n.DataDir)
	}
	for _, name := range sorted.Keys(n.DataDisks) {
		mount := n.DataDisks[name].Mount
		if mount != n.DataDir && within(mount, n.DataDir) && mount != n.DataDir+"/storage" {
			c.Fault(at, "%q has disk %q mounted inside it, at %s; use a folder on that disk, such as %[3]s/k3s", n.DataDir, name, mount)
		}
	}
}
