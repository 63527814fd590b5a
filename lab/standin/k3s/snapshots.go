package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"time"

	"github.com/robfig/cron/v3"
)

// resetFlag keeps a reset from being run twice with no start between.
const resetFlag = serverDir + "/db/reset-flag"

func (s settings) snapshotDir() string {
	return cmp.Or(s.text("etcd-snapshot-dir"), serverDir+"/db/snapshots")
}

func etcdctl(ctx context.Context, args ...string) error {
	if output, err := exec.CommandContext(ctx, toolsDir+"/etcdctl", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("etcdctl: %w: %s", err, output)
	}
	return nil
}

// inBucket reads or writes a snapshot in the lab's store, which takes the keys as a plain login.
func (s settings) inBucket(method, name string, content []byte, answer *[]byte) error {
	scheme := "https://"
	if s.isOn("etcd-s3-insecure") {
		scheme = "http://"
	}
	store := newClient(nil, nil, scheme+s.text("etcd-s3-endpoint"))
	store.user, store.password = s.text("etcd-s3-access-key"), s.text("etcd-s3-secret-key")
	return store.call(method, path.Join("/", s.text("etcd-s3-bucket"), s.text("etcd-s3-folder"), name), content, answer)
}

func (s settings) saveSnapshot(ctx context.Context, prefix string) error {
	name := fmt.Sprintf("%s-%s-%d", prefix, s.text("node-name"), time.Now().Unix())
	file := filepath.Join(s.snapshotDir(), name)
	if err := cmp.Or(os.MkdirAll(s.snapshotDir(), 0o700), etcdctl(ctx, "snapshot", "save", file)); err != nil {
		return err
	}
	if s.isOn("etcd-s3") {
		content, err := os.ReadFile(file)
		if err := cmp.Or(err, s.inBucket(http.MethodPut, name, content, new([]byte))); err != nil {
			return err
		}
	}
	log.Printf("Snapshot %s saved.", name)
	return nil
}

func snapshotCommand(ctx context.Context, args []string) error {
	config, err := loadSettings("/etc/rancher/k3s", "server", nil)
	if err != nil {
		return err
	}
	switch fmt.Sprint(args) {
	case "[save]":
		return config.saveSnapshot(ctx, "on-demand")
	case "[ls]":
		files, _ := filepath.Glob(config.snapshotDir() + "/*")
		fmt.Println("Name Location")
		for _, file := range files {
			fmt.Println(filepath.Base(file), "file://"+file)
		}
		return nil
	}
	return fmt.Errorf("no such command: etcd-snapshot %v", args)
}

func (s *server) scheduleSnapshots(ctx context.Context) error {
	retention, err := strconv.Atoi(cmp.Or(s.config.text("etcd-snapshot-retention"), "5"))
	if err != nil || s.config.isOn("etcd-disable-snapshots") {
		return err
	}
	clock := cron.New()
	_, err = clock.AddFunc(cmp.Or(s.config.text("etcd-snapshot-schedule-cron"), "0 */12 * * *"), func() {
		if err := s.config.saveSnapshot(ctx, "etcd-snapshot"); err != nil {
			log.Printf("Failed to take a snapshot: %v", err)
		}
		files, _ := filepath.Glob(s.config.snapshotDir() + "/etcd-snapshot-*")
		for _, file := range files[:max(0, len(files)-retention)] {
			_ = os.Remove(file)
		}
	})
	clock.Start()
	context.AfterFunc(ctx, func() { clock.Stop() })
	return err
}

// bootstrapKey is where etcd, and so each snapshot, holds the cluster's keys. Only the token finds them.
func bootstrapKey(password string) []byte {
	return []byte("/bootstrap/" + caHash([]byte(password))[:12])
}

func (s *server) storeBootstrap(ctx context.Context) error {
	entry := object{"key": bootstrapKey(s.Password), "value": must(json.Marshal(s.bootstrap))}
	return cmp.Or(os.RemoveAll(resetFlag), until(ctx, "save the bootstrap data", func() error {
		return etcdAt("127.0.0.1").call(http.MethodPost, "/v3/kv/put", entry, nil)
	}))
}

// resetCluster makes this server the only member of a cluster that holds a snapshot's data, and ends.
func resetCluster(ctx context.Context, config settings) error {
	if config.text("server") != "" {
		return errors.New("cannot perform cluster-reset while server URL is set - remove server from configuration before resetting")
	}
	if _, err := os.Stat(resetFlag); err == nil {
		return errors.New("cluster-reset was successfully performed, please remove the cluster-reset flag and start k3s normally")
	}
	file, err := config.fetchSnapshot(config.text("cluster-reset-restore-path"))
	if err != nil {
		return err
	}
	if err := os.Rename(etcdDir, fmt.Sprintf("%s-old-%d", etcdDir, time.Now().UnixNano())); err != nil && !os.IsNotExist(err) {
		return err
	}
	name, peerURL := config.text("node-name"), peerURLOf(config.text("node-ip"))
	if err := etcdctl(ctx, "snapshot", "restore", file, "--data-dir", etcdDir, "--name", name,
		"--initial-cluster", name+"="+peerURL, "--initial-advertise-peer-urls", peerURL); err != nil {
		return err
	}
	keys, err := readBootstrap(ctx, config)
	if err != nil {
		return err
	}
	log.Print("Managed etcd cluster membership has been reset, restart without --cluster-reset flag now.")
	return errors.Join(writeFile(bootstrapFile, keys), writeFile(resetFlag, nil))
}

// fetchSnapshot takes whatever it is given for a name in S3, if that is on.
func (s settings) fetchSnapshot(file string) (string, error) {
	if s.isOn("etcd-s3") {
		var content []byte
		if err := s.inBucket(http.MethodGet, file, nil, &content); err != nil {
			return "", fmt.Errorf("failed to download snapshot from S3: %w", err)
		}
		file = filepath.Join(s.snapshotDir(), file)
		return file, writeFile(file, content)
	}
	if _, err := os.Stat(file); err != nil {
		return "", fmt.Errorf("etcd: snapshot path does not exist: %s", file)
	}
	return file, nil
}

func readBootstrap(ctx context.Context, config settings) ([]byte, error) {
	programs := newPrograms(ctx)
	defer programs.stop()
	if err := (&server{config: config}).startEtcd(programs); err != nil {
		return nil, err
	}
	_, _, password := parseToken(config.text("token"), "")
	var found struct{ Kvs []struct{ Value []byte } }
	if err := until(programs.ctx, "read the bootstrap data", func() error {
		return etcdAt("127.0.0.1").call(http.MethodPost, "/v3/kv/range", object{"key": bootstrapKey(password)}, &found)
	}); err != nil {
		return nil, err
	}
	if len(found.Kvs) == 0 {
		return nil, errOtherToken
	}
	return found.Kvs[0].Value, nil
}
