package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

// resetFlag prevents a second reset without a snapshot until the server has started in between.
var resetFlag = serverDir + "/db/reset-flag"

// resetCluster makes this server the only etcd member, with a snapshot's data or its own, and then exits.
func resetCluster(ctx context.Context, config settings) error {
	snapshot := config.text("cluster-reset-restore-path")
	if config.text("server") != "" {
		return errors.New("cannot perform cluster-reset while server URL is set - remove server from configuration before resetting")
	}
	if snapshot == "" && run.Exists(resetFlag) {
		return errors.New("cluster-reset was successfully performed, please remove the cluster-reset flag and start k3s normally")
	}
	if err := handleTombstone(config); err != nil {
		return err
	}
	onDisk, err := readBootstrapFile()
	if err != nil {
		return err
	}
	name := newMemberName(config)
	if snapshot != "" {
		if err := config.restore(ctx, snapshot, name); err != nil {
			return err
		}
	}
	if err := writeFile(memberNameFile, []byte(name)); err != nil {
		return err
	}

	p := newProcess(ctx)
	defer p.stop()
	if err := p.start(config.etcdProgram(name, "force-new-cluster")); err != nil {
		return err
	}
	_, password := parseToken(config.text("token"))
	keys, err := readStoredBootstrap(p.ctx, localEtcd, cmp.Or(password, onDisk.Password))
	if err != nil {
		return err
	}
	var restored bootstrap
	if err := json.Unmarshal(keys, &restored); err != nil {
		return err
	}
	logf("info", "Managed etcd cluster membership has been reset, restart without --cluster-reset flag now.")
	// As at any start, the file then gets this server's own agent-token, whatever the snapshot holds.
	s := &server{config: config, bootstrap: restored}
	return errors.Join(writeFile(bootstrapFile, keys), s.writeTokens(), writeFile(tlsDir+"server-ca.crt", restored.ServerCA.Cert), writeFile(resetFlag, nil))
}

func (s settings) restore(ctx context.Context, snapshot, memberName string) error {
	file, err := s.fetchSnapshot(snapshot)
	if err != nil {
		return err
	}
	if strings.HasSuffix(file, ".zip") {
		if file, err = decompress(file); err != nil {
			return err
		}
	}
	if err := os.Rename(etcdDir, fmt.Sprintf("%s-old-%d", etcdDir, time.Now().UnixNano())); err != nil && !os.IsNotExist(err) {
		return err
	}
	peerURL := peerURLOf(s.text("node-ip"))
	return etcdctl(ctx, "snapshot", "restore", file, "--data-dir", etcdDir, "--name", memberName,
		"--initial-cluster", memberName+"="+peerURL, "--initial-advertise-peer-urls", peerURL)
}

// fetchSnapshot returns the file to restore. If S3 is on, it treats even an absolute path as an object's name.
func (s settings) fetchSnapshot(snapshot string) (string, error) {
	isCompressed := strings.HasSuffix(snapshot, ".zip")
	if !s.isOn("etcd-s3") && !isCompressed {
		if !run.Exists(snapshot) {
			return "", fmt.Errorf("etcd: snapshot path does not exist: %s", snapshot)
		}
		return snapshot, nil
	}
	dir, err := s.snapshotDir()
	if err != nil {
		return "", err
	}
	// Some releases put the folder in front of an archive's path even if that is absolute, and then do not find it.
	file := filepath.Join(dir, snapshot)
	if s.isOn("etcd-s3") {
		b, err := s.openBucket()
		if err != nil {
			return "", err
		}
		if err := b.download(snapshot, file); err != nil {
			return "", fmt.Errorf("failed to download snapshot from S3: %w", err)
		}
	}
	return file, nil
}
