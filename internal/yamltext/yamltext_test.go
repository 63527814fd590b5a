package yamltext

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

func TestMarshalKeepsOrderAndTypes(t *testing.T) {
	text, err := Marshal(struct {
		Token   string         `json:"token"`
		Skipped string         `json:"skipped,omitempty"`
		Args    []any          `json:"kubelet-arg"`
		Labels  map[string]any `json:"labels"`
		None    []string       `json:"none"`
	}{
		Token:  "52:54:00",
		Args:   []any{"no", 1 << 60, 1.5, true, nil},
		Labels: map[string]any{"on": "0644", "docker.io": map[string]any{}},
		None:   []string{},
	})
	require.NoError(t, err)
	require.Equal(t, `token: "52:54:00"
kubelet-arg:
  - "no"
  - 1152921504606846976
  - 1.5
  - true
  - null
labels:
  "docker.io": {}
  "on": "0644"
none: []
`, text)
}

func TestMarshalRefusesWhatJSONCannotHold(t *testing.T) {
	_, err := Marshal(func() {})
	require.ErrorContains(t, err, "writing YAML")
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{"", "null", "~", "<<", "-", "---", "a: b\n- c", " # x ", `"\`, "\x00\x7f", "a\u0085b", "\u2028\ufeff\uffff", "👩‍🔧", "1e3"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return // Pulumi's config is JSON, which cannot hold it.
		}
		text, err := Marshal(map[string]any{key: []string{value}})
		require.NoError(t, err)
		var read any
		require.NoError(t, yaml.Unmarshal([]byte(text), &read), text)
		require.Equal(t, map[string]any{key: []any{value}}, read, text)
	})
}
