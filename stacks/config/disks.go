package config

import (
	slashpath "path"
	"regexp"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// DataDisk is a disk in addition to the system disk. Keelson formats it only if it is blank.
type DataDisk struct {
	// Mount is the mount point. Every disk that is not raw needs one.
	Mount string `json:"mount"`
	// Raw attaches the disk as a block device, as for Ceph. Keelson never formats, mounts or erases it. The nodes output lists its device path.
	Raw bool `json:"raw"`
	// Size is the disk's size, which can grow but not shrink. A machine that Keelson creates needs it, unless volumeId is set.
	Size Size `json:"size"`
	// Device is a device path that survives a reboot, such as /dev/disk/by-id/…. An existing host needs it.
	Device string `json:"device"`
	// VolumeID is the OCID of an existing block volume, for a node that is created in Oracle Cloud. Keelson never resizes or deletes it.
	VolumeID string `json:"volumeId"`
	// BackupPolicy is the schedule on which Oracle Cloud backs up the volume: bronze, silver, gold, or the OCID of your own policy.
	BackupPolicy OCIBackupPolicy `json:"backupPolicy"`
}

const (
	// A disk's name becomes its ext4 label, which holds 16 bytes.
	maxDiskNameLength = 16
	maxDataDisks      = 16
	minDataDisk       = 16 * MiB
)

var (
	plainPath = regexp.MustCompile(`^(/[\w.:@+=,#-]+)+$`)
	// The kernel assigns these names in the order in which it finds the disks.
	unstableDevice = regexp.MustCompile(`^/dev/((sd|vd|xvd|hd)[a-z]+\d*|nvme\d.*|mmcblk\d.*|dm-\d+|md\d.*)$`)
	// A disk that is mounted at one of these would hide system files, or lose its data to K3s's uninstaller.
	systemFolders = []string{"/home", "/opt", "/root", "/tmp", "/var", "/var/lib", "/var/log"}
	systemTrees   = []string{"/bin", "/boot", "/dev", "/etc", "/lib", "/proc", "/run", "/sbin", "/sys", "/usr", "/var/lib/kubelet", "/var/lib/rancher"}
)

func (n *Node) checkDataDisks(c *checker) {
	if len(n.DataDisks) > maxDataDisks {
		c.Conflict(n.at("dataDisks"), "%d disks are too many; a node holds at most %d", len(n.DataDisks), maxDataDisks)
		return
	}
	mounts, devices := map[string]string{}, map[string]string{}
	for _, name := range sorted.Keys(n.DataDisks) {
		disk := n.DataDisks[name]
		at := func(key string) path { return n.at("dataDisks", name, key) }
		c.checkName(n.at("dataDisks", name), name, maxDiskNameLength)
		if c.Given(at("raw"), disk.Raw) {
			c.refuse(at("mount"), disk.Raw && disk.Mount != "", "has no effect on a raw disk, which is never mounted")
		} else if c.require(at("mount"), disk.Mount != "", "give the folder to mount it at, such as /mnt/"+name+", or set raw: true") {
			disk.Mount = slashpath.Clean(disk.Mount)
			c.checkMount(at("mount"), disk.Mount, mounts)
			mounts[disk.Mount] = name
		}
		n.checkBackupPolicy(c, name)
		hasVolume := n.checkVolumeID(c, name)
		if n.Provider == ProviderExisting {
			c.refuse(at("size"), disk.Size != 0, "has no effect on an existing host")
			c.checkDevice(at("device"), disk.Device, devices[disk.Device])
			devices[disk.Device] = name
		} else {
			c.refuse(at("device"), disk.Device != "", "is chosen by the provider")
			if !hasVolume {
				c.checkDataDiskSize(at("size"), disk.Size)
			}
		}
		n.DataDisks[name] = disk
	}
}

func (c *checker) checkDataDiskSize(at path, size Size) {
	c.require(at, size != 0, "give a size, such as 50GiB")
	if size < minDataDisk {
		c.Fault(at, "%s is too small; use at least %s", size, minDataDisk)
	}
}

func within(folder, tree string) bool { return folder == tree || strings.HasPrefix(folder, tree+"/") }

func (c *checker) checkMount(at path, mount string, taken map[string]string) {
	switch {
	case !plainPath.MatchString(mount):
		c.Fault(at, "%q cannot be a mount point; write an absolute path without spaces, such as /mnt/data", mount)
	case slices.Contains(systemFolders, mount) || slices.ContainsFunc(systemTrees, func(tree string) bool { return within(mount, tree) }):
		c.Fault(at, "%q belongs to the system or to K3s; use a folder of its own, such as /mnt/data", mount)
	}
	for _, other := range sorted.Keys(taken) {
		if within(mount, other) || within(other, mount) {
			c.Fault(at, "%q overlaps %s, where disk %q is mounted; give each disk a folder of its own", mount, other, taken[other])
		}
	}
}

func (c *checker) checkDevice(at path, device, takenBy string) {
	const remedy = "use the disk's link in /dev/disk/by-id"
	switch {
	case device == "":
		c.Fault(at, "is missing; %s", remedy)
	case !plainPath.MatchString(device) || !within(slashpath.Clean(device), "/dev"):
		c.Fault(at, "%q is not a device; %s", device, remedy)
	case unstableDevice.MatchString(slashpath.Clean(device)):
		c.Fault(at, "%q can name another disk after a reboot; %s", device, remedy)
	case takenBy != "":
		c.Fault(at, "%q is also the device of disk %q; give each its own", device, takenBy)
	}
}
