package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	defaultRetention = 5
)

var (
	defaultSnapshotDir = serverDir + "/db/snapshots"
)

// snapshotDir makes the default folder, and no other.
func (s settings) snapshotDir() (string, error) {
	dir := cmp.Or(s.text("etcd-snapshot-dir"), defaultSnapshotDir)
	if dir == defaultSnapshotDir {
		return dir, os.MkdirAll(dir, 0o700)
	}
	if _, err := os.Stat(dir); err != nil {
		return "", fmt.Errorf("failed to get etcd-snapshot-dir: %w", err)
	}
	return dir, nil
}

func etcdctl(ctx context.Context, args ...string) error {
	if output, err := exec.CommandContext(ctx, toolsDir+"/etcdctl", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("etcdctl: %w: %s", err, output)
	}
	return nil
}

func (s settings) saveSnapshot(ctx context.Context, prefix string) error {
	dir, err := s.snapshotDir()
	if err != nil {
		return err
	}
	file := filepath.Join(dir, fmt.Sprintf("%s-%s-%d", prefix, s.text("node-name"), time.Now().Unix()))
	if err := etcdctl(ctx, "snapshot", "save", file); err != nil {
		return err
	}
	if s.isOn("etcd-snapshot-compress") {
		if file, err = compress(file); err != nil {
			return err
		}
	}
	if s.isOn("etcd-s3") {
		if err := s.bucket().upload(file); err != nil {
			return err
		}
	}
	logf("info", "Snapshot %s saved.", filepath.Base(file))
	return nil
}

// compress replaces a file with an archive that holds it.
func compress(file string) (string, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	entry := must(archive.CreateHeader(&zip.FileHeader{Name: filepath.Base(file), Method: zip.Deflate, Modified: time.Now()}))
	must(entry.Write(content))
	if err := archive.Close(); err != nil {
		return "", err
	}
	if err := writeFile(file+".zip", packed.Bytes()); err != nil {
		return "", err
	}
	return file + ".zip", os.Remove(file)
}

// decompress unpacks an archive's snapshot beside it.
func decompress(file string) (string, error) {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return "", err
	}
	defer archive.Close()
	if len(archive.File) != 1 {
		return "", errors.New("unexpected compressed etcd snapshot contents")
	}
	content, err := fs.ReadFile(archive, archive.File[0].Name)
	if err != nil {
		return "", err
	}
	unpacked := strings.TrimSuffix(file, ".zip")
	return unpacked, writeFile(unpacked, content)
}

func snapshotCommand(ctx context.Context, args []string) error {
	config, err := loadSettings("/etc/rancher/k3s", "server", nil)
	if err != nil {
		return err
	}
	switch fmt.Sprint(args) {
	case "[save]":
		return config.saveSnapshot(ctx, "on-demand")
	case "[ls]", "[list]":
		dir, err := config.snapshotDir()
		if err != nil {
			return err
		}
		files, _ := filepath.Glob(dir + "/*")
		fmt.Println("Name Location")
		for _, file := range files {
			fmt.Println(filepath.Base(file), "file://"+file)
		}
		return nil
	}
	return fmt.Errorf("no such command: etcd-snapshot %v", args)
}

// retention says how many scheduled snapshots stay. The bucket's number counts those of all servers together.
type retention struct{ local, bucket int }

func (s *server) scheduleSnapshots(ctx context.Context) error {
	local, localErr := s.config.number("etcd-snapshot-retention", defaultRetention)
	inBucket, bucketErr := s.config.number("etcd-s3-retention", defaultRetention)
	if err := cmp.Or(localErr, bucketErr); err != nil || s.config.isOn("etcd-disable-snapshots") {
		return err
	}
	clock := cron.New(cron.WithChain(cron.SkipIfStillRunning(cron.DiscardLogger)))
	_, err := clock.AddFunc(cmp.Or(s.config.text("etcd-snapshot-schedule-cron"), "0 */12 * * *"), func() {
		if !s.isReady.Load() {
			return
		}
		if err := s.config.saveAndPrune(ctx, retention{local, inBucket}); err != nil {
			logf("error", "Failed to take scheduled snapshot: %v", err)
		}
	})
	clock.Start()
	context.AfterFunc(ctx, func() { clock.Stop() })
	return err
}

func (s settings) saveAndPrune(ctx context.Context, keep retention) error {
	dir, err := s.snapshotDir()
	if err != nil {
		return err
	}
	prefix := cmp.Or(s.text("etcd-snapshot-name"), "etcd-snapshot")
	err = s.saveSnapshot(ctx, prefix)
	files, _ := filepath.Glob(filepath.Join(dir, prefix+"*"))
	for _, file := range expired(files, keep.local) {
		_ = os.Remove(file)
	}
	if err != nil || !s.isOn("etcd-s3") {
		return err
	}
	return s.bucket().prune(prefix, keep.bucket)
}

// expired returns all but the newest snapshots, by the time that ends their names. A retention below 1 keeps all.
func expired(names []string, keep int) []string {
	if keep < 1 {
		return nil
	}
	timeOf := func(name string) string { return strings.TrimSuffix(name[strings.LastIndex(name, "-")+1:], ".zip") }
	oldestFirst := slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return cmp.Compare(timeOf(a), timeOf(b)) })
	return oldestFirst[:max(0, len(names)-keep)]
}
