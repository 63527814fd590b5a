package config

import (
	"encoding"
	"encoding/json"
	"net/netip"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/keelson/keelson/internal/sorted"
)

// This file turns scalars into Go values. YAML guesses a type for whatever has no quotes, and its guess can change
// the text: 1.10 becomes 1.1 and 0214 becomes 140. Such a value is refused, never repaired, because the program
// cannot always see the file, and must not read one stack in two ways.

func isScalar(target reflect.Value) bool {
	_, parses := target.Addr().Interface().(encoding.TextUnmarshaler)
	kind := target.Kind()
	return parses || kind == reflect.String || kind == reflect.Int || kind == reflect.Bool
}

func (c *checker) decodeScalar(at path, value any, target reflect.Value) {
	text, ok := c.scalarText(at, value)
	if !ok {
		return
	}
	text = strings.TrimSpace(text)
	if odd, found := pasteDamage(withoutKeyComment(text)); found {
		c.fault(at, "holds %+q, a typographic, full-width or invisible character; type the value again in plain text", odd)
		return
	}
	var err error
	switch typed := target.Addr().Interface().(type) {
	case *string:
		if c.keptItsSpelling(at, value, text) {
			*typed = text
		}
	case *int:
		*typed, err = parseInt(text, c.spots[at].typed)
	case *bool:
		*typed, err = parseBool(text)
	case *netip.Addr:
		*typed, err = parseIP(text)
	case *netip.Prefix:
		*typed, err = parseRange(text)
	case encoding.TextUnmarshaler:
		err = typed.UnmarshalText([]byte(text))
	}
	if err != nil {
		c.fault(at, "%q %v", text, err)
	}
}

func (c *checker) decodeSecret(at path, value any, target reflect.Value) {
	if c.decodeVerbatim(at, value, target) && c.isInTheClear(at) {
		c.warn(at, "this credential is typed in the clear; encrypt it with: pulumi config set --secret --path '%s'", at)
	}
}

func (c *checker) decodeText(at path, value any, target reflect.Value) {
	if !c.decodeVerbatim(at, value, target) {
		return
	}
	text := Text(target.String())
	if strings.ContainsRune(string(text), 0) {
		c.fault(at, "holds a NUL byte, which is not text; take it out, or name a file as source")
	}
	if text != "" && !c.isInTheClear(at) {
		c.encryptedTexts[text] = true
	}
}

// decodeVerbatim neither trims a value nor shows it in a finding. It reports whether there was one to take.
func (c *checker) decodeVerbatim(at path, value any, target reflect.Value) bool {
	if value == sealed {
		c.unknown[at] = true
		return false
	}
	text, ok := c.scalarText(at, value)
	if !ok {
		return false
	}
	if _, misread := c.misreading(at, value, text); misread {
		c.fault(at, "YAML reads this as a number, date or truth value, which can change it; put it in quotes")
		return false
	}
	if isBinary(text) {
		c.fault(at, binaryFault)
		return false
	}
	target.SetString(text)
	return true
}

func (c *checker) isInTheClear(at path) bool {
	if spot, inFile := c.spots[at]; inFile {
		return !spot.encrypted
	}
	return c.clearSections[at.section()]
}

const binaryFault = "holds bytes that are not UTF-8 text, and Pulumi changes those; " +
	"give text, a node's file by its source, or a Kubernetes secret's bytes in base64 under binaryData"

// isBinary also finds the replacement character, which Pulumi has put in place of each byte that was not text.
func isBinary(text string) bool { return strings.ContainsRune(text, utf8.RuneError) }

func (c *checker) scalarText(at path, value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case json.Number:
		return value.String(), true
	case bool:
		return strconv.FormatBool(value), true
	case []any:
		c.fault(at, "is a list, but takes a single value; put it in quotes if it starts with '['")
	default:
		c.fault(at, `is a section, but takes a single value; put it in quotes if it holds ': ' or starts with '{', `+
			`and with --path write a key that has dots as ["a.b"]`)
	}
	return "", false
}

var dateAsPulumiPrintsIt = regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)? [+-]\d{4} \S+$`)

// misreading reports whether text may differ from what was typed, and what was typed if the file shows it.
func (c *checker) misreading(at path, value any, text string) (typed string, misread bool) {
	if spot, inFile := c.spots[at]; inFile {
		return spot.typed, spot.typed != "" && strings.TrimSpace(spot.typed) != strings.TrimSpace(text)
	}
	_, isNumber := value.(json.Number)
	return "", isNumber && !c.trustsNumbers || dateAsPulumiPrintsIt.MatchString(text)
}

func (c *checker) keptItsSpelling(at path, value any, text string) bool {
	typed, misread := c.misreading(at, value, text)
	switch {
	case misread && typed != "":
		c.fault(at, "YAML reads %s as %s; put it in quotes: %q", typed, text, typed)
	case misread:
		c.fault(at, "%s arrived as a number or date, which may not be how it was typed; put it in quotes", text)
	}
	return !misread
}

func (c *checker) checkKeySpelling(at path, key string) {
	if typed := c.spots[at].typedKey; typed != "" {
		c.conflict(at, "YAML reads the key %s as %s; put it in quotes: %q", typed, key, typed)
	}
}

// passThrough returns a value that belongs to another program. Its text is never shown: it may be a credential.
func (c *checker) passThrough(at path, value any) any {
	typed := c.spots[at].typed
	switch value := value.(type) {
	case map[string]any:
		section := make(map[string]any, len(value))
		for _, key := range sorted.Keys(value) {
			c.checkKeySpelling(at.key(key), key)
			section[key] = c.passThrough(at.key(key), value[key])
		}
		return section
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = c.passThrough(at.index(i), item)
		}
		return list
	case json.Number:
		if typed != "" && typed != value.String() {
			c.fault(at, "YAML changes how this number is written, as it makes 1.1 of 1.10 and 420 of 0644; put it in quotes, or write it in plain decimal")
		}
		if whole, err := value.Int64(); err == nil {
			return whole
		}
		fraction, _ := value.Float64()
		return fraction
	case string:
		if isBinary(value) {
			c.fault(at, binaryFault)
		} else if _, misread := c.misreading(at, value, value); misread {
			c.fault(at, "YAML reads this as a date, which changes it; put it in quotes")
		} else if oldTruthValue.MatchString(typed) {
			c.fault(at, "%s is text to Pulumi but a truth value to Helm and K3s; write true or false, or put it in quotes", typed)
		}
	}
	return value
}

var oldTruthValue = regexp.MustCompile(`^(?i:yes|no|on|off)$`)

// pasteDamage finds what word processors, web pages and input methods put into text.
func pasteDamage(text string) (rune, bool) {
	var previous rune
	for _, r := range text {
		// Emoji and some scripts are spelt with joiners.
		joins := unicode.Is(unicode.Join_Control, r) && previous > unicode.MaxASCII
		isFullWidth := r >= '！' && r <= '～'
		if isFullWidth || strings.ContainsRune("“”„‘’–—−\u00a0\ufffd", r) || unicode.In(r, unicode.Cf, unicode.Cc) && !joins {
			return r, true
		}
		previous = r
	}
	return 0, false
}
