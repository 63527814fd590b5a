package decode

import (
	"fmt"
	"iter"
	"strings"

	"gopkg.in/yaml.v3"
)

// position says where a key is in the stack file, and how it is typed there.
type position struct {
	line int
	// typedKey is the key as typed, where YAML read it as something else.
	typedKey string
	// typed is the value as typed, where it is a scalar without quotes.
	typed string
	// encrypted is set for a Pulumi secret.
	encrypted bool
}

// configNode returns the value of a stack file's "config:".
func configNode(top *yaml.Node) *yaml.Node {
	for key, value := range entries(top) {
		if key.Value == "config" {
			return value
		}
	}
	return &yaml.Node{}
}

// sectionAsRead strips the namespace from a key under "config:". Pulumi takes keelson:KEY, the older keelson:config:KEY, and a bare KEY.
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

// indexPositions maps the paths of the values under "config:" to their positions.
func indexPositions(config *yaml.Node) map[Path]position {
	positions := map[Path]position{}
	for key, value := range entries(config) {
		if name := sectionAsRead(key); !strings.Contains(name, ":") {
			indexValue(positions, Path(name), position{line: key.Line}, value)
		}
	}
	return positions
}

func indexValue(positions map[Path]position, at Path, here position, node *yaml.Node) {
	if _, ok := positions[at]; ok {
		return // A key of the mapping itself overrides one that is merged in.
	}
	node = resolve(node)
	if node.Kind == yaml.ScalarNode && node.Style == 0 {
		here.typed = node.Value
	}
	here.encrypted = node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[0].Value == "secure"
	positions[at] = here

	if node.Kind == yaml.SequenceNode {
		for i, item := range node.Content {
			indexValue(positions, at.Index(i), position{line: item.Line}, item)
		}
	}
	for key, value := range entries(node) {
		child, name := position{line: key.Line}, keyAsRead(key)
		if name != key.Value {
			child.typedKey = key.Value
		}
		indexValue(positions, at.Key(name), child, value)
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
