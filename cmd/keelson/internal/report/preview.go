// Package report says what a preview will do, in an operator's words, as a Markdown comment.
//
// Of a resource's properties it shows only a few chosen numbers, names and addresses, so no credential can get into a comment.
// The settings that change come from the program, which hides the secret ones.
package report

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/urn"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/outputs"
)

// digest is what `pulumi preview --json` prints.
type digest struct {
	Config      map[string]string
	Steps       []step
	Diagnostics []diagnostic
	// ChangeSummary is missing where the preview did not reach its end.
	ChangeSummary map[string]int
}

type diagnostic struct{ Message, Severity string }

type step struct {
	Op                 op
	URN                urn.URN
	OldState, NewState *state
	ReplaceReasons     []string

	// hidesSettings has the report name the settings that change, but not their values.
	hidesSettings bool
}

type state struct {
	Parent                  urn.URN
	Inputs, Outputs         map[string]any
	Protect, RetainOnDelete bool
}

type op string

const (
	same    op = "same"
	create  op = "create"
	update  op = "update"
	replace op = "replace"
	remove  op = "delete"
	adopt   op = "import"
)

// ops maps the engine's operations to those that the report distinguishes. The others change nothing.
var ops = map[op]op{
	same: same, create: create, update: update, replace: replace, remove: remove, adopt: adopt,
	"create-replacement": replace, "import-replacement": replace, "delete-replaced": replace,
}

const stackType = "pulumi:pulumi:Stack"

// changes returns one step for each resource.
func (d digest) changes() []step {
	byURN := map[urn.URN]step{}
	for _, s := range d.Steps {
		s.Op = ops[s.Op]
		if s.Op == "" || !s.URN.IsValid() {
			continue
		}
		if earlier, ok := byURN[s.URN]; ok {
			s.OldState, s.NewState = cmp.Or(earlier.OldState, s.OldState), cmp.Or(s.NewState, earlier.NewState)
			s.ReplaceReasons = append(s.ReplaceReasons, earlier.ReplaceReasons...)
			// A resource that is deleted in one step and lives on in another is replaced.
			if earlier.Op == replace || (earlier.Op == remove) != (s.Op == remove) {
				s.Op = replace
			} else if s.Op == same {
				s.Op = earlier.Op
			}
		}
		byURN[s.URN] = s
	}
	var steps []step
	for _, key := range sorted.Keys(byURN) {
		s := byURN[key]
		s.OldState, s.NewState = cmp.Or(s.OldState, &state{}), cmp.Or(s.NewState, &state{})
		steps = append(steps, s)
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.URN.Name(), b.URN.Name()) })
	return steps
}

// storedOutputs returns the stack's outputs before the change, with placeholders for secrets. A new stack has none.
func storedOutputs(steps []step) map[string]any {
	for _, s := range steps {
		if s.URN.Type() == stackType {
			return s.OldState.Outputs
		}
	}
	return nil
}

// lastOutputs is storedOutputs with types. It is empty if this release cannot read them.
func lastOutputs(steps []step) outputs.Outputs {
	text, _ := json.Marshal(storedOutputs(steps))
	last, _ := outputs.Parse(text)
	return last
}

func (s step) parent() urn.URN { return cmp.Or(s.NewState.Parent, s.OldState.Parent) }

// name is the resource's name without that of its component.
func (s step) name() string {
	if parent := s.parent(); parent.IsValid() {
		return strings.TrimPrefix(s.URN.Name(), parent.Name()+"-")
	}
	return s.URN.Name()
}

// isDestroyed reports whether the present machine, disk or object is deleted, be it for a replacement.
func (s step) isDestroyed() bool {
	return (s.Op == remove || s.Op == replace) && !s.OldState.RetainOnDelete
}

// lookUp returns the input at a path such as "disks[0].size", or nil.
func lookUp(inputs map[string]any, path string) any {
	steps, _ := resource.ParsePropertyPath(path)
	value, _ := steps.Get(resource.NewPropertyValue(inputs))
	return value.Mappable()
}
