package report

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

// rangeFilter keeps a range out of the report if it is, or was, encrypted in the stack file. A rule's inputs do not show that.
type rangeFilter struct {
	// public holds the ranges and addresses that the preview has in the clear anyway: in the config, the summary or the outputs.
	public map[string]bool
	// hasEncrypted says that the stack file may have an encrypted range now.
	hasEncrypted bool
}

var (
	rangeOrAddress = regexp.MustCompile(`\d+\.\d+\.\d+\.\d+(/\d+)?`)
	// encryptedRange matches a section that is secret as a whole, and a secret under a key that holds ranges or leads to some.
	encryptedRange = regexp.MustCompile(`^\[secret]$|"(\w*[cC]idrs?|sources|address|vip|network|ports|accounts|listeners|loadBalancers)":\s*(\[[^]]*)?"\[secret]"`)
)

func newRangeFilter(values map[string]string, settings string, storedOutputs map[string]any) rangeFilter {
	filter := rangeFilter{public: map[string]bool{}}
	stored, _ := json.Marshal(storedOutputs) // They have come from JSON.
	texts := []string{settings, string(stored)}
	for key, value := range values {
		if strings.HasPrefix(key, config.Namespace+":") {
			texts = append(texts, value)
			filter.hasEncrypted = filter.hasEncrypted || encryptedRange.MatchString(value)
		}
	}
	for _, found := range rangeOrAddress.FindAllString(strings.Join(texts, "\n"), -1) {
		filter.public[strings.TrimSuffix(found, "/32")] = true
	}
	return filter
}

// present formats a source of the new rules. One that is written nowhere is a default, unless the file has encrypted ranges.
func (f rangeFilter) present(source string) string {
	return f.format(source, !f.hasEncrypted)
}

// former formats a source that goes. The preview does not have the old stack file, in which it may have been encrypted.
func (f rangeFilter) former(source string) string { return f.format(source, false) }

func (f rangeFilter) format(source string, showsAny bool) string {
	switch {
	case source == anySource:
		return "**everyone**"
	case showsAny || f.public[strings.TrimSuffix(source, "/32")]:
		return code(source)
	}
	return "a hidden range"
}
