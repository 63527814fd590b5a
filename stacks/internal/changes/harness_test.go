package changes

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

const base = `
ssh: {user: admin}
k3s: {version: v1.36.5+k3s1}
nodes:
  server: {role: server, count: 3, address: 192.168.50.11}
  worker: {role: agent, count: 2, address: 192.168.50.21}
argocd:
  repo: https://git.example.com/infra.git
  apps: {root: {path: bootstrap}}
`

// stack is a stack file as the program gets it.
type stack struct {
	cfg    *config.Config
	record *Record
}

// encrypted matches a Pulumi secret. In these tests its ciphertext is its value.
var encrypted = regexp.MustCompile(`\bsecure: (.*)`)

// load merges edits into the base file. In an edit, null removes a key.
func load(t *testing.T, edits ...string) stack {
	t.Helper()
	source, fileValues := sourceOf(t, t.TempDir(), edits...)
	return loadSource(t, source, fileValues)
}

func loadSource(t *testing.T, source config.Source, fileValues map[string]string) stack {
	t.Helper()
	cfg, report := config.Load(source)
	require.NoError(t, report.Err())
	return stack{cfg, NewRecord(cfg, source, fileValues)}
}

// sourceOf returns what the engine passes, with the secrets decrypted, and what the file has.
func sourceOf(t *testing.T, dir string, edits ...string) (config.Source, map[string]string) {
	t.Helper()
	tree := map[string]any{}
	for _, text := range append([]string{base}, edits...) {
		var edit map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(text), &edit), text)
		merge(tree, edit)
	}
	sections := map[string]any{}
	for name, section := range tree {
		sections[keyPrefix+name] = section
	}
	text, err := yaml.Marshal(map[string]any{"config": sections})
	require.NoError(t, err)
	read := func(text []byte) config.Source {
		name := filepath.Join(dir, "Pulumi.test.yaml")
		require.NoError(t, os.WriteFile(name, text, 0o600))
		source, report := config.ReadSource(name)
		require.NoError(t, report.Err())
		return source
	}
	source, file := read(encrypted.ReplaceAll(text, []byte("$1"))), read(text)
	source.File, source.Getenv = nil, nil
	for key, value := range source.Values {
		if file.Values[key] != value {
			source.SecretKeys = append(source.SecretKeys, key)
		}
	}
	return source, file.Values
}

func merge(into, edit map[string]any) {
	for key, value := range edit {
		section, isSection := value.(map[string]any)
		existing, exists := into[key].(map[string]any)
		switch {
		case value == nil:
			delete(into, key)
		case isSection && exists && section["secure"] == nil:
			merge(existing, section)
		default:
			into[key] = value
		}
	}
}

// exported returns the outputs that an update with the stack leaves.
func (s stack) exported() outputs.Outputs {
	out := outputs.Outputs{
		SchemaVersion: 1, K3sVersion: string(s.cfg.K3s.Version), AppliedSettings: s.record.Encode(),
		Nodes: map[string]outputs.Node{}, Addons: map[string]outputs.Addon{}, Record: outputs.Record{Protect: s.cfg.Protect},
	}
	for _, node := range s.cfg.Machines() {
		raw := map[string]string{}
		for name, disk := range node.DataDisks {
			if disk.Raw {
				raw[name] = disk.Device
			}
		}
		out.Nodes[node.Name] = outputs.Node{Role: string(node.Role), Provider: string(node.Provider), Generation: node.Generation, RawDisks: &raw}
	}
	for name, addon := range s.cfg.Addons {
		out.Addons[name] = outputs.Addon{ManagedByGit: addon.ManagedByGit}
	}
	if section := s.cfg.ArgoCD; section != nil {
		out.ArgoCD = &outputs.ArgoCD{ManagedByGit: section.ManagedByGit, Apps: slices.Sorted(maps.Keys(section.Apps))}
	}
	return out
}

func (s stack) to(next stack) Update { return NewUpdate(next.cfg, next.record, s.exported()) }

// linesOf returns the lines of the summary below its heading.
func linesOf(u Update) []string {
	_, lines, found := strings.Cut(u.Summary(), "\n  ")
	if !found {
		return nil
	}
	return strings.Split(lines, "\n  ")
}
