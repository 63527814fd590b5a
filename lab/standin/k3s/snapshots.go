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
	"strconv"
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

// snapshotDir returns the snapshot folder. As in K3s, it creates only the default folder.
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

// saveSnapshot returns the snapshot's name once for the local copy, and again for the bucket's. A failed upload is only logged.
func (s settings) saveSnapshot(ctx context.Context, prefix string) (created []string, _ error) {
	dir, err := s.snapshotDir()
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, fmt.Sprintf("%s-%s-%d", prefix, s.text("node-name"), time.Now().Unix()))
	if err := etcdctl(ctx, "snapshot", "save", file); err != nil {
		return nil, err
	}
	if s.isOn("etcd-snapshot-compress") {
		if file, err = compress(file); err != nil {
			return nil, err
		}
	}
	created = []string{filepath.Base(file)}
	if !s.isOn("etcd-s3") {
		return created, nil
	}
	b, err := s.openBucket()
	if err == nil {
		err = b.upload(file)
	}
	if err != nil {
		logf("error", "Error received during snapshot upload to S3: %v", err)
		return created, nil
	}
	return append(created, filepath.Base(file)), nil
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

// retention says how many scheduled snapshots stay. The bucket's number counts those of all servers together.
type retention struct{ local, bucket int }

func (s settings) retention() (retention, error) {
	local, localErr := s.number("etcd-snapshot-retention", defaultRetention)
	inBucket, bucketErr := s.number("etcd-s3-retention", defaultRetention)
	return retention{local, inBucket}, cmp.Or(localErr, bucketErr)
}

func (s *server) scheduleSnapshots(ctx context.Context) error {
	keep, err := s.config.retention()
	if err != nil || s.config.isOn("etcd-disable-snapshots") {
		return err
	}
	clock := cron.New(cron.WithChain(cron.SkipIfStillRunning(cron.DiscardLogger)))
	_, err = clock.AddFunc(cmp.Or(s.config.text("etcd-snapshot-schedule-cron"), "0 */12 * * *"), func() {
		if !s.isReady.Load() {
			return
		}
		if _, err := s.config.saveAndPrune(ctx, cmp.Or(s.config.text("etcd-snapshot-name"), "etcd-snapshot"), keep); err != nil {
			logf("error", "Failed to take scheduled snapshot: %v", err)
		}
	})
	clock.Start()
	context.AfterFunc(ctx, func() { clock.Stop() })
	return err
}

func (s settings) saveAndPrune(ctx context.Context, prefix string, keep retention) ([]string, error) {
	created, err := s.saveSnapshot(ctx, prefix)
	if err != nil {
		return nil, err
	}
	if err := s.prune(prefix, keep); err != nil {
		logf("warning", "Failed to apply snapshot retention policy: %v", err)
	}
	return created, nil
}

func (s settings) prune(prefix string, keep retention) error {
	dir, err := s.snapshotDir()
	if err != nil {
		return err
	}
	files, _ := filepath.Glob(filepath.Join(dir, prefix+"*"))
	for _, file := range expired(files, keep.local) {
		_ = os.Remove(file)
	}
	if !s.isOn("etcd-s3") {
		return nil
	}
	b, err := s.openBucket()
	if err != nil {
		return err
	}
	return b.prune(prefix, keep.bucket)
}

func timeOf(name string) string {
	return strings.TrimSuffix(name[strings.LastIndex(name, "-")+1:], ".zip")
}

// createdAt returns the timestamp at the end of a snapshot's name, or else the file's modification time.
func createdAt(name string, modified time.Time) time.Time {
	if seconds, err := strconv.ParseInt(timeOf(name), 10, 64); err == nil {
		return time.Unix(seconds, 0)
	}
	return modified
}

// expired returns all but the newest snapshots, by the time that ends their names. A retention below 1 keeps all.
func expired(names []string, keep int) []string {
	if keep < 1 {
		return nil
	}
	oldestFirst := slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return cmp.Compare(timeOf(a), timeOf(b)) })
	return oldestFirst[:max(0, len(names)-keep)]
}
