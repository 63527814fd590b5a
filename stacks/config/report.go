package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Finding is one thing to say about a stack file. It never holds a credential.
type Finding struct {
	// Key is the path as `pulumi config set --path` takes it; empty where the whole file is meant.
	Key string
	// Message gives the value, what is wrong with it and the remedy.
	Message string
	// File and Line are set where the stack file could be read.
	File string
	Line int
	// StopsNewCluster marks a warning that Argo CD would get no pod, unless the cluster has more than the file shows.
	StopsNewCluster bool
}

func (f Finding) String() string {
	var parts []string
	switch {
	case f.Line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", f.File, f.Line))
	case f.File != "":
		parts = append(parts, f.File)
	}
	if f.Key != "" {
		parts = append(parts, f.Key)
	}
	return strings.Join(append(parts, f.Message), ": ")
}

// Report is the verdict on a stack file: faults stop it, warnings do not.
type Report struct {
	Faults   []Finding
	Warnings []Finding
}

// ForNewCluster returns the verdict for a cluster that has only what the file gives it, where some warnings are faults.
func (r Report) ForNewCluster() Report {
	strict := Report{Faults: slices.Clone(r.Faults)}
	for _, warning := range r.Warnings {
		if warning.StopsNewCluster {
			strict.Faults = append(strict.Faults, warning)
		} else {
			strict.Warnings = append(strict.Warnings, warning)
		}
	}
	return strict
}

// maxListed keeps an error readable when one slip repeats over a whole fleet.
const maxListed = 100

// Err lists the faults as one error, or returns nil when there is none.
func (r Report) Err() error {
	if len(r.Faults) == 0 {
		return nil
	}
	lines := []string{"the stack file has " + plural(len(r.Faults), "fault") + ":"}
	for _, fault := range r.Faults[:min(len(r.Faults), maxListed)] {
		lines = append(lines, "  "+fault.String())
	}
	if rest := len(r.Faults) - maxListed; rest > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", rest))
	}
	return errors.New(strings.Join(lines, "\n"))
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// checker gathers findings while a source is decoded and validated.
type checker struct {
	file       string
	projectDir func() string
	spots      map[path]spot
	// unknown holds the keys whose value is faulty or encrypted: nothing more can be said about them.
	unknown map[path]bool
	// clearSections holds the top-level keys that contain no Pulumi secret.
	clearSections map[path]bool
	// trustsNumbers takes numbers as text unseen, for values whose spelling has been checked already.
	trustsNumbers bool
	// encryptedTexts holds each Text that is a Pulumi secret, or may be one.
	encryptedTexts map[Text]bool
	// projectFiles holds the path that each key names, and contents what was read from each path.
	projectFiles map[path]string
	contents     map[string][]byte

	seen  map[Finding]bool
	found Report
}

func newChecker(source Source) *checker {
	return &checker{
		file:          source.FileName,
		projectDir:    source.projectDir,
		spots:         map[path]spot{},
		unknown:       map[path]bool{},
		clearSections: map[path]bool{},
		seen:          map[Finding]bool{},

		encryptedTexts: map[Text]bool{},
		projectFiles:   map[path]string{},
		contents:       map[string][]byte{},
	}
}

// fault reports the first thing wrong with a key. Later faults at or below it would only be echoes.
func (c *checker) fault(at path, format string, args ...any) {
	if !c.isUnknown(at) {
		c.add(&c.found.Faults, at, fmt.Sprintf(format, args...))
		c.unknown[at] = true
	}
}

// conflict reports a fault that lies between keys, and leaves the keys below open to their own checks.
func (c *checker) conflict(at path, format string, args ...any) {
	if !c.isUnknown(at) {
		c.add(&c.found.Faults, at, fmt.Sprintf(format, args...))
	}
}

func (c *checker) warn(at path, format string, args ...any) {
	c.add(&c.found.Warnings, at, fmt.Sprintf(format, args...))
}

func (c *checker) isUnknown(at path) bool {
	for ; at != ""; at = at.parent() {
		if c.unknown[at] {
			return true
		}
	}
	return false
}

// given reports whether a key has a value, counting one that is faulty or encrypted.
func (c *checker) given(at path, hasValue bool) bool {
	return hasValue || c.isUnknown(at)
}

func (c *checker) add(list *[]Finding, at path, message string) {
	finding := Finding{Key: at.String(), Message: message}
	for near := at; near != ""; near = near.parent() {
		if spot, ok := c.spots[near]; ok {
			finding.File, finding.Line = c.file, spot.line
			break
		}
	}
	if !c.seen[finding] {
		c.seen[finding] = true
		*list = append(*list, finding)
	}
}

func (c *checker) report() Report {
	byLine := func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) }
	slices.SortStableFunc(c.found.Faults, byLine)
	slices.SortStableFunc(c.found.Warnings, byLine)
	return c.found
}
