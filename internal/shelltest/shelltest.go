// Package shelltest runs the functions of an embedded script, with stubs in place of the host. It is for tests.
package shelltest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// prelude stubs the functions that every step has. Its retry tries three times, and never sleeps.
const prelude = `set -Eeuo pipefail
TIMEOUT=1 NODE=node
fail() { echo "FAIL: $*"; exit 1; }
result() { echo "$1=$2"; }
retry() { "${@:2}" || "${@:2}" || "${@:2}"; }
sleep() { :; }
progress() { echo "$*" >>"$ROOT/.progress"; }
hooks() { local hook; for hook in $(compgen -A function "on_$1_"); do "$hook"; done; }
`

// Run runs the parts as one script, in a new folder that $ROOT names, and returns all that it printed.
// A call of fail prints "FAIL: " and its message. Any other failure fails the test.
// What the script passes to progress goes to the file $ROOT/.progress.
func Run(t *testing.T, parts ...string) string {
	t.Helper()
	root := t.TempDir()
	script := filepath.Join(t.TempDir(), "test.sh")
	require.NoError(t, os.WriteFile(script, []byte(prelude+strings.Join(parts, "\n")), 0o600))
	command := exec.CommandContext(t.Context(), "bash", script)
	command.Dir = root
	command.Env = append(command.Environ(), "ROOT="+root, "LC_ALL=C")
	output, err := command.CombinedOutput()
	if !strings.Contains(string(output), "FAIL: ") {
		require.NoError(t, err, "%s", output)
	}
	return strings.TrimSpace(string(output))
}
