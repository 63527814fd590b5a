package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNamesFollowKubernetes(t *testing.T) {
	long := strings.Repeat("a", 63)
	for rule, c := range map[string]struct {
		accepts        func(string) bool
		valid, invalid []string
	}{
		"namespace":   {isDNSLabel, []string{"a", "1", "a-1", long}, []string{"", "A", "a.b", "a_b", "-a", "a-", long + "a"}},
		"node":        {isNodeName, []string{"a", "node-1.example.com", long}, []string{"", "Node", "a..b", "a b", long + ".b"}},
		"label key":   {isLabelKey, []string{"a", "A_b.c", "example.com/Tier", "a.b/" + long}, []string{"", "/a", "a/", "a/b/c", "Example.com/a", long + "a"}},
		"label value": {isLabelValue, []string{"", "V1.2_x", long}, []string{"a b", "a/b", "_a", "é", long + "a"}},
		"annotation":  {isAnnotationKey, []string{"Example.com/a"}, []string{"a b", "a/b/c"}},
		"secret key":  {isSecretKey, []string{".dockerconfigjson", "tls.crt", "A_B"}, []string{"", ".", "..", "..data", "a/b"}},
		"object":      {isObjectName, []string{"system:auth-delegator", "Mixed.Case", strings.Repeat("é", 253)}, []string{"", ".", "..", "a/b", "a%b", "a b", "a\x1bb", strings.Repeat("a", 254)}},
	} {
		for _, name := range c.valid {
			assert.True(t, c.accepts(name), "%s %q", rule, name)
		}
		for _, name := range c.invalid {
			assert.False(t, c.accepts(name), "%s %q", rule, name)
		}
	}
}

func TestAManifestsLabelsAndAnnotationsAreChecked(t *testing.T) {
	for metadata, wanted := range map[string]string{
		"labels: {a: hunter2 b}":  `"a" among the labels of the ConfigMap c has an invalid value; use at most 63`,
		"labels: {a/b/c: d}":      `"a/b/c" among the labels of the ConfigMap c is not a valid key`,
		"annotations: {a b: c d}": `"a b" among the annotations of the ConfigMap c is not a valid key`,
	} {
		_, err := parseManifest([]byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: c, " + metadata + "}}"))
		assert.ErrorContains(t, err, wanted)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
