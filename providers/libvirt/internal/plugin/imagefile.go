package plugin

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// imageFile is a disk image on the operator's machine, checked and open at its start.
type imageFile struct {
	*os.File
	format string
	bytes  int64
}

func openImage(ctx context.Context, source, checksum string) (*imageFile, error) {
	path, isURL := source, strings.Contains(source, "://")
	if isURL {
		var err error
		if path, err = fetch(ctx, source, checksum); err != nil {
			return nil, fmt.Errorf("downloading %s: %w", source, err)
		}
	} else if rest, inHome := strings.CutPrefix(source, "~/"); inHome {
		path = filepath.Join(os.Getenv("HOME"), rest)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; the image is read on the machine that runs Pulumi, and libvirt.imageVolume names one on the hypervisor", err)
	}
	image := &imageFile{File: file}
	if err := image.inspect(checksum); err != nil {
		_ = file.Close()
		if isURL {
			_ = os.Remove(path) // So that the next run downloads it again.
		}
		return nil, fmt.Errorf("the image %s %w", source, err)
	}
	return image, nil
}

func (f *imageFile) inspect(checksum string) error {
	info, err := f.Stat()
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	f.bytes = info.Size()
	if checksum != "" {
		hash := sha256.New()
		if len(checksum) == 2*sha512.Size {
			hash = sha512.New()
		}
		if _, err := io.Copy(hash, io.NewSectionReader(f, 0, f.bytes)); err != nil {
			return fmt.Errorf("cannot be read: %w", err)
		}
		if found := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(found, checksum) {
			return fmt.Errorf("has the checksum %s, not %s; if it has been updated on purpose, update libvirt.imageChecksum", found, checksum)
		}
	}
	var header [512]byte
	if _, err := f.ReadAt(header[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("cannot be read: %w", err)
	}
	f.format, err = imageFormat(header)
	return err
}

func imageFormat(header [512]byte) (string, error) {
	switch {
	case bytes.HasPrefix(header[:], []byte("QFI\xfb")):
		// The hypervisor would open whatever path the image names as its backing file.
		if binary.BigEndian.Uint64(header[8:]) != 0 {
			return "", errors.New("has a backing file; flatten it with `qemu-img convert -O qcow2`")
		}
		return "qcow2", nil
	case bytes.HasSuffix(header[:], []byte{0x55, 0xaa}):
		return "raw", nil
	}
	return "", errors.New("is neither qcow2 nor a raw disk with a partition table; unpack it if it is compressed")
}
