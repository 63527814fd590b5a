package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"
)

var bootstrapFile = serverDir + "/cred/bootstrap.json"

var errOtherToken = errors.New("bootstrap data already found and encrypted with different token")

// bootstrap is the data that all servers of a cluster share. Only a token rotation changes it.
type bootstrap struct {
	ServerCA, ClientCA, ServiceAccounts keyPair
	Password                            string
	EncryptionConfig                    []byte
	Passwd                              storedFile
}

type joinAnswer struct {
	Bootstrap bootstrap
	Shared    map[string]string
}

func (s settings) shared() map[string]string {
	values := map[string]string{}
	for _, flag := range sharedFlags {
		values[flag] = strings.Join(s[flag], ",")
	}
	return values
}

func (s settings) checkShared(theirs map[string]string) error {
	own := s.shared()
	for _, flag := range sharedFlags {
		if own[flag] != theirs[flag] {
			return fmt.Errorf("critical configuration value mismatch between servers: %s", flag)
		}
	}
	return nil
}

// readBootstrapFile returns nothing for a server that has never started.
func readBootstrapFile() (stored bootstrap, _ error) {
	text, err := os.ReadFile(bootstrapFile)
	if os.IsNotExist(err) {
		return stored, nil
	}
	if err != nil {
		return stored, err
	}
	err = json.Unmarshal(text, &stored)
	return stored, err
}

// loadBootstrap reads the cluster's keys from disk or from the server to join, or else generates them.
// It sets s.peer if that server answers.
func (s *server) loadBootstrap(ctx context.Context) (err error) {
	if s.bootstrap, err = readBootstrapFile(); err != nil {
		return err
	}
	var peerErr error
	if s.config.text("server") != "" {
		s.peer, _, peerErr = newTokenClient([]string{s.config.text("server")}, s.config.text("token"), "server")
	}
	hash, password := parseToken(s.config.text("token"))
	switch {
	case (hasEtcdData() || s.onSQLite && isOnSQLite()) && s.Password != "":
		if password != "" && password != s.Password && s.onSQLite {
			return errOtherToken
		}
		if password != "" && password != s.Password {
			if err := s.reconcileBootstrap(ctx, password); err != nil {
				return err
			}
		}
		return s.checkPasswd()
	case peerErr != nil:
		return fmt.Errorf("failed to validate token: %w", peerErr)
	case s.peer != nil:
		var answer joinAnswer
		if err := s.peer.call(http.MethodGet, "/v1-k3s/server-bootstrap", nil, &answer); err != nil {
			return fmt.Errorf("failed to join %s: %w", s.config.text("server"), err)
		}
		if err := s.config.checkShared(answer.Shared); err != nil {
			return err
		}
		s.bootstrap = answer.Bootstrap
	case s.Password != "":
		// A new, empty cluster keeps the certificate authorities that it finds on disk.
		s.Password = cmp.Or(password, s.Password)
	case hash != "":
		return errors.New("a first server cannot use a token that names a CA which it does not have")
	default:
		s.bootstrap = s.config.newBootstrap(cmp.Or(password, rand.Text()))
	}
	if s.peer == nil {
		s.Passwd = storedFile{s.passwd(), time.Now()}
	}
	return writeFile(bootstrapFile, must(json.Marshal(s.bootstrap)))
}

func (s settings) newBootstrap(password string) bootstrap {
	keys := bootstrap{ServerCA: newCA("k3s-server-ca"), ClientCA: newCA("k3s-client-ca"), ServiceAccounts: newCA("service-accounts"), Password: password}
	if s.isOn("secrets-encryption") {
		keys.EncryptionConfig = s.newEncryptionConfig()
	}
	return keys
}

// bootstrapKey is the etcd key of the bootstrap data, which is therefore in each snapshot. It is derived from the token.
func bootstrapKey(password string) []byte {
	return []byte("/bootstrap/" + caHash([]byte(password))[:12])
}

// storeBootstrap never overwrites the data in etcd. It fails if that data has been rotated to another token.
func (s *server) storeBootstrap(ctx context.Context) error {
	key := bootstrapKey(s.Password)
	return retryForever(ctx, "save the bootstrap data", func() error {
		stored, err := listBootstrap(s.datastore())
		switch {
		case err != nil:
			return err
		case stored[string(key)] != nil:
			return writeFile(bootstrapFile, stored[string(key)])
		case len(stored) > 0:
			return fatalError{errOtherToken}
		}
		return s.datastore().call(http.MethodPost, "/v3/kv/put", object{"key": key, "value": must(json.Marshal(s.bootstrap))}, nil)
	})
}

func readStoredBootstrap(ctx context.Context, etcd *client, password string) ([]byte, error) {
	var stored map[string][]byte
	if err := retryForever(ctx, "read the bootstrap data", func() (err error) {
		stored, err = listBootstrap(etcd)
		return err
	}); err != nil {
		return nil, err
	}
	keys, isFound := stored[string(bootstrapKey(password))]
	if !isFound {
		return nil, errOtherToken
	}
	return keys, nil
}
