// Command reference writes the stack file's reference and its JSON Schema, from the types of package config and their comments.
// `go generate ./stacks/config` runs it, in that package's folder.
package main

import (
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	if err := write("."); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func write(configDir string) error {
	files, err := generate(configDir)
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(name, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns the content of each generated file, by its path.
func generate(configDir string) (map[string][]byte, error) {
	root, err := describeConfig(configDir)
	if err != nil {
		return nil, err
	}
	schema, err := jsonSchema(root)
	docs := filepath.Join(configDir, "..", "..", "docs")
	return map[string][]byte{
		filepath.Join(docs, "config.md"):         markdown(root),
		filepath.Join(docs, "stack.schema.json"): schema,
	}, err
}
