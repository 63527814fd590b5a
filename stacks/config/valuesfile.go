package config

import (
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// MaxValuesFileSize is the size of the largest file of Helm values. Helm stores a whole release in one Secret of that size.
const MaxValuesFileSize = MiB

// checkValues returns a section's Helm values, merged over those of its values file. It makes the file's path absolute.
func (c *checker) checkValues(section path, values map[string]any, file *string, chart string) map[string]any {
	c.warnOfNulls(section.Key("values"), values)
	c.warnOfWrappers(section.Key("values"), values, chart)
	if *file == "" {
		return values
	}
	at, given := section.Key("valuesFile"), *file
	*file = c.projectFile(at, given)
	content, isRead := c.readProjectFile(at, given, MaxValuesFileSize, "Helm cannot store a larger release, so have Argo CD deploy large objects from Git")
	if !isRead {
		return values
	}
	fromFile, err := decode.ParseHelmValues(content)
	if err != nil {
		c.Fault(at, "%q is not a valid file of Helm values: %v", given, err)
		return values
	}
	c.warnOfNulls(at, fromFile)
	c.warnOfWrappers(at, fromFile, chart)
	return mergeTrees(fromFile, values)
}

// warnOfNulls exists because users expect a null to delete the chart's default, as it does with Helm alone.
func (c *checker) warnOfNulls(at path, values map[string]any) {
	for _, key := range sorted.Keys(values) {
		if section, ok := values[key].(map[string]any); ok {
			c.warnOfNulls(at.Key(key), section)
		} else if values[key] == nil && !c.IsUnknown(at.Key(key)) {
			c.Warn(at.Key(key), `is null, which Pulumi does not pass on to Helm, so the chart's default stays; write a value, such as false or ""`)
		}
	}
}

// wrapperKeys hold values in an Argo CD Application, a Flux HelmRelease and K3s's HelmChart.
var wrapperKeys = []string{"helm", "spec", "values", "valuesContent", "valuesObject"}

// warnOfWrappers finds values that were pasted with an enclosing key. Helm silently ignores a key that the chart does not have.
func (c *checker) warnOfWrappers(at path, values map[string]any, chart string) {
	others := slices.DeleteFunc(sorted.Keys(values), func(key string) bool {
		return key == "global" || key == "apiVersion" || key == "kind" || key == "metadata"
	})
	for _, key := range others {
		_, isSection := values[key].(map[string]any)
		isChart := isSection && decode.Normalize(key) == decode.Normalize(chart)
		isWrapper := isChart || slices.Contains(wrapperKeys, key)
		switch {
		case isWrapper && chart == argoCDChart:
			c.Warn(at.Key(key), "is a level that the %s chart does not have, so Helm ignores all below it; remove the %s: level, and move its entries up", chart, key)
		// Some charts have a section of their own name, among others.
		case isWrapper && len(others) == 1:
			c.Warn(at.Key(key), "looks like a level that wraps the values of %s; unless that chart has such a key, Helm ignores all below it: "+
				"remove the %s: level, and move its entries up", chart, key)
		case strings.Contains(key, "."):
			c.Warn(at.Key(key), "is one key with dots in it, which only `helm --set` takes apart; indent each part below the last")
		}
	}
}
