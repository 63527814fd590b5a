package host

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCloudInitIsAskedUnlessItsFilesSayThatAllIsWell(t *testing.T) {
	const failed = "cloud-init failed. See /var/log/cloud-init-output.log: error \n"
	for _, c := range [][3]string{
		{"disabled", "", ""},
		{"result.json", `{"v1": {"datasource": "DataSourceNoCloud", "errors": []}}`, ""},
		{"result.json", `{"v1": {"datasource": "DataSourceNoCloud", "errors": ["scripts-user"]}}`, failed},
		{"status.json", `{"v1": {"init": {"errors": []}, "stage": "modules-config"}}`, failed},
	} {
		run := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(run, c[0]), []byte(c[1]), 0o600))
		stubs := `
			CLOUD_INIT_RUN=$0 TIMEOUT=1
			problem() { echo "$*"; }
			timeout() { "${@:2}"; }
			progress() { :; }
			cloud-init() { echo error; return 1; }
		`
		output, err := exec.CommandContext(t.Context(), "bash", "-euc", checksSource+stubs+"await_cloud_init", run).CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Equal(t, c[2], string(output), c[1])
	}
}
