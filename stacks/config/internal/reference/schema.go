package main

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

// schema is a JSON Schema of draft 7, the newest that all common editors know.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Comment     string             `json:"$comment,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Type        string             `json:"type,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterns    map[string]*schema `json:"patternProperties,omitempty"`
	// Others is false or a schema.
	Others      any                `json:"additionalProperties,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

func ref(name string) *schema { return &schema{Ref: "#/definitions/" + name} }

type definitions map[string]*schema

func jsonSchema(root *shape) ([]byte, error) {
	defs := definitions{
		"encrypted": {
			Description: "A value from `pulumi config set --secret`.",
			Type:        "object", Required: []string{"secure"}, Properties: map[string]*schema{"secure": {Type: "string"}}, Others: false,
		},
		"text": {AnyOf: []*schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}, ref("encrypted")}},
	}
	// Other namespaces belong to Pulumi and its providers.
	settings := &schema{Type: "object", Properties: map[string]*schema{}, Patterns: map[string]*schema{"^(?:" + otherNamespace() + ")[^:]*:": {}}, Others: false}
	for _, k := range root.keys {
		settings.Properties[config.Namespace+":"+k.name] = defs.property(k, k.name == "nodes")
		if k.required {
			settings.Required = append(settings.Required, config.Namespace+":"+k.name)
		}
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(schema{
		Dialect: "http://json-schema.org/draft-07/schema#", Comment: generatedNotice, Title: "Keelson stack file",
		Type: "object", Properties: map[string]*schema{"config": settings}, Definitions: defs,
	})
	return text.Bytes(), err
}

// otherNamespace matches the start of any namespace but ours. Not every validator knows lookahead.
func otherNamespace() string {
	var departures []string
	for i, next := range config.Namespace + ":" {
		departures = append(departures, config.Namespace[:i]+"[^"+string(next)+"]")
	}
	return strings.Join(departures, "|")
}

// property requires no key of a section that is partial: a node's keys may be in its pool or in its member entry.
func (d definitions) property(k key, partial bool) *schema {
	s := d.value(k.shape, partial)
	if s.Ref != "" {
		s = &schema{AnyOf: []*schema{s}} // Draft 7 ignores whatever stands beside a $ref.
	}
	s.Description = k.meaning
	if k.fallback != "" {
		s.Description += " Default: " + k.fallback + "."
	}
	return s
}

func (d definitions) value(s *shape, partial bool) *schema {
	switch {
	case s.kind == anything:
		return &schema{}
	case s.kind == list:
		item := d.value(s.item, partial)
		return &schema{AnyOf: []*schema{{Type: "array", Items: item}, item}}
	case s.kind == named:
		return &schema{Type: "object", Others: d.value(s.item, partial)}
	case s.kind == section:
		d.define(s, partial)
		return ref(s.name)
	case s.jsonType == "" && s.choices == nil:
		return ref("text")
	case s.jsonType == "boolean" || s.choices != nil:
		return &schema{Type: s.jsonType, Enum: s.choices}
	default:
		return &schema{AnyOf: []*schema{{Type: s.jsonType, Pattern: s.pattern}, ref("encrypted")}}
	}
}

func (d definitions) define(s *shape, partial bool) {
	object := &schema{Type: "object", Properties: map[string]*schema{}, Others: false}
	for _, k := range s.keys {
		object.Properties[k.name] = d.property(k, partial)
		if k.required && !partial {
			object.Required = append(object.Required, k.name)
		}
	}
	d[s.name] = object
}
