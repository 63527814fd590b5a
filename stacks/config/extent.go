package config

import (
	"cmp"
	"errors"
	"fmt"

	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/internal/sorted"
)

// This file bounds the work that a stack file can cause. Aliases, pools and sections given as JSON text all make much of little.

const (
	maxValues = 500_000
	maxDepth  = 64
	// maxPathBytes bounds the key paths of all values together, as each value is checked under its whole path.
	maxPathBytes = 32 * MiB
	// maxNodeBytes bounds the text of all nodes together, once the pools are expanded.
	maxNodeBytes = 16 * MiB
	// maxDuplicates bounds the pairs of equal keys, for each of which the YAML parser writes an error.
	maxDuplicates = 100
)

// extent adds up the size of a tree of values.
type extent struct {
	values           int
	bytes, pathBytes Size
	// limits default to those of a stack file.
	limits extentLimits
}

type extentLimits struct {
	bytes, pathBytes Size
	depth            int
}

// manifestLimits leave room for the schemas of custom resource definitions, which are long and deep.
var manifestLimits = extentLimits{bytes: maxManifestSize, pathBytes: 4 * maxPathBytes, depth: 2 * maxDepth}

// add counts one value, and reports the first limit that is passed.
func (e *extent) add(text string, depth, pathLength int) error {
	e.values++
	e.bytes += Size(len(text))
	e.pathBytes += Size(pathLength)
	limits := cmp.Or(e.limits, extentLimits{MaxFileSize, maxPathBytes, maxDepth})
	switch {
	case e.values > maxValues:
		return fmt.Errorf("with its aliases the file holds over %d values; use pools (count) for nodes that are alike", maxValues)
	case e.bytes > limits.bytes:
		return fmt.Errorf("with its aliases the file holds over %s of text; repeat large values less often", limits.bytes)
	case e.pathBytes > limits.pathBytes:
		return errors.New("too many values lie under keys that are too long; shorten the keys")
	case depth > limits.depth:
		return fmt.Errorf("this is nested over %d deep; check that no alias stands inside its own anchor", limits.depth)
	}
	return nil
}

func checkEntries(entries int) error {
	if entries > MaxNodes {
		return fmt.Errorf("this section has %d entries; use at most %d", entries, MaxNodes)
	}
	return nil
}

// checkExtent runs before any decoder, whose time grows with the square of a section's entries, and with every alias.
func checkExtent(document *yaml.Node) error { return checkExtentWithin(document, extentLimits{}) }

func checkExtentWithin(document *yaml.Node, limits extentLimits) error {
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
			duplicates += duplicateKeys(node)
		}
		if duplicates > maxDuplicates {
			return &lineError{line, "this section has the same key several times; join those entries, or rename them"}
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

// duplicateKeys counts the pairs of equal keys in a mapping.
func duplicateKeys(mapping *yaml.Node) (pairs int) {
	seen := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i].Value
		pairs += seen[key]
		seen[key]++
	}
	return pairs
}

// addTree counts a value as Pulumi hands it over, in which a section that the file gives as JSON text has unfolded.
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
			e.bytes += Size(len(key))
			if err := e.addTree(item, depth+1, pathLength+len(key)); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkPoolExtent reports whether the pools are small enough to expand: each node gets a copy of its pool's settings.
func (cfg *Config) checkPoolExtent(c *checker, trees map[string]any) bool {
	var total extent
	for _, name := range sorted.Keys(cfg.Pools) {
		at, count := keyPath("nodes", name), cfg.Pools[name].Count
		if count == nil || c.isUnknown(at.key("count")) {
			continue
		}
		tree, _ := trees[name].(map[string]any)
		var node extent
		_ = node.addTree(mergeTrees(tree, nil, "members"), 0, 0) // The whole section has passed.
		total.values += *count * node.values
		total.bytes += Size(*count) * (node.bytes + node.pathBytes)
		if total.values > maxValues || total.bytes > maxNodeBytes {
			c.conflict(at, "with these %d nodes of %d values each, the pools expand to over %d values or %s; give them fewer or shorter settings",
				*count, node.values, maxValues, maxNodeBytes)
			return false
		}
	}
	return true
}
