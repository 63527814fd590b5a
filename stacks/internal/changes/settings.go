package changes

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

const keyPrefix = config.Namespace + ":"

// setting is a section, a list or a single value, as it is written: no default is filled in.
type setting struct {
	// Keys is set for a section.
	Keys map[string]*setting `json:"k,omitempty"`
	// Values holds a list's items or the single value, unless they are hidden.
	Values []string `json:"v,omitempty"`
	IsList bool     `json:"l,omitempty"`
	// Hash stands in for hidden values.
	Hash string `json:"h,omitempty"`
	// HidesKeys marks a section whose keys may be secret too.
	HidesKeys bool `json:"x,omitempty"`
}

func (s *setting) isSection() bool { return s != nil && len(s.Keys) > 0 }

func (s *setting) isHidden() bool { return s != nil && (s.Hash != "" || s.HidesKeys) }

// child returns nil for a key that is not set.
func (s *setting) child(key string) *setting {
	if s == nil {
		return nil
	}
	return s.Keys[key]
}

// equal ignores what is hidden, so that encrypting a value is no change.
func (s *setting) equal(other *setting) bool {
	if s == nil || other == nil {
		return s == other
	}
	if !s.isSection() && !other.isSection() {
		return s.valueHash() == other.valueHash()
	}
	for key, child := range s.Keys {
		if !child.equal(other.Keys[key]) {
			return false
		}
	}
	return len(s.Keys) == len(other.Keys)
}

func (s *setting) valueHash() string {
	if s.Hash != "" {
		return s.Hash
	}
	return hash(append([]string{}, s.Values...))
}

// input is one value of the config, with what decides whether it may be shown.
type input struct {
	path  []string
	value any
	// schema is its type in config.Config. Below a pass-through value, that stays the empty interface.
	schema reflect.Type
	// mayBeEncrypted says that its top-level key holds a Pulumi secret. The engine does not say where.
	mayBeEncrypted bool
	// inFile is what the stack file has at the same path. For a Pulumi secret that is a placeholder.
	inFile any
}

// treeReader turns values into settings.
type treeReader struct {
	// secrets are the values that are credentials by their type, or may be encrypted.
	secrets []string
	shown   []*setting
}

func readSettings(source config.Source, fileValues map[string]string) *setting {
	var reader treeReader
	root := &setting{Keys: map[string]*setting{}}
	for key, text := range source.Values {
		name, isOurs := strings.CutPrefix(key, keyPrefix)
		if !isOurs || text == "" {
			continue
		}
		root.add(name, reader.read(input{
			path:           []string{name},
			value:          parseValue(text),
			schema:         schemaOf(reflect.TypeFor[config.Config](), name),
			mayBeEncrypted: slices.Contains(source.SecretKeys, key),
			inFile:         parseValue(fileValues[key]),
		}))
	}
	reader.hideCopiesOfSecrets()
	return root
}

func (s *setting) add(key string, child *setting) {
	if child != nil {
		s.Keys[key] = child
	}
}

// parseValue reads a top-level value, which Pulumi passes as JSON if it is a section or a list.
func parseValue(text string) any {
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return text
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return text
	}
	return value
}

// schemaOf returns the type of a section's key. An unknown key counts as a secret.
func schemaOf(section reflect.Type, key string) reflect.Type {
	switch section.Kind() {
	case reflect.Interface:
		return section
	case reflect.Map:
		return withoutPointer(section.Elem())
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(section) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == key {
				return withoutPointer(field.Type)
			}
		}
	}
	return reflect.TypeFor[config.Secret]()
}

func withoutPointer(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// read returns nil for a null, which means that the key is not set.
func (r *treeReader) read(in input) *setting {
	switch value := in.value.(type) {
	case nil:
		return nil
	case map[string]any:
		return r.readSection(in, value)
	case []any:
		return r.readValues(in, value, true)
	default:
		// The stack file takes one value for a list of one.
		return r.readValues(in, []any{value}, in.schema.Kind() == reflect.Slice)
	}
}

func (r *treeReader) readSection(in input, values map[string]any) *setting {
	inFile, isInFile := in.inFile.(map[string]any)
	section := &setting{Keys: map[string]*setting{}}
	for key, value := range values {
		_, hasKey := inFile[key]
		// The keys of a struct are the schema's, and so never secret.
		if in.mayBeEncrypted && (!isInFile || !hasKey) && in.schema.Kind() != reflect.Struct {
			section.HidesKeys = true
		}
		section.add(key, r.read(input{
			path:           append(slices.Clone(in.path), key),
			value:          value,
			schema:         schemaOf(in.schema, key),
			mayBeEncrypted: in.mayBeEncrypted,
			inFile:         inFile[key],
		}))
	}
	if !section.isSection() {
		return &setting{Values: []string{emptySection}}
	}
	return section
}

const emptySection = "{}"

// readValues hides a whole list if one of its items must be hidden.
func (r *treeReader) readValues(in input, items []any, isList bool) *setting {
	texts := []string{}
	for _, item := range items {
		texts = append(texts, textOf(item))
	}
	isSecret := in.isEncrypted() || in.itemSchema() == reflect.TypeFor[config.Secret]()
	if isSecret {
		r.secrets = append(r.secrets, texts...)
	}
	if isSecret || slices.ContainsFunc(items, in.mayBeCredential) {
		return &setting{Hash: hash(texts)}
	}
	shown := &setting{Values: texts, IsList: isList}
	r.shown = append(r.shown, shown)
	return shown
}

func textOf(item any) string {
	switch item.(type) {
	case map[string]any, []any:
		text, _ := json.Marshal(item) // It has come from JSON.
		return string(text)
	}
	return fmt.Sprint(item)
}
