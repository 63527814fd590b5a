package tools

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/lab/internal/run"
)

func TestResolveCommit(t *testing.T) {
	git := func(dir string, args ...string) string {
		command := exec.CommandContext(t.Context(), "git", args...)
		command.Dir = dir
		command.Env = []string{"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com"}
		output, err := run.Output(command)
		require.NoError(t, err)
		return output
	}
	whole, shallow := t.TempDir(), t.TempDir()
	git(whole, "init")
	git(whole, "commit", "--allow-empty", "--message=first")
	git(whole, "tag", "--annotate", "--message=release", "v1")
	first := git(whole, "rev-parse", "HEAD")
	git(whole, "commit", "--allow-empty", "--message=second")
	git(shallow, "clone", "--depth=1", "file://"+whole, ".")

	for _, revision := range []string{first[:7], "HEAD~1", "v1"} {
		hash, err := ResolveCommit(t.Context(), whole, revision)
		require.NoError(t, err)
		require.Equal(t, first, hash, revision)
	}
	for _, revision := range []string{"v2", "--all", "HEAD^{tree}"} {
		_, err := ResolveCommit(t.Context(), whole, revision)
		require.EqualError(t, err, whole+` has no commit "`+revision+"\"; check it with `git log`, or run `git fetch`")
	}
	_, err := ResolveCommit(t.Context(), shallow, first)
	require.EqualError(t, err, shallow+` is a shallow clone without the commit "`+first+"\"; run `git fetch --unshallow`")
	_, err = ResolveCommit(t.Context(), filepath.Join(whole, "missing"), first)
	require.ErrorContains(t, err, "looking for the commit")
}
