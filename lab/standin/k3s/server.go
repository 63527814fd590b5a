package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
)

const (
	serverDir     = dataDir + "/server"
	bootstrapFile = serverDir + "/cred/bootstrap.json"
)

var (
	errOtherToken = errors.New("bootstrap data already found and encrypted with different token")
	errMismatch   = errors.New("critical configuration value mismatch between servers")
)

// bootstrap is what all servers of a cluster share.
type bootstrap struct {
	ServerCA, ClientCA, ServiceAccounts keyPair
	Password                            string
}

type server struct {
	bootstrap
	config settings
	// api reaches this server's own API server as its administrator.
	api *client
}

func (s *server) agentPassword() string {
	_, _, password := parseToken(cmp.Or(s.config.text("agent-token"), s.Password), "")
	return password
}

func (s *server) shared() map[string]string {
	values := map[string]string{}
	for _, flag := range sharedFlags {
		values[flag] = strings.Join(s.config[flag], ",")
	}
	return values
}

func runServer(ctx context.Context, config settings) error {
	s := &server{config: config}
	if err := s.loadBootstrap(); err != nil {
		return err
	}
	admin, err := s.adminCertificate()
	if err != nil {
		return err
	}
	s.api = newClient(s.ServerCA.Cert, &admin, apiServerURL)
	tokenFor := func(user, password string) []byte {
		return fmt.Appendf(nil, "K10%s::%s:%s\n", caHash(s.ServerCA.Cert), user, password)
	}
	if err := errors.Join(
		writeFile(serverDir+"/token", tokenFor("server", s.Password)),
		writeFile(serverDir+"/node-token", tokenFor("server", s.Password)),
		writeFile(serverDir+"/agent-token", tokenFor("node", s.agentPassword())),
		writeFile(kubeconfigPath, kubeconfig("https://127.0.0.1:6443", s.ServerCA.Cert, admin)),
	); err != nil {
		return err
	}

	programs := newPrograms(ctx)
	err = cmp.Or(s.serve(programs, admin), context.Cause(programs.ctx))
	programs.stop()
	if errors.Is(err, errRemoved) {
		log.Print(err)
		<-ctx.Done()
	}
	return err
}

func (s *server) serve(programs *programs, admin keyPair) error {
	if err := s.startEtcd(programs); err != nil {
		return err
	}
	if err := s.startControlPlane(programs, admin); err != nil {
		return err
	}
	if err := cmp.Or(s.storeBootstrap(programs.ctx), s.scheduleSnapshots(programs.ctx), s.startSupervisor(programs)); err != nil {
		return err
	}
	go s.retireMembers(programs.ctx)
	s.config["node-role"] = []string{"control-plane", "etcd"}
	return runAgent(programs.ctx, s.config, "https://127.0.0.1:6443", s.agentPassword())
}

// loadBootstrap takes the cluster's keys from disk, or from the server to join, or makes them.
func (s *server) loadBootstrap() error {
	hash, _, password := parseToken(s.config.text("token"), "")
	stored, err := os.ReadFile(bootstrapFile)
	switch {
	case err == nil && hasEtcdData():
		if err := json.Unmarshal(stored, &s.bootstrap); err != nil {
			return err
		}
		if password != "" && password != s.Password {
			return errOtherToken
		}
		// A server that names another is held to that one's settings at every start, if it answers.
		if mismatch := (&server{config: s.config}).fetchBootstrap(); errors.Is(mismatch, errMismatch) {
			return mismatch
		}
		return nil
	case s.config.text("server") != "":
		if err := s.fetchBootstrap(); err != nil {
			return err
		}
	case !s.config.isOn("cluster-init"):
		return errors.New("the stand-in has no SQLite; set cluster-init or server")
	case hash != "":
		return errors.New("a first server cannot use a token that names a CA which it does not have")
	default:
		s.bootstrap = bootstrap{newCA("k3s-server-ca"), newCA("k3s-client-ca"), newCA("service-accounts"), cmp.Or(password, rand.Text())}
	}
	return writeFile(bootstrapFile, must(json.Marshal(s.bootstrap)))
}

type joinAnswer struct {
	Bootstrap bootstrap
	Shared    map[string]string
}

func (s *server) fetchBootstrap() error {
	if s.config.text("server") == "" {
		return nil
	}
	peer, _, err := trust(s.config["server"], s.config.text("token"), "server")
	if err != nil {
		return err
	}
	var answer joinAnswer
	if err := peer.call(http.MethodGet, "/v1-k3s/server-bootstrap", nil, &answer); err != nil {
		return fmt.Errorf("failed to join %s: %w", s.config.text("server"), err)
	}
	own := s.shared()
	if i := slices.IndexFunc(sharedFlags, func(flag string) bool { return own[flag] != answer.Shared[flag] }); i >= 0 {
		return fmt.Errorf("%w: %s", errMismatch, sharedFlags[i])
	}
	s.bootstrap = answer.Bootstrap
	return nil
}
