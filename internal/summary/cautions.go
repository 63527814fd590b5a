package summary

import (
	"fmt"
	"strings"
)

// The program finds these cautions in the stack file, and the report finds them in the steps.
// Both use the same words, so that the report can tell that it has one already.

// Rebuilt says how many of a role's present nodes are rebuilt.
type Rebuilt struct{ Count, Of int }

// RebuildCaution is empty unless all nodes are rebuilt, or all of several agents.
func RebuildCaution(servers, agents Rebuilt) string {
	switch {
	case agents.Count < agents.Of:
		return ""
	case servers.Count == servers.Of && servers.Of > 0:
		return "All nodes are rebuilt in this one update, so every local volume is erased."
	case agents.Of > 1:
		return "All agents are rebuilt in this one update, so every local volume on them is erased."
	}
	return ""
}

// PruneCaution is for a root app that prunes after the update. It is empty unless that is new, or keys of its source change.
func PruneCaution(app string, prunedBefore bool, changedKeys []string) string {
	const consequence = "Argo CD deletes each of its objects that the new source lacks."
	keys := strings.Join(changedKeys, " and ")
	switch {
	case keys != "" && prunedBefore:
		return fmt.Sprintf("The root app %q prunes, and gets another %s: %s", app, keys, consequence)
	case keys != "":
		return fmt.Sprintf("The root app %q starts to prune, and gets another %s: %s", app, keys, consequence)
	case !prunedBefore:
		return fmt.Sprintf("The root app %q starts to prune: Argo CD deletes each of its objects that has left Git.", app)
	}
	return ""
}
