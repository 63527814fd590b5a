package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync/atomic"

	"github.com/keelson/keelson/lab/internal/run"
)

const (
	supervisorURL = "https://127.0.0.1:6443"
)

var (
	serverDir = dataDir + "/server"
)

type server struct {
	bootstrap
	config settings
	// onSQLite says that this server has no etcd.
	onSQLite bool
	// memberName is this server's name in etcd.
	memberName string
	// peer reaches the server to join. It is nil if there is none, or if that did not answer at the start.
	peer *client
	// api and kubeletAPI reach this server's own API server, as its administrator and as its node.
	api, kubeletAPI *client
	// isReady is set once the API server has been ready.
	isReady atomic.Bool
}

func (s *server) agentPassword() string {
	_, password := parseToken(cmp.Or(s.config.text("agent-token"), s.Password))
	return password
}

func runServer(ctx context.Context, config settings) (err error) {
	s := &server{config: config, onSQLite: config.usesSQLite()}
	if config.text("datastore-endpoint") != "" {
		return errors.New("the stand-in has no external datastore")
	}
	if err := s.loadBootstrap(ctx); err != nil {
		return err
	}
	if !s.onSQLite {
		// As in K3s, this comes after the check for existing data. So if a removed server cannot reach
		// the server in its settings, it starts a second cluster.
		if err := handleTombstone(config); err != nil {
			return err
		}
		if s.memberName, err = loadMemberName(config); err != nil {
			return err
		}
	}
	if err := s.writeCredentials(); err != nil {
		return err
	}
	if err := os.RemoveAll(resetFlag); err != nil {
		return err
	}

	p := newProcess(ctx)
	if err := s.startSupervisor(p); err != nil {
		return err
	}
	if !s.onSQLite {
		if err := s.scheduleSnapshots(p.ctx); err != nil {
			return err
		}
	}
	p.run(func() error { return s.start(p) })
	p.wait(ctx)
	return nil
}

// start notifies systemd before the kubelet, the scheduler and the controller manager have had a chance to fail.
func (s *server) start(p *process) error {
	if err := s.startDatastore(p); err != nil {
		return err
	}
	if err := s.storeBootstrap(p.ctx); err != nil {
		return err
	}
	if err := s.startAPIServer(p); err != nil {
		return err
	}
	s.isReady.Store(true)
	logf("info", "k3s is up and running")
	_ = run.NotifySystemd() // K3s also runs outside systemd.

	if !s.onSQLite {
		go s.manageLearners(p.ctx)
	}
	go s.controlNodes(p.ctx)
	if !s.config.isOn("disable-agent") {
		go s.recordOwnPassword()
		p.run(func() error { return runNode(p, s.config, s.kubeletAPI, func() {}) })
	}
	if hasRuntime() {
		p.run(func() error { return s.applyManifests(p.ctx) })
	}
	if err := s.startControllerManager(p); err != nil {
		return err
	}
	return s.startScheduler(p)
}

func (s *server) writeCredentials() error {
	admin, err := s.adminCertificate()
	if err != nil {
		return err
	}
	ca, setup := s.ServerCA.Cert, s.setUpNode(s.config.nodeLogin(""))
	s.api, s.kubeletAPI = newClient(ca, &admin, apiServerURL), newClient(ca, &setup.Kubelet, apiServerURL)
	return errors.Join(
		s.writeTokens(),
		writeFiles(tlsDir, map[string][]byte{
			"server-ca.crt": ca, "client-ca.crt": s.ClientCA.Cert, "admin.kubeconfig": kubeconfig(apiServerURL, ca, admin),
		}),
		writeFile(kubeconfigPath, kubeconfig(supervisorURL, ca, admin)),
		setup.write(supervisorURL),
	)
}
