// Package k3sversion compares K3s releases, such as v1.36.5+k3s1.
package k3sversion

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// numbers returns the minor, the patch, the release candidate and the K3s build.
func numbers(version string) []int {
	var minor, patch, build int
	candidate := math.MaxInt
	release, suffix, _ := strings.Cut(version, "+k3s")
	_, _ = fmt.Sscanf(release, "v1.%d.%d-rc%d", &minor, &patch, &candidate) // A release ends after the patch.
	_, _ = fmt.Sscan(suffix, &build)
	return []int{minor, patch, candidate, build}
}

// Minor returns 36 for v1.36.5+k3s1.
func Minor(version string) int { return numbers(version)[0] }

// Before reports whether a is the older release.
func Before(a, b string) bool { return slices.Compare(numbers(a), numbers(b)) < 0 }
