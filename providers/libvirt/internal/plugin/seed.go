package plugin

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

// seed is what cloud-init's NoCloud source reads.
type seed struct {
	UserData      string `json:"userData,omitempty"`
	MetaData      string `json:"metaData,omitempty"`
	NetworkConfig string `json:"networkConfig,omitempty"`
}

// iso returns the seed as an ISO 9660 image with the label that cloud-init looks for.
func (s seed) iso() ([]byte, error) {
	work, err := os.MkdirTemp("", "keelson-seed-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	content := filepath.Join(work, "content")
	if err := os.Mkdir(content, 0o700); err != nil {
		return nil, err
	}
	files := map[string]string{"user-data": s.UserData, "meta-data": s.MetaData}
	if s.NetworkConfig != "" {
		files["network-config"] = s.NetworkConfig
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(content, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}

	image, err := os.Create(filepath.Join(work, "seed.iso"))
	if err != nil {
		return nil, err
	}
	defer image.Close()
	const sectorSize = 2048
	filesystem, err := iso9660.Create(file.New(image, false), 0, 0, sectorSize, content)
	if err != nil {
		return nil, err
	}
	if err := filesystem.Finalize(iso9660.FinalizeOptions{RockRidge: true, VolumeIdentifier: "cidata"}); err != nil {
		return nil, err
	}
	written, err := os.ReadFile(image.Name())
	// Pad the image. Linux reads ahead, and fails to mount a disk that ends right after its last file.
	return append(written, make([]byte, 150*sectorSize-len(written)%sectorSize)...), err
}

// seedPath derives the cloud-init disk's path from the system disk's, whose random name marks both as the stack's.
func seedPath(systemDisk string) string {
	return strings.TrimSuffix(systemDisk, path.Ext(systemDisk)) + "-cloud-init.iso"
}

// writeSeed overwrites a disk that is there already: a running domain, or a saved one, must find its file again.
func (s session) writeSeed(state domainState) error {
	image, err := state.iso()
	if err != nil {
		return fmt.Errorf("making the cloud-init disk: %w", err)
	}
	pool, err := s.openPool(state.Pool)
	if err != nil {
		return err
	}
	name := path.Base(seedPath(state.SystemDisk))
	volume, err := s.StorageVolLookupByName(pool, name)
	if isMissing(err) {
		volume, err = s.createVolume(pool, volumeDefinition(name, "raw", int64(len(image))))
	}
	if err != nil {
		return err
	}
	return s.upload(volume, bytes.NewReader(image), int64(len(image)))
}

func (s session) removeSeed(state domainState) error {
	if _, err := s.openPool(state.Pool); isMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	return s.removeVolume(seedPath(state.SystemDisk))
}
