// Package privatefile writes files that hold credentials, and that only their owner can read.
package privatefile

import (
	"errors"
	"os"
	"path/filepath"
)

// Write replaces a file atomically, so a failed write leaves the old one whole. The old file's mode is not kept.
func Write(path string, content []byte) error {
	temporary, err := Create(filepath.Dir(path), "."+filepath.Base(path)+"-", content)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	return os.Rename(temporary, path)
}

// Create writes a new file whose name is the prefix and a random number, and returns its path.
func Create(dir, prefix string, content []byte) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, prefix)
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}
