package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func withSecret(entries string) string {
	return plainStack + "    secrets: {db: {namespace: default, " + entries + "}}\n"
}

func TestBytesThatPulumiWouldChangeAreRefused(t *testing.T) {
	// The first is what a program gets of `pulumi config set --secret <FILE`.
	for _, binary := range []string{`"a\ufffdb"`, "!!binary YcP/gA=="} {
		for key, text := range map[string]string{
			"argocd.secrets.db.data.key":       withSecret("data: {key: " + binary + "}"),
			"argocd.values.a[0]":               plainStack + "    values: {a: [" + binary + "]}",
			"argocd.repositories.git.password": plainStack + "    repositories: {git: {password: " + binary + "}}",
		} {
			_, faults := faultsOf(t, text)
			require.Len(t, faults, 1, text)
			assert.Contains(t, faults[0], key+": holds bytes that are not UTF-8 text")
		}
	}
}

func TestBinaryDataIsDecoded(t *testing.T) {
	cfg := configOf(t, withSecret(`data: {text: "é\0\n"}, binaryData: {wrapped: "YcP/\ngA==\n", sealed: {secure: v1:abc}}`))
	assert.Equal(t, map[string]Secret{"text": "é\x00\n", "wrapped": "a\xc3\xff\x80", "sealed": ""}, cfg.ArgoCD.Secrets["db"].Data)
	assert.Len(t, configOf(t, withSecret("binaryData: {a: AA==}")).ArgoCD.Secrets["db"].Data, 1)

	for entries, wanted := range map[string]string{
		"binaryData: {a: hunter2}":            "binaryData.a: is not base64",
		`binaryData: {a: ""}`:                 "binaryData.a: is empty",
		"binaryData: {a/b: AA==}":             "cannot be a secret's key",
		"binaryData: {a: AA==}, data: {a: b}": `has the key "a", and so has data`,
	} {
		_, faults := faultsOf(t, withSecret(entries))
		require.Len(t, faults, 1, entries)
		assert.Contains(t, faults[0], wanted)
		assert.NotContains(t, faults[0], "hunter2")
	}
}

// loadWithValuesFile keeps the stack file in a folder below the project's, as stackConfigDir allows.
func loadWithValuesFile(t *testing.T, keys, content string) (*Config, Report) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "stacks"), 0o700))
	for name, text := range map[string]string{
		"Pulumi.yaml": "{name: keelson, runtime: go}", "values.yaml": content, "stacks/Pulumi.test.yaml": plainStack + keys,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return LoadFile(filepath.Join(dir, "stacks", "Pulumi.test.yaml"))
}

const namesValuesFile = "    valuesFile: values.yaml\n"

func TestValuesFileIsReadAsHelmReadsIt(t *testing.T) {
	cfg, report := loadWithValuesFile(t, namesValuesFile+"    values: {server: {replicas: 2, args: []}}", "\ufeff"+`---
base: &base {enabled: yes, quoted: "no", since: 2024-01-02}
server: {<<: *base, replicas: 1, args: [a], 80: off, gone: null}
`)
	require.NoError(t, report.Err())
	assert.Equal(t, map[string]any{
		"enabled": true, "quoted": "no", "since": "2024-01-02", "replicas": int64(2), "args": []any{}, "80": false, "gone": nil,
	}, cfg.ArgoCD.Values["server"])
	require.Len(t, report.Warnings, 1)
	assert.Contains(t, report.Warnings[0].String(), "argocd.valuesFile.server.gone: is null")

	cfg, report = loadWithValuesFile(t, namesValuesFile, "# nothing yet\n")
	require.NoError(t, report.Err())
	assert.Empty(t, cfg.ArgoCD.Values)
}

func TestFaultyValuesFileIsRefused(t *testing.T) {
	for content, wanted := range map[string]string{
		"a: b\nc: hunter2: d":        "is not a valid file of Helm values: line 2: mapping values are not allowed in this context",
		"hunter2":                    "line 1: cannot unmarshal !!str *** into map",
		"a: hunter2\na: b":           `line 2: mapping key "a" already defined at line 1`,
		"a: {{ hunter2 }}":           "invalid map key: ***",
		"a: *hunter2":                "unknown anchor *** referenced",
		"a: !!int |\n  a\n  hunter2": "cannot decode !!str *** as a !!int",
		"a:\n\tb: c":                 "line 2: found character that cannot start any token; the usual causes are a tab",
		"a: .inf":                    "unsupported value: +Inf",
		"a: !!binary /w==":           "line 1: Helm takes no binary value",
		"a: b\n---\nc: d":            "a second YAML document",
		"a: &a [*a]":                 "nested over 64 deep",
		strings.Repeat("#", int(MaxValuesFileSize+1)): "is larger than 1MiB",
	} {
		_, report := loadWithValuesFile(t, namesValuesFile, content)
		require.ErrorContains(t, report.Err(), wanted)
		assert.Contains(t, report.Err().Error(), `:22: keelson:argocd.valuesFile: "values.yaml" `)
		assert.NotContains(t, report.Err().Error(), "hunter2")
	}
	for _, name := range []string{"missing.yaml", "stacks", "/dev/zero"} {
		_, report := loadWithValuesFile(t, "    valuesFile: "+name, "")
		assert.ErrorContains(t, report.Err(), "is not a file (looked for /")
	}
}

func TestASecretWithoutItsValueIsRefused(t *testing.T) {
	for wanted, entries := range map[string]string{"argocd.secrets.db.data: is missing": "type: Opaque", "argocd.secrets.db.data.token: is empty": `data: {token: ""}`} {
		_, faults := faultsOf(t, withSecret(entries))
		require.Len(t, faults, 1)
		assert.Contains(t, faults[0], wanted)
	}
}
