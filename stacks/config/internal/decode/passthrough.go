package decode

import (
	"encoding/json"
	"regexp"

	"github.com/keelson/keelson/internal/sorted"
)

// passThrough returns a value that is meant for Helm or K3s. Its faults never quote it, as it may be a credential.
func (d *Decoder) passThrough(at Path, value any) any {
	typed := d.positions[at].typed
	switch value := value.(type) {
	case map[string]any:
		section := make(map[string]any, len(value))
		for _, key := range sorted.Keys(value) {
			d.checkKeySpelling(at.Key(key), key)
			section[key] = d.passThrough(at.Key(key), value[key])
		}
		return section
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = d.passThrough(at.Index(i), item)
		}
		return list
	case json.Number:
		if typed != "" && typed != value.String() {
			d.Fault(at, "YAML changes how this number is written, as 1.10 becomes 1.1 and 0644 becomes 420; put it in quotes, or write it in plain decimal")
		}
		if whole, err := value.Int64(); err == nil {
			return whole
		}
		fraction, _ := value.Float64()
		return fraction
	case string:
		_, misread := d.misreading(at, value, value)
		switch {
		case isBinary(value):
			d.Fault(at, binaryFault)
		case misread:
			d.Fault(at, "YAML reads this as a date, which changes it; put it in quotes")
		case yaml11Boolean.MatchString(typed):
			d.Fault(at, "%s is text to Pulumi but a boolean to Helm and K3s; write true or false, or put it in quotes", typed)
		}
	}
	return value
}

var yaml11Boolean = regexp.MustCompile(`^(?i:yes|no|on|off)$`)
