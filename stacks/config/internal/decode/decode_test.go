package decode

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests use a schema of their own. Those of package config cover the decoder with the real one.

type shop struct {
	Items map[string]item `json:"items"`
}

type item struct {
	Count int      `json:"count"`
	Tags  []string `json:"tags"`
	Code  secret   `json:"code"`
}

type secret string

func decodeShop(t *testing.T, items string) (shop, *Decoder) {
	t.Helper()
	file, err := ParseStackFile([]byte("config:\n  keelson:items:\n"+items), []string{"items"})
	require.NoError(t, err)
	var decoded shop
	decoder := NewDecoder("file", VerbatimTypes{Secret: reflect.TypeFor[secret]()})
	decoder.Decode(decoder.ReadValues(file.Values, nil, file), &decoded)
	return decoded, decoder
}

func TestDecodingContinuesAfterAFault(t *testing.T) {
	decoded, decoder := decodeShop(t, "    a.b: {cuont: 1, tags: [x, 1.10]}\n    c: {count: 2, tags: y}")
	assert.Equal(t, item{Count: 2, Tags: []string{"y"}}, decoded.Items["c"])
	faults, _ := decoder.Findings()
	assert.Equal(t, []Finding{
		{File: "file", Line: 3, Key: `keelson:items["a.b"].cuont`, Message: `unknown key; did you mean "count"?`},
		{File: "file", Line: 3, Key: `keelson:items["a.b"].tags[1]`, Message: `YAML reads 1.10 as 1.1; put it in quotes: "1.10"`},
	}, faults)
}

func TestAnEncryptedValueCountsAsGivenAndGetsNoFault(t *testing.T) {
	decoded, decoder := decodeShop(t, "    a: {code: {secure: v1:abc}}")
	code, count := Path("items").Key("a", "code"), Path("items").Key("a", "count")
	assert.Empty(t, decoded.Items["a"].Code)
	assert.True(t, decoder.Given(code, false))
	assert.False(t, decoder.Given(count, false))

	decoder.Fault(code, "is missing")
	decoder.Fault(count, "is missing")
	decoder.Fault(count, "is out of range")
	faults, _ := decoder.Findings()
	assert.Equal(t, []Finding{{File: "file", Line: 3, Key: "keelson:items.a.count", Message: "is missing"}}, faults)
}

func TestErrorsOfTheParserQuoteNoValue(t *testing.T) {
	for _, text := range []string{
		"hunter2", "a: *hunter2", "a: {{ hunter2 }}", "a: {[hunter2]: b}", "a: !!int hunter2", "a: !!int \"`\\nhunter2\"", "- hunter2",
	} {
		_, stackErr := ParseStackFile([]byte(text), nil)
		_, valuesErr := ParseHelmValues([]byte(text))
		for _, err := range []error{stackErr, valuesErr} {
			require.Error(t, err, text)
			assert.NotContains(t, err.Error(), "hunter2", text)
		}
	}
}
