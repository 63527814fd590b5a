package changes

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
)

const (
	// maxValue and maxInline count characters: of one value, and of a list or section that is shown whole.
	maxValue, maxInline = 60, 100
	// maxItems is how many of a long list's new or removed items are named.
	maxItems = 3

	notSet = "(not set)"
	hidden = "[secret]"
)

// diff returns a line for each setting that differs. Either setting is nil where the key is not set.
func diff(path string, old, next *setting) []string {
	switch {
	case old.equal(next):
		return nil
	case old.isHidden() || next.isHidden():
		return []string{path + ": " + describeHidden(old, next)}
	case old.isSection() && next.isSection():
		return diffKeys(path, old, next)
	case old == nil && next.isSection():
		return describeAddedSection(path, next)
	case old.isSection() && next == nil:
		return describeRemovedSection(path, old)
	}
	return []string{path + ": " + describeValues(old, next)}
}

func diffKeys(path string, old, next *setting) (lines []string) {
	var keys []string
	for _, section := range []*setting{old, next} {
		if section != nil {
			keys = append(keys, sorted.Keys(section.Keys)...)
		}
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		lines = append(lines, diff(joinPath(path, key), old.child(key), next.child(key))...)
	}
	return lines
}

var bareKey = regexp.MustCompile(`^[\w:-]{1,63}$`)

// joinPath spells a path as `pulumi config set --path` takes it.
func joinPath(path, key string) string {
	switch {
	case !bareKey.MatchString(key):
		return path + "[" + quote(cut(key)) + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

// describeHidden shows neither value if one is secret, as the other is likely to resemble it.
func describeHidden(old, next *setting) string {
	switch {
	case old == nil:
		return "is set (value hidden)"
	case next == nil:
		return "is removed (value hidden)"
	}
	return "changes (value hidden)"
}

func describeAddedSection(path string, section *setting) []string {
	text := format(section)
	if len(section.Keys) == 1 || len(text) > maxInline {
		return diffKeys(path, nil, section)
	}
	return []string{path + ": is added: " + text}
}

func describeRemovedSection(path string, section *setting) []string {
	// Naming the only key would hide that a whole node, add-on or app goes.
	text := format(section)
	if len(text) > maxInline {
		return []string{path + ": is removed"}
	}
	return []string{path + ": is removed; it was " + text}
}

func describeValues(old, next *setting) string {
	from, to := format(old), format(next)
	areBothSet := old != nil && next != nil
	switch {
	case areBothSet && old.IsList && next.IsList && len(from)+len(to) > maxInline:
		return describeItems(old.Values, next.Values)
	case areBothSet && len(old.Values) == 1 && len(next.Values) == 1 && !old.IsList && !next.IsList:
		from, to = dropCommonStart(old.Values[0], next.Values[0])
		return formatValue(from) + " → " + formatValue(to)
	}
	return shorten(old, from) + " → " + shorten(next, to)
}

// shorten replaces the text of a list or section that is too long.
func shorten(s *setting, text string) string {
	switch {
	case len(text) <= maxInline:
		return text
	case s.isSection():
		return fmt.Sprintf("a section of %d keys", len(s.Keys))
	}
	return formatItems(s.Values)
}

// describeItems names only what a long list gains and loses.
func describeItems(old, next []string) string {
	without := func(items, others []string) []string {
		return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
	}
	var parts []string
	if added := without(next, old); len(added) > 0 {
		parts = append(parts, "gains "+formatItems(added))
	}
	if removed := without(old, next); len(removed) > 0 {
		parts = append(parts, "loses "+formatItems(removed))
	}
	if parts == nil {
		return "has the same items in another order or number"
	}
	return strings.Join(parts, "; ")
}

func formatItems(items []string) string {
	var shown []string
	for _, item := range items[:min(len(items), maxItems)] {
		shown = append(shown, formatValue(item))
	}
	if len(items) > maxItems {
		shown = append(shown, fmt.Sprintf("and %d more", len(items)-maxItems))
	}
	return "[" + strings.Join(shown, ", ") + "]"
}

// format returns a setting on one line, in YAML's flow style.
func format(s *setting) string {
	var parts []string
	switch {
	case s == nil:
		return notSet
	case s.isHidden():
		return hidden
	case s.isSection():
		for _, key := range sorted.Keys(s.Keys) {
			parts = append(parts, formatValue(key)+": "+format(s.Keys[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	for _, value := range s.Values {
		parts = append(parts, formatValue(value))
	}
	if s.IsList {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return strings.Join(parts, "")
}

var bareValue = regexp.MustCompile(`^[\w.:/@=+*%~…-]+$`)

func formatValue(value string) string {
	value = cut(value)
	if value == emptySection || bareValue.MatchString(value) {
		return value
	}
	return quote(value)
}

// quote keeps a value on its line. It also breaks up "<{%", with which Pulumi starts a colour code in a message.
func quote(text string) string {
	return strings.ReplaceAll(strconv.Quote(text), "<{%", `<\x7b%`)
}

func cut(text string) string {
	if runes := []rune(text); len(runes) > maxValue {
		return string(runes[:maxValue]) + "…"
	}
	return text
}

// dropCommonStart keeps the difference between two long values in view when they are cut.
func dropCommonStart(a, b string) (string, string) {
	const context = 20
	first, second := []rune(a), []rune(b)
	common := 0
	for common < min(len(first), len(second)) && first[common] == second[common] {
		common++
	}
	if max(len(first), len(second)) <= maxValue || common <= context {
		return a, b
	}
	return "…" + string(first[common-context:]), "…" + string(second[common-context:])
}
