package decode

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

// ReadValues joins the values that Pulumi hands to a program into one tree. It returns nil after a fault that makes further checks pointless.
//
// secretKeys are the keys of values that hold a Pulumi secret. The file may be zero. It also need not be where the values
// came from, as Pulumi takes --config-file and environments too, so it gives lines and spellings only to the sections that match it.
func (d *Decoder) ReadValues(values map[string]string, secretKeys []string, file StackFile) map[string]any {
	tree, matchesFile := map[string]any{}, map[Path]bool{}
	cameFromFile := true
	total := extent{limits: stackFileLimits}
	for _, key := range sorted.Keys(values) {
		namespace, name, _ := strings.Cut(key, ":")
		if namespace != Namespace {
			d.checkForeignKey(namespace, name)
			continue
		}
		section := Path(name)
		tree[name] = parseValue(values[key])
		if err := total.addTree(tree[name], 0, 0); err != nil {
			d.Fault(section, "%v", err)
			return nil
		}
		d.plaintextSections[section] = !slices.Contains(secretKeys, key)
		if fileValue, inFile := file.Values[key]; inFile {
			matchesFile[section] = sameTree(parseValue(fileValue), tree[name])
			cameFromFile = cameFromFile && matchesFile[section]
		}
	}

	// With duplicate keys, values that differ from the file's may still have come from it.
	if len(file.duplicates) > 0 || cameFromFile && len(file.misread) > 0 {
		for _, err := range slices.Concat(file.duplicates, file.misread) {
			d.faults = append(d.faults, FindingOf(err, d.fileName))
		}
		return nil
	}
	for at, position := range file.positions {
		if matchesFile[at.section()] {
			d.positions[at] = position
		}
	}
	return tree
}

// checkForeignKey catches a section that would be ignored because its namespace is misspelt.
func (d *Decoder) checkForeignKey(namespace, name string) {
	const meant = "%s:%s is outside the %s namespace and would be ignored; write %[3]s:%[2]s"
	if Closest(namespace, []string{Namespace}) != "" {
		d.Conflict("", meant, namespace, name, Namespace)
	}
}

// parseValue decodes a list or a section, which Pulumi hands over as JSON. Any other value stays text.
func parseValue(text string) any {
	if text == "" {
		return nil
	}
	if !strings.ContainsAny(text[:1], "{[") || !json.Valid([]byte(text)) {
		return text
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return text
	}
	return value
}

// sameTree compares a value of the file with the engine's, which has its secrets decrypted.
func sameTree(file, engine any) bool {
	switch file := file.(type) {
	case map[string]any:
		other, ok := engine.(map[string]any)
		return ok && maps.EqualFunc(file, other, sameTree)
	case []any:
		other, ok := engine.([]any)
		return ok && slices.EqualFunc(file, other, sameTree)
	default:
		return file == EncryptedPlaceholder || file == engine
	}
}
