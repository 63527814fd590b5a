package livecheck

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	slashpath "path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/cmd/keelson/internal/privatefile"
	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

const gitTimeout = 3 * time.Minute

// tree is the files of a repository at one revision.
type tree struct {
	files []string
	// needsOperatorLogin is set if only the operator's own credentials could read it.
	needsOperatorLogin bool
	err                error
}

func checkApps(ctx context.Context, cfg *config.Config, scratch string) (results checklist.List) {
	if cfg.ArgoCD == nil {
		return nil
	}
	trees := map[[2]string]tree{}
	for _, name := range sorted.Keys(cfg.ArgoCD.Apps) {
		app := cfg.ArgoCD.Apps[name]
		if app.Objects() != nil {
			results = append(results, checklist.Of("app", name).OK("is a manifest, and has no path to look for"))
			continue
		}
		source := [2]string{app.Repo, app.Revision}
		if _, read := trees[source]; !read {
			trees[source] = readTree(ctx, app, loginFor(cfg.ArgoCD, app.Repo), scratch)
		}
		results = append(results, checkAppPath(checklist.Of("app", name), app, trees[source]))
	}
	return results
}

func checkAppPath(result checklist.Result, app config.App, t tree) checklist.Result {
	const correct = "Correct the app in argocd.apps, or push what it names."
	where, file := fmt.Sprintf("%s at %s", app.Repo, app.Revision), slashpath.Join(app.Path, app.File)
	isBelow := func(name string) bool { return app.Path == "." || strings.HasPrefix(name, app.Path+"/") }
	// To Argo CD the file is a pattern, and patterns are not evaluated here.
	isPlainFile := app.File != "" && !strings.ContainsAny(app.File, "*?[{")
	missingValues := missingValueFile(app, t)
	switch {
	case t.err != nil:
		return result.Fail(fmt.Sprintf("cannot read %s: %v", where, t.err),
			"Check the app's repo and revision. A private repository needs a login in argocd.repositories.")
	case !slices.ContainsFunc(t.files, isBelow):
		return result.Fail(fmt.Sprintf("there is no folder %s in %s", app.Path, where), correct)
	case isPlainFile && !slices.Contains(t.files, file):
		return result.Fail(fmt.Sprintf("there is no file %s in %s", file, where), correct)
	case missingValues != "":
		return result.Fail(fmt.Sprintf("there is no file %s of Helm values in %s", missingValues, where), correct)
	case t.needsOperatorLogin:
		return result.Warn(fmt.Sprintf("%s is in %s, but only your own login could read it", file, where),
			"Give Argo CD a login in argocd.repositories.")
	}
	return result.OK(fmt.Sprintf("%s is in %s", file, where))
}

// missingValueFile skips URLs, and names that Argo CD expands.
func missingValueFile(app config.App, t tree) string {
	if app.Helm == nil {
		return ""
	}
	for _, file := range app.Helm.ValueFiles {
		if path := app.ValueFilePath(file); !strings.ContainsAny(file, ":$*?[") && !slices.Contains(t.files, path) {
			return path
		}
	}
	return ""
}

// loginFor matches URLs about as loosely as Argo CD does.
func loginFor(section *config.ArgoCD, repo string) *config.Repository {
	plain := func(url string) string {
		return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(url), "/"), ".git")
	}
	for _, name := range sorted.Keys(section.Repositories) {
		if login := section.Repositories[name]; plain(login.URL) == plain(repo) {
			return &login
		}
	}
	return nil
}

// readTree connects as Argo CD will: with the stack's credentials, or with none. If none are set and that fails, it tries the operator's.
func readTree(ctx context.Context, app config.App, login *config.Repository, scratch string) tree {
	dir, err := os.MkdirTemp(scratch, "git")
	if err != nil {
		return tree{err: err}
	}
	env, err := loginEnv(cmp.Or(login, &config.Repository{}), app.Repo, filepath.Join(dir, "deploy-key"))
	if err != nil {
		return tree{err: err}
	}
	files, err := git{dir: dir, env: env}.listFiles(ctx, app)
	if err != nil && login == nil {
		if files, ownErr := (git{dir: dir}).listFiles(ctx, app); ownErr == nil {
			return tree{files: files, needsOperatorLogin: true}
		}
	}
	return tree{files: files, err: err}
}

// loginEnv hands git a login through its environment, which no process list shows, and disables the operator's own credentials.
func loginEnv(login *config.Repository, repo, keyFile string) ([]string, error) {
	ssh := []string{"ssh", "-oBatchMode=yes", "-oIdentityAgent=none", "-oIdentitiesOnly=yes", "-oControlPath=none", "-i", keyFile}
	env := []string{"GIT_SSH_COMMAND=" + shell.Join(ssh), "GIT_ASKPASS=", "GIT_CONFIG_KEY_0=credential.helper", "GIT_CONFIG_VALUE_0=", "GIT_CONFIG_COUNT=1"}
	if login.Password != "" {
		basic := base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + string(login.Password)))
		env = append(env, "GIT_CONFIG_KEY_1=http."+repo+".extraHeader", "GIT_CONFIG_VALUE_1=Authorization: Basic "+basic, "GIT_CONFIG_COUNT=2")
	}
	return env, privatefile.Write(keyFile, []byte(login.SSHPrivateKey))
}

// git runs in a scratch repository.
type git struct {
	dir string
	env []string
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, "git", args...)
	// In a Git hook, the environment points at the operator's own repository.
	command.Env = slices.Concat(os.Environ(), []string{"GIT_DIR=" + g.dir, "GIT_TERMINAL_PROMPT=0"}, g.env)
	command.Stderr, command.WaitDelay = &stderr, time.Second
	stdout, err := command.Output()
	if ctx.Err() != nil {
		return "", fmt.Errorf("no answer within %s", gitTimeout)
	}
	if err != nil {
		return "", errors.New(cmp.Or(strings.TrimPrefix(strings.TrimSpace(stderr.String()), "fatal: "), err.Error()))
	}
	return string(stdout), nil
}

// listFiles fetches no file's content where the server allows that.
func (g git) listFiles(ctx context.Context, app config.App) ([]string, error) {
	for _, args := range [][]string{{"init", "-q", "--bare"}, {"config", "remote.origin.url", app.Repo}} {
		if _, err := g.run(ctx, args...); err != nil {
			return nil, err
		}
	}
	commit := "FETCH_HEAD"
	_, err := g.run(ctx, "fetch", "-q", "--filter=blob:none", "--depth=1", "--", "origin", app.Revision)
	if err != nil && len(app.Revision) >= 7 && strings.Trim(app.Revision, "0123456789abcdef") == "" {
		// A server cannot resolve an abbreviated commit hash, so the whole history is fetched.
		commit = app.Revision
		_, err = g.run(ctx, "fetch", "-q", "--filter=blob:none", "--tags", "origin", "+refs/heads/*:refs/heads/*")
	}
	if err != nil {
		return nil, err
	}
	listing, err := g.run(ctx, "ls-tree", "-r", "-z", "--name-only", "--full-tree", commit)
	return strings.FieldsFunc(listing, func(r rune) bool { return r == 0 }), err
}
