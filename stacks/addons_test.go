package stacks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/outputs"
)

const oneAddon = `  keelson:addons:
    first: {manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}"}
`

func TestArgoCDWaitsForTheAddonsAndTheNetwork(t *testing.T) {
	world := worldOf(t, "../examples/cilium.yaml")
	require.NoError(t, world.Run(Run))
	waitsFor := func(name string) []string { return world.Resources[name].RegisterRPC.GetDependencies() }
	assert.Regexp(t, "::k3s-reconcile", waitsFor("pulumi:providers:kubernetes addons"))
	assert.Regexp(t, "::addons-kube-system/cilium", waitsFor("command:remote:Command k3s-network"))
	assert.Regexp(t, "::k3s-network", waitsFor("pulumi:providers:kubernetes argocd"))
	assert.Regexp(t, "::addons-kube-system/cilium", waitsFor("pulumi:providers:kubernetes argocd"))
}

func TestTheLastAddonIsDeletedThroughTodaysProvider(t *testing.T) {
	last := livingOutputs()
	last.Addons = map[string]outputs.Addon{"first": {}}
	world := following(t, worldOfText(t, livingStack+oneAddon), last, livingStack)
	require.NoError(t, world.Run(Run))
	assert.Equal(t, []string{"kubernetes:core/v1:ConfigMap addons-first"}, world.Deletes())
	assert.Empty(t, world.Dialled)
}

func TestAnAddonIsNotTakenBackFromGit(t *testing.T) {
	last := livingOutputs()
	last.Addons = map[string]outputs.Addon{"first": {ManagedByGit: true}}
	assert.ErrorContains(t, worldAfter(t, last, livingStack+oneAddon).Run(Run), "keelson:addons.first.managedByGit: is false")
}

func TestRootAppsGetTheirKeys(t *testing.T) {
	world := worldOfText(t, livingStack+`  keelson:argocd:
    repo: https://git.example.com/infra.git
    apps:
      plain: {path: a, exclude: ["*.md", tests/*], namespace: default, project: home, selfHeal: false}
      chart: {path: b, namespace: web, autoSync: false, helm: {valueFiles: [home.yaml], values: {replicas: 2}}}
      own:
        manifest: |
          {apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: all}}
          ---
          {apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: one}}
`)
	require.NoError(t, world.Run(Run))
	const app = "kubernetes:argoproj.io/v1alpha1:Application argocd-"
	type object = map[string]any
	assert.Equal(t, object{"exclude": "{*.md,tests/*}"}, world.Input(app+"plain", "spec.source.directory"))
	assert.Equal(t, object{"automated": object{}}, world.Input(app+"plain", "spec.syncPolicy"))
	assert.Equal(t, "home", world.Input(app+"plain", "spec.project"))
	assert.Equal(t, "default", world.Input(app+"plain", "spec.destination.namespace"))
	assert.Equal(t, object{"valueFiles": []any{"home.yaml"}, "valuesObject": object{"replicas": 2.0}}, world.Input(app+"chart", "spec.source.helm"))
	assert.True(t, world.Resources[app+"chart"].Inputs["spec"].ContainsSecrets())
	assert.Equal(t, object{"syncOptions": []any{"CreateNamespace=true"}}, world.Input(app+"chart", "spec.syncPolicy"))
	assert.Equal(t, "argocd", world.Input(app+"one", "metadata.namespace"), "it has the resource that a root app of its name would")
	assert.Regexp(t, "Release::argocd", world.Resources["kubernetes:argoproj.io/v1alpha1:ApplicationSet argocd-argocd/all"].RegisterRPC.GetDependencies())
}
