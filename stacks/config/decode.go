package config

import (
	"reflect"
	"strings"
	"sync"

	"github.com/agext/levenshtein"

	"github.com/keelson/keelson/internal/sorted"
)

// decode fills a struct from a JSON tree. Unlike encoding/json it goes on after a fault, and knows the path of each.
func (c *checker) decode(at path, tree any, target any) {
	c.decodeValue(at, tree, reflect.ValueOf(target).Elem())
}

func (c *checker) decodeValue(at path, value any, target reflect.Value) {
	switch kind := target.Kind(); {
	case value == nil:
	case target.Type() == reflect.TypeFor[Secret]():
		c.decodeSecret(at, value, target)
	case target.Type() == reflect.TypeFor[Text]():
		c.decodeText(at, value, target)
	case value == sealed && kind != reflect.Interface:
		c.unknown[at] = true
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		c.decodeValue(at, value, target.Elem())
	case kind == reflect.Interface:
		target.Set(reflect.ValueOf(c.passThrough(at, value)))
	case isScalar(target):
		c.decodeScalar(at, value, target)
	case kind == reflect.Slice:
		c.decodeList(at, value, target)
	case kind == reflect.Map:
		c.decodeMap(at, value, target)
	default:
		c.decodeStruct(at, value, target)
	}
}

func (c *checker) decodeList(at path, value any, target reflect.Value) {
	items, isList := value.([]any)
	if !isList {
		// One value stands for a list of one.
		if spot, ok := c.spots[at]; ok {
			c.spots[at.index(0)] = spot
		}
		items = []any{value}
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		if item == nil {
			c.fault(at.index(i), "is empty; fill it in or take it out")
		}
		c.decodeValue(at.index(i), item, target.Index(i))
	}
}

func (c *checker) decodeMap(at path, value any, target reflect.Value) {
	section := c.section(at, value)
	target.Set(reflect.MakeMapWithSize(target.Type(), len(section)))
	for _, key := range sorted.Keys(section) {
		c.checkKeySpelling(at.key(key), key)
		item := reflect.New(target.Type().Elem()).Elem()
		c.decodeValue(at.key(key), section[key], item)
		target.SetMapIndex(reflect.ValueOf(key), item)
	}
}

func (c *checker) decodeStruct(at path, value any, target reflect.Value) {
	section, fields := c.section(at, value), fieldsByKey(target.Type())
	for _, key := range sorted.Keys(section) {
		if index, ok := fields[key]; ok {
			c.decodeValue(at.key(key), section[key], target.FieldByIndex(index))
			continue
		}
		known := sorted.Keys(fields)
		meant := closest(key, known)
		switch first, _, dotted := strings.Cut(key, "."); {
		case meant != "":
			c.fault(at.key(key), "unknown key; did you mean %q?", meant)
		case dotted && fields[first] != nil:
			meant = first
			c.fault(at.key(key), "is one key with dots in it; indent each part below the last, or give `pulumi config set` the flag --path")
		default:
			c.fault(at.key(key), "unknown key; the keys here are %s", strings.Join(known, ", "))
		}
		if _, alsoGiven := section[meant]; meant != "" && !alsoGiven {
			c.unknown[at.key(meant)] = true
		}
	}
}

// section returns a value's keys. A value that has none is not shown: it may be a credential at the wrong depth.
func (c *checker) section(at path, value any) map[string]any {
	section, ok := value.(map[string]any)
	if !ok {
		c.fault(at, "is %s, but takes a section; write its entries as indented \"key: value\" lines", kindOf(value))
	}
	return section
}

func kindOf(value any) string {
	switch value.(type) {
	case map[string]any:
		return "a section"
	case []any:
		return "a list"
	default:
		return "a single value"
	}
}

// fieldCache maps struct types to their fieldsByKey, which a large pool asks for thousands of times.
var fieldCache sync.Map

func fieldsByKey(structType reflect.Type) map[string][]int {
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

func sectionNames() []string { return sorted.Keys(fieldsByKey(reflect.TypeFor[Config]())) }

var keyNoise = strings.NewReplacer("-", "", "_", "", " ", "")

// closest returns the candidate that a word is a slip of, or nothing.
func closest(word string, candidates []string) string {
	simplify := func(s string) string { return strings.ToLower(keyNoise.Replace(s)) }
	best, bestDistance := "", 3
	simple := simplify(word)
	if len(word) <= 3 {
		bestDistance = 2
	}
	for _, candidate := range candidates {
		// A distance takes time with the product of the lengths, and no candidate is near a word of several times its own.
		if len(simple) > 4*(len(candidate)+bestDistance) {
			continue
		}
		if distance := levenshtein.Distance(simple, simplify(candidate), nil); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}
