package mocks

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// This file keeps a state from one run to the next, as the engine does for SSH steps and stashes.

const (
	commandType = "command:remote:Command"
	stashType   = "pulumi:index:Stash"
)

type stored struct {
	urn             string
	id              string
	inputs, outputs resource.PropertyMap
	// trigger is the replacement trigger.
	trigger string
}

// Next returns a world whose stack has the state that the last run has left.
// After a failed run, that also holds what the run did not reach.
func (w *World) Next() *World {
	next := &World{Config: w.Config, LastOutputs: w.LastOutputs, Outputs: w.Outputs, Invoke: w.Invoke, Reports: w.Reports, runs: w.runs + 1, before: map[string]stored{}}
	if w.failed {
		maps.Copy(next.before, w.before)
	}
	maps.Copy(next.before, w.after)
	return next
}

// Deletes lists the stored resources that the last run did not register, and that the engine would delete, as "TYPE NAME".
func (w *World) Deletes() (names []string) {
	for name := range w.before {
		if _, stays := w.after[name]; !stays {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// diff returns a resource as it is to be stored, without its outputs, and whether it is created, replaced or updated.
func (w *World) diff(args pulumi.MockResourceArgs) (next stored, isNew, changes bool) {
	parent := resource.URN(args.RegisterRPC.GetParent())
	next = stored{id: args.Name + "-id", inputs: args.Inputs.Copy(), trigger: args.RegisterRPC.GetReplacementTrigger().GetStringValue()}
	if parent.IsValid() {
		next.urn = fmt.Sprintf("urn:pulumi:test::keelson::%s$%s::%s", parent.QualifiedType(), args.TypeToken, args.Name)
	}
	old, exists := w.before[args.TypeToken+" "+args.Name]
	if !exists {
		return next, true, true
	}
	inputs := args.Inputs.Copy()
	for _, path := range args.RegisterRPC.GetIgnoreChanges() {
		key := resource.PropertyKey(path)
		delete(inputs, key)
		if value, wasGiven := old.inputs[key]; wasGiven {
			inputs[key] = value
		}
	}
	triggersChanged := !inputs["triggers"].DeepEquals(old.inputs["triggers"])
	// The engine replaces nothing for a replacement trigger that is added or removed.
	replacementTriggered := old.trigger != "" && next.trigger != "" && old.trigger != next.trigger
	if triggersChanged || replacementTriggered {
		next.id = fmt.Sprint(next.id, "-", w.runs)
		return next, true, true
	}
	next.id, next.inputs, next.outputs = old.id, inputs, old.outputs
	return next, false, !inputs.DeepEquals(old.inputs)
}

// readState answers pulumi:pulumi:readStackResourceOutputs as the engine does.
func (w *World) readState() resource.PropertyMap {
	resources := resource.PropertyMap{}
	for name, old := range w.before {
		if token, _, _ := strings.Cut(name, " "); old.urn != "" {
			resources[resource.PropertyKey(old.urn)] = resource.NewProperty(resource.PropertyMap{
				"type": resource.NewProperty(token), "outputs": resource.NewProperty(old.outputs),
			})
		}
	}
	return resource.PropertyMap{"outputs": resource.NewProperty(resources)}
}

// Forget removes a resource from the state before a run, as a refresh does with one that it cannot find.
func (w *World) Forget(name string) { delete(w.before, name) }

// SetOutput changes a resource in the state before a run, as a refresh or a failed step can.
func (w *World) SetOutput(name, output string, value any) {
	old := w.before[name]
	old.outputs = old.outputs.Copy()
	old.outputs[resource.PropertyKey(output)] = resource.NewPropertyValue(value)
	w.before[name] = old
}

// Rename gives a resource in the state another name before a run.
func (w *World) Rename(name, to string) {
	old := w.before[name]
	old.urn = string(resource.URN(old.urn).Rename(to))
	token, _, _ := strings.Cut(name, " ")
	w.Forget(name)
	w.before[token+" "+to] = old
}
