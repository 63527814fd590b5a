package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/keelson/keelson/internal/pluginkit"
	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/world"
)

// cluster is a session with the lab's Proxmox VE cluster.
type cluster struct {
	world.ProxmoxCluster
	world *world.World
	// isRoot is true only for root@pam's password.
	isRoot bool
	ssh    *sshSettings
}

// guest is what the cluster records of a VM or container.
type guest struct {
	ID                  int
	Node                string
	Container, Template bool
	// Storage and GiB describe the system disk as it was made, and HasAgent and MissesIDE what is installed on it.
	Storage             string
	GiB                 int
	HasAgent, MissesIDE bool
	// VM holds a VM's settings, or a container's placement. After a failure they differ from Pulumi's state.
	VM vmInputs
	// Base is the template that a linked clone shares its disk with.
	Base int

	// Filtered names its network cards that have the firewall flag.
	Filtered []string
	Rules    []rule
	// StaticAddress is a container's, which its IP filter admits.
	StaticAddress string
	// Options is nil until they are set.
	Options *options
}

func (c *cluster) recordOf(id int) string {
	return c.world.Path("proxmox", "guests", strconv.Itoa(id)+".json")
}

func (c *cluster) guest(id int) (g guest, _ error) {
	saved, err := os.ReadFile(c.recordOf(id))
	if !errors.Is(err, os.ErrNotExist) {
		err = cmp.Or(err, json.Unmarshal(saved, &g))
		return g, err
	}
	if t, ok := c.Templates[id]; ok {
		return handMade(id, t)
	}
	return g, pluginkit.ErrGone
}

func (c *cluster) guests() (all []guest) {
	records, _ := filepath.Glob(c.world.Path("proxmox", "guests", "*.json"))
	for _, record := range records {
		id, _ := strconv.Atoi(strings.TrimSuffix(filepath.Base(record), ".json"))
		if g, err := c.guest(id); err == nil {
			all = append(all, g)
		}
	}
	return all
}

func (c *cluster) save(g guest) error {
	saved, err := json.Marshal(g)
	return cmp.Or(err, run.WriteFile(c.recordOf(g.ID)+".new", string(saved), 0o600), os.Rename(c.recordOf(g.ID)+".new", c.recordOf(g.ID)))
}

func (c *cluster) host(g guest) world.Container { return c.world.Container(fmt.Sprint("pve", g.ID)) }

func (c *cluster) checkNode(node string) error {
	if !slices.Contains(c.Nodes, node) {
		return fmt.Errorf("hostname lookup '%s' failed", node)
	}
	return nil
}

// checkNew refuses a guest that cannot be created.
func (c *cluster) checkNew(node string, id int) error {
	if _, err := c.guest(id); err == nil {
		return fmt.Errorf("unable to create VM %d: config file already exists", id)
	}
	return c.checkNode(node)
}

// checkStorage fails unless the storage is among the suitable ones for the content.
func (c *cluster) checkStorage(name string, suitable []string) error {
	switch {
	case slices.Contains(suitable, name):
		return nil
	case slices.Contains(c.DiskStorages, name) || slices.Contains(c.FileStorages, name):
		return fmt.Errorf("storage '%s' does not support this content type", name)
	default:
		return fmt.Errorf("storage '%s' does not exist", name)
	}
}

// volume returns the path of a volume, given as STORAGE:NAME. All hosts see it there, whether or not its storage counts as shared.
func (c *cluster) volume(id string) string {
	storage, name, _ := strings.Cut(id, ":")
	return c.world.Path("proxmox", "storage", storage, name)
}

// whileLocked holds a storage's lock for long enough that a concurrent clone runs into it.
func (c *cluster) whileLocked(storage string, work func() error) error {
	if err := cmp.Or(c.checkStorage(storage, c.DiskStorages), os.MkdirAll(c.volume(storage), 0o700)); err != nil {
		return err
	}
	lock, err := os.Open(c.volume(storage))
	if err != nil {
		return err
	}
	defer lock.Close()
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return fmt.Errorf("task failed: can't lock file '/var/lock/pve-manager/pve-storage-%s' - got timeout", storage)
	}
	time.Sleep(300 * time.Millisecond)
	return work()
}

// destroy deletes a guest, its firewall and every volume that it owns.
func (c *cluster) destroy(ctx context.Context, id int) error {
	g, err := c.guest(id)
	if err != nil {
		// Not ErrGone: the plugin fails on a guest that is not there.
		return fmt.Errorf("Configuration file '%d.conf' does not exist", id) //nolint:staticcheck // Proxmox VE's own words.
	}
	if slices.ContainsFunc(c.guests(), func(clone guest) bool { return clone.Base == id }) {
		return fmt.Errorf("base volume '%s:base-%d-disk-0' is still in use by linked cloned", g.Storage, id)
	}
	dir, err := c.world.ProxmoxHostDir(g.Node)
	if err := cmp.Or(err, c.host(g).Unplug(ctx, 1), c.host(g).Remove(ctx)); err != nil {
		return err
	}
	owned, _ := filepath.Glob(c.volume(fmt.Sprintf("*:*-%d-disk-*", id)))
	for _, path := range append(owned, fmt.Sprintf("%s/conf/%d.conf", dir, id), fmt.Sprintf("%s/lxc/%d", dir, id), c.recordOf(id)) {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}
