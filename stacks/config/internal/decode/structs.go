package decode

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/keelson/keelson/internal/sorted"
)

// Decode fills the struct that target points to from a JSON tree, by its json tags.
// Unlike encoding/json, it continues after a fault and knows the path of each.
func (d *Decoder) Decode(tree map[string]any, target any) {
	d.decodeValue("", tree, reflect.ValueOf(target).Elem())
}

// DecodeAgain is for values that Decode has seen before, and so reports nothing.
func (d *Decoder) DecodeAgain(tree map[string]any, target any) {
	quiet := NewDecoder("", d.verbatim)
	quiet.trustsNumbers = true
	quiet.Decode(tree, target)
}

func (d *Decoder) decodeValue(at Path, value any, target reflect.Value) {
	switch kind := target.Kind(); {
	case value == nil:
	case target.Type() == d.verbatim.Secret:
		d.decodeSecret(at, value, target)
	case target.Type() == d.verbatim.Text:
		d.decodeText(at, value, target)
	case value == EncryptedPlaceholder && kind != reflect.Interface:
		d.unknown[at] = true
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decodeValue(at, value, target.Elem())
	case kind == reflect.Interface:
		target.Set(reflect.ValueOf(d.passThrough(at, value)))
	case isScalar(target):
		d.decodeScalar(at, value, target)
	case kind == reflect.Slice:
		d.decodeList(at, value, target)
	case kind == reflect.Map:
		d.decodeMap(at, value, target)
	default:
		d.decodeStruct(at, value, target)
	}
}

func (d *Decoder) decodeList(at Path, value any, target reflect.Value) {
	items, isList := value.([]any)
	if !isList {
		// One value stands for a list of one.
		if position, ok := d.positions[at]; ok {
			d.positions[at.Index(0)] = position
		}
		items = []any{value}
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		if item == nil {
			d.Fault(at.Index(i), "is empty; fill it in or remove it")
		}
		d.decodeValue(at.Index(i), item, target.Index(i))
	}
}

func (d *Decoder) decodeMap(at Path, value any, target reflect.Value) {
	section := d.section(at, value)
	target.Set(reflect.MakeMapWithSize(target.Type(), len(section)))
	for _, key := range sorted.Keys(section) {
		d.checkKeySpelling(at.Key(key), key)
		item := reflect.New(target.Type().Elem()).Elem()
		d.decodeValue(at.Key(key), section[key], item)
		target.SetMapIndex(reflect.ValueOf(key), item)
	}
}

func (d *Decoder) decodeStruct(at Path, value any, target reflect.Value) {
	section, fields := d.section(at, value), FieldsByKey(target.Type())
	for _, key := range sorted.Keys(section) {
		if index, ok := fields[key]; ok {
			d.decodeValue(at.Key(key), section[key], target.FieldByIndex(index))
			continue
		}
		d.reportUnknownKey(at, key, section, sorted.Keys(fields))
	}
}

func (d *Decoder) reportUnknownKey(at Path, key string, section map[string]any, known []string) {
	meant := Closest(key, known)
	firstPart, _, hasDots := strings.Cut(key, ".")
	switch {
	case meant != "":
		d.Fault(at.Key(key), "unknown key; did you mean %q?", meant)
	case hasDots && slices.Contains(known, firstPart):
		meant = firstPart
		d.Fault(at.Key(key), "is one key with dots in it; indent each part below the last, or give `pulumi config set` the flag --path")
	default:
		d.Fault(at.Key(key), "unknown key; the keys here are %s", strings.Join(known, ", "))
	}
	// Otherwise a misspelt key would also be reported as missing.
	if _, alsoGiven := section[meant]; meant != "" && !alsoGiven {
		d.unknown[at.Key(meant)] = true
	}
}

// section returns a value as a mapping. Its fault does not quote the value, which may be a misplaced credential.
func (d *Decoder) section(at Path, value any) map[string]any {
	section, ok := value.(map[string]any)
	if !ok {
		kind := "a single value"
		if _, isList := value.([]any); isList {
			kind = "a list"
		}
		d.Fault(at, "is %s, but takes a section; write its entries as indented \"key: value\" lines", kind)
	}
	return section
}

// fieldCache maps struct types to their FieldsByKey, which a large pool asks for thousands of times.
var fieldCache sync.Map

// FieldsByKey maps the keys of a struct to the indexes of their fields.
func FieldsByKey(structType reflect.Type) map[string][]int {
	if cached, ok := fieldCache.Load(structType); ok {
		return cached.(map[string][]int)
	}
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(structType) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			fields[key] = field.Index
		}
	}
	fieldCache.Store(structType, fields)
	return fields
}
