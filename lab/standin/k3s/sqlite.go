package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/keelson/keelson/lab/internal/run"
)

// K3s uses SQLite through kine, which needs cgo. Here a private etcd stands in for both. Its database file is state.db, and its other files
// are regenerated from that at each start. So a copy of state.db holds the cluster's data, but is not an SQLite file.

const kineURL = "http://127.0.0.3:12379"

var (
	sqliteFile = serverDir + "/db/state.db"
	kineDir    = serverDir + "/kine"
	kine       = newClient(nil, nil, kineURL)
)

// usesSQLite is false once there is etcd data, whatever the settings say.
func (s settings) usesSQLite() bool {
	joins := s.text("server") != "" && s.text("token") != ""
	return !hasEtcdData() && !s.isOn("cluster-init") && !joins
}

func isOnSQLite() bool { return run.Exists(sqliteFile) && !hasEtcdData() }

var errNoEtcd = errors.New("etcd datastore disabled")

// datastore is what the API server stores its objects in.
func (s *server) datastore() *client {
	if s.onSQLite {
		return kine
	}
	return localEtcd
}

func startKine(p *process) error {
	const peerURL = "http://127.0.0.3:12380"
	if err := errors.Join(os.RemoveAll(kineDir), os.MkdirAll(serverDir+"/db", 0o700)); err != nil {
		return err
	}
	if run.Exists(sqliteFile) {
		if err := etcdctl(p.ctx, "snapshot", "restore", sqliteFile, "--skip-hash-check", "--data-dir", kineDir,
			"--name", "kine", "--initial-cluster", "kine="+peerURL, "--initial-advertise-peer-urls", peerURL); err != nil {
			return err
		}
	}
	if err := p.start(program{name: "etcd", logName: "kine", graceful: true, flags: []string{
		"name=kine", "data-dir=" + kineDir, "listen-client-urls=" + kineURL, "advertise-client-urls=" + kineURL,
		"listen-peer-urls=" + peerURL, "initial-advertise-peer-urls=" + peerURL, "initial-cluster=kine=" + peerURL, "unsafe-no-fsync",
	}}); err != nil {
		return err
	}
	if err := retryForever(p.ctx, "open the database", func() error {
		return kine.call(http.MethodPost, "/v3/kv/range", object{"key": []byte("health")}, nil)
	}); err != nil {
		return err
	}
	logf("info", "Kine available at unix://kine.sock")
	link := kineDir + "/state.db"
	return errors.Join(
		os.Link(kineDir+"/member/snap/db", link), os.Rename(link, sqliteFile),
		writeFile(sqliteFile+"-wal", nil), writeFile(sqliteFile+"-shm", nil))
}

// migrateFromSQLite fills a new etcd. As in K3s, only Kubernetes's objects move, and they get new, lower resource versions.
// An interrupted migration leaves etcd data behind, so the next start does not retry it.
func migrateFromSQLite(ctx context.Context) error {
	if !run.Exists(sqliteFile) {
		return nil
	}
	logf("info", "Migrating content from sqlite to etcd")
	p := newProcess(ctx)
	defer p.stop()
	if err := startKine(p); err != nil {
		return err
	}
	var found struct{ Kvs []struct{ Key, Value []byte } }
	if err := kine.call(http.MethodPost, "/v3/kv/range", object{"key": []byte("/registry/"), "range_end": []byte("/registry0")}, &found); err != nil {
		return err
	}
	for _, pair := range found.Kvs {
		if err := localEtcd.call(http.MethodPost, "/v3/kv/put", object{"key": pair.Key, "value": pair.Value}, nil); err != nil {
			return fmt.Errorf("%s: %w", pair.Key, err)
		}
	}
	p.stop()
	return errors.Join(os.Rename(sqliteFile, sqliteFile+".migrated"), os.RemoveAll(kineDir))
}

// startDatastore returns once it takes requests.
func (s *server) startDatastore(p *process) error {
	if s.onSQLite {
		return startKine(p)
	}
	isNewCluster := !hasEtcdData() && s.peer == nil
	if err := s.startEtcd(p); err != nil || !isNewCluster {
		return err
	}
	if err := migrateFromSQLite(p.ctx); err != nil {
		return fmt.Errorf("failed to migrate content from sqlite to etcd: %w", err)
	}
	return nil
}

// withEtcd refuses what a server on SQLite cannot do.
func (s *server) withEtcd(next http.HandlerFunc) http.HandlerFunc {
	if !s.onSQLite {
		return next
	}
	return func(w http.ResponseWriter, _ *http.Request) { sendError(w, http.StatusBadRequest, errNoEtcd.Error()) }
}
