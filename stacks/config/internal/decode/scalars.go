package decode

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

	"golang.org/x/crypto/ssh"
)

// This file turns scalars into Go values. YAML infers a type for each unquoted value, which can change its text:
// 1.10 becomes 1.1, and 0214 becomes 140. Such a value is refused and not repaired. The program cannot always
// find the stack file, so a repair would give one stack two meanings.

func isScalar(target reflect.Value) bool {
	_, parses := target.Addr().Interface().(encoding.TextUnmarshaler)
	kind := target.Kind()
	return parses || kind == reflect.String || kind == reflect.Int || kind == reflect.Bool
}

func (d *Decoder) decodeScalar(at Path, value any, target reflect.Value) {
	text, ok := d.scalarText(at, value)
	if !ok {
		return
	}
	text = strings.TrimSpace(text)
	if odd, found := firstLookalike(withoutKeyComment(text)); found {
		d.Fault(at, "holds %+q, a typographic, full-width or invisible character; type the value again in plain text", odd)
		return
	}
	var err error
	switch typed := target.Addr().Interface().(type) {
	case *string:
		isAsTyped := d.checkSpelling(at, value, text)
		if isAsTyped {
			*typed = text
		}
	case *int:
		*typed, err = parseInt(text, d.positions[at].typed)
	case *bool:
		*typed, err = parseBool(text)
	case *netip.Addr:
		*typed, err = ParseIP(text)
	case *netip.Prefix:
		*typed, err = parseRange(text)
	case encoding.TextUnmarshaler:
		err = typed.UnmarshalText([]byte(text))
	}
	if err != nil {
		d.Fault(at, "%q %v", text, err)
	}
}

const binaryFault = "holds bytes that are not UTF-8 text, which Pulumi would corrupt; " +
	"use source for a binary file on a node, or base64 under binaryData for a Kubernetes Secret"

// isBinary also finds U+FFFD, which Pulumi substitutes for each invalid byte.
func isBinary(text string) bool { return strings.ContainsRune(text, utf8.RuneError) }

func (d *Decoder) scalarText(at Path, value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case json.Number:
		return value.String(), true
	case bool:
		return strconv.FormatBool(value), true
	case []any:
		d.Fault(at, "is a list, but takes a single value; put it in quotes if it starts with '['")
	default:
		d.Fault(at, `is a section, but takes a single value; put it in quotes if it holds ': ' or starts with '{', `+
			`and with --path write a key that has dots as ["a.b"]`)
	}
	return "", false
}

var dateAsPulumiPrintsIt = regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)? [+-]\d{4} \S+$`)

// misreading reports whether YAML may have changed a value. It also returns the value as typed, if the file is known.
func (d *Decoder) misreading(at Path, value any, text string) (typed string, misread bool) {
	if position, inFile := d.positions[at]; inFile {
		return position.typed, position.typed != "" && strings.TrimSpace(position.typed) != strings.TrimSpace(text)
	}
	_, isNumber := value.(json.Number)
	return "", isNumber && !d.trustsNumbers || dateAsPulumiPrintsIt.MatchString(text)
}

// checkSpelling reports whether text is what was typed, and adds a fault if not.
func (d *Decoder) checkSpelling(at Path, value any, text string) bool {
	typed, misread := d.misreading(at, value, text)
	switch {
	case misread && typed != "":
		d.Fault(at, "YAML reads %s as %s; put it in quotes: %q", typed, text, typed)
	case misread:
		d.Fault(at, "%s arrived as a number or date, which may not be how it was typed; put it in quotes", text)
	}
	return !misread
}

func (d *Decoder) checkKeySpelling(at Path, key string) {
	if typed := d.positions[at].typedKey; typed != "" {
		d.Conflict(at, "YAML reads the key %s as %s; put it in quotes: %q", typed, key, typed)
	}
}

// firstLookalike finds a character that word processors, web pages and input methods put in place of a plain one.
func firstLookalike(text string) (rune, bool) {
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

// withoutKeyComment strips the comment from an SSH public key, since that is free text such as a laptop's name. It returns any other text unchanged.
func withoutKeyComment(text string) string {
	if !strings.Contains(text, " AAAA") || strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	if _, comment, _, _, err := ssh.ParseAuthorizedKey([]byte(text)); err == nil {
		return strings.TrimSuffix(text, comment)
	}
	return text
}
