// Package decode turns a stack's configuration into Go structs, and collects findings with the key and line of each.
// It knows how Pulumi, Helm and YAML treat text, and nothing of the schema: callers pass their structs and section names.
package decode

import (
	"cmp"
	"fmt"
	"slices"
)

// Finding is a fault or a warning. Package config documents the fields, and converts it to its own public type.
type Finding struct {
	Key, Message, File string
	Line               int
	StopsNewCluster    bool
}

// Decoder decodes one configuration. It collects its own findings, and those of the caller's validation.
type Decoder struct {
	fileName  string
	verbatim  VerbatimTypes
	positions map[Path]position
	// unknown holds the keys whose value is faulty or encrypted, and so cannot be checked further.
	unknown map[Path]bool
	// plaintextSections holds the top-level keys that contain no Pulumi secret.
	plaintextSections map[Path]bool
	// trustsNumbers lets a number fill a text field unchecked, for values whose spelling has been checked before.
	trustsNumbers  bool
	encryptedTexts map[string]bool

	seen             map[Finding]bool
	faults, warnings []Finding
}

// NewDecoder returns a decoder whose findings name that file.
func NewDecoder(fileName string, verbatim VerbatimTypes) *Decoder {
	return &Decoder{
		fileName:          fileName,
		verbatim:          verbatim,
		positions:         map[Path]position{},
		unknown:           map[Path]bool{},
		plaintextSections: map[Path]bool{},
		encryptedTexts:    map[string]bool{},
		seen:              map[Finding]bool{},
	}
}

// Fault reports an invalid value. Later faults at or below its key are dropped, as they would follow from this one.
func (d *Decoder) Fault(at Path, format string, args ...any) {
	if !d.IsUnknown(at) {
		d.add(&d.faults, d.finding(at, format, args...))
		d.unknown[at] = true
	}
}

// Conflict reports a fault in a key's name, or between several keys. Unlike Fault, it lets the keys below have faults of their own.
func (d *Decoder) Conflict(at Path, format string, args ...any) {
	if !d.IsUnknown(at) {
		d.add(&d.faults, d.finding(at, format, args...))
	}
}

// RefuseEncrypted reports a fault if the file has a Pulumi secret at the key. Fault cannot, as it skips encrypted values.
func (d *Decoder) RefuseEncrypted(at Path, message string) {
	if d.positions[at].encrypted {
		d.add(&d.faults, d.finding(at, "%s", message))
	}
}

// Warn reports something that does not stop an update.
func (d *Decoder) Warn(at Path, format string, args ...any) {
	d.add(&d.warnings, d.finding(at, format, args...))
}

// WarnStopsNewCluster reports a warning that counts as a fault for a new cluster.
func (d *Decoder) WarnStopsNewCluster(at Path, format string, args ...any) {
	warning := d.finding(at, format, args...)
	warning.StopsNewCluster = true
	d.add(&d.warnings, warning)
}

// IsUnknown reports whether the value of a key, or of one above it, is faulty or encrypted.
func (d *Decoder) IsUnknown(at Path) bool {
	for ; at != ""; at = at.parent() {
		if d.unknown[at] {
			return true
		}
	}
	return false
}

// Given reports whether a key is set. A faulty or encrypted value counts, although its field has stayed zero.
func (d *Decoder) Given(at Path, hasValue bool) bool {
	return hasValue || d.IsUnknown(at)
}

// HasFaults reports whether there is a fault so far.
func (d *Decoder) HasFaults() bool { return len(d.faults) > 0 }

// Findings returns the faults and the warnings, each in the order of their lines.
func (d *Decoder) Findings() (faults, warnings []Finding) {
	byLine := func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) }
	slices.SortStableFunc(d.faults, byLine)
	slices.SortStableFunc(d.warnings, byLine)
	return d.faults, d.warnings
}

// finding takes its line from the key, or from the nearest key above it that the file has.
func (d *Decoder) finding(at Path, format string, args ...any) Finding {
	finding := Finding{Key: at.String(), Message: fmt.Sprintf(format, args...)}
	for near := at; near != ""; near = near.parent() {
		if position, ok := d.positions[near]; ok {
			finding.File, finding.Line = d.fileName, position.line
			break
		}
	}
	return finding
}

// add drops repeats: every node of a pool has the faults of its pool.
func (d *Decoder) add(list *[]Finding, finding Finding) {
	if !d.seen[finding] {
		d.seen[finding] = true
		*list = append(*list, finding)
	}
}
