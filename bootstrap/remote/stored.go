package remote

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/stackstate"
)

// Stored is a step as the state holds it: as it was when it last succeeded.
type Stored struct {
	// Login is zero for a step that has never had anything to run.
	Login Login
	// Triggers holds each as text.
	Triggers []string
	// Values are those of its Script, and Results what that reported.
	Values, Results map[string]string
	// HasDelete says that deleting the step dials its host.
	HasDelete bool
}

// Children are the steps and stashes of all components of one type, by name.
type Children struct {
	Steps map[string]Stored
	// Stashes holds the last input of each, where that is text.
	Stashes map[string]string
}

// storedOutputs is untyped, as the answer holds every resource of the stack, and any may use these names.
type storedOutputs struct {
	Connection any `pulumi:"connection"`
	Triggers   any `pulumi:"triggers"`
	Stdin      any `pulumi:"stdin"`
	Stdout     any `pulumi:"stdout"`
	Delete     any `pulumi:"delete"`
	Input      any `pulumi:"input"`
}

// ReadChildren reads the stack's own state, which unlike its outputs is written at every step.
// Call it only for a stack that has a resource already: the engine cannot answer for an empty one.
func ReadChildren(ctx *pulumi.Context, componentType string) (Children, error) {
	resources, err := stackstate.Read[storedOutputs](ctx)
	if err != nil {
		return Children{}, err
	}

	children := Children{Steps: map[string]Stored{}, Stashes: map[string]string{}}
	for resource, outputs := range resources {
		name, types := resource.Name(), string(resource.QualifiedType())
		if strings.HasSuffix(types, componentType+"$pulumi:index:Stash") {
			children.Stashes[name], _ = outputs.Input.(string)
		}
		if !strings.HasSuffix(types, componentType+"$command:remote:Command") {
			continue
		}
		step, err := outputs.step()
		if err != nil {
			return Children{}, fmt.Errorf("reading %s from the stack's state: %w", name, err)
		}
		children.Steps[name] = step
	}
	return children, nil
}

func (o storedOutputs) step() (Stored, error) {
	stdin, _ := o.Stdin.(string)
	stdout, _ := o.Stdout.(string)
	triggers, _ := o.Triggers.([]any)
	step := Stored{Triggers: triggerTexts(triggers), Values: shell.Assignments(stdin), Results: results(stdout), HasDelete: o.Delete != nil}
	if stdin == "" {
		return step, nil
	}
	var err error
	step.Login, err = loginOf(o.Connection)
	return step, err
}

func triggerTexts(triggers []any) (texts []string) {
	for _, trigger := range triggers {
		if number, isNumber := trigger.(float64); isNumber {
			trigger = strconv.FormatFloat(number, 'f', -1, 64)
		}
		texts = append(texts, fmt.Sprint(trigger))
	}
	return texts
}

func results(stdout string) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(stdout) {
		if pair, isResult := strings.CutPrefix(line, "keelson:"); isResult {
			name, value, _ := strings.Cut(pair, "=")
			found[name] = strings.TrimSpace(value)
		}
	}
	return found
}
