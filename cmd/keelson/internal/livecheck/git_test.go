package livecheck

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/cmd/keelson/internal/privatefile"
	"github.com/keelson/keelson/internal/gittest"
	"github.com/keelson/keelson/stacks/config"
)

// repository has bootstrap/root.yaml at the tag v1, and apps/web.yaml too on main. It returns the tag's commit.
func repository(t *testing.T, password string) (*gittest.Repository, string) {
	t.Helper()
	repo := gittest.New(t, password, nil)
	require.NoError(t, privatefile.Write(filepath.Join(repo.Dir, "bootstrap", "root.yaml"), nil))
	first := repo.Commit()
	repo.Git("tag", "v1")
	require.NoError(t, privatefile.Write(filepath.Join(repo.Dir, "apps", "web.yaml"), nil))
	repo.Commit()
	t.Setenv("GIT_SSL_CAINFO", repo.CAFile)
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	return repo, first
}

func checkApp(t *testing.T, app config.App, logins map[string]config.Repository) checklist.Result {
	t.Helper()
	return checkApps(t.Context(), &config.Config{ArgoCD: &config.ArgoCD{Apps: map[string]config.App{"root": app}, Repositories: logins}}, t.TempDir())[0]
}

func TestAppPathsAreLookedUpAtTheirRevision(t *testing.T) {
	repo, first := repository(t, "")
	for _, test := range []struct {
		revision, path, file string
		status               checklist.Status
		detail               string
	}{
		{"HEAD", "apps", "web.yaml", checklist.OK, "apps/web.yaml is in"},
		{"main", ".", "", checklist.OK, "at main"},
		{"main", "apps", "*.yaml", checklist.OK, "at main"},
		{"v1", "bootstrap", "", checklist.OK, "at v1"},
		{first[:8], "bootstrap", "", checklist.OK, "bootstrap is in"},
		{first, "apps", "", checklist.Fault, "there is no folder apps"},
		{"v1", "apps", "", checklist.Fault, "there is no folder apps"},
		{"main", "app", "", checklist.Fault, "there is no folder app in"},
		{"main", "apps", "api.yaml", checklist.Fault, "there is no file apps/api.yaml"},
		{"master", "apps", "", checklist.Fault, "cannot read " + repo.URL + " at master"},
		{"--dry-run", "apps", "", checklist.Fault, "cannot read"},
	} {
		requireResult(t, checkApp(t, config.App{Repo: repo.URL, Revision: test.revision, Path: test.path, File: test.file}, nil), test.status, test.detail)
	}
}

func TestAPrivateRepositoryIsReadAsArgoCDWouldReadIt(t *testing.T) {
	repo, _ := repository(t, "canary")
	app := config.App{Repo: repo.URL, Revision: "main", Path: "apps"}
	login := func(password config.Secret) map[string]config.Repository {
		return map[string]config.Repository{"infra": {URL: repo.URL + "/", Username: "git", Password: password}}
	}
	requireResult(t, checkApp(t, app, nil), checklist.Fault, "cannot read")
	requireResult(t, checkApp(t, app, login("canary")), checklist.OK, "apps is in")

	own := filepath.Join(t.TempDir(), "gitconfig")
	require.NoError(t, privatefile.Write(own, []byte(`[credential] helper = "!echo username=git; echo password=canary; :"`)))
	t.Setenv("GIT_CONFIG_GLOBAL", own)
	requireResult(t, checkApp(t, app, nil), checklist.Warning, "only your own login could read it")
	wrong := checkApp(t, app, login("wrong-canary"))
	requireResult(t, wrong, checklist.Fault, "cannot read")
	require.NotContains(t, wrong.Detail, "canary")
}

func TestValueFilesAreLookedUp(t *testing.T) {
	repo, _ := repository(t, "")
	withFiles := func(files ...string) checklist.Result {
		return checkApp(t, config.App{Repo: repo.URL, Revision: "HEAD", Path: "apps", Helm: &config.AppHelm{ValueFiles: files}}, nil)
	}
	requireResult(t, withFiles("web.yaml", "../bootstrap/root.yaml", "/bootstrap/root.yaml"), checklist.OK, "apps is in")
	requireResult(t, withFiles("home.yaml"), checklist.Fault, "there is no file apps/home.yaml of Helm values")
}
