package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
)

const (
	passwordPath = "/etc/rancher/node/password"
	secretsPath  = "/api/v1/namespaces/kube-system/secrets"
)

type nodeLogin struct {
	Name, Password, Address, Version string
}

func loadNodeLogin(config settings) (nodeLogin, error) {
	password, err := os.ReadFile(passwordPath)
	if os.IsNotExist(err) {
		password = []byte(rand.Text() + "\n")
		err = writeFile(passwordPath, password)
	}
	return config.nodeLogin(strings.TrimSpace(string(password))), err
}

func (s settings) nodeLogin(password string) nodeLogin {
	return nodeLogin{Name: s.text("node-name"), Password: password, Address: s.text("node-ip"), Version: version()}
}

func passwordSecret(nodeName string) string { return nodeName + ".node-password.k3s" }

// checkPassword stores the first password that a node name presents, and rejects any other until that Node is deleted.
func (s *server) checkPassword(login nodeLogin) error {
	name, hash := passwordSecret(login.Name), caHash([]byte(login.Password))
	var secret struct{ Data map[string][]byte }
	err := s.api.call(http.MethodGet, secretsPath+"/"+name, nil, &secret)
	if hasStatus(err, http.StatusNotFound) {
		err = s.api.call(http.MethodPost, secretsPath, object{"metadata": object{"name": name}, "stringData": object{"hash": hash}}, &secret)
	}
	if err == nil && string(secret.Data["hash"]) != hash {
		return errors.New("node password rejected, duplicate hostname or contents of '/etc/rancher/node/password' may not match")
	}
	return err
}

// recordOwnPassword only warns, as a server's kubelet has its certificate before the API is up.
func (s *server) recordOwnPassword() {
	login, err := loadNodeLogin(s.config)
	if err == nil {
		err = s.checkPassword(login)
	}
	if err != nil {
		logf("warning", "Error ensuring node password secret for pre-validated node '%s': %v", login.Name, err)
	}
}

func (s *server) admitNode(r *http.Request) (any, error) {
	var login nodeLogin
	if err := json.NewDecoder(r.Body).Decode(&login); err != nil {
		return nil, err
	}
	if !s.hasAgentToken(r) {
		if certifiedNode(r) != login.Name {
			return nil, errors.New("header node name does not match auth node name")
		}
		if err := s.api.call(http.MethodGet, "/api/v1/nodes/"+login.Name, nil, nil); err != nil {
			return nil, fmt.Errorf("unable to verify node identity: %w", err)
		}
	}
	if err := s.checkPassword(login); err != nil {
		return nil, err
	}
	return s.setUpNode(login), nil
}
