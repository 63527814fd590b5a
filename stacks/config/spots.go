package config

import (
	"fmt"
	"iter"
	"strings"

	"gopkg.in/yaml.v3"
)

// spot is where and how a key stands in the stack file.
type spot struct {
	line int
	// typedKey is the key as typed, where YAML read it as something else.
	typedKey string
	// typed is the value as typed, where it is a scalar without quotes.
	typed string
	// encrypted is set for a Pulumi secret.
	encrypted bool
}

// configNode returns what stands under a stack file's "config:".
func configNode(top *yaml.Node) *yaml.Node {
	for key, value := range entries(top) {
		if key.Value == "config" {
			return value
		}
	}
	return &yaml.Node{}
}

// sectionAsRead takes the namespace off a key under "config:". Pulumi also reads it in an old form, and without one.
func sectionAsRead(key *yaml.Node) string {
	return strings.TrimPrefix(strings.TrimPrefix(key.Value, Namespace+":config:"), Namespace+":")
}

// keyAsRead returns any deeper key as a program gets it: 0214 is 140.
func keyAsRead(key *yaml.Node) string {
	var read any
	if key.ShortTag() != "!!str" && key.Decode(&read) == nil {
		return fmt.Sprint(read)
	}
	return key.Value
}

// indexSpots maps the paths of the values under "config:" to their spots.
func indexSpots(config *yaml.Node) map[path]spot {
	spots := map[path]spot{}
	for key, value := range entries(config) {
		if name := sectionAsRead(key); !strings.Contains(name, ":") {
			indexValue(spots, path(name), spot{line: key.Line}, value)
		}
	}
	return spots
}

func indexValue(spots map[path]spot, at path, here spot, node *yaml.Node) {
	if _, ok := spots[at]; ok {
		return // A key of the mapping itself beats one that is merged in.
	}
	node = resolve(node)
	if node.Kind == yaml.ScalarNode && node.Style == 0 {
		here.typed = node.Value
	}
	here.encrypted = node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[0].Value == "secure"
	spots[at] = here

	if node.Kind == yaml.SequenceNode {
		for i, item := range node.Content {
			indexValue(spots, at.index(i), spot{line: item.Line}, item)
		}
	}
	for key, value := range entries(node) {
		child, name := spot{line: key.Line}, keyAsRead(key)
		if name != key.Value {
			child.typedKey = key.Value
		}
		indexValue(spots, at.key(name), child, value)
	}
}

// entries yields a mapping's own keys, then those merged in with `<<`.
func entries(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for queue := []*yaml.Node{node}; len(queue) > 0; queue = queue[1:] {
			mapping := resolve(queue[0])
			if mapping.Kind != yaml.MappingNode {
				continue
			}
			for i := 0; i+1 < len(mapping.Content); i += 2 {
				key, value := resolve(mapping.Content[i]), mapping.Content[i+1]
				switch {
				case key.ShortTag() != "!!merge":
					if !yield(key, value) {
						return
					}
				case value.Kind == yaml.SequenceNode:
					queue = append(queue, value.Content...)
				default:
					queue = append(queue, value)
				}
			}
		}
	}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
