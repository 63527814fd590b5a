package stacks

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/stacks/config"
)

// worldOf returns a world whose config is a stack file's.
func worldOf(t *testing.T, file string) *mocks.World {
	t.Helper()
	source, report := config.ReadSource(file)
	require.NoError(t, report.Err())
	return &mocks.World{Config: source.Values, Outputs: libvirtOutputs}
}

// worldOfText does the same for the text of a stack file.
func worldOfText(t *testing.T, text string) *mocks.World {
	t.Helper()
	file := filepath.Join(t.TempDir(), "Pulumi.test.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	return worldOf(t, file)
}

func libvirtOutputs(args pulumi.MockResourceArgs) map[string]any {
	switch args.TypeToken {
	case "keelson-libvirt:index:Network":
		addresses := map[string]any{}
		for name := range args.Inputs["hosts"].ObjectValue() {
			addresses[string(name)] = "address-of-" + string(name)
		}
		return map[string]any{"addresses": addresses}
	case "keelson-libvirt:index:Image":
		return map[string]any{"path": "/pool/" + args.Name, "otherPaths": []any{"/pool/second", "/pool/third"}}
	case "keelson-libvirt:index:Volume":
		return map[string]any{"path": "/pool/" + args.Name}
	case "keelson-libvirt:index:Domain":
		return map[string]any{"ip": "lease-of-" + args.Name}
	case "keelson-libvirt:index:JumpHost":
		return map[string]any{"host": "hv.example.com", "port": 2222, "user": "ops", "hostKey": "ssh-ed25519 key-of-hypervisor"}
	}
	return nil
}
