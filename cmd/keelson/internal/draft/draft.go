// Package draft holds a stack file that is not written yet: its keys in order, with comments and secrets.
package draft

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// File is a stack file. Its zero value is empty.
type File struct {
	// Comment is written at the top of the file.
	Comment string
	root    section
}

// section is a YAML mapping that keeps the order in which its keys were first set.
type section struct {
	keys   []string
	values map[string]any
}

// Set puts a value at a path of keys, without the namespace. The value is a scalar, a config.Secret, a slice of those,
// or a map[string]any of any of them.
func (f *File) Set(value any, path ...string) {
	if values, isMap := value.(map[string]any); isMap && len(values) > 0 {
		for _, key := range sorted.Keys(values) {
			f.Set(values[key], append(slices.Clip(path), key)...)
		}
		return
	}
	parent := &f.root
	for _, key := range path[:len(path)-1] {
		child, exists := parent.values[key].(*section)
		if !exists {
			child = &section{}
			parent.put(key, child)
		}
		parent = child
	}
	parent.put(path[len(path)-1], value)
}

func (s *section) put(key string, value any) {
	if s.values == nil {
		s.values = map[string]any{}
	}
	if _, exists := s.values[key]; !exists {
		s.keys = append(s.keys, key)
	}
	s.values[key] = value
}

// secret is a value for Pulumi to encrypt. Its key is in the form of `pulumi config set --path`.
type secret struct {
	key   string
	value config.Secret
}

// renderer turns values into YAML. It puts its placeholder in place of each secret, and collects the secrets.
type renderer struct {
	placeholder any
	secrets     []secret
}

func (r *renderer) node(path resource.PropertyPath, value any) *yaml.Node {
	node := &yaml.Node{}
	switch value := value.(type) {
	case *section:
		node.Kind = yaml.MappingNode
		for _, key := range value.keys {
			name := key
			if len(path) == 0 {
				name = config.Namespace + ":" + key
			}
			node.Content = append(node.Content, r.node(nil, name), r.node(append(slices.Clip(path), key), value.values[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for i, item := range value {
			node.Content = append(node.Content, r.node(append(slices.Clip(path), i), item))
		}
	case config.Secret:
		r.secrets = append(r.secrets, secret{config.Namespace + ":" + path.String(), value})
		return r.node(path, r.placeholder)
	default:
		_ = node.Encode(value) // It fails only for types such as functions and channels.
	}
	return node
}

func (f *File) render(placeholder any) (text string, secrets []secret) {
	r := renderer{placeholder: placeholder}
	head := &yaml.Node{Kind: yaml.ScalarNode, Value: "config", HeadComment: f.Comment}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	_ = encoder.Encode(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{head, r.node(nil, &f.root)}}) // Writing to a Builder cannot fail.
	return out.String(), r.secrets
}

// Text returns the file as it looks once it is written, with a made-up ciphertext for each secret.
func (f *File) Text() string {
	text, _ := f.render(map[string]string{"secure": "encrypted"})
	return text
}

// Check returns what `keelson check` will report once the file is written, without file names and line numbers.
func (f *File) Check(stack string) (config.Report, error) {
	dir, err := os.MkdirTemp("", "keelson-")
	if err != nil {
		return config.Report{}, err
	}
	defer os.RemoveAll(dir)
	name := filepath.Join(dir, "Pulumi."+stack+".yaml")
	if err := os.WriteFile(name, []byte(f.Text()), 0o600); err != nil {
		return config.Report{}, fmt.Errorf("checking the new file: %w", err)
	}
	_, report := config.LoadFile(name)
	report = report.ForNewCluster()
	for _, findings := range [][]config.Finding{report.Faults, report.Warnings} {
		for i := range findings {
			findings[i].File, findings[i].Line = "", 0
		}
	}
	return report, nil
}
