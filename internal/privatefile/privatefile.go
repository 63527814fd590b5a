// Package privatefile writes files that hold credentials.
package privatefile

import (
	"errors"
	"os"
	"path/filepath"
)

// Write replaces a file in one step, so that no reader sees a part of it. Only its owner can read it,
// whatever the mode of the file that was there.
func Write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
