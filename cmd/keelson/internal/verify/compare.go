package verify

import (
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/installation"
	"github.com/keelson/keelson/internal/k3stoken"
	"github.com/keelson/keelson/internal/sorted"
)

// differingFlags returns the flags whose values differ, including those that only one side has.
func differingFlags(a, b installation.Settings) []string {
	flags := sortedSet(slices.Concat(sorted.Keys(a), sorted.Keys(b)))
	return slices.DeleteFunc(flags, func(flag string) bool { return slices.Equal(normalized(a, flag), normalized(b, flag)) })
}

// normalized returns a flag's values in a form that is equal for equivalent spellings.
func normalized(settings installation.Settings, flag string) []string {
	texts := settings[flag].Texts()
	switch {
	case flag == "tls-san" || flag == "disable":
		return sortedSet(texts)
	case strings.HasSuffix(flag, "token") && len(texts) == 1:
		if token, err := k3stoken.Parse(texts[0]); err == nil {
			return []string{token.Password}
		}
	}
	return texts
}

func sortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
