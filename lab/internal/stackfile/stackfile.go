// Package stackfile edits a copy of a stack file.
package stackfile

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/stacks/config"
)

// File is the Keelson settings of a valid stack file, with anchors resolved. It is untyped, as it must
// pass on exactly the keys that the user wrote, and none of the defaults.
type File struct {
	settings map[string]any
}

// Read loads a stack file.
func Read(name string) (*File, error) {
	content, err := config.ReadFile(name)
	if err != nil {
		return nil, err
	}
	var document struct{ Config map[string]any }
	if err := yaml.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &document); err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	file := &File{settings: map[string]any{}}
	for key, value := range document.Config {
		key = strings.TrimPrefix(strings.TrimPrefix(key, config.Namespace+":config:"), config.Namespace+":")
		// `pulumi config set` without --path stores a section as JSON text.
		if text, ok := value.(string); ok && strings.HasPrefix(text, "{") {
			_ = yaml.Unmarshal([]byte(text), &value)
		}
		if !strings.Contains(key, ":") {
			file.settings[key] = value
		}
	}
	file.Replace(func(_ string, value any) any { return value })
	return file, nil
}

// Replace replaces each scalar and each encrypted value with the function's result.
func (f *File) Replace(replace func(key string, value any) any) {
	var walk func(key string, value any) any
	walk = func(key string, value any) any {
		section := map[string]any{}
		switch value := value.(type) {
		case map[any]any:
			for name, item := range value {
				section[fmt.Sprint(name)] = item
			}
		case map[string]any:
			section = value
		case []any:
			for i, item := range value {
				value[i] = walk(key, item)
			}
			return value
		default:
			return replace(key, value)
		}
		if IsEncrypted(section) {
			return replace(key, section)
		}
		for name, item := range section {
			section[name] = walk(name, item)
		}
		return section
	}
	walk("", f.settings)
}

// IsEncrypted reports whether a value is a Pulumi secret.
func IsEncrypted(value any) bool {
	section, _ := value.(map[string]any)
	return len(section) == 1 && section["secure"] != nil
}

// locate returns the section that holds a key, and creates missing sections. The path is as for `pulumi config set --path`.
func (f *File) locate(path string) (section map[string]any, key string) {
	steps, err := resource.ParsePropertyPath(strings.TrimPrefix(path, config.Namespace+":"))
	if err != nil {
		panic(err) // Paths come from this module's code, or from package config.
	}
	section = f.settings
	for _, step := range steps[:len(steps)-1] {
		child, ok := section[fmt.Sprint(step)].(map[string]any)
		if !ok {
			child = map[string]any{}
			section[fmt.Sprint(step)] = child
		}
		section = child
	}
	return section, fmt.Sprint(steps[len(steps)-1])
}

// Get returns the value at a path, or nil.
func (f *File) Get(path string) any {
	section, key := f.locate(path)
	return section[key]
}

// Set puts a value at a path. Nil removes the key.
func (f *File) Set(path string, value any) {
	section, key := f.locate(path)
	if section[key] = value; value == nil {
		delete(section, key)
	}
}

// Text returns a stack file with these settings. The salt is empty for one without secrets.
func (f *File) Text(salt string) (string, error) {
	document := struct {
		Salt   string         `yaml:"encryptionsalt,omitempty"`
		Config map[string]any `yaml:"config"`
	}{salt, map[string]any{}}
	for key, value := range f.settings {
		document.Config[config.Namespace+":"+key] = value
	}
	text, err := yaml.Marshal(document)
	return string(text), err
}
