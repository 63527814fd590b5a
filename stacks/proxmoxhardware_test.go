package stacks

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
)

// afterEdits returns the world in which proxmox-devices.yaml, edited, follows the last run.
func afterEdits(t *testing.T, last *mocks.World, edits ...string) *mocks.World {
	t.Helper()
	w := last.Next()
	w.Config = proxmoxWorld(t, "proxmox-devices", edits...).Config
	return w
}

func TestProxmoxHardwareLeavesNothingToDefaults(t *testing.T) {
	w := runProxmox(t, "proxmox-devices", "pool: k3s", "pool: k3s\n        startup: {order: 0, upDelay: 1m}", "mtu: 1450", "mtu: 1450\n      searchDomain: Lan.")
	requireInputs(t, w, pveVM+"-gpu", `{
		"clone": {"vmId": 9001, "nodeName": "pve2", "full": true, "datastoreId": "app-1", "retries": 3},
		"cpu.type": "host", "machine": "q35", "bios": "ovmf", "efiDisk": {"datastoreId": "app-1", "type": "4m"},
		"hostpcis": [{"device": "hostpci0", "mapping": "gpu", "pcie": true, "rombar": true}], "usbs": [{"mapping": "zigbee", "usb3": true}],
		"networkDevices[0].mtu": 1450, "disks[1].serial": "ceph", "tags": null, "poolId": null, "startup": null,
		"networkDevices[1]": {"bridge": "vmbr1", "model": "virtio", "macAddress": "52:37:CB:5B:CB:EB", "mtu": 9000, "firewall": false},
		"initialization.ipConfigs[1]": {"ipv4": {"address": "10.20.0.11/24"}}, "initialization.dns": {"domain": "lan"}}`)
	requireInputs(t, w, pveVM+"-server", `{
		"clone.vmId": 9000, "cpu.type": "x86-64-v2-AES", "machine": null, "bios": null, "efiDisk": null, "hostpcis": null, "usbs": null,
		"tags": ["k3s"], "poolId": "k3s", "startup": {"order": 0, "upDelay": 60}}`)
	assert.Contains(t, w.Resources[pveVM+"-gpu"].RegisterRPC.GetIgnoreChanges(), "initialization.dns.servers")

	byID := runProxmox(t, "proxmox-devices", "apiToken: keelson@pve!iac=", "username: root@pam\n    password: ", "machine: q35", "machine: pc", "[gpu]", `["01:00"]`, "[zigbee]", "[1-2]")
	requireInputs(t, byID, pveVM+"-gpu", `{
		"hostpcis": [{"device": "hostpci0", "id": "0000:01:00", "pcie": false, "rombar": true}], "usbs": [{"host": "1-2", "usb3": true}]}`)
}

func TestProxmoxBuildsANodesOwnTemplateOnItsHost(t *testing.T) {
	w := runProxmox(t, "proxmox-devices", "vmId: 9001", "vmId: 9001\n          image: https://example.com/a.qcow2\n        datastore: fast")
	requireInputs(t, w, pveVM+".template-9001", `{"nodeName": "pve2", "template": true, "disks[0].datastoreId": "fast"}`)
	assert.Contains(t, strings.Join(w.Resources[pveVM+"-gpu"].RegisterRPC.GetDependencies(), " "), "template-9001")
	assert.NotContains(t, strings.Join(w.Resources[pveVM+"-server"].RegisterRPC.GetDependencies(), " "), "template-9001")
}

func TestProxmoxTagsAreLeftAloneUnlessTheFileHasHadSome(t *testing.T) {
	w := runProxmox(t, "proxmox-devices")
	ignored := func(node string) []string { return w.Resources[pveVM+"-"+node].RegisterRPC.GetIgnoreChanges() }
	assert.Contains(t, ignored("gpu"), "tags")
	assert.NotContains(t, ignored("server"), "tags")
	for _, areIgnored := range []bool{false, true} {
		w = afterEdits(t, w, "tags: [k3s]", "")
		require.NoError(t, w.Run(Run))
		assert.Equal(t, areIgnored, slices.Contains(ignored("server"), "tags"))
	}
}

func TestProxmoxRestartsAVMOnceForItsCards(t *testing.T) {
	w := runProxmox(t, "proxmox-devices")
	restarts := func(edits ...string) bool {
		before := w.Input(pveVM+"-gpu", "agent.timeout")
		w = afterEdits(t, w, edits...)
		require.NoError(t, w.Run(Run))
		return !slices.Contains(w.Resources[pveVM+"-gpu"].RegisterRPC.GetIgnoreChanges(), "agent.timeout") && w.Input(pveVM+"-gpu", "agent.timeout") != before
	}
	assert.False(t, restarts())
	assert.True(t, restarts("mtu: 1450", "mtu: 1400"))
	assert.True(t, restarts("mtu: 1450", ""))
	assert.False(t, restarts("mtu: 1450", ""))
	assert.False(t, restarts("mtu: 1450", "", "10.20.0.10", "10.20.0.9"), "that is the other VM's card")
}

func TestAProxmoxDeviceChangesHandsInTwoUpdates(t *testing.T) {
	const onPVE2 = "pool: k3s\n        node: pve2"
	w := runProxmox(t, "proxmox-devices", "pool: k3s", onPVE2)
	for _, device := range []string{"pci: [gpu]", "usb: [zigbee]"} {
		moved := []string{"pool: k3s", onPVE2 + "\n        " + device, device, ""}
		require.ErrorContains(t, afterEdits(t, w, moved...).Run(Run), "on pve2, which gpu still has; remove it there, run `pulumi up`")

		freed := afterEdits(t, w, "pool: k3s", onPVE2, device, "")
		require.NoError(t, freed.Run(Run))
		require.NoError(t, afterEdits(t, freed, moved...).Run(Run))
	}
}

func TestProxmoxRestartsNoVMToRemoveATemplatesDevice(t *testing.T) {
	w := runProxmox(t, "proxmox-devices")
	ignored := func(mappings []string, edits ...string) []string {
		var devices []any
		for _, mapping := range mappings {
			devices = append(devices, map[string]any{"mapping": mapping})
		}
		next := afterEdits(t, w, edits...)
		next.SetOutput(pveVM+"-gpu", "hostpcis", devices)
		require.NoError(t, next.Run(Run))
		return next.Resources[pveVM+"-gpu"].RegisterRPC.GetIgnoreChanges()
	}
	assert.Contains(t, ignored([]string{"gpu", "inherited"}), "hostpcis")
	assert.NotContains(t, ignored([]string{"gpu"}), "hostpcis")
	assert.NotContains(t, ignored([]string{"other", "inherited"}), "hostpcis")
	assert.NotContains(t, ignored([]string{"gpu", "inherited"}, "pci: [gpu]", ""), "hostpcis")

	w = runProxmox(t, "proxmox-devices", "pci: [gpu]", "pci: [gpu, nic]")
	assert.NotContains(t, ignored([]string{"gpu", "nic"}), "hostpcis", "the stack file has dropped that one")
}
