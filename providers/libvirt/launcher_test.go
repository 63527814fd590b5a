package libvirt

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Git refuses a checkout that another user owns, as in many CI containers. Pulumi builds the program there all the same.
func TestLaunchersBuildWhereGitRefusesTheCheckout(t *testing.T) {
	launchers := []string{
		"providers/libvirt/launcher/pulumi-resource-keelson-libvirt", "providers/netbox/launcher/pulumi-resource-keelson-netbox",
		"examples/own-program/plugins/pulumi-resource-keelson-libvirt",
	}
	files := map[string]string{
		"go.mod":    "module github.com/keelson/keelson\ngo 1.22\n",
		".git/HEAD": "ref: refs/heads/main\n",
		"stubs/git": "#!/bin/sh\necho 'fatal: detected dubious ownership' >&2\nexit 128\n",
		"providers/libvirt/pulumi-resource-keelson-libvirt/main.go": "package main\nfunc main() { print(`serving`) }\n",
		"providers/netbox/pulumi-resource-keelson-netbox/main.go":   "package main\nfunc main() { print(`serving`) }\n",
	}
	for _, launcher := range launchers {
		text, err := os.ReadFile(filepath.Join("..", "..", launcher))
		require.NoError(t, err)
		files[launcher] = string(text)
	}
	root := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o700))
	}
	t.Setenv("PATH", filepath.Join(root, "stubs")+":"+os.Getenv("PATH"))
	// The machine's own flags might hide the fault.
	t.Setenv("GOFLAGS", "-buildvcs=true")
	for _, launcher := range launchers {
		output, err := exec.CommandContext(t.Context(), "sh", filepath.Join(root, launcher)).CombinedOutput()
		require.Equal(t, "serving", string(output), launcher)
		require.NoError(t, err)
	}
}
