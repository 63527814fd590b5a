//go:build lab

package test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// check is one entry of `keelson verify --json`, as another program would read it.
type check struct {
	Check, Subject, Status, Detail, Remedy string
}

// reportOf returns what `keelson report` prints for a preview. Its exit status also tells of losses, so any will do.
func reportOf(t *testing.T, preview string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "../../bin/keelson", "report")
	command.Stdin = strings.NewReader(preview)
	comment, err := command.Output()
	require.NotEmpty(t, comment, "keelson report: %v", err)
	return string(comment)
}

// report returns the pull-request comment for the stack file as it is now.
func (l *lab) report() string {
	l.t.Helper()
	return reportOf(l.t, l.must("preview", l.save(), "--json"))
}
