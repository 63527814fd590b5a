package libvirt

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/mocks"
)

// A new shape or digest would drain or rebuild the nodes of every stack.
func TestStoredShapesAndKeys(t *testing.T) {
	login := machine.Login{User: "ops", AuthorizedKeys: pulumi.StringArray{}}
	for graphics, want := range map[string][]string{
		"":    {"2 2048 4096 []", "4 1024 8192 [{a 16 /mnt/a} {b 32 /mnt/b}]"},
		"vnc": {"2 2048 4096 []vnc", "4 1024 8192 [{a 16 /mnt/a} {b 32 /mnt/b}]vnc"},
	} {
		args := Args{URI: "qemu:///system", Graphics: graphics, Guests: []Guest{
			{Name: "plain", Login: login, CPUs: 2, MemoryBytes: 2048, DiskBytes: 4096},
			{Name: "disks", Login: login, CPUs: 4, MemoryBytes: 1024, DiskBytes: 8192, DataDisks: []DataDisk{
				{Name: "a", Bytes: 16, Mount: "/mnt/a"}, {Name: "b", Bytes: 32, Mount: "/mnt/b"},
			}},
		}}
		var fleet *Fleet
		require.NoError(t, new(mocks.World).Run(func(ctx *pulumi.Context) (err error) {
			fleet, err = NewFleet(ctx, "libvirt", args)
			return err
		}))
		for i, m := range fleet.Machines {
			assert.Equal(t, want[i], m.Shape)
			assert.Equal(t, args.Keys()[m.Name], m.Keys)
		}
		assert.Equal(t, machine.Keys{
			Restart: machine.Key{
				"cpus": "4", "memoryBytes": "1024", "diskBytes": "8192", "graphics": graphics, "dataDisk.a": "attached", "dataDisk.b": "attached",
			},
			Replace: machine.Key{"provider": "libvirt", "generation": "0"},
			Network: machine.Key{"kind": "existing", "name": "default"},
		}, args.Keys()["disks"])
	}
}
