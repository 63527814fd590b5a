package decode

import (
	"errors"
	"fmt"

	"gopkg.in/yaml.v3"
)

// This file bounds the work that a file can cause. A small file can expand greatly, by aliases or by sections given as JSON text.

const mebibyte = 1 << 20

const (
	// MaxFileBytes bounds a stack file, and its text once its aliases are expanded.
	MaxFileBytes = 4 * mebibyte
	// MaxManifestBytes is the same for all documents of a manifest together.
	MaxManifestBytes = 8 * mebibyte
	// MaxValues bounds the number of values in a file.
	MaxValues = 500_000
	// MaxEntries bounds the keys of one section.
	MaxEntries = 2000
	// maxEqualKeyPairs bounds the errors of the YAML parser, which writes one for each pair of equal keys.
	maxEqualKeyPairs = 100
)

type limits struct {
	// pathBytes bounds the key paths of all values together, as each value is checked under its whole path.
	bytes, pathBytes, depth int
}

var (
	stackFileLimits = limits{bytes: MaxFileBytes, pathBytes: 32 * mebibyte, depth: 64}
	// manifestLimits leave room for the schemas of custom resource definitions, which are long and deep.
	manifestLimits = limits{bytes: MaxManifestBytes, pathBytes: 128 * mebibyte, depth: 128}
)

// extent adds up the size of a tree of values.
type extent struct {
	values, bytes, pathBytes int
	limits                   limits
}

// Measure returns the number of values in a part of a tree from ReadValues, and the bytes of their text and key paths.
func Measure(tree map[string]any) (values, bytes int) {
	total := extent{limits: stackFileLimits}
	_ = total.addTree(tree, 0, 0) // ReadValues has checked the whole tree.
	return total.values, total.bytes + total.pathBytes
}

// add counts one value, and reports the first limit that is exceeded.
func (e *extent) add(text string, depth, pathLength int) error {
	e.values++
	e.bytes += len(text)
	e.pathBytes += pathLength
	switch {
	case e.values > MaxValues:
		return fmt.Errorf("with its aliases the file holds over %d values; use pools (count) for nodes that are alike", MaxValues)
	case e.bytes > e.limits.bytes:
		return fmt.Errorf("with its aliases the file holds over %dMiB of text; repeat large values less often", e.limits.bytes/mebibyte)
	case e.pathBytes > e.limits.pathBytes:
		return errors.New("too many values are under keys that are too long; shorten the keys")
	case depth > e.limits.depth:
		return fmt.Errorf("this is nested over %d deep; check that no alias is inside its own anchor", e.limits.depth)
	}
	return nil
}

func checkEntries(entries int) error {
	if entries > MaxEntries {
		return fmt.Errorf("this section has %d entries; use at most %d", entries, MaxEntries)
	}
	return nil
}

// checkLimits must run before a document is decoded, which takes time with every alias and with the square of a section's entries.
func checkLimits(document *yaml.Node, limits limits) error {
	total := extent{limits: limits}
	duplicates := 0
	var walk func(node *yaml.Node, depth, pathLength int) error
	walk = func(node *yaml.Node, depth, pathLength int) error {
		line := node.Line
		node = resolve(node)
		if err := total.add(node.Value, depth, pathLength); err != nil {
			return &lineError{line, err.Error()}
		}
		isSection := node.Kind == yaml.MappingNode
		if isSection {
			if err := checkEntries(len(node.Content) / 2); err != nil {
				return &lineError{line, err.Error()}
			}
			duplicates += equalKeyPairs(node)
		}
		if duplicates > maxEqualKeyPairs {
			return &lineError{line, "this section has the same key several times; merge those entries, or rename them"}
		}
		for i, child := range node.Content {
			childPath := pathLength
			if isSection && i%2 == 1 {
				childPath += len(resolve(node.Content[i-1]).Value)
			}
			if err := walk(child, depth+1, childPath); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(document, 0, 0)
}

// equalKeyPairs counts the pairs of equal keys in a mapping.
func equalKeyPairs(mapping *yaml.Node) (pairs int) {
	seen := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i].Value
		pairs += seen[key]
		seen[key]++
	}
	return pairs
}

// addTree counts a value as Pulumi hands it over, where a section that the file gives as JSON text is already parsed.
func (e *extent) addTree(value any, depth, pathLength int) error {
	text, _ := value.(string)
	if err := e.add(text, depth, pathLength); err != nil {
		return err
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := e.addTree(item, depth+1, pathLength); err != nil {
				return err
			}
		}
	case map[string]any:
		if err := checkEntries(len(value)); err != nil {
			return err
		}
		for key, item := range value {
			e.bytes += len(key)
			if err := e.addTree(item, depth+1, pathLength+len(key)); err != nil {
				return err
			}
		}
	}
	return nil
}
