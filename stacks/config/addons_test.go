package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	configMap  = `"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"`
	repository = "chart: {source: https://charts.example.com, version: v1.2.3}"
)

func withAddons(entries string) string { return plainStack + "  keelson:addons: {" + entries + "}\n" }

// loadWithFiles puts a stack file and others into one project.
func loadWithFiles(t *testing.T, text string, files map[string]string) (*Config, Report) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.test.yaml"), []byte(text), 0o600))
	return LoadFile(filepath.Join(dir, "Pulumi.test.yaml"))
}

func TestAddonsGetTheirDefaults(t *testing.T) {
	cfg, report := loadWithFiles(t, withAddons("dns: {"+repository+", valuesFile: v.yaml, values: {a: 1}}, own: {chart: {source: charts/own}, after: dns}, "+
		"sealed: {manifest: {secure: v1:abc}}"), map[string]string{"v.yaml": "{a: 0, b: on}", "charts/own/Chart.yaml": ""})
	require.NoError(t, report.Err())
	dns := cfg.Addons["dns"]
	assert.Equal(t, AddonChart{Source: "https://charts.example.com", Name: "dns", Version: "v1.2.3"}, *dns.Chart)
	assert.Equal(t, map[string]any{"a": int64(1), "b": true}, dns.Values)
	assert.Equal(t, "dns", dns.Release)
	assert.True(t, *dns.Wait)
	assert.Equal(t, []string{"dns"}, cfg.Addons["own"].After)
	assert.Len(t, cfg.ProjectFiles, 2)
}

func TestAManifestIsReadAsKubectlReadsIt(t *testing.T) {
	const text = `# A comment
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {hostNetwork: yes, mode: 0644, since: 2024-01-02, ports: {80: web}}}
---
---
{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "b"}}
`
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		cfg, report := loadWithFiles(t, withAddons("a: {file: a.yaml}"), map[string]string{"a.yaml": saved})
		require.NoError(t, report.Err())
		objects := cfg.Addons["a"].Objects
		require.Len(t, objects, 2)
		assert.Equal(t, map[string]any{"hostNetwork": true, "mode": 0o644, "since": "2024-01-02", "ports": map[string]any{"80": "web"}}, objects[0]["spec"])
	}
}

func TestFaultyAddonsAreRefused(t *testing.T) {
	for entries, wanted := range map[string]string{
		"a: {}":                                                 "addons.a: has nothing to deploy",
		"A_b: {" + repository + "}":                             `"A_b" cannot be a name`,
		"a: {manifest: a.yaml}":                                 "name goes under file",
		"a: {file: https://a.example/a}":                        "download it into the project",
		"a: {file: missing.yaml}":                               `addons.a.file: "missing.yaml" is not a file`,
		"a: {chart: {source: jetstack/cert-manager}}":           "is neither a chart's archive nor a folder",
		"a: {chart: {source: https://a.example}}":               "addons.a.chart.version: is missing",
		"a: {chart: {source: https://a.example, version: 1.x}}": "is not an exact chart version",
		"a: {chart: {source: https://a.example, version: 1.0.0, name: repo/b}}":                                       "without its repository, such as b",
		"a: {chart: {source: 'https://me:hunter2@a.example', version: 1.0.0}}":                                        "holds a login",
		"a: {manifest: " + configMap + ", file: a.yaml}":                                                              "keep one of the two",
		"a: {manifest: " + configMap + ", " + repository + "}":                                                        "is given beside a manifest",
		"a: {manifest: " + configMap + ", values: {a: b}}":                                                            "addons.a.values: has no effect without a chart",
		"a: {after: [c], " + repository + "}, b: {" + repository + "}":                                                `addons.a.after[0]: "c" is not an add-on; use one of: a, b`,
		"a: {after: b, " + repository + "}, b: {after: a, " + repository + "}":                                        "wait for each other (a after b after a)",
		"a: {after: a, " + repository + "}":                                                                           "(a after a)",
		"a: {" + repository + "}, b: {release: a, " + repository + "}":                                                "addons.b: makes the release default/a, and so does keelson:addons.a",
		"argocd: {namespace: argocd, " + repository + "}":                                                             "and so does keelson:argocd;",
		"a: {manifest: " + configMap + "}, b: {namespace: default, manifest: " + configMap + "}":                      "makes the ConfigMap default/a, and so does keelson:addons.a",
		`a: {namespace: argocd, manifest: "{apiVersion: argoproj.io/v1, kind: Application, metadata: {name: root}}"}`: "and so does keelson:argocd.apps.root",
	} {
		_, faults := faultsOf(t, withAddons(entries))
		require.Len(t, faults, 1, entries)
		assert.Contains(t, faults[0], wanted)
		assert.NotContains(t, faults[0], "hunter2")
	}
}

