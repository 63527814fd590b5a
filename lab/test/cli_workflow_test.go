//go:build lab

package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

type issueComment struct {
	ID   int               `json:"id"`
	Body string            `json:"body"`
	User map[string]string `json:"user"`
}

// pullRequest stands for the comments of pull request 7 in GitHub's REST API. Each page holds one.
type pullRequest struct {
	sync.Mutex
	comments []issueComment
}

func (p *pullRequest) add(login, body string) {
	p.comments = append(p.comments, issueComment{ID: len(p.comments), Body: body, User: map[string]string{"login": login}})
}

func (p *pullRequest) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.Lock()
	defer p.Unlock()
	var sent issueComment
	_ = json.NewDecoder(r.Body).Decode(&sent) // A GET has no body.
	id := slices.IndexFunc(p.comments, func(c issueComment) bool { return r.URL.Path == fmt.Sprint("/repos/acme/infra/issues/comments/", c.ID) })
	switch route := r.Method + " " + r.URL.Path; {
	case route == "GET /repos/acme/infra/issues/7/comments":
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		if page = max(page, 1); page < len(p.comments) {
			w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, r.Host, r.URL.Path, page+1))
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(p.comments[page-1 : page])
	case sent.Body == "":
		w.WriteHeader(http.StatusUnprocessableEntity)
	case route == "POST /repos/acme/infra/issues/7/comments":
		p.add("github-actions[bot]", sent.Body)
	case r.Method == http.MethodPatch && id >= 0:
		p.comments[id].Body = sent.Body
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func TestWorkflowKeepsOneComment(t *testing.T) {
	takeLane(t)
	needTool(t, "gh")
	first := reportOf(t, `{"diagnostics": [{"severity": "error", "message": "first"}]}`)
	second := reportOf(t, `{"diagnostics": [{"severity": "error", "message": "second"}]}`)
	pull := &pullRequest{}
	pull.add("visitor", first)
	pull.add("github-actions[bot]", "Another workflow's comment")
	server, home := httptest.NewServer(pull), t.TempDir()
	defer server.Close()

	for _, run := range [][2]string{{first, first}, {second, second}, {"", "The run ended before it previewed anything"}} {
		file := filepath.Join(home, "comment.md")
		require.NoError(t, os.WriteFile(file, []byte(run[0]), 0o600))
		command := exec.CommandContext(t.Context(), "../../.github/scripts/comment.sh", file)
		command.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GH_TOKEN=made-up", "GH_NO_UPDATE_NOTIFIER=1", "DO_NOT_TRACK=1",
			"GITHUB_API_URL=" + server.URL, "GITHUB_REPOSITORY=acme/infra", "PULL_REQUEST=7",
			// Route any other request by gh to this server too.
			"HTTPS_PROXY=" + server.URL,
		}
		printed, err := command.CombinedOutput()
		require.NoError(t, err, "%s", printed)
		require.Len(t, pull.comments, 3)
		require.Equal(t, []string{first, "Another workflow's comment"}, []string{pull.comments[0].Body, pull.comments[1].Body})
		require.Contains(t, pull.comments[2].Body, run[1])
	}
}
