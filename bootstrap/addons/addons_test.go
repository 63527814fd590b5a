package addons

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/internal/mocks"
)

const (
	release   = "kubernetes:helm.sh/v3:Release addons-kube-system/cni"
	configMap = "kubernetes:core/v1:ConfigMap addons-web/settings"
	namespace = "kubernetes:core/v1:Namespace addons-web/web"
)

type addons = map[string]Addon

func manifestOf(documents ...string) (addon Addon) {
	addon.Namespace = "web"
	for _, document := range documents {
		var object map[string]any
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			panic(err)
		}
		addon.Objects = append(addon.Objects, object)
	}
	return addon
}

var (
	cni      = Addon{Namespace: "kube-system", Chart: &Chart{Source: "https://charts.example.com", Name: "plugin", Version: "1.0.0"}}
	settings = manifestOf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, annotations: {a: b}}, data: {a: b}}`)
)

func (a Addon) after(names ...string) Addon {
	a.After = names
	return a
}

func (a Addon) ofGit() Addon {
	a.ManagedByGit = true
	return a
}

func program(all addons) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		lifetime, err := pulumi.NewStash(ctx, "cluster", &pulumi.StashArgs{Input: pulumi.String("")})
		if err != nil {
			return err
		}
		_, err = NewSet(ctx, "addons", Args{Addons: all, Cluster: Cluster{Kubeconfig: pulumi.String(mocks.Kubeconfig), ID: pulumi.String("id"), Lifetime: lifetime}})
		return err
	}
}

// up runs one update after another.
func up(t *testing.T, updates ...addons) *mocks.World {
	t.Helper()
	world := &mocks.World{}
	for _, all := range updates {
		world = world.Next()
		require.NoError(t, world.Run(program(all)))
	}
	return world
}

func inCluster(world *mocks.World) (names []string) {
	for _, name := range world.Names() {
		if strings.HasPrefix(name, "kubernetes:") {
			names = append(names, name)
		}
	}
	return names
}

func waitsFor(world *mocks.World, name string) (names []string) {
	for _, dependency := range world.Resources[name].RegisterRPC.GetDependencies() {
		names = append(names, resource.URN(dependency).Name())
	}
	return names
}

func TestAddonsComeInTheirOrderAndGoWithTheCluster(t *testing.T) {
	world := up(t, addons{"cni": cni, "web": settings.after("cni")})
	require.ElementsMatch(t, []string{release, namespace, configMap}, inCluster(world))
	assert.Empty(t, waitsFor(world, release))
	assert.ElementsMatch(t, []string{"addons-kube-system/cni", "addons-web/web"}, waitsFor(world, configMap))
	for _, name := range inCluster(world) {
		assert.Contains(t, world.Resources[name].RegisterRPC.GetDeletedWith(), "::cluster", name)
		assert.Equal(t, name == namespace, world.Resources[name].RegisterRPC.GetRetainOnDelete(), name)
	}
	assert.Equal(t, "plugin", world.Input(release, "chart"))
	assert.Equal(t, "id", world.Input("pulumi:providers:kubernetes addons", "clusterIdentifier"), "a new API address must replace nothing")

	assert.ErrorContains(t, world.Next().Run(program(addons{"a": cni.after("b"), "b": settings.after("a")})), "a after b after a")
	assert.ErrorContains(t, world.Next().Run(program(addons{"a": cni.after("b")})), "lists b under After, and there is no add-on of that name")
}

func TestAManifestIsAppliedInStages(t *testing.T) {
	world := up(t, addons{"web": manifestOf(
		`{apiVersion: example.com/v1, kind: Widget, metadata: {name: widget}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: service}}`,
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: operator}}`,
		`{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: tls}}`,
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets}, spec: {group: example.com, names: {kind: Widget}}, status: {}}`,
	)})
	assert.ElementsMatch(t, []string{"addons-widgets", "addons-web/web"}, waitsFor(world, "kubernetes:cert-manager.io/v1:Certificate addons-web/tls"))
	assert.Equal(t, []string{"addons-web/tls"}, waitsFor(world, "kubernetes:core/v1:Service addons-web/service"))
	assert.ElementsMatch(t, []string{"addons-web/service", "addons-web/operator"}, waitsFor(world, "kubernetes:example.com/v1:Widget addons-web/widget"))
	const definition = "kubernetes:apiextensions.k8s.io/v1:CustomResourceDefinition addons-widgets"
	assert.True(t, world.Resources[definition].RegisterRPC.GetRetainOnDelete())
	assert.False(t, world.HasInput(definition, "status"))
}

func TestAnObjectKeepsItsResourceThroughRenamesAndVersions(t *testing.T) {
	assert.Equal(t, []string{namespace}, up(t, addons{"web": settings}, addons{"other": settings}).Deletes())

	widget := func(version string) addons {
		return addons{"web": manifestOf(`{apiVersion: example.com/` + version + `, kind: Widget, metadata: {name: a}}`)}
	}
	aliases := up(t, widget("v1"), widget("v2")).Resources["kubernetes:example.com/v2:Widget addons-web/a"].RegisterRPC.GetAliases()
	require.Len(t, aliases, 1)
	assert.Contains(t, aliases[0].GetUrn(), "example.com/v1:Widget::addons-web/a")
}

func TestSecretsAreEncrypted(t *testing.T) {
	secret := settings
	secret.IsSecret = true
	world := up(t, addons{"cni": cni, "web": secret, "token": manifestOf(`{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: b}}`)})
	assert.True(t, world.Resources[release].Inputs["values"].IsSecret())
	assert.True(t, world.Resources[configMap].Inputs["data"].IsSecret())
	assert.True(t, world.Resources[configMap].Inputs["metadata"].ObjectValue()["annotations"].ObjectValue()["a"].IsSecret())
	assert.True(t, world.Resources["kubernetes:core/v1:Secret addons-web/a"].Inputs["stringData"].IsSecret())
}

func TestADefinitionsSchemaIsNoSecret(t *testing.T) {
	secret := manifestOf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}, spec: {group: example.com}}`)
	secret.IsSecret = true
	spec := up(t, addons{"a": secret}).Resources["kubernetes:apiextensions.k8s.io/v1:CustomResourceDefinition addons-a"].Inputs["spec"]
	assert.True(t, spec.IsObject() && !spec.ContainsSecrets(), "the provider would report a change at every refresh and update")
}

