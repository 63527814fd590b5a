package plugin

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// AppArmor's profile for QEMU allows this folder, and libvirt's own tools put the default pool there.
const defaultPoolPath = "/var/lib/libvirt/images"

// openPool returns a file-based pool, after starting it or refreshing its list of volumes.
func (s session) openPool(name string) (libvirt.StoragePool, error) {
	s.storage.Lock()
	defer s.storage.Unlock()
	pool, err := s.StoragePoolLookupByName(name)
	if isMissing(err) && name == "default" {
		pool, err = s.poolAtDefaultPath()
	}
	if err != nil {
		return pool, fmt.Errorf("%w; name one of `virsh pool-list --all` in libvirt.pool", err)
	}
	definition, err := s.describePool(pool)
	if err == nil && definition.Type != "dir" && definition.Type != "fs" && definition.Type != "netfs" {
		err = fmt.Errorf("its type is %s, which cannot hold qcow2 files; use a dir, fs or netfs pool", definition.Type)
	}
	if err == nil {
		if err = s.StoragePoolRefresh(pool, 0); hasCode(err, libvirt.ErrOperationInvalid) {
			err = s.StoragePoolCreate(pool, 0) // It was not running.
		} else if hasCode(err, libvirt.ErrInternalError) {
			err = nil // Someone else is building a volume, which blocks the refresh. Use the list as it is.
		}
	}
	if err != nil {
		return pool, fmt.Errorf("opening the pool %s: %w", name, err)
	}
	return pool, nil
}

func (s session) describePool(pool libvirt.StoragePool) (definition libvirtxml.StoragePool, err error) {
	text, err := s.StoragePoolGetXMLDesc(pool, 0)
	if err == nil {
		err = definition.Unmarshal(text)
	}
	return definition, err
}

// poolAtDefaultPath is used when no pool is named default. libvirt allows only one pool for a directory, so an existing one is reused whatever its name.
func (s session) poolAtDefaultPath() (libvirt.StoragePool, error) {
	pools, _, err := s.ConnectListAllStoragePools(1, 0)
	if err != nil {
		return libvirt.StoragePool{}, fmt.Errorf("listing the pools: %w", err)
	}
	for _, pool := range pools {
		definition, err := s.describePool(pool)
		if err == nil && definition.Target != nil && path.Clean(definition.Target.Path) == defaultPoolPath {
			return pool, nil
		}
	}
	return s.defineDefaultPool()
}

// defineDefaultPool does what virt-install does on a new hypervisor. Others may use the pool too, so it is never deleted.
func (s session) defineDefaultPool() (libvirt.StoragePool, error) {
	text, err := (&libvirtxml.StoragePool{Type: "dir", Name: "default", Target: &libvirtxml.StoragePoolTarget{Path: defaultPoolPath}}).Marshal()
	if err != nil {
		return libvirt.StoragePool{}, err
	}
	pool, err := s.StoragePoolDefineXML(text, 0)
	if err != nil {
		return pool, fmt.Errorf("there is no pool called default, and defining it failed: %w", err)
	}
	return pool, errors.Join(s.StoragePoolCreate(pool, libvirt.StoragePoolCreateWithBuild), s.StoragePoolSetAutostart(pool, 1))
}

// uniqueName adds a random suffix, which marks a volume as the stack's. libvirt has no metadata for volumes.
func uniqueName(prefix, extension string) string {
	return prefix + "-" + strings.ToLower(rand.Text()[:8]) + "." + extension
}

func volumeDefinition(name, format string, bytes int64) *libvirtxml.StorageVolume {
	return &libvirtxml.StorageVolume{
		Name:       name,
		Capacity:   &libvirtxml.StorageVolumeSize{Unit: "bytes", Value: uint64(bytes)},
		Allocation: &libvirtxml.StorageVolumeSize{Unit: "bytes"},
		Target:     &libvirtxml.StorageVolumeTarget{Format: &libvirtxml.StorageVolumeTargetFormat{Type: format}},
	}
}

// createVolume returns a volume whose key, as in every pool of files, is its path.
func (s session) createVolume(pool libvirt.StoragePool, definition *libvirtxml.StorageVolume) (libvirt.StorageVol, error) {
	text, err := definition.Marshal()
	if err != nil {
		return libvirt.StorageVol{}, fmt.Errorf("describing the volume %s: %w", definition.Name, err)
	}
	s.storage.Lock()
	defer s.storage.Unlock()
	volume, err := s.StorageVolCreateXML(pool, text, 0)
	if err != nil {
		return volume, fmt.Errorf("creating the volume %s: %w", definition.Name, err)
	}
	return volume, nil
}

func (s session) upload(volume libvirt.StorageVol, content io.Reader, bytes int64) error {
	s.storage.Lock()
	defer s.storage.Unlock()
	if err := s.StorageVolUpload(volume, content, 0, uint64(bytes), 0); err != nil {
		return fmt.Errorf("uploading %s: %w", volume.Name, err)
	}
	return nil
}

func (s session) poolOf(path string) (string, error) {
	volume, err := s.StorageVolLookupByPath(path)
	return volume.Pool, lookupError("the volume "+path, err)
}

func (s session) describeVolume(volume libvirt.StorageVol) (*libvirtxml.StorageVolume, error) {
	var definition libvirtxml.StorageVolume
	text, err := s.StorageVolGetXMLDesc(volume, 0)
	if err == nil {
		err = definition.Unmarshal(text)
	}
	if err != nil {
		return nil, lookupError("the volume "+volume.Name, err)
	}
	return &definition, nil
}

// findVolume opens the pool first. libvirt hides the volumes of a stopped pool,
// and a refresh would then take them for deleted and drop the disks from the state.
func (s session) findVolume(poolName, path string) (libvirt.StorageVol, error) {
	if _, err := s.openPool(poolName); err != nil {
		return libvirt.StorageVol{}, err
	}
	volume, err := s.StorageVolLookupByPath(path)
	return volume, lookupError("the volume "+path, err)
}

// removeVolume succeeds for a volume that is gone already.
func (s session) removeVolume(path string) error {
	s.storage.Lock()
	defer s.storage.Unlock()
	volume, err := s.StorageVolLookupByPath(path)
	if err == nil {
		err = s.StorageVolDelete(volume, 0)
	}
	if err != nil && !isMissing(err) {
		return fmt.Errorf("deleting the volume %s: %w", path, err)
	}
	return nil
}
