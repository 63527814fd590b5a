package argocd

import (
	"encoding/json"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
)

func inputAsJSON(t *testing.T, world *mocks.World, name, path string) string {
	t.Helper()
	text, err := json.Marshal(world.Input(name, path))
	require.NoError(t, err)
	return string(text)
}

func dependenciesOf(world *mocks.World, name string) (names []string) {
	for _, dependency := range world.Resources[name].RegisterRPC.GetDependencies() {
		names = append(names, resource.URN(dependency).Name())
	}
	return names
}

func TestTheSpecOfARootApp(t *testing.T) {
	const inArgoCD = `destination: {server: "https://kubernetes.default.svc", namespace: argocd}`
	for name, c := range map[string]struct {
		app  App
		spec string
	}{
		"no directory section, so that Argo CD detects Helm and Kustomize": {
			App{Repo: "r", Path: "apps"},
			`{project: default, source: {repoURL: r, targetRevision: HEAD, path: apps}, ` + inArgoCD + `}`,
		},
		"a file in a subfolder needs recursion": {
			App{Repo: "r", Path: ".", Revision: "v1", File: "a/root.yaml", AutoSync: true},
			`{project: default, source: {repoURL: r, targetRevision: v1, path: ., directory: {include: a/root.yaml, recurse: true}},
			syncPolicy: {automated: {selfHeal: true}}, ` + inArgoCD + `}`,
		},
		"false fields are omitted": {
			App{Repo: "r", Path: "apps", Exclude: "*.md", AutoSync: true, Prune: true, NoSelfHeal: true},
			`{project: default, source: {repoURL: r, targetRevision: HEAD, path: apps, directory: {exclude: "*.md"}},
			syncPolicy: {automated: {prune: true}}, ` + inArgoCD + `}`,
		},
		"a chart in a namespace of its own": {
			App{Repo: "r", Path: "chart", Namespace: "web", Project: "team", Helm: &Helm{ValueFiles: []string{"a.yaml"}, Values: map[string]any{"a": "b"}}},
			`{project: team, source: {repoURL: r, targetRevision: HEAD, path: chart, helm: {valueFiles: [a.yaml], valuesObject: {a: b}}},
			syncPolicy: {syncOptions: [CreateNamespace=true]}, destination: {server: "https://kubernetes.default.svc", namespace: web}}`,
		},
	} {
		world := up(t, newWorld("a"), Args{Apps: map[string]App{"root": c.app}})
		assert.YAMLEq(t, c.spec, inputAsJSON(t, world, rootApp, "spec"), name)
		assert.Equal(t, c.app.Helm != nil, world.Resources[rootApp].Inputs["spec"].ContainsSecrets(), name)
	}
}

func TestRepositoryLoginsAreSecretsThatArgoCDFinds(t *testing.T) {
	const web, ssh = "kubernetes:core/v1:Secret argocd-argocd/repository-web", "kubernetes:core/v1:Secret argocd-argocd/repository-ssh"
	world := up(t, newWorld("a"), Args{Repositories: map[string]Repository{
		"web": {URL: "url", Username: "git", Password: pulumi.String("pwd")},
		"ssh": {URL: "url", SSHPrivateKey: pulumi.String("key")},
	}})
	// In base64: git, url, pwd and key.
	assert.YAMLEq(t, "{type: Z2l0, url: dXJs, username: Z2l0, password: cHdk}", inputAsJSON(t, world, web, "data"))
	assert.YAMLEq(t, "{type: Z2l0, url: dXJs, sshPrivateKey: a2V5}", inputAsJSON(t, world, ssh, "data"))
	for _, secret := range []string{web, ssh} {
		assert.Equal(t, "repository", world.Input(secret, `metadata.labels["argocd.argoproj.io/secret-type"]`))
		assert.True(t, world.Resources[secret].Inputs["data"].IsSecret(), secret)
	}
}

func TestRootAppsWaitForNamespacesSecretsAndTheRelease(t *testing.T) {
	const secret, namespace = "kubernetes:core/v1:Secret argocd-web/db", "kubernetes:core/v1:Namespace argocd-web"
	const set = "kubernetes:argoproj.io/v1alpha1:ApplicationSet argocd-argocd/all"
	world := up(t, newWorld("a"), Args{
		Namespaces: []string{"web"},
		Secrets:    []Secret{{Namespace: "web", Name: "db", Data: pulumi.StringMap{"a": pulumi.String("b")}}},
		Apps:       oneApp,
		Manifests: map[string]Manifest{"set": {Objects: []map[string]any{
			{"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": map[string]any{"name": "all"}},
		}}},
	})
	assert.Equal(t, []string{"argocd-web"}, dependenciesOf(world, secret))
	assert.ElementsMatch(t, []string{"argocd-argocd", "argocd-web", "argocd-web/db"}, dependenciesOf(world, ownRelease))
	for _, root := range []string{rootApp, set} {
		assert.ElementsMatch(t, []string{"argocd-argocd", "argocd-web", "argocd-web/db", "argocd"}, dependenciesOf(world, root), root)
		assert.Equal(t, Namespace, world.Input(root, "metadata.namespace"), root)
	}

	assert.True(t, world.Resources[namespace].RegisterRPC.GetRetainOnDelete())
	for _, object := range []string{secret, rootApp, set} {
		assert.Contains(t, world.Resources[object].RegisterRPC.GetDeletedWith(), installationType, object)
	}
}