func TestAFaultyManifestIsRefusedWithoutItsText(t *testing.T) {
	const head = "apiVersion: v1\nkind: Secret\n"
	for text, wanted := range map[string]string{
		"# nothing":                                             "holds no object",
		head + "data: hunter2: a":                               "is not a valid manifest: line 3: mapping values are not allowed in this context",
		head + "data:\n\ta: hunter2":                            "line 4: found character that cannot start any token",
		"kind: Secret\na: hunter2":                              "lacks a valid apiVersion",
		"apiVersion: v1\na: hunter2":                            "lacks a valid kind",
		head + "metadata: {name: 5}":                            "this Secret lacks a valid metadata.name",
		head + "sops: {a: hunter2}":                             "encrypted by SOPS",
		head + "data: &a [*a]":                                  "nested over 128 deep",
		head + "metadata: {name: a, namespace: A}":              "the namespace of this Secret is not valid",
		head + "metadata: {name: a, labels: {b: 1}}":            `"b" among the labels of the Secret a is not text`,
		strings.Repeat("---\n"+head+"metadata: {name: a}\n", 2): "makes the Secret a twice",
		strings.Repeat("---\n"+head+"metadata: {name: a}\n", maxManifestObjects+1): "there are over 500 objects",
		strings.Repeat("#", int(maxManifestSize)+1):                                "is larger than 8MiB",
	} {
		_, report := loadWithFiles(t, withAddons("a: {file: a.yaml}"), map[string]string{"a.yaml": text})
		require.ErrorContains(t, report.Err(), wanted)
		assert.NotContains(t, report.Err().Error(), "hunter2")
	}
}

func warningsOn(t *testing.T, text string) (warnings []string) {
	t.Helper()
	_, report := loadWithFiles(t, text, map[string]string{"wrapped.yaml": "dns: {replicas: 2}"})
	require.NoError(t, report.Err())
	for _, warning := range report.Warnings {
		warnings = append(warnings, warning.Key+": "+warning.Message)
	}
	return warnings
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(text)
}

func TestValuesInAnotherShapeGetAWarning(t *testing.T) {
	for text, wanted := range map[string]string{
		testdata(t, "wrapped-values.yaml"):                                                           "keelson:argocd.values.argo-cd: is a level that the argo-cd chart does not have",
		plainStack + "    values: {argocd: {a: b}, server: {}}":                                      "remove the argocd: level",
		plainStack + "    values: {valuesObject: {a: b}}":                                            "remove the valuesObject: level",
		plainStack + "    values: {server.replicas: 2}":                                              "is one key with dots in it",
		withAddons("dns: {" + repository + ", values: {global: {}, dns: {}}}"):                       "addons.dns.values.dns: looks like a level that wraps",
		withAddons("dns: {" + repository + ", valuesFile: wrapped.yaml}"):                            "addons.dns.valuesFile.dns: looks like a level that wraps",
		withAddons(`a: {manifest: "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {}}"}`): "holds a Secret that is not encrypted",
	} {
		warnings := warningsOn(t, text)
		require.Len(t, warnings, 1, text)
		assert.Contains(t, warnings[0], wanted)
	}
	assert.Empty(t, warningsOn(t, withAddons("dns: {"+repository+", values: {dns: {}, gateway: {}}}")), "some charts have a section of their own name")
}

