// Package summary is the format of the messages in which the program says what an update changes.
// `keelson report` finds them again among a preview's diagnostics.
package summary

import (
	"fmt"
	"strings"
)

// Each message starts with one of these.
const (
	// NewStack is followed by what the first update builds, on the same line.
	NewStack = "New stack: "
	// Settings is followed by an indented line for each setting.
	Settings = "Settings that change:"
	// NodeOrder is followed by an indented line for each node or group of nodes.
	NodeOrder = "Nodes, in this order:"
	// Caution starts a warning of one line. Any name or value from the stack file is in double quotes there.
	Caution = "Caution: "
)

// List returns a heading with its lines indented below it, of which it shows at most limit.
func List(heading string, lines []string, limit int) string {
	var text strings.Builder
	text.WriteString(heading)
	for i, line := range lines {
		if i == limit {
			fmt.Fprintf(&text, "\n  and %d more", len(lines)-limit)
			break
		}
		text.WriteString("\n  " + line)
	}
	return text.String()
}

// JoinSome lists at most that many items, and counts the rest.
func JoinSome(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
