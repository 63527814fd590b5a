package host

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestContainerWithoutOverlayIsToldOfASnapshotter(t *testing.T) {
	check := func(mount, ownSnapshotter string) string {
		stubs := `
			problem() { echo "$*"; }
			mktemp() { command mktemp -d "$SCRATCH/XXXXXX"; }
			unshare() { ` + mount + `; }
		`
		command := exec.CommandContext(t.Context(), "bash", "-euc", containerSource+stubs+`on_check_container; ls -A "$SCRATCH"`)
		command.Env = append(command.Environ(), "SCRATCH="+t.TempDir(), "OWN_SNAPSHOTTER="+ownSnapshotter)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	assert.Empty(t, check("true", "false"))
	assert.Contains(t, check("false", "false"), "snapshotter: native")
	assert.Empty(t, check("false", "true"))
}
