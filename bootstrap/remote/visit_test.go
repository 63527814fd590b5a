package remote

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

func publicLine(key crypto.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key.Public())))))
}

func privateText(key crypto.Signer) string {
	return string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, ""))))
}

// sshd admits one key of the user "admin", and answers each command with the same text.
type sshd struct {
	hostKeys []crypto.Signer
	userKey  ed25519.PrivateKey
	answer   string
	// turnsAway decides on a connection by the times of all so far, this one included.
	turnsAway func(times []time.Time) bool

	lock  sync.Mutex
	times []time.Time
}

func newSSHD() *sshd {
	return &sshd{hostKeys: []crypto.Signer{newKey()}, userKey: newKey(), answer: fmt.Sprint("hello\nkeelson:clock=", time.Now().Unix(), "\n")}
}

func (s *sshd) start(t *testing.T) Login {
	t.Helper()
	t.Setenv("SSH_AUTH_SOCK", "")
	// Go's server allows twice as many keys as it is told, and OpenSSH six.
	config := &ssh.ServerConfig{MaxAuthTries: 3, PublicKeyCallback: func(c ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if c.User() != "admin" || strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) != publicLine(s.userKey) {
			return nil, errors.New("denied")
		}
		return &ssh.Permissions{}, nil
	}}
	for _, key := range s.hostKeys {
		config.AddHostKey(must(ssh.NewSignerFromSigner(key)))
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go serve(t, listener, func(link net.Conn) { s.handle(link, config) })
	return Login{Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, User: "admin", PrivateKey: privateText(s.userKey)}
}

func serve(t *testing.T, listener net.Listener, handle func(net.Conn)) {
	go func() {
		<-t.Context().Done()
		_ = listener.Close()
	}()
	for {
		link, err := listener.Accept()
		if err != nil {
			return
		}
		go handle(link)
	}
}

func (s *sshd) connections() []time.Time {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.times
}

func (s *sshd) handle(link net.Conn, config *ssh.ServerConfig) {
	defer link.Close()
	s.lock.Lock()
	s.times = append(s.times, time.Now())
	s.lock.Unlock()
	if s.turnsAway != nil && s.turnsAway(s.connections()) {
		return
	}
	_, channels, requests, err := ssh.NewServerConn(link, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		channel, commands, err := offer.Accept()
		if err != nil {
			return
		}
		_ = (<-commands).Reply(true, nil)
		_, _ = io.Copy(io.Discard, channel)
		_, _ = io.WriteString(channel, s.answer)
		_ = channel.Close()
	}
}

func startAgent(t *testing.T, keys ...ed25519.PrivateKey) {
	t.Helper()
	ring := agent.NewKeyring()
	for _, key := range keys {
		require.NoError(t, ring.Add(agent.AddedKey{PrivateKey: key}))
	}
	dir := must(os.MkdirTemp("", "agent")) //nolint:usetesting // Its path would be too long for a socket.
	t.Cleanup(func() { os.RemoveAll(dir) })
	t.Setenv("SSH_AUTH_SOCK", filepath.Join(dir, "socket"))
	go serve(t, must(net.Listen("unix", filepath.Join(dir, "socket"))), func(link net.Conn) { _ = agent.ServeAgent(ring, link) })
}

func visitTo(t *testing.T, login Login) (Visit, error) {
	t.Helper()
	return (&Gate{quiet: time.Millisecond}).Visit(t.Context(), VisitArgs{Login: login})
}

func TestAVisitReportsTheKeyThatIsShown(t *testing.T) {
	oldKey, curveKey, bestKey := must(rsa.GenerateKey(rand.Reader, 2048)), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), newKey()
	server := newSSHD()
	for _, keys := range [][]crypto.Signer{{oldKey, curveKey, bestKey}, {oldKey, curveKey}} {
		server.hostKeys = keys
		visit, err := visitTo(t, server.start(t))
		require.NoError(t, errors.Join(err, visit.Fault))
		assert.Equal(t, publicLine(keys[len(keys)-1]), visit.HostKey)
		assert.Less(t, visit.ClockOffset.Abs(), time.Minute)
	}

	login := server.start(t)
	login.HostKey = publicLine(bestKey)
	_, err := visitTo(t, login)
	require.ErrorIs(t, err, ErrHostKey)
	require.ErrorContains(t, err, "offers no ssh-ed25519 key")

	server.hostKeys = []crypto.Signer{oldKey}
	_, err = visitTo(t, server.start(t))
	assert.ErrorContains(t, err, "offers no ed25519 or ECDSA host key")
}

