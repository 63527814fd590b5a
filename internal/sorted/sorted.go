// Package sorted puts maps in order, so that resources and messages come out the same every time.
package sorted

import (
	"cmp"
	"maps"
	"slices"
)

// Keys returns a map's keys in ascending order.
func Keys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
