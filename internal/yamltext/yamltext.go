// Package yamltext writes YAML files for other programs.
package yamltext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"
)

// Marshal writes a value as block YAML, by its json tags. Every string is quoted, so that
// readers of YAML 1.1, such as K3s and cloud-init, never read a string as a number or a boolean.
func Marshal(value any) (string, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return "", fmt.Errorf("writing YAML: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(nextNode(decoder)); err != nil {
		return "", fmt.Errorf("writing YAML: %w", err)
	}
	return text.String(), nil
}

// nextNode reads one value of valid JSON. A YAML parser could not: it refuses some characters, and folds others.
func nextNode(decoder *json.Decoder) *yaml.Node {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for i := 0; decoder.More(); i++ {
			child := nextNode(decoder)
			if node.Kind == yaml.MappingNode && i%2 == 0 && isWord(child.Value) {
				child.Style = 0
			}
			node.Content = append(node.Content, child)
		}
		_, _ = decoder.Token() // The closing bracket.
		return node
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: token}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
	}
}

// isWord reports whether a key needs no quotes.
func isWord(key string) bool {
	const reservedWords = " y n yes no on off true false null "
	return key != "" && strings.Trim(key, "abcdefghijklmnopqrstuvwxyz_-") == "" && !strings.Contains(reservedWords, " "+key+" ")
}
