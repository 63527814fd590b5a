package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Finding is one fault or warning about a stack file. It never holds a credential.
type Finding struct {
	// Key is the path as `pulumi config set --path` takes it; empty where the whole file is meant.
	Key string
	// Message gives the value, what is wrong with it and the remedy.
	Message string
	// File and Line are set where the stack file could be read.
	File string
	Line int
	// StopsNewCluster marks a warning that Argo CD's pods could not run, unless the cluster has something that the file does not list.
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

// Report is the result of checking a stack file. Faults stop an update; warnings do not.
type Report struct {
	Faults   []Finding
	Warnings []Finding
}

// ForNewCluster returns the report for a cluster that has only what the file lists: each StopsNewCluster warning becomes a fault.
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

// maxListed keeps an error readable when one mistake repeats for every node.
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
