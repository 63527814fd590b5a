package decode

import (
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// This file finds valid YAML that Pulumi silently drops or misreads. It quotes no value, as any may be a credential.

// ignoredKeys finds sections outside "config:", and misspellings of that key.
func ignoredKeys(top *yaml.Node, sections []string) (found []error) {
	for key, value := range entries(top) {
		isSection := strings.HasPrefix(key.Value, Namespace+":") || value.Anchor == "" && slices.Contains(sections, key.Value)
		if key.Value != "config" && (isSection || Closest(key.Value, []string{"config"}) != "") {
			found = append(found, ErrorAt(key.Line, "Pulumi ignores %q here; settings go under a top-level \"config:\", indented", key.Value))
		}
	}
	return found
}

// duplicateKeys finds two spellings of one key in a mapping or below it. Which of them Pulumi keeps differs from run to run.
func duplicateKeys(node *yaml.Node, nameOf func(key *yaml.Node) string) (duplicates []error) {
	seen := map[string]*yaml.Node{}
	for key := range entries(node) {
		name := nameOf(key)
		if other := seen[name]; other != nil && other.Value != key.Value {
			duplicates = append(duplicates, ErrorAt(key.Line, "%q duplicates the key of line %d, and Pulumi keeps only one; merge them, or rename one", key.Value, other.Line))
		}
		seen[name] = key
	}
	for _, child := range resolve(node).Content {
		duplicates = append(duplicates, duplicateKeys(child, keyAsRead)...)
	}
	return duplicates
}

const (
	noBreakSpace   = "this line has a no-break space where YAML needs a plain one, as in text copied from a web page; type the spaces again"
	curlyQuotation = "this starts with a typographic quote, which YAML keeps as part of the text; type a straight one"
)

// misreadPunctuation finds characters that look like YAML's spaces and quotes. The parser accepts them as part of a value.
func misreadPunctuation(node *yaml.Node) (found []error) {
	if node.Kind == yaml.ScalarNode && node.Style == 0 {
		first, _ := utf8.DecodeRuneInString(node.Value)
		switch {
		case first == '\u00a0' || strings.Contains(node.Value, ":\u00a0") || strings.HasPrefix(node.Value, "-\u00a0"):
			return []error{ErrorAt(node.Line, noBreakSpace)}
		case strings.ContainsRune("“”„‘’", first):
			return []error{ErrorAt(node.Line, curlyQuotation)}
		}
	}
	for _, child := range node.Content {
		found = append(found, misreadPunctuation(child)...)
	}
	return found
}

// laterDocument returns the line of a second document with content, if the parser has one left. The line is 0 if that is not valid YAML.
func laterDocument(parser *yaml.Decoder) (line int, found bool) {
	for {
		var document yaml.Node
		err := parser.Decode(&document)
		if errors.Is(err, io.EOF) {
			return 0, false
		}
		if err != nil || document.Content[0].ShortTag() != "!!null" {
			return document.Line, true
		}
	}
}
