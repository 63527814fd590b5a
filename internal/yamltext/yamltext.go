// Package yamltext writes YAML files for other programs.
package yamltext

import (
	"encoding/json"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"
)

// Marshal writes a value as block YAML, by its json tags. Every string is quoted, so that
// readers of YAML 1.1, such as K3s and cloud-init, take no text for a number or a truth value.
func Marshal(value any) (string, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return "", fmt.Errorf("writing YAML: %w", err)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(encoded, &document); err != nil {
		return "", fmt.Errorf("writing YAML: %w", err)
	}
	restyle(&document)

	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return "", fmt.Errorf("writing YAML: %w", err)
	}
	return text.String(), nil
}

// restyle turns JSON's braces into indentation, and drops the quotes of keys that are plainly words.
func restyle(node *yaml.Node) {
	node.Style &^= yaml.FlowStyle
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && isWord(child.Value) {
			child.Style = 0
		}
		restyle(child)
	}
}

func isWord(key string) bool {
	const truthValues = " y n yes no on off true false null "
	return strings.Trim(key, "abcdefghijklmnopqrstuvwxyz_-") == "" && !strings.Contains(truthValues, " "+key+" ")
}
