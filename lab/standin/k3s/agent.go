package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/lab/internal/run"
)

const (
	passwordPath = "/etc/rancher/node/password"
	// serversPath keeps the servers that an agent has learnt of, so that it does not depend on the one it joined through.
	// The list holds only for as long as that one is its server setting.
	serversPath = dataDir + "/agent/etc/servers"
)

func nodePassword() (string, error) {
	password, err := os.ReadFile(passwordPath)
	if os.IsNotExist(err) {
		password = []byte(rand.Text())
		err = writeFile(passwordPath, password)
	}
	return string(password), err
}

func runAgent(ctx context.Context, config settings, serverURL, token string) error {
	if serverURL == "" || token == "" {
		return errors.New("--server and --token are required")
	}
	password, err := nodePassword()
	if err != nil {
		return err
	}
	login := nodeLogin{Name: config.text("node-name"), Password: password, Roles: config["node-role"]}
	urls := []string{serverURL}
	if known, _ := os.ReadFile(serversPath); strings.HasPrefix(string(known), serverURL+"\n") && login.Roles == nil {
		urls = strings.Fields(string(known))
	}

	var supervisor *client
	k := &kubelet{config: config}
	logIn := func() (err error) {
		var ca []byte
		var identity keyPair
		if supervisor, ca, err = trust(urls, token, "node"); err != nil {
			return err
		}
		if err := supervisor.call(http.MethodPost, "/v1-k3s/client-kubelet.crt", login, &identity); err != nil {
			return err
		}
		k.api = newClient(ca, &identity, supervisor.urls...)
		return nil
	}
	// The second login finds the Node, and ties the password to it.
	for _, step := range []func() error{logIn, k.register, logIn, k.heartbeat} {
		if err := until(ctx, "retrieve agent configuration", step); err != nil {
			return err
		}
	}
	_ = run.NotifySystemd() // K3s also runs outside systemd.

	for tick := 0; ; tick++ {
		err := k.syncPods()
		if tick%5 == 0 {
			err = errors.Join(err, k.heartbeat())
			if login.Roles == nil {
				err = errors.Join(err, learnServers(serverURL, supervisor, k.api))
			}
		}
		if err != nil && tick%30 == 0 {
			log.Print(err)
		}
		if !pause(ctx, time.Second) {
			return context.Cause(ctx)
		}
	}
}

func learnServers(serverURL string, supervisor, api *client) error {
	var urls []string
	if err := supervisor.call(http.MethodGet, "/v1-k3s/apiservers", nil, &urls); err != nil {
		return err
	}
	slices.Sort(urls)
	list := []byte(serverURL + "\n" + strings.Join(urls, "\n"))
	if known, _ := os.ReadFile(serversPath); bytes.Equal(known, list) {
		return nil
	}
	supervisor.urls, api.urls = urls, slices.Clone(urls)
	return writeFile(serversPath, list)
}
