package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

var (
	agentDir = dataDir + "/agent"
	// serversPath stores the servers that an agent has discovered, so that it does not depend on the one that it joined through.
	// The list is discarded when the agent's server setting changes.
	serversPath = agentDir + "/etc/servers"
)

type agent struct {
	config settings
	// supervisor logs in with the token or the kubelet's certificate, and api with the latter. They share one list of servers.
	supervisor, api *client
	setup           nodeSetup
}

func runAgent(ctx context.Context, config settings) error {
	if config.text("server") == "" || config.text("token") == "" {
		return errors.New("--server and --token are required")
	}
	a := &agent{config: config}
	if err := retryForever(ctx, "retrieve agent configuration", a.logIn); err != nil {
		return err
	}
	p := newProcess(ctx)
	if err := startLoadBalancer(p, a.api); err != nil {
		return err
	}
	go a.trackServers(p.ctx)
	p.run(func() error {
		return runNode(p, a.setup.mergedWith(config), a.api, func() {
			logf("info", "k3s agent is up and running")
			_ = run.NotifySystemd() // K3s also runs outside systemd.
		})
	})
	p.wait(ctx)
	return nil
}

func (a *agent) logIn() error {
	login, err := loadNodeLogin(a.config)
	if err != nil {
		return fatalError{err}
	}
	saved, _ := os.ReadFile(serversPath) // A new agent has none.
	servers := knownServers(a.config.text("server"), string(saved))
	var ca []byte
	if a.supervisor, ca, err = newTokenClient(servers, a.config.text("token"), "node"); err != nil {
		return err
	}
	a.supervisor.http.Transport = transport(ca, lastKubeletCertificate(ca))
	// A server's supervisor can answer while its API is down, so try each server.
	for range a.supervisor.servers.all() {
		if err = a.supervisor.call(http.MethodPost, "/v1-k3s/client-kubelet.crt", login, &a.setup); err == nil {
			break
		}
	}
	if err != nil {
		return err
	}
	a.supervisor.http.Transport = transport(ca, &a.setup.Kubelet)
	a.api = newClient(ca, &a.setup.Kubelet)
	a.api.servers = a.supervisor.servers
	return a.setup.write("https://" + loadBalancerAddress)
}

// lastKubeletCertificate lets an agent that has joined log in again after its token has changed or expired.
func lastKubeletCertificate(ca []byte) *keyPair {
	lastCA, _ := os.ReadFile(agentDir + "/server-ca.crt")
	cert, _ := os.ReadFile(agentDir + "/client-kubelet.crt")
	key, _ := os.ReadFile(agentDir + "/client-kubelet.key")
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil || !bytes.Equal(lastCA, ca) || time.Now().After(pair.Leaf.NotAfter) {
		return nil
	}
	return &keyPair{Cert: cert, Key: key}
}

// knownServers puts the saved servers first. The server setting is the last resort, unless it is one of them.
func knownServers(setting, saved string) []string {
	list, isForSetting := strings.CutPrefix(saved, setting+"\n")
	if !isForSetting {
		return []string{setting}
	}
	servers := strings.Fields(list)
	if !slices.Contains(servers, setting) {
		servers = append(servers, setting)
	}
	return servers
}

func (a *agent) trackServers(ctx context.Context) {
	var known []string
	for {
		var urls []string
		err := a.supervisor.call(http.MethodGet, "/v1-k3s/apiservers", nil, &urls)
		slices.Sort(urls)
		if err == nil && len(urls) > 0 && !slices.Equal(urls, known) {
			known = urls
			a.supervisor.servers.replace(urls)
			if err := writeFile(serversPath, []byte(a.config.text("server")+"\n"+strings.Join(urls, "\n"))); err != nil {
				logf("warning", "Failed to save the list of servers: %v", err)
			}
		}
		if !pause(ctx, 5*time.Second) {
			return
		}
	}
}
