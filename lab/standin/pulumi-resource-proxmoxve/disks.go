package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/world"
)

type disk struct {
	Interface       string    `json:"interface"`
	DatastoreID     string    `json:"datastoreId,omitempty"`
	PathInDatastore string    `json:"pathInDatastore,omitempty"`
	ImportFrom      string    `json:"importFrom,omitempty"`
	FileFormat      string    `json:"fileFormat,omitempty"`
	Size            int       `json:"size,omitempty"`
	Queues          int       `json:"queues,omitempty"`
	Serial          string    `json:"serial,omitempty"`
	Discard         string    `json:"discard,omitempty"`
	IOThread        *bool     `json:"iothread,omitempty"`
	Backup          *bool     `json:"backup,omitempty"`
	Replicate       *bool     `json:"replicate,omitempty"`
	Speed           *struct{} `json:"speed,omitempty"`
}

func (d disk) id() string { return d.DatastoreID + ":" + d.PathInDatastore }

func (d disk) isVirtio() bool { return strings.HasPrefix(d.Interface, "virtio") }

func (d disk) device() string {
	if d.isVirtio() {
		return "/dev/disk/by-id/virtio-" + d.Serial
	}
	return "/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_drive-" + d.Interface
}

func inSlot(disks []disk, slot string) (disk, bool) {
	i := slices.IndexFunc(disks, func(d disk) bool { return d.Interface == slot })
	if i < 0 {
		return disk{}, false
	}
	return disks[i], true
}

// withPathsOf returns the disks with the paths that the plugin has already computed for their slots.
func withPathsOf(olds, disks []disk) []disk {
	disks = slices.Clone(disks)
	for i, d := range disks {
		if old, exists := inSlot(olds, d.Interface); exists {
			disks[i].PathInDatastore = old.PathInDatastore
		}
	}
	return disks
}

// allocate creates, moves and grows a VM's volumes, and records their paths. A slot keeps its volume, even if the inputs name another.
func (c *cluster) allocate(g guest, disks, olds []disk) error {
	for i := range disks {
		d := &disks[i]
		old, exists := inSlot(olds, d.Interface)
		var err error
		switch {
		case exists:
			d.PathInDatastore = old.PathInDatastore
			err = c.alter(g, old, *d)
		case d.PathInDatastore == "":
			d.PathInDatastore = fmt.Sprintf("vm-%d-disk-%d", g.ID, i)
			err = cmp.Or(run.WriteFile(c.volume(d.id()), "", 0o600), os.Truncate(c.volume(d.id()), int64(d.Size)*world.BytesPerGiB))
		case !run.Exists(c.volume(d.id())):
			err = fmt.Errorf("volume %s does not exist", d.id())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) alter(g guest, old, d disk) error {
	switch {
	case old.id() == d.id() && old.Size == d.Size:
		return nil
	case !strings.HasPrefix(d.PathInDatastore, fmt.Sprintf("vm-%d-", g.ID)) || g.Template:
		return fmt.Errorf("cannot move or resize %s in VM %d, it is not owned by this VM", old.id(), g.ID)
	case d.Size < old.Size:
		return fmt.Errorf("cannot shrink %s in VM %d, it is not supported", old.id(), g.ID)
	case c.isLocked(old, g.ID):
		return fmt.Errorf(`qemu-img: Could not open '%s': Failed to get "write" lock`, old.id())
	}
	return cmp.Or(os.MkdirAll(c.volume(d.DatastoreID), 0o700),
		os.Rename(c.volume(old.id()), c.volume(d.id())), os.Truncate(c.volume(d.id()), int64(d.Size)*world.BytesPerGiB))
}

// isLocked reports whether a volume is a file that is open in a VM other than its owner.
func (c *cluster) isLocked(d disk, owner int) bool {
	if !slices.Contains([]string{"", "nfs"}, c.StorageTypes[d.DatastoreID]) {
		return false
	}
	return slices.ContainsFunc(c.guests(), func(g guest) bool {
		uses := slices.ContainsFunc(g.VM.Disks, func(other disk) bool { return other.id() == d.id() })
		return uses && g.ID != owner && c.host(g).Running()
	})
}

// attach adds and removes a VM's data disks. The first disk is represented by the container's own root.
func (c *cluster) attach(ctx context.Context, g guest, disks, olds []disk) error {
	for _, old := range olds {
		if _, stays := inSlot(disks, old.Interface); !stays {
			if err := c.host(g).Detach(old.device()); err != nil {
				return err
			}
		}
	}
	for i, d := range disks {
		if _, isAttached := inSlot(olds, d.Interface); i > 0 && !isAttached {
			if err := c.host(g).Attach(ctx, d.device(), c.volume(d.id())); err != nil {
				return err
			}
		}
	}
	return nil
}