func TestAnEditOfALocalChartUpgradesIt(t *testing.T) {
	local := cni
	local.Chart = &Chart{Source: t.TempDir()}
	digestAfter := func(file string) any {
		require.NoError(t, os.WriteFile(filepath.Join(local.Chart.Source, file), nil, 0o600))
		return up(t, addons{"cni": local}).Input(release, "description")
	}
	first := digestAfter("Chart.yaml")
	assert.Equal(t, first, digestAfter(".DS_Store"))
	assert.NotEqual(t, first, digestAfter("values.yaml"))
}

func TestAnOCIAddressEndsInItsChart(t *testing.T) {
	for _, source := range []string{"oci://a.example/charts", "oci://a.example/charts/", "oci://a.example/charts/plugin"} {
		addon := cni
		addon.Chart = &Chart{Source: source, Name: "plugin"}
		assert.Equal(t, "oci://a.example/charts/plugin", up(t, addons{"cni": addon}).Input(release, "chart"))
	}
}

func TestAddonsLeaveTheStackOnceTheyAreRetained(t *testing.T) {
	own, gits := addons{"cni": cni, "web": settings}, addons{"cni": cni.ofGit(), "web": settings.ofGit()}
	world := up(t, own, gits)
	require.ElementsMatch(t, []string{release + "@git", namespace + "@git", configMap + "@git"}, inCluster(world))
	for _, name := range inCluster(world) {
		request := world.Resources[name].RegisterRPC
		assert.True(t, request.GetRetainOnDelete(), name)
		assert.NotEmpty(t, request.GetAliases(), name)
		assert.NotEmpty(t, request.GetIgnoreChanges(), name)
	}
	assert.Empty(t, inCluster(up(t, own, gits, gits)))
	assert.Empty(t, inCluster(up(t, gits, gits, nil, nil, gits, gits)), "the removal of what Git has can be undone")
	assert.Len(t, inCluster(up(t, gits, gits, nil, own)), 3, "once it was unlisted, it can be installed anew")
	assert.ErrorContains(t, up(t, gits, gits).Next().Run(program(own)), "the add-on cni has been handed over to Git")

	excluded := up(t, own, gits).Next()
	excluded.Rename(configMap+"@git", "addons-web/settings")
	require.NoError(t, excluded.Run(program(gits)))
	assert.Equal(t, []string{configMap + "@git"}, inCluster(excluded), "an object that may not be retained is never left out")
}

func TestAFirstInstallThatFailedTakesACorrectedManifest(t *testing.T) {
	gits := addons{"web": settings.ofGit()}
	world := up(t, gits).Next()
	world.Forget("pulumi:index:Stash addons-web-handed-over")
	require.NoError(t, world.Run(program(gits)))
	require.Contains(t, inCluster(world), configMap+"@git")
	assert.Empty(t, world.Resources[configMap+"@git"].RegisterRPC.GetIgnoreChanges())
}

func TestAnUninstallMayNotTakeAManifestsObject(t *testing.T) {
	for held, isRefused := range map[string]bool{"web/settings": true, "settings": false, "web/other": false} {
		world := up(t, addons{"cni": cni}).Next()
		world.SetOutput(release, "resourceNames", map[string]any{"ConfigMap/v1": []any{held}})
		err := world.Run(program(addons{"web": settings}))
		if isRefused {
			assert.ErrorContains(t, err, "would delete the ConfigMap web/settings")
		} else {
			assert.NoError(t, err, held)
		}
	}
}
