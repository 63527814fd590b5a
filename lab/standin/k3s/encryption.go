package main

import (
	"cmp"
	"crypto/rand"
	"encoding/json"

	"github.com/keelson/keelson/lab/internal/run"
)

var encryptionFile = serverDir + "/cred/encryption-config.json"

// newEncryptionConfig generates a key that encrypts Secrets. Unencrypted Secrets stay readable.
func (s settings) newEncryptionConfig() []byte {
	provider := cmp.Or(s.text("secrets-encryption-provider"), "aescbc")
	secret := make([]byte, 32)
	must(rand.Read(secret))
	return must(json.Marshal(object{
		"kind": "EncryptionConfiguration", "apiVersion": "apiserver.config.k8s.io/v1",
		"resources": []object{{
			"resources": []string{"secrets"},
			"providers": []object{
				{provider: object{"keys": []object{{"name": provider + "key", "secret": secret}}}},
				{"identity": object{}},
			},
		}},
	}))
}

// encryptionFlags gives the API server the cluster's key. If the cluster was created without one, this server generates
// its own, which neither the other servers nor any snapshot get.
func (s *server) encryptionFlags() ([]string, error) {
	if !s.config.isOn("secrets-encryption") {
		return nil, nil
	}
	flags := []string{"encryption-provider-config=" + encryptionFile}
	switch {
	case s.EncryptionConfig != nil:
		return flags, writeFile(encryptionFile, s.EncryptionConfig)
	case run.Exists(encryptionFile):
		return flags, nil
	}
	return flags, writeFile(encryptionFile, s.config.newEncryptionConfig())
}
