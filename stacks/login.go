package stacks

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"golang.org/x/crypto/ssh"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/stash"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

// login holds the stack's SSH keys. A nil key means the operator's agent.
type login struct {
	// given is ssh.privateKey.
	given pulumi.StringInput
	// generated is the key made for the stack, where it is in use.
	generated      pulumi.StringInput
	authorizedKeys pulumi.StringArray
}

func newLogin(ctx *pulumi.Context, cfg *config.Config, last outputs.Outputs) (*login, error) {
	l := &login{given: secret(cfg.SSH.PrivateKey)}
	if slices.ContainsFunc(cfg.Machines(), func(n config.Node) bool { return n.Provider != config.ProviderExisting }) {
		// Kept even while unused, so that no edit can delete the only key that a machine accepts.
		key, err := stackKey(ctx)
		if err != nil {
			return nil, err
		}
		// Adding someone's public key must not switch to an agent whose key no machine knows yet.
		if l.given == nil && (len(cfg.SSH.PublicKeys) == 0 || last.SSHPrivateKey != "") {
			l.generated = key
		}
	}
	l.authorize(cfg.SSH.PublicKeys)
	return l, nil
}

// authorize lists the given keys, and then the one that logs in.
func (l *login) authorize(publicKeys []string) {
	for _, key := range publicKeys {
		l.authorizedKeys = append(l.authorizedKeys, pulumi.String(key+host.KeyMark))
	}
	if key := l.forCreated("").PrivateKey; key != nil {
		public := key.ToStringOutput().ApplyT(authorizedKey)
		l.authorizedKeys = append(l.authorizedKeys, pulumi.Unsecret(public).(pulumi.StringOutput))
	}
}

// forCreated returns the login of a machine that Keelson creates.
func (l *login) forCreated(user string) machine.Login {
	created := machine.Login{User: user, AuthorizedKeys: l.authorizedKeys, PrivateKey: l.given}
	if l.generated != nil {
		created.PrivateKey = l.generated
	}
	return created
}

func stackKey(ctx *pulumi.Context) (pulumi.StringInput, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, fmt.Errorf("making an SSH key: %w", err)
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return nil, fmt.Errorf("making an SSH key: %w", err)
	}
	secrets, err := stash.NewSecrets(ctx, "ssh-key", map[string]string{"privateKey": string(pem.EncodeToMemory(block))})
	if err != nil {
		return nil, err
	}
	return secrets.Get("privateKey"), nil
}

func authorizedKey(privateKey string) (string, error) {
	signer, err := ssh.ParsePrivateKey([]byte(privateKey))
	if err != nil {
		return "", fmt.Errorf("reading the stack's SSH key: %w", err)
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey()))) + host.KeyMark, nil
}

// ownAuthorizedKeys keeps a node's own key authorised, so that it can leave ssh.publicKeys once it is in use.
func ownAuthorizedKeys(node config.Node) []string {
	line, err := authorizedKey(string(node.SSH.PrivateKey))
	if err != nil {
		return nil // The node has no key of its own; config has refused any that does not parse.
	}
	return []string{line}
}

// secret returns a credential as a Pulumi secret, however it was typed, or nil for none.
func secret(value config.Secret) pulumi.StringInput {
	if value == "" {
		return nil
	}
	return pulumi.ToSecret(pulumi.String(value)).(pulumi.StringOutput)
}
