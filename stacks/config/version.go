package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/k3sversion"
)

// Version is a K3s release, such as v1.36.5+k3s1.
type Version string

// Container tags write the suffix with '-', URLs with %2B.
var versionPattern = regexp.MustCompile(`^v?(1\.(\d{1,3})\.\d{1,3}(?:-rc\d+)?)(?:(?:\+|-|%2b)(k3s\d+))?$`)

// oldestMinor is the first Kubernetes that the pinned Argo CD chart and every K3s setting we write work with.
const oldestMinor = 25

// UnmarshalText reads an exact release.
func (v *Version) UnmarshalText(text []byte) error {
	match := versionPattern.FindStringSubmatch(strings.ToLower(string(text)))
	if match == nil {
		return errors.New("is not an exact K3s release; write one such as v1.36.5+k3s1")
	}
	if match[3] == "" {
		return fmt.Errorf("lacks the K3s build; write v%s+k3s1", match[1])
	}
	if minor, _ := strconv.Atoi(match[2]); minor < oldestMinor {
		return fmt.Errorf("is too old; use v1.%d or later", oldestMinor)
	}
	*v = Version("v" + match[1] + "+" + match[3])
	return nil
}

// Minor returns 36 for v1.36.5+k3s1.
func (v Version) Minor() int { return k3sversion.Minor(string(v)) }

// Before reports whether v is the older release.
func (v Version) Before(other Version) bool { return k3sversion.Before(string(v), string(other)) }
