package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"github.com/keelson/keelson/internal/pluginkit"
)

// origin says where an image comes from: either a source to upload, or a volume that is already in the pool.
type origin struct {
	Source   string `json:"source,omitempty"`
	Checksum string `json:"checksum,omitempty"`
	Volume   string `json:"volume,omitempty"`
}

type imageInputs struct {
	Name string `json:"name"`
	Pool string `json:"pool"`
	origin
	Others []origin `json:"others,omitempty"`
	// URI repeats the provider's URI, so that a change of it triggers an update, which checks that the volume is still reachable.
	URI string `json:"uri,omitempty"`
	// Missing is set by a refresh that finds a current volume deleted. No program sets it, so the next diff asks for an update.
	Missing bool `json:"missing,omitempty"`
}

func (in imageInputs) origins() []origin { return append([]origin{in.origin}, in.Others...) }

type imageState struct {
	imageInputs
	Path       string   `json:"path"`
	OtherPaths []string `json:"otherPaths,omitempty"`
	// Uploaded lists the volumes that this resource must delete: the current ones, and former ones that still back a disk.
	Uploaded []string `json:"uploaded"`
}

// paths is in the order of origins.
func (s imageState) paths() []string { return append([]string{s.Path}, s.OtherPaths...) }

func (h *hypervisor) images() pluginkit.Type {
	ensure := func(ctx context.Context, old imageState, in imageInputs) (state imageState, _ error) {
		err := h.withSession(ctx, func(s session) (err error) {
			state, err = s.ensureImages(ctx, old, in)
			return err
		})
		return state, err
	}
	return pluginkit.Resource[imageInputs, imageState]{
		CreateOnly: []string{"name"},
		Check:      checkImage,
		Create: func(ctx context.Context, in imageInputs) (string, imageState, error) {
			state, err := ensure(ctx, imageState{}, in)
			return in.Name, state, err
		},
		Read: func(ctx context.Context, _ string, state imageState) (imageState, error) {
			err := h.withSession(ctx, func(s session) error {
				present, err := s.presentImages(state)
				state.Missing = len(present) < len(state.paths())
				return err
			})
			return state, err
		},
		Update: func(ctx context.Context, _ string, old imageState, in imageInputs) (imageState, error) {
			if old.URI != in.URI && !old.Missing {
				if err := h.withSession(ctx, func(s session) error { return s.checkSameHypervisor(old) }); err != nil {
					return old, err
				}
			}
			return ensure(ctx, old, in)
		},
		Delete: func(ctx context.Context, _ string, state imageState) error {
			return h.withSession(ctx, func(s session) error { return s.deleteImages(state) })
		},
	}
}

func checkImage(old *imageInputs, in imageInputs, known func(string) bool) error {
	if known("source") && known("volume") && (in.Source == "") == (in.Volume == "") {
		return errors.New("an image needs either a source or a volume")
	}
	for i, other := range in.Others {
		if (other.Source == "") == (other.Volume == "") || slices.Contains(in.origins()[:i+1], other) {
			return errors.New("each further image needs either a source or a volume, and must differ from the others")
		}
	}
	if old != nil && known("pool") {
		return refuseChange("pool", old.Pool, in.Pool, "destroy the stack first")
	}
	return nil
}

// checkSameHypervisor refuses a new URI that leads to a different hypervisor, where a refresh would drop every machine from the state.
func (s session) checkSameHypervisor(old imageState) error {
	_, err := s.findVolume(old.Pool, old.Path)
	if errors.Is(err, pluginkit.ErrGone) || isMissing(err) {
		return fmt.Errorf("the new URI leads to a hypervisor without this stack's image, and machines cannot move; "+
			"set it back to %s and run pulumi up before any refresh or destroy", old.URI)
	}
	return err
}

func (s session) uploadImage(ctx context.Context, pool libvirt.StoragePool, name string, from origin) (string, error) {
	image, err := openImage(ctx, from.Source, from.Checksum)
	if err != nil {
		return "", err
	}
	defer image.Close()
	volume, err := s.createVolume(pool, volumeDefinition(uniqueName(name, image.format), image.format, image.bytes))
	if err != nil {
		return "", err
	}
	if err := s.upload(volume, withProgress(ctx, image, "uploading", image.bytes), image.bytes); err != nil {
		return "", errors.Join(err, s.removeVolume(volume.Key))
	}
	return volume.Key, nil
}

// presentImages returns the paths of the current volumes that still exist.
func (s session) presentImages(state imageState) (map[origin]string, error) {
	present := map[origin]string{}
	if state.Path == "" {
		return present, nil
	}
	for i, path := range state.paths() {
		if _, err := s.findVolume(state.Pool, path); err == nil {
			present[state.origins()[i]] = path
		} else if !errors.Is(err, pluginkit.ErrGone) {
			return nil, err
		}
	}
	return present, nil
}

// ensureImages uploads the images that are missing, and deletes former ones that no longer back any disk.
func (s session) ensureImages(ctx context.Context, old imageState, in imageInputs) (imageState, error) {
	pool, err := s.openPool(in.Pool)
	if err != nil {
		return old, err
	}
	present, err := s.presentImages(old)
	if err != nil {
		return old, err
	}
	var paths, uploaded []string
	for _, from := range in.origins() {
		path := present[from]
		switch {
		case path != "":
		case from.Volume != "":
			path, err = s.findImageVolume(pool, from.Volume)
		default:
			if path, err = s.uploadImage(ctx, pool, in.Name, from); err == nil {
				uploaded = append(uploaded, path)
			}
		}
		if err != nil {
			// The old state is kept, and does not list these new volumes, so they must not be left behind.
			for _, path := range uploaded {
				err = errors.Join(err, s.removeVolume(path))
			}
			return old, err
		}
		paths = append(paths, path)
	}

	state := imageState{imageInputs: in, Path: paths[0], OtherPaths: paths[1:], Uploaded: slices.Concat(old.Uploaded, uploaded)}
	state.Uploaded = s.pruneImages(pool, state.Uploaded, paths)
	return state, nil
}

// pruneImages deletes the uploaded volumes that are neither current nor back a disk, and returns the others.
// It reports no error, because a failed update would lose track of the new volumes. What it cannot delete stays listed for the next time.
func (s session) pruneImages(pool libvirt.StoragePool, uploaded, current []string) []string {
	overlays, err := s.overlays(pool)
	if err != nil {
		return uploaded
	}
	remaining := uploaded[:0]
	for _, path := range uploaded {
		if slices.Contains(current, path) || overlays[path] != "" {
			remaining = append(remaining, path)
			continue
		}
		if err := s.removeVolume(path); err != nil {
			remaining = append(remaining, path)
		}
	}
	return remaining
}

func (s session) findImageVolume(pool libvirt.StoragePool, name string) (string, error) {
	volume, err := s.StorageVolLookupByName(pool, name)
	if err != nil {
		return "", fmt.Errorf("%w; name one of `virsh vol-list %s` in libvirt.imageVolume", err, pool.Name)
	}
	return volume.Key, nil
}

// overlays maps the path of each backing file in the pool to the name of one volume that uses it.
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
			return fmt.Errorf("the image %s is not deleted, because it is the backing file of the volume %s; delete that volume first", path, overlay)
		}
		if err := s.removeVolume(path); err != nil {
			return err
		}
	}
	return nil
}
