package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/lab/internal/world"
)

// withGrants gives a token all privileges that a plain clone needs.
func withGrants(c *cluster) *cluster {
	c.Grants = map[string][]string{"/": {
		"VM.Clone", "VM.Allocate", "VM.Audit", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Cloudinit", "VM.Config.Disk", "VM.Config.HWType",
		"VM.Config.Memory", "VM.Config.Network", "VM.Config.Options", "Datastore.AllocateSpace", "Datastore.Audit", "SDN.Use",
	}}
	return c
}

func TestHardwareThatProxmoxRefuses(t *testing.T) {
	for edit, refusal := range map[string]string{
		`{"efiDisk": {"type": "4m"}}`:                           "storage 'local-lvm' does not exist",
		`{"hostpcis": [{"device": "hostpci0", "id": "01:00"}]}`: "only root",
		`{"usbs": [{"mapping": "stick"}]}`:                      "(/mapping/usb/stick, Mapping.Use)",
		`{"startup": {"order": 1}}`:                             "(/, Sys.Modify)",
		`{"poolId": "none"}`:                                    "pool 'none' does not exist",
	} {
		_, _, err := withGrants(testCluster(t)).createVM(t.Context(), parse[vmInputs](t, stoppedClone, edit))
		assert.ErrorContains(t, err, refusal, edit)
	}
}

func TestWhatIsReadBackOfAnInheritedBoard(t *testing.T) {
	c := testCluster(t)
	c.Templates[9000] = world.ProxmoxTemplate{Node: "pve1", Storage: "tank", Settings: []byte(`{"bios": "ovmf", "machine": "q35", "tags": ["base"],
		"efiDisk": {"type": "4m", "preEnrolledKeys": true}, "usbs": [{"mapping": "a"}, {"mapping": "b"}]}`)}
	_, plain, err := c.createVM(t.Context(), parse[vmInputs](t, stoppedClone))
	require.NoError(t, err)
	assert.Equal(t, board{BIOS: defaultBIOS}, plain.board)
	assert.Empty(t, plain.Tags)
	g, _ := c.guest(200)
	assert.Equal(t, "ovmf", g.VM.BIOS)

	_, own, err := c.createVM(t.Context(), parse[vmInputs](t, stoppedClone, `{"vmId": 201, "efiDisk": {"datastoreId": "tank", "type": "4m"}, "usbs": [{"mapping": "c"}]}`))
	require.NoError(t, err)
	assert.True(t, own.EFIDisk.PreEnrolledKeys)
	assert.Equal(t, []usbDevice{{Mapping: "c"}, {Mapping: "b"}}, own.USBs)

	_, _, err = c.createVM(t.Context(), parse[vmInputs](t, stoppedClone, `{"vmId": 202, "efiDisk": {"datastoreId": "tank"}}`))
	assert.ErrorContains(t, err, "changing the EFI disk type")
}

func TestAPoolThatTheLoginCannotSeeIsJoinedAgain(t *testing.T) {
	c := withGrants(testCluster(t))
	c.Pools, c.Grants["/pool"] = []string{"k3s"}, []string{"Pool.Allocate"}
	in := parse[vmInputs](t, stoppedClone, `{"poolId": "k3s"}`)
	_, state, err := c.createVM(t.Context(), in)
	require.NoError(t, err)
	assert.Empty(t, state.PoolID)
	_, err = c.updateVM(t.Context(), state, in)
	assert.ErrorContains(t, err, "belongs already to pool")
}

func TestDevicesAreLookedForAtTheStart(t *testing.T) {
	c := testCluster(t)
	c.Mappings = map[string][]string{"pci/gpu": {"pve3"}}
	g := guest{Node: "pve3", VM: parse[vmInputs](t, `{"hostpcis": [{"mapping": "gpu", "pcie": true}]}`)}
	require.ErrorContains(t, c.claimDevices(g), "q35")
	g.VM.Machine = "q35"
	require.NoError(t, c.claimDevices(g))
	g.Node = "pve1"
	assert.ErrorContains(t, c.claimDevices(g), "mapping not found")
}
