package plugin

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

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
	// Linux reads ahead, and on a disk that ends with the last file it fails to mount.
	return append(written, make([]byte, 150*sectorSize-len(written)%sectorSize)...), err
}

// uploadSeed puts a domain's cloud-init disk beside its system disk, and returns its path.
func (s session) uploadSeed(in domainInputs) (string, error) {
	image, err := in.iso()
	if err != nil {
		return "", fmt.Errorf("making the cloud-init disk: %w", err)
	}
	system, err := s.StorageVolLookupByPath(in.SystemDisk)
	if err != nil {
		return "", lookedUp("the volume "+in.SystemDisk, err)
	}
	pool, err := s.StoragePoolLookupByVolume(system)
	if err != nil {
		return "", lookedUp("the pool of "+in.SystemDisk, err)
	}
	return s.upload(pool, uniqueName(in.Name+"-cloud-init", "iso"), bytes.NewReader(image), int64(len(image)))
}
