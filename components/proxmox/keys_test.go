package proxmox

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/mocks"
)

func vmAndContainer(network Network, disks ...DataDisk) Args {
	vm := Guest{
		Name: "vm", Login: machine.Login{User: "ops", AuthorizedKeys: pulumi.StringArray{}}, VMID: 101, Node: "pve1", Datastore: "tank",
		MAC: "52:aa:00:00:00:01", Address: netip.MustParseAddr("10.0.0.9"), CPUs: 2, MemoryMiB: 2048, DiskGiB: 20, DataDisks: disks,
	}
	container := vm
	container.Name, container.VMID, container.Container = "container", 102, &Container{SwapMiB: 512}
	return Args{
		SSH:               HostSSH{Hosts: map[string]Host{"pve1": {Address: "10.0.0.2"}}},
		ContainerTemplate: Image{Source: "local:vztmpl/debian.tar.zst"},
		Network:           network,
		Guests:            []Guest{vm, container},
	}
}

// registered returns the machines of a fleet whose data disks all have 1 GiB.
func registered(t *testing.T, args Args) []machine.Machine {
	t.Helper()
	world := &mocks.World{Outputs: func(args pulumi.MockResourceArgs) map[string]any {
		switch {
		case strings.HasSuffix(args.TypeToken, ":VmLegacy"):
			return map[string]any{
				"disks":         []any{map[string]any{"datastoreId": "tank", "pathInDatastore": "disk"}},
				"macAddresses":  []any{"52:aa:00:00:00:01"},
				"ipv4Addresses": []any{[]any{"10.0.0.9"}},
			}
		case strings.HasSuffix(args.TypeToken, ":ContainerLegacy"):
			return map[string]any{"mountPoints": []any{map[string]any{"pathInDatastore": "tank:subvol", "size": "1G"}}}
		}
		return nil
	}}
	var fleet *Fleet
	require.NoError(t, world.Run(func(ctx *pulumi.Context) (err error) {
		fleet, err = NewFleet(ctx, "proxmox", args)
		return err
	}))
	return fleet.Machines
}

// A new shape or digest would drain or rebuild the nodes of every stack.
func TestStoredShapesAndKeys(t *testing.T) {
	static := vmAndContainer(Network{
		Bridge: "vmbr0", VLAN: 30, CIDR: netip.MustParsePrefix("10.0.0.0/24"), Gateway: netip.MustParseAddr("10.0.0.1"),
		DNS: []netip.Addr{netip.MustParseAddr("10.0.0.3"), netip.MustParseAddr("10.0.0.4")}, Firewall: &Firewall{Group: "k3s"},
	}, DataDisk{Name: "a", GiB: 1, Mount: "/mnt/a"}, DataDisk{Name: "b", GiB: 1, Mount: "/mnt/b"})
	leased := vmAndContainer(Network{Bridge: "vmbr0", DHCP: true})
	leased.VGA, leased.CPUType, leased.Guests[0].Address, leased.Guests[1].Container.Privileged = true, "host", netip.Addr{}, true

	var shapes []string
	for _, args := range []Args{static, leased} {
		for _, m := range registered(t, args) {
			shapes = append(shapes, m.Shape)
			assert.Equal(t, args.Keys()[m.Name], m.Keys)
		}
	}
	assert.Equal(t, []string{
		"2 2048tankx86-64-v2-AESfalse false true10.0.0.9/2410.0.0.1[10.0.0.3 10.0.0.4] 101pve1[{a 1 /mnt/a} {b 1 /mnt/b}]",
		"2048 512 20 [{a 1 /mnt/a} {b 1 /mnt/b}]52:aa:00:00:00:01vmbr030 true10.0.0.9/2410.0.0.1[10.0.0.3 10.0.0.4] 102pve1tankfalse",
		"2 2048tankhosttrue false falsedhcp<nil> [] 101pve1[]",
		"2048 512 20 []52:aa:00:00:00:01vmbr00 falsedhcp<nil> [] 102pve1tanktrue",
	}, shapes)
	assert.Equal(t, machine.Keys{
		Restart: machine.Key{
			"memoryMiB": "2048", "mac": "52:AA:00:00:00:01", "bridge": "vmbr0", "vlan": "30", "address": "10.0.0.9/24", "gateway": "10.0.0.1",
			"dns": "10.0.0.3 10.0.0.4", "cpus": "2", "cpuType": "x86-64-v2-AES", "vga": "false", "agent": "off", "datastore": "tank",
			"dataDisk.a": "attached", "dataDisk.b": "attached",
		},
		Replace: machine.Key{"provider": "proxmox", "kind": "vm", "generation": "0", "vmId": "101", "node": "pve1", "dataDisk.0": "a 1", "dataDisk.1": "b 1"},
	}, static.Keys()["vm"])
	assert.Equal(t, machine.Keys{
		Restart: machine.Key{
			"memoryMiB": "2048", "mac": "52:AA:00:00:00:01", "bridge": "vmbr0", "vlan": "30", "address": "10.0.0.9/24", "gateway": "10.0.0.1",
			"dns": "10.0.0.3 10.0.0.4", "swapMiB": "512", "diskGiB": "20", "firewall": "true", "dataDisk.a": "/mnt/a", "dataDisk.b": "/mnt/b",
		},
		Replace: machine.Key{
			"provider": "proxmox", "kind": "container", "generation": "0", "vmId": "102", "node": "pve1", "datastore": "tank", "privileged": "false",
			"dataDisk.0": "a 1", "dataDisk.1": "b 1",
		},
	}, static.Keys()["container"])
}

// The lab's stand-in for Proxmox VE resizes a container's disk in both directions, so it cannot show this.
func TestAContainerIsReplacedToShrinkItsDisk(t *testing.T) {
	args := vmAndContainer(Network{DHCP: true})
	large := args.Keys()["container"]
	args.Guests[1].DiskGiB--
	small := args.Keys()["container"]

	assert.True(t, Compare(large, small, "").Replaces)
	assert.False(t, Compare(small, large, "").Replaces)
}
