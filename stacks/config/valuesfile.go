package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/keelson/keelson/internal/sorted"
)

// MaxValuesFileSize is the size of the largest file of Helm values. Helm stores a whole release in one Secret of that size.
const MaxValuesFileSize = MiB

// checkValues returns a section's values, with those of its file under them. It makes the file's path absolute.
func (c *checker) checkValues(section path, values map[string]any, file *string, chart string) map[string]any {
	c.warnOfNulls(section.key("values"), values)
	c.warnOfWrappers(section.key("values"), values, chart)
	if *file == "" {
		return values
	}
	at, given := section.key("valuesFile"), *file
	*file = c.projectFile(at, given)
	fromFile, err := readValuesFile(*file)
	if err != nil {
		c.fault(at, "%q %v", given, err)
		return values
	}
	c.warnOfNulls(at, fromFile)
	c.warnOfWrappers(at, fromFile, chart)
	return mergeTrees(fromFile, values)
}

// warnOfNulls speaks up because to Helm itself a null would delete the chart's default.
func (c *checker) warnOfNulls(at path, values map[string]any) {
	for _, key := range sorted.Keys(values) {
		if section, ok := values[key].(map[string]any); ok {
			c.warnOfNulls(at.key(key), section)
		} else if values[key] == nil && !c.isUnknown(at.key(key)) {
			c.warn(at.key(key), `is null, which Pulumi does not pass on to Helm, so the chart's default stays; write a value, such as false or ""`)
		}
	}
}

// wrapperKeys hold values in an Argo CD Application, a Flux HelmRelease and K3s's HelmChart.
var wrapperKeys = []string{"helm", "spec", "values", "valuesContent", "valuesObject"}

// warnOfWrappers finds values that were pasted in another shape. Helm ignores a key that the chart does not have.
func (c *checker) warnOfWrappers(at path, values map[string]any, chart string) {
	others := slices.DeleteFunc(sorted.Keys(values), func(key string) bool {
		return key == "global" || key == "apiVersion" || key == "kind" || key == "metadata"
	})
	for _, key := range others {
		_, isSection := values[key].(map[string]any)
		isChart := isSection && strings.EqualFold(keyNoise.Replace(key), keyNoise.Replace(chart))
		isWrapper := isChart || slices.Contains(wrapperKeys, key)
		switch {
		case isWrapper && chart == argoCDChart:
			c.warn(at.key(key), "is a level that the %s chart does not have, so Helm ignores all below it; remove the %s: level, and move its entries up", chart, key)
		// Some charts have a section of their own name, among others.
		case isWrapper && len(others) == 1:
			c.warn(at.key(key), "looks like a level that wraps the values of %s; unless that chart has such a key, Helm ignores all below it: "+
				"remove the %s: level, and move its entries up", chart, key)
		case strings.Contains(key, "."):
			c.warn(at.key(key), "is one key with dots in it, which only `helm --set` takes apart; indent each part below the last")
		}
	}
}

// readValuesFile returns errors that follow the file's name, and that show none of its text: any value may be a credential.
func readValuesFile(name string) (map[string]any, error) {
	// Reading a pipe or a device might never end.
	info, err := os.Stat(name)
	switch {
	case err != nil || !info.Mode().IsRegular():
		return nil, fmt.Errorf("is not a file (looked for %s); give its path from the folder of Pulumi.yaml", name)
	case Size(info.Size()) > MaxValuesFileSize:
		return nil, fmt.Errorf("is larger than %s, which is all that Helm can store of a release; have Argo CD deploy large objects from Git", MaxValuesFileSize)
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	values, err := parseValuesFile(content)
	if err != nil {
		return nil, explainYAML(content, err, `is not a file of Helm values%s; write YAML of "key: value" lines, each key once`)
	}
	return values, nil
}

// explainYAML keeps the parser's own error back, as that may quote the text. The fallback has a place for the line.
func explainYAML(content []byte, err error, fallback string) error {
	cause, isKnown := errors.AsType[*lineError](err)
	if !isKnown {
		cause = firstSuspect(lineEnd.Split(string(content), -1))
	}
	if cause != nil {
		return fmt.Errorf("at line %d: %w", cause.line, cause)
	}
	where := ""
	if match := lineInError.FindStringSubmatch(err.Error()); match != nil {
		where = " near line " + match[1]
	}
	return fmt.Errorf(fallback, where)
}

func parseValuesFile(content []byte) (map[string]any, error) {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if later := laterDocuments(decoder); later != nil {
		return nil, &lineError{later[0].line, "a second YAML document starts; make the file one document"}
	}
	if err := checkExtent(&document); err != nil {
		return nil, err
	}
	if err := retagAsHelm(&document, false); err != nil {
		return nil, err
	}
	var values map[string]any
	if err := document.Decode(&values); err != nil {
		return nil, err
	}
	// Pulumi and Helm pass values on as JSON, which has no infinity and only text for keys.
	_, err := json.Marshal(values)
	return values, err
}

var (
	trueToHelm  = regexp.MustCompile(`^(y|Y|yes|Yes|YES|on|On|ON)$`)
	falseToHelm = regexp.MustCompile(`^(n|N|no|No|NO|off|Off|OFF)$`)
)

// retagAsHelm makes a document mean what it does to Helm, which reads YAML 1.1 and turns it into JSON.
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
