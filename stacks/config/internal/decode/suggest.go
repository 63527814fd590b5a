package decode

import (
	"strings"

	"github.com/agext/levenshtein"
)

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// Normalize returns a key in lower case and without separators, so that dataDisks equals data_disks.
func Normalize(key string) string { return strings.ToLower(separators.Replace(key)) }

// Closest returns the candidate that a word is probably a typo of, or "".
func Closest(word string, candidates []string) string {
	best, bestDistance := "", 3
	if len(word) <= 3 {
		bestDistance = 2
	}
	normalized := Normalize(word)
	for _, candidate := range candidates {
		// The distance is slow to compute for a very long word, which cannot be close anyway.
		if len(normalized) > 4*(len(candidate)+bestDistance) {
			continue
		}
		if distance := levenshtein.Distance(normalized, Normalize(candidate), nil); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}
