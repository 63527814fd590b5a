//go:build lab

package test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const actionsBot = "github-actions[bot]"

type issue struct {
	Number   int               `json:"number"`
	Title    string            `json:"title"`
	Body     string            `json:"body"`
	State    string            `json:"state"`
	User     map[string]string `json:"user"`
	comments []string
}

// repository stands in for acme/infra in GitHub's REST API. It listens on a Unix socket, which is reachable from inside a lab too.
type repository struct {
	sync.Mutex
	// answers holds the JSON of the read-only endpoints, by their path in the repository. Any other path returns 404.
	answers map[string]string
	issues  []*issue
	// dir holds gh's settings, and the run's summary and outputs.
	dir string
}

// newRepository has the commit "merged" as the newest of main, and reviewers for these environments.
func newRepository(t *testing.T, environments ...string) *repository {
	t.Helper()
	dir, err := os.MkdirTemp("", "github") //nolint:usetesting // Its path would be too long for a socket.
	require.NoError(t, err)
	r := &repository{dir: dir, answers: map[string]string{
		"git/ref/heads/main":               `{"object": {"sha": "merged"}}`,
		"actions/runs/1/jobs":              `{"jobs": [{"id": 1, "conclusion": "success"}, {"id": 2, "conclusion": null}]}`,
		"commits/merged/pulls":             `[]`,
		"actions/workflows/apply.yml/runs": `{"total_count": 0}`,
	}}
	for _, name := range environments {
		r.answers["environments/"+name] = `{"protection_rules": [{"type": "wait_timer"}, {"type": "required_reviewers", "reviewers": [{"type": "User"}]}]}`
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: r.routes()}}
	server.Start()
	t.Cleanup(func() {
		server.Close()
		require.NoError(t, os.RemoveAll(dir))
	})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yml"), []byte("version: 1\nhttp_unix_socket: "+listener.Addr().String()+"\n"), 0o600))
	return r
}

func (r *repository) answer(path, body string) {
	r.Lock()
	defer r.Unlock()
	r.answers[path] = body
}

func (r *repository) open(login, title, body string) {
	r.issues = append(r.issues, &issue{Number: len(r.issues) + 1, Title: title, Body: body, State: "open", User: map[string]string{"login": login}})
}

func (r *repository) routes() http.Handler {
	mux := http.NewServeMux()
	handle := func(method, path string, serve func(http.ResponseWriter, *http.Request, issue)) {
		mux.HandleFunc(method+" /repos/acme/infra/"+path, func(w http.ResponseWriter, request *http.Request) {
			r.Lock()
			defer r.Unlock()
			var sent issue
			_ = json.NewDecoder(request.Body).Decode(&sent) // A GET has no body.
			w.Header().Set("Content-Type", "application/json")
			serve(w, request, sent)
		})
	}
	numbered := func(request *http.Request) *issue {
		number, _ := strconv.Atoi(request.PathValue("number"))
		return r.issues[number-1]
	}
	handle("GET", "{path...}", func(w http.ResponseWriter, request *http.Request, _ issue) {
		body := r.answers[request.PathValue("path")]
		if body == "" {
			w.WriteHeader(http.StatusNotFound)
			body = `{"message": "Not Found"}`
		}
		fmt.Fprintln(w, body)
	})
	// Each page holds one.
	handle("GET", "issues", func(w http.ResponseWriter, request *http.Request, _ issue) {
		query := request.URL.Query()
		listed := slices.DeleteFunc(append([]*issue{}, r.issues...), func(i *issue) bool { return i.State != query.Get("state") })
		page, _ := strconv.Atoi(query.Get("page"))
		if page = max(page, 1); page < len(listed) {
			query.Set("page", strconv.Itoa(page+1))
			w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, request.Host, request.URL.Path, query.Encode()))
		}
		_ = json.NewEncoder(w).Encode(listed[min(page-1, len(listed)):min(page, len(listed))])
	})
	handle("POST", "issues", func(_ http.ResponseWriter, _ *http.Request, sent issue) { r.open(actionsBot, sent.Title, sent.Body) })
	handle("PATCH", "issues/{number}", func(_ http.ResponseWriter, request *http.Request, sent issue) {
		if sent.State != "" {
			numbered(request).State = sent.State
		} else {
			numbered(request).Body = sent.Body
		}
	})
	handle("POST", "issues/{number}/comments", func(_ http.ResponseWriter, request *http.Request, sent issue) {
		numbered(request).comments = append(numbered(request).comments, sent.Body)
	})
	return mux
}

// job returns the command line of a workflow's script, with a runner's variables and the given ones. It empties the summary and the outputs.
func (r *repository) job(t *testing.T, script string, variables ...string) []string {
	t.Helper()
	path, err := filepath.Abs("../../.github/scripts/" + script)
	require.NoError(t, err)
	for _, name := range []string{"summary", "outputs"} {
		require.NoError(t, os.WriteFile(filepath.Join(r.dir, name), nil, 0o600))
	}
	return slices.Concat([]string{
		"env", "GH_CONFIG_DIR=" + r.dir, "GH_TOKEN=canary-token", "GH_NO_UPDATE_NOTIFIER=1", "DO_NOT_TRACK=1",
		"GITHUB_API_URL=http://github.invalid", "GITHUB_REPOSITORY=acme/infra", "GITHUB_REF=refs/heads/main", "GITHUB_SHA=merged",
		"GITHUB_RUN_ID=1", "GITHUB_STEP_SUMMARY=" + r.dir + "/summary", "GITHUB_OUTPUT=" + r.dir + "/outputs",
	}, variables, []string{"sh", "-c", `PATH=$PATH:$1; shift; exec "$@" 2>&1`, "sh", filepath.Dir(needTool(t, "gh")), path})
}

func (r *repository) read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	require.NoError(t, err)
	return string(text)
}

// plannedStack is an entry of the matrix that the job plan hands to the job apply.
type plannedStack struct{ Stack, Environment, Fingerprint string }

func (p plannedStack) variables() []string {
	return []string{"STACK=" + p.Stack, "FINGERPRINT=" + p.Fingerprint}
}

func (r *repository) planned(t *testing.T) (stacks []plannedStack) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(r.read(t, "outputs")[len("stacks="):]), &stacks))
	return stacks
}
