package report

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

// A setting that is encrypted in the stack file can be in the clear among a resource's inputs. This file keeps those out of the report.

// rangeFilter keeps a range out of the report if it is, or was, encrypted in the stack file.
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

var (
	// encryptedKey captures the key of a secret in a section's JSON, or of a list that has one.
	encryptedKey = regexp.MustCompile(`"([^"]*)":\s*(\[[^]]*)?"\[secret]"`)
	// secretsOfNoGuestSetting are the keys that are usually encrypted, and that reach none of the inputs that the report shows.
	secretsOfNoGuestSetting = []string{"apiToken", "password", "guestPassword", "privateKey", "content", "run"}
	// hiddenGuestSetting matches a line of the summary that hides such a setting, or that stands for lines which may.
	hiddenGuestSetting = regexp.MustCompile(`(?m)^  ((proxmox|nodes)\b.*(\(value hidden\)|\[secret])|and \d+ more)`)
)

// hidesGuestSettings reports whether a setting of a Proxmox VE guest, such as its search domain, may be or have been encrypted.
func hidesGuestSettings(values map[string]string, settings string) bool {
	for _, section := range []string{"proxmox", "nodes"} {
		value := values[config.Namespace+":"+section]
		if value == "[secret]" {
			return true
		}
		for _, match := range encryptedKey.FindAllStringSubmatch(value, -1) {
			if !slices.Contains(secretsOfNoGuestSetting, match[1]) {
				return true
			}
		}
	}
	return hiddenGuestSetting.MatchString(settings)
}