func TestAClusterOnWhichArgoCDGetsNoPod(t *testing.T) {
	noPlugin, tainted := testdata(t, "no-cni.yaml"), testdata(t, "all-tainted.yaml")
	settings := func(text string) string {
		return strings.Replace(noPlugin, "flannel-backend: none, disable-network-policy: true, disable-kube-proxy: true", text, 1)
	}
	tolerating := func(toleration string) string {
		return tainted + "    values: {global: {tolerations: [" + toleration + "]}}\n"
	}
	const hasTaint = "no node can take one (server has the taint CriticalAddonsOnly=true:NoExecute)"
	for text, wanted := range map[string]string{
		noPlugin:                             "serverConfig.flannel-backend: is none and nothing in the file brings another network plugin",
		settings("disable-kube-proxy: true"): "nothing in the file replaces kube-proxy",
		settings("disable-scheduler: true"):  "is true on every server",
		settings("disable-cloud-controller: true, kubelet-arg: [cloud-provider=external]"): "has the taint node.cloudprovider.kubernetes.io/uninitialized",
		settings("") + "    values: {global: {nodeSelector: {tier: infra}}}":               "server lacks the label tier",
		tainted: hasTaint,
		tolerating("{key: CriticalAddonsOnly, operator: Exists, effect: NoSchedule}"):                                     hasTaint,
		tolerating("{key: CriticalAddonsOnly, value: other}"):                                                             hasTaint,
		tainted + "    values: {argo-cd: {global: {tolerations: [{operator: Exists}]}}}":                                  hasTaint,
		strings.Replace(tainted, "    server:", "    b: {role: agent, address: 10.0.0.2, offline: true}\n    server:", 1): "b is offline",

		noPlugin + "  keelson:addons: {cni: {" + repository + "}}":                                             "",
		noPlugin + "  keelson:host: {files: {/var/lib/rancher/k3s/server/manifests/cni.yaml: {content: a}}}":   "",
		noPlugin + "    values: {controller: {hostNetwork: true}}":                                             "",
		strings.Split(noPlugin, "  keelson:argocd")[0]:                                                         "",
		settings("") + "    values: {global: {nodeSelector: {node-role.kubernetes.io/control-plane: 'true'}}}": "",
		tolerating("{operator: Exists}"):                                                                       "",
		tolerating("{key: CriticalAddonsOnly, value: 'true'}"):                                                 "",
		tainted + "    values: {server: {tolerations: {secure: v1:abc}}}":                                      "",
		strings.Replace(tainted, "NoExecute", "PreferNoSchedule", 1):                                           "",
		strings.Replace(tainted, "    server:", "    b: {role: agent, address: 10.0.0.2}\n    server:", 1):     "",
	} {
		_, report := loadWithFiles(t, text, nil)
		require.NoError(t, report.Err(), "the cluster may have more than the file shows")
		if wanted == "" {
			assert.NoError(t, report.ForNewCluster().Err(), text)
		} else {
			assert.ErrorContains(t, report.ForNewCluster().Err(), wanted, text)
		}
	}
	assert.Contains(t, warningsOn(t, settings("flannel-backend: none"))[0], "set disable-network-policy: true")
}

func TestFaultyRootAppsAreRefused(t *testing.T) {
	for keys, wanted := range map[string]string{
		"path: a, namespace: A":                      "apps.b.namespace",
		"path: a, autoSync: false, selfHeal: true":   "apps.b.selfHeal: has no effect without autoSync",
		"path: a, exclude: x, helm: {values: {}}":    "either as a chart or as plain manifests",
		"path: a, helm: {valueFiles: [../../v.yml]}": "is not inside the repository",
		"path: a, manifest: " + configMap:            "has a manifest beside other keys",
		"manifestFile: missing.yaml":                 "apps.b.manifestFile",
	} {
		_, faults := faultsOf(t, plainStack+"      b: {"+keys+"}\n")
		require.Len(t, faults, 1, keys)
		assert.Contains(t, faults[0], wanted)
	}
}