func TestAFailedLoginNamesItsCauseAndIsNotRepeated(t *testing.T) {
	withAgent := func(others int) func(*testing.T, *sshd, *Login) {
		return func(t *testing.T, s *sshd, l *Login) {
			var keys []ed25519.PrivateKey
			for range others {
				keys = append(keys, newKey())
			}
			l.PrivateKey = ""
			startAgent(t, append(keys, s.userKey)...)
		}
	}
	for wanted, spoil := range map[string]func(*testing.T, *sshd, *Login){
		"does not accept ssh.privateKey for the user admin": func(_ *testing.T, _ *sshd, l *Login) { l.PrivateKey = privateText(newKey()) },
		"Most images do not let root log in":                func(_ *testing.T, _ *sshd, l *Login) { l.User = "" },
		"host key mismatch":                                 func(_ *testing.T, _ *sshd, l *Login) { l.HostKey = publicLine(newKey()) },
		"no SSH agent holds a key":                          func(_ *testing.T, _ *sshd, l *Login) { l.PrivateKey = "" },
		"offers too many keys":                              withAgent(7),
		"accepts none of your SSH agent's keys": func(t *testing.T, _ *sshd, l *Login) {
			l.PrivateKey = ""
			startAgent(t, newKey())
		},
		"names no running agent": func(t *testing.T, _ *sshd, _ *Login) { t.Setenv("SSH_AUTH_SOCK", filepath.Join(t.TempDir(), "gone")) },
		"the bastion nobody@127.0.0.1": func(_ *testing.T, _ *sshd, l *Login) {
			l.Proxy = &Login{Host: l.Host, Port: l.Port, User: "nobody", PrivateKey: l.PrivateKey}
		},
	} {
		t.Run(wanted, func(t *testing.T) {
			server := newSSHD()
			login := server.start(t)
			spoil(t, server, &login)
			_, err := new(Gate).Visit(t.Context(), VisitArgs{Login: login, Patience: time.Minute})
			assert.ErrorContains(t, err, wanted)
			assert.LessOrEqual(t, len(server.connections()), 1, "each further attempt brings a ban nearer")
		})
	}
	server := newSSHD()
	login := server.start(t)
	withAgent(3)(t, server, &login)
	_, err := visitTo(t, login)
	assert.NoError(t, err)
}

func TestALoginThatCannotRunStepsSaysWhy(t *testing.T) {
	for answer, wanted := range map[string]string{
		"keelson:clock=1\nkeelson:sudo=sudo: sorry, you must have a tty to run sudo": "sudo insists on a terminal",
		"keelson:clock=1\nkeelson:sudo=":                                             "sudo fails without a word",
		`Please login as the user "ubuntu" rather than the user "root".`:             `Set ssh.user to "ubuntu".`,
		"This service allows sftp connections only.":                                 `runs no commands (it said "This service allows sftp`,
	} {
		server := newSSHD()
		server.answer = answer
		visit, err := visitTo(t, server.start(t))
		require.NoError(t, err)
		assert.ErrorContains(t, visit.Fault, wanted)
	}
}

// limit turns away each connection that is the sixth within a window, and counts those too, as `ufw limit` does.
func limit(window time.Duration) func([]time.Time) bool {
	return func(times []time.Time) bool { return len(times) >= 6 && time.Since(times[len(times)-6]) < window }
}

func TestAVisitOutwaitsARateLimit(t *testing.T) {
	const window = 2 * time.Second
	server := newSSHD()
	server.turnsAway = limit(window)
	login := server.start(t)
	for range 6 {
		_, err := (&Gate{quiet: window}).Visit(t.Context(), VisitArgs{Login: login})
		require.NoError(t, err)
	}
	assert.Len(t, server.connections(), 7)
}

func TestTheGateKeepsLoginsBelowAHostsLimit(t *testing.T) {
	const window = 300 * time.Millisecond
	server := newSSHD()
	server.turnsAway = limit(window)
	server.answer += "keelson:counts-logins=true\n"
	login, gate := server.start(t), &Gate{quiet: window}
	for range 12 {
		_, err := gate.Visit(t.Context(), VisitArgs{Login: login})
		require.NoError(t, err)
	}
	assert.Len(t, server.connections(), 12, "none was turned away")
}
