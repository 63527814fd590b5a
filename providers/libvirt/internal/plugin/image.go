package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"github.com/keelson/keelson/internal/pluginkit"
)

type imageInputs struct {
	Name     string `json:"name"`
	Pool     string `json:"pool"`
	Source   string `json:"source,omitempty"`
	Checksum string `json:"checksum,omitempty"`
	Volume   string `json:"volume,omitempty"`
	// URI repeats the provider's, so that an edit to it is held against the volume.
	URI string `json:"uri,omitempty"`
	// Missing is drift: a refresh has found the current volume deleted.
	Missing bool `json:"missing,omitempty"`
}

type imageState struct {
	imageInputs
	Path string `json:"path"`
	// Uploaded lists the volumes that are this resource's to delete: the current one, and former ones still under a disk.
	Uploaded []string `json:"uploaded"`
}

func (h *hypervisor) images() pluginkit.Type {
	provide := func(ctx context.Context, state imageState, in imageInputs) (imageState, error) {
		state.imageInputs = in
		err := h.with(ctx, func(s session) error { return s.provideImage(ctx, &state) })
		return state, err
	}
	return pluginkit.Resource[imageInputs, imageState]{
		CreateOnly: []string{"name"},
		Check:      checkImage,
		Create: func(ctx context.Context, in imageInputs) (string, imageState, error) {
			state, err := provide(ctx, imageState{}, in)
			return in.Name, state, err
		},
		Read: func(ctx context.Context, _ string, state imageState) (imageState, error) {
			err := h.with(ctx, func(s session) error {
				_, err := s.findVolume(state.Pool, state.Path)
				if state.Missing = errors.Is(err, pluginkit.ErrGone); state.Missing {
					return nil
				}
				return err
			})
			return state, err
		},
		Update: func(ctx context.Context, _ string, old imageState, in imageInputs) (imageState, error) {
			if old.URI != in.URI && !old.Missing {
				if err := h.with(ctx, func(s session) error { return s.recogniseHypervisor(old) }); err != nil {
					return old, err
				}
			}
			if old.URI = in.URI; old.imageInputs == in {
				return old, nil
			}
			return provide(ctx, old, in)
		},
		Delete: func(ctx context.Context, _ string, state imageState) error {
			return h.with(ctx, func(s session) error { return s.deleteImages(state) })
		},
	}
}

func checkImage(old *imageInputs, in imageInputs, known func(string) bool) error {
	if known("source") && known("volume") && (in.Source == "") == (in.Volume == "") {
		return errors.New("an image needs either a source or a volume")
	}
	if old != nil && known("pool") {
		return refuseChange("pool", old.Pool, in.Pool, "destroy the stack first")
	}
	return nil
}

// recogniseHypervisor tells a new way to the same hypervisor from another one, where a refresh would forget every machine.
func (s session) recogniseHypervisor(old imageState) error {
	_, err := s.findVolume(old.Pool, old.Path)
	if errors.Is(err, pluginkit.ErrGone) || isMissing(err) {
		return fmt.Errorf("the new URI leads to a hypervisor without this stack's image, and machines cannot move; "+
			"set it back to %s and run pulumi up before any refresh or destroy", old.URI)
	}
	return err
}

func (s session) uploadImage(ctx context.Context, pool libvirt.StoragePool, in imageInputs) (string, error) {
	image, err := openImage(ctx, in.Source, in.Checksum)
	if err != nil {
		return "", err
	}
	defer image.Close()
	volume, err := s.createVolume(pool, volumeDefinition(uniqueName(in.Name, image.format), image.format, image.bytes))
	if err != nil {
		return "", err
	}
	if err := s.upload(volume, withProgress(ctx, image, "uploading", image.bytes), image.bytes); err != nil {
		return "", errors.Join(err, s.removeVolume(volume.Key))
	}
	return volume.Key, nil
}

// provideImage makes the state's inputs true, and clears away former volumes that nothing needs any more.
func (s session) provideImage(ctx context.Context, state *imageState) error {
	pool, err := s.openPool(state.Pool)
	if err != nil {
		return err
	}
	if state.Volume != "" {
		volume, err := s.StorageVolLookupByName(pool, state.Volume)
		if err != nil {
			return fmt.Errorf("%w; name one of `virsh vol-list %s` in libvirt.imageVolume", err, state.Pool)
		}
		state.Path = volume.Key
	} else {
		if state.Path, err = s.uploadImage(ctx, pool, state.imageInputs); err != nil {
			return err
		}
		state.Uploaded = append(state.Uploaded, state.Path)
	}

	// Failing now would lose track of the new volume, so what cannot go yet stays listed for the next time.
	if overlays, err := s.overlays(pool); err == nil {
		state.Uploaded = slices.DeleteFunc(state.Uploaded, func(path string) bool {
			return path != state.Path && overlays[path] == "" && s.removeVolume(path) == nil
		})
	}
	return nil
}

// overlays maps each image that is under a volume of the pool to the name of such a volume.
func (s session) overlays(pool libvirt.StoragePool) (map[string]string, error) {
	volumes, _, err := s.StoragePoolListAllVolumes(pool, 1, 0)
	if err != nil {
		return nil, fmt.Errorf("listing the pool %s: %w", pool.Name, err)
	}
	overlays := map[string]string{}
	for _, volume := range volumes {
		definition, err := s.describeVolume(volume)
		switch {
		case errors.Is(err, pluginkit.ErrGone):
		case err != nil:
			return nil, err
		case definition.BackingStore != nil:
			overlays[definition.BackingStore.Path] = volume.Name
		}
	}
	return overlays, nil
}

func (s session) deleteImages(state imageState) error {
	pool, err := s.openPool(state.Pool)
	if isMissing(err) {
		return nil
	}
	if err != nil {
		return err
	}
	overlays, err := s.overlays(pool)
	if err != nil {
		return err
	}
	for _, path := range state.Uploaded {
		if overlay := overlays[path]; overlay != "" {
			return fmt.Errorf("the image %s is not deleted, as the volume %s rests on it; delete that first", path, overlay)
		}
		if err := s.removeVolume(path); err != nil {
			return err
		}
	}
	return nil
}
