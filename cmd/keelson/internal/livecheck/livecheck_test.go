package livecheck

import (
	"crypto/ed25519"
	"crypto/md5"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/cmd/keelson/internal/privatefile"
	"github.com/keelson/keelson/stacks/config"
)

func requireResult(t *testing.T, result checklist.Result, status checklist.Status, detail string) {
	t.Helper()
	require.Contains(t, result.Detail, detail)
	require.Equal(t, status, result.Status, result.Detail)
	require.Equal(t, status == checklist.OK, result.Remedy == "")
}

func TestOCIProfiles(t *testing.T) {
	home := t.TempDir()
	t.Setenv("TF_HOME_OVERRIDE", home)
	cfg := &config.Config{OCI: &config.OCI{Accounts: map[string]config.OCIAccount{"b": {Profile: "SECOND", TenancyID: "second"}}}}
	requireResult(t, checkOCI(cfg)[0], checklist.Fault, ".oci/config: no such file")

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	require.NoError(t, err)
	require.NoError(t, privatefile.Write(home+"/key.pem", pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	sum := md5.Sum(public)
	fingerprint := net.HardwareAddr(sum[:]).String()
	check := func(old, edit string) checklist.Result {
		second := fmt.Sprintf("[SECOND]\r\nuser = me\r\ntenancy=second\r\nfingerprint=%s\r\nkey_file=~/key.pem\r\n", fingerprint)
		text := "[DEFAULT]\nuser=other\n" + strings.Replace(second, old, edit, 1) + "[THIRD]\nuser=other\n"
		require.NoError(t, privatefile.Write(home+"/.oci/config", []byte(text)))
		return checkOCI(cfg)[0]
	}
	requireResult(t, check("", ""), checklist.OK, "the profile SECOND is complete")
	requireResult(t, check("SECOND", "second"), checklist.Fault, "has no profile [SECOND]")
	requireResult(t, check("user = me", ""), checklist.Fault, "has no user")
	requireResult(t, check("=second", "=first"), checklist.Fault, "is for the tenancy first, not second")
	requireResult(t, check("key.pem", "gone.pem"), checklist.Fault, "gone.pem: no such file")
	requireResult(t, check("key.pem", ".oci/config"), checklist.Fault, "is not an RSA private key")
	requireResult(t, check(fingerprint, "aa:bb"), checklist.Fault, "has the fingerprint "+fingerprint)
}

// listen returns a Unix socket. A test's own folder may be too long a path for one.
func listen(t *testing.T) net.Listener {
	t.Helper()
	path := filepath.Join(os.TempDir(), rand.Text())
	listener, err := net.Listen("unix", path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestLibvirtSocketAndImage(t *testing.T) {
	daemon, image := listen(t), filepath.Join(t.TempDir(), "base.qcow2")
	cfg := &config.Config{Libvirt: &config.Libvirt{URI: "qemu:///system?socket=" + daemon.Addr().String(), Image: image}}
	results := checkLibvirt(t.Context(), cfg)
	requireResult(t, results[0], checklist.OK, "accepts the connection")
	requireResult(t, results[1], checklist.Fault, "base.qcow2: no such file")

	require.NoError(t, daemon.Close())
	require.NoError(t, privatefile.Write(image, nil))
	results = checkLibvirt(t.Context(), cfg)
	requireResult(t, results[0], checklist.Fault, daemon.Addr().String())
	requireResult(t, results[1], checklist.OK, "can be read")
}

func TestSSHKey(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	key, err := ssh.NewPublicKey(public)
	require.NoError(t, err)
	check := func(provider config.Provider, section config.SSH) checklist.Result {
		return checkKey(&config.Config{SSH: section, Nodes: []config.Node{{NodeSpec: config.NodeSpec{Provider: provider}}}})
	}
	listed := config.SSH{PublicKeys: []string{string(ssh.MarshalAuthorizedKey(key))}}

	t.Setenv("SSH_AUTH_SOCK", "")
	requireResult(t, check(config.ProviderOCI, config.SSH{}), checklist.OK, "makes a key of its own")
	requireResult(t, check(config.ProviderExisting, config.SSH{PrivateKey: "key"}), checklist.OK, "ssh.privateKey")
	requireResult(t, check(config.ProviderExisting, config.SSH{}), checklist.Fault, "no agent holds a key")
	t.Setenv("SSH_AUTH_SOCK", filepath.Join(t.TempDir(), "gone"))
	requireResult(t, check(config.ProviderExisting, config.SSH{PrivateKey: "key"}), checklist.Fault, "names no running agent")

	keyring, listener := agent.NewKeyring(), listen(t)
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			_ = agent.ServeAgent(keyring, connection)
		}
	}()
	t.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
	require.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}))
	requireResult(t, check(config.ProviderOCI, listed), checklist.Fault, "holds none of ssh.publicKeys")
	require.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: private}))
	requireResult(t, check(config.ProviderOCI, listed), checklist.OK, "your agent holds a key")
}
