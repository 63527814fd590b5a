package report

import (
	"github.com/keelson/keelson/internal/summary"
	"github.com/keelson/keelson/stacks/config"
)

// Most cautions come from the program, which compares the stack file with its record of the last one.
// This file adds those that only the steps show, and stands in for the program where the stack has no record yet.

// lacksRecord reports whether an earlier release has made the stack's last update.
func lacksRecord(steps []step) bool {
	stored := storedOutputs(steps)
	return stored["schemaVersion"] != nil && stored["appliedSettings"] == nil
}

// cautionOfRebuilds sees every cause of a rebuild, such as a new image.
func (r reader) cautionOfRebuilds() {
	var servers, agents summary.Rebuilt
	for name, node := range r.last.Nodes {
		if node.Role == string(config.None) {
			continue
		}
		ofRole := &agents
		if node.Role == string(config.Server) {
			ofRole = &servers
		}
		ofRole.Of++
		if r.nodes[name][machine].Op == replace || r.nodes[name][preflight].Op == replace {
			ofRole.Count++
		}
	}
	r.addCaution(summary.RebuildCaution(servers, agents))
}

func (r reader) cautionOfPruning(s step, app string) {
	const prune = "spec.syncPolicy.automated.prune"
	old, next := s.OldState.Inputs, s.NewState.Inputs
	if !r.lacksRecord || s.Op != update || lookUp(next, prune) != true {
		return
	}
	var changed []string
	for _, source := range []struct{ key, input string }{{"path", "path"}, {"repo", "repoURL"}, {"revision", "targetRevision"}} {
		from, _ := lookUp(old, "spec.source."+source.input).(string)
		to, _ := lookUp(next, "spec.source."+source.input).(string)
		if from != to {
			changed = append(changed, source.key)
		}
	}
	r.addCaution(summary.PruneCaution(app, lookUp(old, prune) == true, changed))
}
