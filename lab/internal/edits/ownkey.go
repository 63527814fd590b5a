package edits

import (
	"crypto/ed25519"
	"encoding/pem"
	"sync"

	"golang.org/x/crypto/ssh"
)

// keyPair holds an SSH key pair in OpenSSH's file formats.
type keyPair struct{ private, public string }

// ownKey is encoded only once: each encoding of a private key differs, and every file must have the same text.
var ownKey = sync.OnceValues(func() (keyPair, error) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		return keyPair{}, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return keyPair{}, err
	}
	return keyPair{private: string(pem.EncodeToMemory(block)), public: string(ssh.MarshalAuthorizedKey(public))}, nil
})

// OwnPublicKey returns the line that the host of a node with its own key must have in authorized_keys.
func OwnPublicKey() (string, error) {
	key, err := ownKey()
	return key.public, err
}

// Only an existing host can have its own key.
func (g *generator) toggleOwnKey(f *File) {
	if !f.IsCreated() {
		n := g.anyNode(f)
		n.HasOwnKey = !n.HasOwnKey
	}
}
