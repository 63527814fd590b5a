package plugin

import (
	"context"
	"fmt"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/keelson/keelson/internal/pluginkit"
)

type volumeInputs struct {
	Name       string `json:"name"`
	Pool       string `json:"pool"`
	Bytes      int64  `json:"bytes"`
	Base       string `json:"base,omitempty"`
	Generation string `json:"generation,omitempty"`
}

type volumeState struct {
	volumeInputs
	Path string `json:"path"`
}

func (h *hypervisor) volumes() pluginkit.Type {
	return pluginkit.Resource[volumeInputs, volumeState]{
		Replaces:    []string{"generation"},
		DeleteFirst: true,
		CreateOnly:  []string{"name", "base"},
		Stable:      []string{"path"},
		Check:       checkVolume,
		Create: func(ctx context.Context, in volumeInputs) (string, volumeState, error) {
			state := volumeState{volumeInputs: in}
			err := h.withSession(ctx, func(s session) (err error) {
				state.Path, err = s.createDisk(in)
				return err
			})
			return state.Path, state, err
		},
		Read: func(ctx context.Context, _ string, state volumeState) (volumeState, error) {
			err := h.withVolume(ctx, state, func(s session, volume libvirt.StorageVol) (err error) {
				state.Bytes, err = s.capacity(volume)
				return err
			})
			return state, err
		},
		Update: func(ctx context.Context, _ string, state volumeState, in volumeInputs) (volumeState, error) {
			state.Bytes = in.Bytes
			return state, h.withVolume(ctx, state, func(s session, volume libvirt.StorageVol) error { return s.grow(volume, in.Bytes) })
		},
		Delete: func(ctx context.Context, _ string, state volumeState) error {
			if err := h.withVolume(ctx, state, session.deleteDisk); !isMissing(err) {
				return err
			}
			return nil // Its whole pool is gone.
		},
	}
}

func (h *hypervisor) withVolume(ctx context.Context, state volumeState, operation func(session, libvirt.StorageVol) error) error {
	return h.withSession(ctx, func(s session) error {
		volume, err := s.findVolume(state.Pool, state.Path)
		if err != nil {
			return err
		}
		return operation(s, volume)
	})
}

func checkVolume(old *volumeInputs, in volumeInputs, known func(string) bool) error {
	switch {
	case old == nil:
	case known("pool") && old.Pool != in.Pool:
		return refuseChange("pool of a disk", old.Pool, in.Pool, "destroy the stack first")
	case known("generation") && old.Generation == in.Generation && known("bytes") && in.Bytes < old.Bytes:
		return cannotShrink(old.Bytes, in.Bytes)
	}
	return nil
}

func cannotShrink(has, wanted int64) error {
	return fmt.Errorf("a disk cannot shrink from %d MiB to %d MiB without losing data; set its size to at least %[1]dMiB", has>>20, wanted>>20)
}

func (s session) createDisk(in volumeInputs) (string, error) {
	pool, err := s.openPool(in.Pool)
	if err != nil {
		return "", err
	}
	definition := volumeDefinition(uniqueName(in.Name, "qcow2"), "qcow2", in.Bytes)
	definition.Target.Compat = "1.1" // The older format cannot give discarded space back.
	if in.Base != "" {
		volume, err := s.StorageVolLookupByPath(in.Base)
		if err != nil {
			return "", lookupError("the image "+in.Base, err)
		}
		base, err := s.describeVolume(volume)
		if err != nil {
			return "", err
		}
		if needed := int64(base.Capacity.Value); in.Bytes < needed {
			return "", fmt.Errorf("a disk of %d MiB cannot hold the image; set disk to at least %dMiB", in.Bytes>>20, (needed-1)>>20+1)
		}
		// With the format on record, libvirt follows the chain and lets QEMU open the image.
		definition.BackingStore = &libvirtxml.StorageVolumeBackingStore{Path: in.Base, Format: base.Target.Format}
	}
	volume, err := s.createVolume(pool, definition)
	return volume.Key, err
}

func (s session) capacity(volume libvirt.StorageVol) (int64, error) {
	_, capacity, _, err := s.StorageVolGetInfo(volume)
	return int64(capacity), lookupError("the volume "+volume.Name, err)
}

// domainUsing returns the domain that has a disk attached, or nil.
func (s session) domainUsing(path string) (user *libvirt.Domain, err error) {
	err = s.eachDomain(func(domain libvirt.Domain, definition *libvirtxml.Domain) error {
		if usesDisk(definition, path) {
			user = &domain
		}
		return nil
	})
	return user, err
}

func (s session) grow(volume libvirt.StorageVol, bytes int64) error {
	has, err := s.capacity(volume)
	if err != nil || has == bytes {
		return err
	}
	if has > bytes {
		return cannotShrink(has, bytes)
	}
	user, err := s.domainUsing(volume.Key)
	if err != nil {
		return err
	}
	// Only the QEMU that has a disk open may change it.
	if user != nil {
		err = s.DomainBlockResize(*user, volume.Key, uint64(bytes), libvirt.DomainBlockResizeBytes)
	}
	if user == nil || hasCode(err, libvirt.ErrOperationInvalid) {
		err = s.StorageVolResize(volume, uint64(bytes), 0)
	}
	if err != nil {
		return fmt.Errorf("growing the volume %s: %w", volume.Name, err)
	}
	return nil
}

func (s session) deleteDisk(volume libvirt.StorageVol) error {
	user, err := s.domainUsing(volume.Key)
	if err != nil {
		return err
	}
	if user != nil {
		return fmt.Errorf("the volume %s is not deleted, as the domain %s has it attached; detach it there first", volume.Name, user.Name)
	}
	// A domain that was removed by hand, and that a refresh then forgot, has left its cloud-init disk.
	if err := s.removeVolume(seedPath(volume.Key)); err != nil {
		return err
	}
	return s.removeVolume(volume.Key)
}
