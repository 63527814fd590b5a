// Package gittest serves a Git repository over HTTPS on the loopback. It is for tests.
package gittest

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Repository is a work tree whose branch is main.
type Repository struct {
	t *testing.T
	// Dir is the work tree, and URL where it is served.
	Dir, URL string
	// CAFile is the certificate that clients must trust.
	CAFile string
}

// New starts an empty repository. With a password, only the user "git" may read it.
// The listener is optional, and must be on 127.0.0.1.
func New(t *testing.T, password string, listener net.Listener) *Repository {
	t.Helper()
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	root := t.TempDir()
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); password != "" && (user != "git" || given != password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.TransferEncoding = nil // CGI takes no chunks, and git reads to the end of its input.
		backend.ServeHTTP(w, r)
	}))
	if listener != nil {
		require.NoError(t, server.Listener.Close())
		server.Listener = listener
	}
	server.StartTLS()
	t.Cleanup(server.Close)

	r := &Repository{t: t, Dir: filepath.Join(root, "team", "repository.git"), URL: server.URL + "/team/repository.git", CAFile: filepath.Join(root, "ca.pem")}
	require.NoError(t, os.WriteFile(r.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	require.NoError(t, os.MkdirAll(r.Dir, 0o700))
	r.Git("init", "--initial-branch=main")
	return r
}

// Git runs a command in the work tree, without the user's own settings.
func (r *Repository) Git(args ...string) string {
	r.t.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	command.Dir, command.Env = r.Dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	printed, err := command.CombinedOutput()
	require.NoError(r.t, err, "%s", printed)
	return strings.TrimSpace(string(printed))
}

// Commit commits all that is in the work tree, and returns the commit's name.
func (r *Repository) Commit() string {
	r.t.Helper()
	r.Git("add", "--all")
	r.Git("commit", "--message=A commit")
	return r.Git("rev-parse", "HEAD")
}
