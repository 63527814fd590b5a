package config

import (
	"regexp"
	"strings"
	"unicode/utf8"

	pathvalidation "k8s.io/apimachinery/pkg/api/validation/path"
	"k8s.io/apimachinery/pkg/util/validation"
)

// This file checks names by Kubernetes's own rules. The library's messages quote regular expressions, so findings word the rules themselves.

func isDNSLabel(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

func isDNSName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func isLabelKey(key string) bool { return len(validation.IsQualifiedName(key)) == 0 }

func isLabelValue(value string) bool { return len(validation.IsValidLabelValue(value)) == 0 }

// isAnnotationKey ignores case, as the API server does.
func isAnnotationKey(key string) bool { return isLabelKey(strings.ToLower(key)) }

func isSecretKey(key string) bool { return len(validation.IsConfigMapKey(key)) == 0 }

// printableName is our own limit: an object's name becomes part of a Pulumi resource's name, which is printed and typed.
// It does not count the length, as a counted repeat copies the whole Unicode class for each character: megabytes at each start.
var printableName = regexp.MustCompile(`^[^\s\pC]+$`)

// isObjectName applies the one rule that holds for every kind. Most kinds have a stricter one, which the API server applies.
func isObjectName(name string) bool {
	fits := utf8.RuneCountInString(name) <= validation.DNS1123SubdomainMaxLength
	return fits && printableName.MatchString(name) && len(pathvalidation.IsValidPathSegmentName(name)) == 0
}

// maxLabelLength is the length of a DNS label, and so of a namespace's name.
const maxLabelLength = validation.DNS1123LabelMaxLength

// isNodeName has a lower limit than Kubernetes's 253 characters: the name is also the value of the label kubernetes.io/hostname.
func isNodeName(name string) bool {
	return isDNSName(name) && len(name) <= validation.LabelValueMaxLength
}

var notInDNSLabel = regexp.MustCompile(`[^a-z0-9]+`)

// checkName checks a DNS label. A name that becomes part of a longer one, or that another system limits, has a lower maxLength.
func (c *checker) checkName(at path, name string, maxLength int) {
	if isDNSLabel(name) && len(name) <= maxLength {
		return
	}
	example := strings.Trim(notInDNSLabel.ReplaceAllString(strings.ToLower(name), "-"), "-")
	if example == "" || len(example) > maxLength {
		c.Conflict(at, "%q cannot be a name; use at most %d lower-case letters, digits and '-'", name, maxLength)
		return
	}
	c.Conflict(at, "%q cannot be a name; use lower-case letters, digits and '-', such as %q", name, example)
}

// checkObjectName checks the name of a Secret or of a custom resource.
func (c *checker) checkObjectName(at path, name string) {
	if !isDNSName(name) {
		c.Conflict(at, "%q cannot name a Kubernetes object; use lower-case letters, digits, '-' and '.'", name)
	}
}
