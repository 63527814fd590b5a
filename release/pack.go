package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/sorted"
)

// stamp is every file's modification time, so that the archive is reproducible.
var stamp = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// pack returns a .tar.gz of one folder, "keelson".
func pack(files map[string][]byte) ([]byte, error) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, name := range sorted.Keys(files) {
		header := &tar.Header{Name: "keelson/" + name, Mode: 0o644, Size: int64(len(files[name])), ModTime: stamp}
		if strings.HasPrefix(name, "bin/") {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(files[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), zipped.Close())
	return packed.Bytes(), err
}
