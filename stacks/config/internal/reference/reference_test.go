package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/stacks/config"
)

const (
	configDir = "../.."
	checkout  = configDir + "/../.."
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate(configDir)
	require.NoError(t, err)
	for name, wanted := range files {
		found, err := os.ReadFile(name)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(wanted, found), "docs/%s is stale; run `go generate ./stacks/config`", filepath.Base(name))
	}
}

func describe(t *testing.T) *shape {
	t.Helper()
	root, err := describeConfig(configDir)
	require.NoError(t, err)
	return root
}

func validate(t *testing.T, stackFile string) error {
	t.Helper()
	text, err := jsonSchema(describe(t))
	require.NoError(t, err)
	compiled, err := jsonschema.CompileString("stack.schema.json", string(text))
	require.NoError(t, err)
	var document any
	require.NoError(t, yaml.Unmarshal([]byte(stackFile), &document))
	encoded, err := json.Marshal(document)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &document))
	return compiled.Validate(document)
}

func TestSchemaTakesEveryStackFileOfTheProject(t *testing.T) {
	for _, pattern := range []string{"Pulumi.*.yaml", "examples/*.yaml"} {
		files, err := filepath.Glob(filepath.Join(checkout, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, name := range files {
			text, err := os.ReadFile(name)
			require.NoError(t, err)
			assert.NoError(t, validate(t, string(text)), name)
		}
	}
}

func TestSchemaMarksSlips(t *testing.T) {
	const valid = `
config:
  pulumi:tags: {team: platform}
  keelson-libvirt:other: 1
  keelson:k3s: {version: v1.36.5+k3s1, tlsSans: api.example.com, serverConfig: {anything: [1]}}
  keelson:ssh: {privateKey: {secure: abc}}
  keelson:nodes:
    a: {role: server, count: 3, memory: 2GiB, address: 10.0.0.2, members: {a-2: {dataDisks: {d: {size: 1TiB}}}}}
`
	require.NoError(t, validate(t, valid))
	for _, slip := range [][2]string{
		{"memory", "memroy"}, {"2GiB", "2GB"}, {"role: server", "role: sever"}, {"count: 3", "count: three"}, {"10.0.0.2", "10.0.0.2/24"},
		{"version: v1.36.5+k3s1, ", ""}, {"keelson:ssh", "keelson:shh"}, {"secure", "secret"}, {"size:", "sise:"},
	} {
		assert.Error(t, validate(t, strings.Replace(valid, slip[0], slip[1], 1)), "%q", slip)
	}
}

func TestReferenceSaysWhatTheCommentsSay(t *testing.T) {
	text := string(markdown(describe(t)))
	assert.Contains(t, text, "| `memory` | size | 2GiB | The machine's memory. |")
	assert.Contains(t, text, "| `role` | `server`, `agent`, `none` | required |")
	for _, match := range regexp.MustCompile(`\]\(#(\w+)\)`).FindAllStringSubmatch(text, -1) {
		assert.Regexp(t, "(?mi)^#+ `"+strings.Join(strings.Split(match[1], ""), `\W*`)+"\\W*$", text, "a link leads nowhere")
	}
}

func TestIntroductionsExampleMakesTheNodesItNames(t *testing.T) {
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(intro)[1]
	require.NoError(t, validate(t, example))
	file := filepath.Join(t.TempDir(), "Pulumi.example.yaml")
	require.NoError(t, os.WriteFile(file, []byte(example), 0o600))
	cfg, report := config.LoadFile(file)
	require.NoError(t, report.Err())
	addresses := map[string]string{}
	for _, node := range cfg.Nodes {
		addresses[node.Name] = node.Address.IP.String()
	}
	assert.Equal(t, map[string]string{"server": "192.168.50.11", "worker-1": "192.168.50.21", "worker-3": "192.168.50.23"}, addresses)
}
