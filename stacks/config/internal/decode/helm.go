package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// This file reads YAML as Helm and kubectl do: as YAML 1.1, converted to JSON. Its errors quote no value.

// ParseHelmValues reads a file of Helm values.
func ParseHelmValues(content []byte) (map[string]any, error) {
	var document yaml.Node
	parser := yaml.NewDecoder(bytes.NewReader(content))
	err := parser.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, syntaxError(err)
	}
	if line, found := laterDocument(parser); found {
		return nil, ErrorAt(line, "a second YAML document starts; make the file one document")
	}
	if err := checkLimits(&document, stackFileLimits); err != nil {
		return nil, err
	}
	return decodeAsHelm(&document)
}

// Document is one document of a manifest.
type Document struct {
	Line int
	// Fields is nil if the document is not a mapping.
	Fields map[string]any
}

// ParseManifest returns the documents of a manifest, without the empty ones.
func ParseManifest(content []byte) ([]Document, error) {
	// The limits apply to all documents together.
	all := &yaml.Node{Kind: yaml.SequenceNode}
	parser := yaml.NewDecoder(bytes.NewReader(content))
	for {
		var document yaml.Node
		err := parser.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, syntaxError(err)
		}
		all.Content = append(all.Content, document.Content...)
	}
	if err := checkLimits(all, manifestLimits); err != nil {
		return nil, err
	}

	var documents []Document
	for _, node := range all.Content {
		if node.ShortTag() == "!!null" {
			continue
		}
		document := Document{Line: node.Line}
		if node.Kind == yaml.MappingNode {
			fields, err := decodeAsHelm(node)
			if err != nil {
				return nil, err
			}
			document.Fields = fields
		}
		documents = append(documents, document)
	}
	return documents, nil
}

func decodeAsHelm(node *yaml.Node) (map[string]any, error) {
	if err := retagAsHelm(node, false); err != nil {
		return nil, err
	}
	var fields map[string]any
	if err := node.Decode(&fields); err != nil {
		return nil, masked(err)
	}
	// JSON has no infinity, and only text for keys.
	if _, err := json.Marshal(fields); err != nil {
		return nil, err
	}
	return fields, nil
}

var (
	trueToHelm  = regexp.MustCompile(`^(y|Y|yes|Yes|YES|on|On|ON)$`)
	falseToHelm = regexp.MustCompile(`^(n|N|no|No|NO|off|Off|OFF)$`)
)

// retagAsHelm gives each scalar the type that Helm would: yes and no are booleans, and dates and keys are text.
func retagAsHelm(node *yaml.Node, isKey bool) error {
	isPlain := node.Kind == yaml.ScalarNode && node.Style == 0
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.ScalarNode && tag == "!!binary":
		var text string
		if node.Decode(&text) != nil || !utf8.ValidString(text) {
			return &lineError{node.Line, "Helm takes no binary value; write it as text"}
		}
	case isPlain && (tag == "!!timestamp" || isKey && tag != "!!merge"):
		node.Tag = "!!str"
	case isPlain && trueToHelm.MatchString(node.Value):
		node.Tag, node.Value = "!!bool", "true"
	case isPlain && falseToHelm.MatchString(node.Value):
		node.Tag, node.Value = "!!bool", "false"
	}
	for i, child := range node.Content {
		if err := retagAsHelm(child, node.Kind == yaml.MappingNode && i%2 == 0); err != nil {
			return err
		}
	}
	return nil
}
