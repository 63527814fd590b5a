package stacks

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/stacks/config"
)

var addGolden = flag.Bool("add-golden", false, "write the golden files that are missing")

// TestWhatIsStoredStaysAsItIs holds each reference setup to its golden file. A difference would restart, drain or
// reinstall users' nodes, so a golden file is never rewritten.
func TestWhatIsStoredStaysAsItIs(t *testing.T) {
	for setup, world := range map[string]*mocks.World{
		"dev":            worldOf(t, "../Pulumi.dev.yaml"),
		"prod":           newOracle(t).World,
		"existing-ha":    worldOf(t, "../examples/existing-ha.yaml"),
		"libvirt-bridge": worldOf(t, "../examples/libvirt-bridge.yaml"),
		"proxmox-vms":    proxmoxWorld(t, "proxmox-vms"),
		"proxmox-lxc":    proxmoxWorld(t, "proxmox-lxc"),
		"mixed":          proxmoxWorld(t, "mixed"),
	} {
		t.Run(setup, func(t *testing.T) {
			fixPasswords(world)
			require.NoError(t, world.Run(Run))
			stored := describeStored(t, world)
			file := filepath.Join("testdata", "stored", setup+".txt")
			golden, err := os.ReadFile(file)
			if os.IsNotExist(err) && *addGolden {
				golden, err = []byte(stored), os.WriteFile(file, []byte(stored), 0o600)
			}
			require.NoError(t, err)
			require.Equal(t, string(golden), stored)
		})
	}
}

func fixPasswords(world *mocks.World) {
	others := world.Outputs
	world.Outputs = func(args pulumi.MockResourceArgs) map[string]any {
		if args.TypeToken == "pulumi:index:Stash" && args.Name == "k3s" {
			return map[string]any{"output": map[string]any{"server": "server-password", "agent": "agent-password"}}
		}
		return others(args)
	}
}

func describeStored(t *testing.T, world *mocks.World) string {
	t.Helper()
	cfg, report := config.Load(config.Source{Stack: "test", Values: world.Config})
	require.NoError(t, report.Err())
	var text strings.Builder
	for _, node := range cfg.Nodes {
		step := func(name string) string { return "command:remote:Command k3s-" + node.Name + "-" + name }
		fmt.Fprintf(&text, "== %s\n", node.Name)
		for _, name := range []string{step("preflight"), step("apply")} {
			require.Contains(t, world.Resources, name)
			fmt.Fprintf(&text, "%s\n  parent: %s\n  triggers: %v\n", name, world.Resources[name].RegisterRPC.GetParent(), world.Input(name, "triggers"))
		}
		fmt.Fprintf(&text, "shape: %q\n", world.Input(step("drain"), "triggers[2]"))
		values := shell.Assignments(world.Input(step("apply"), "stdin").(string))
		for _, value := range [][2]string{
			{"owner", "CLUSTER"}, {"keelson/life", "LIFE"}, {"keelson/change", "CHANGE"}, {"revision", "REVISION"},
			{"node password", "NODE_PASSWORD"}, {"config.yaml", "CONFIG"},
		} {
			require.NotEmpty(t, values[value[1]], value[1])
			fmt.Fprintf(&text, "%s: %s\n", value[0], values[value[1]])
		}
	}
	return text.String()
}
