package proxmox

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
)

const (
	containerToken = "proxmoxve:index/containerLegacy:ContainerLegacy"
	stashToken     = "pulumi:index:Stash"
)

func runFleet(world *mocks.World, args Args) error {
	return world.Run(func(ctx *pulumi.Context) error {
		_, err := NewFleet(ctx, "fleet", args)
		return err
	})
}

// reading has the plugin read these outputs back for the resource of that name.
func reading(token, name string, outputs map[string]any) func(pulumi.MockResourceArgs) map[string]any {
	return func(args pulumi.MockResourceArgs) map[string]any {
		if args.TypeToken == token && args.Name == name {
			return outputs
		}
		return nil
	}
}

func TestOnlyAGuestWhoseCreationFailedIsReplaced(t *testing.T) {
	notes := func(build int) *string {
		return new(fmt.Sprintf("Keelson machine abc of test, build %d. Change it", build))
	}
	released := new("Keelson machine abc of test. Change it")
	for name, test := range map[string]struct {
		notes      *string
		stashes    map[string]int
		unfinished bool
		next       int
	}{
		"new":                            {next: 1},
		"complete":                       {notes: notes(1), stashes: map[string]int{"f-a": 200, "f-a.created": 1}, next: 2},
		"complete, but for its firewall": {notes: notes(1), stashes: map[string]int{"f-a.created": 1}, next: 2},
		"failed at first":                {notes: notes(1), unfinished: true, next: 2},
		"failed in a rebuild":            {notes: notes(4), stashes: map[string]int{"f-a": 200, "f-a.created": 3}, unfinished: true, next: 5},
		"deleted by hand":                {stashes: map[string]int{"f-a": 200, "f-a.created": 3}, next: 4},
		"restored from a backup":         {notes: notes(2), stashes: map[string]int{"f-a": 200, "f-a.created": 3}, next: 4},
		"with other notes":               {notes: new("ask Sam, build 9."), stashes: map[string]int{"f-a": 200, "f-a.created": 3}, next: 4},
		"of an earlier release":          {notes: released, stashes: map[string]int{"f-a": 200}, next: 1},
		"after an earlier release's run": {notes: notes(2), stashes: map[string]int{"f-a": 200}, next: 3},
	} {
		b := &builder{name: "f", stored: stored{guests: map[string]storedGuest{"f-a": {Description: test.notes}}, stashes: test.stashes}}
		assert.Equal(t, test.unfinished, b.creationFailed(Guest{Name: "a"}), name)
		assert.Equal(t, test.next, b.nextBuild(Guest{Name: "a"}), name)
	}
}

func TestAnUnfinishedGuestLosesItsProtectionOnce(t *testing.T) {
	args := fleetOf(1)
	args.Guests[0].Protect = true
	world := &mocks.World{Failing: "fleet-n0.created"}
	require.Error(t, runFleet(world, args))

	world = world.Next()
	require.NoError(t, runFleet(world, args))
	options := world.Resources[vmToken+" fleet-n0"].RegisterRPC
	assert.Contains(t, options.GetReplaceOnChanges(), "description")
	assert.NotContains(t, options.GetIgnoreChanges(), "description")
	assert.False(t, options.GetProtect())
	assert.Contains(t, strings.Join(world.Resources[stashToken+" fleet-n0"].RegisterRPC.GetDependencies(), " "), "fleet-n0.created",
		"no node may be installed on a guest that is not recorded as complete")

	world = world.Next()
	require.NoError(t, runFleet(world, args))
	options = world.Resources[vmToken+" fleet-n0"].RegisterRPC
	assert.NotContains(t, options.GetReplaceOnChanges(), "description")
	assert.True(t, options.GetProtect())
	assert.NotContains(t, world.Changed, "fleet-n0.created")
}

func TestWhatIsInheritedHidesNoEdit(t *testing.T) {
	args := fleetOf(1)
	args.Guests[0].CPUs = 2
	world := &mocks.World{Outputs: reading(vmToken, "fleet-n0", map[string]any{"initialization": map[string]any{
		"ipConfigs": []any{map[string]any{"ipv4": map[string]any{"address": "dhcp"}}, nil},
	}})}
	require.NoError(t, runFleet(world, args))
	ignored := func() []string {
		next := world.Next()
		require.NoError(t, runFleet(next, args))
		return next.Resources[vmToken+" fleet-n0"].RegisterRPC.GetIgnoreChanges()
	}
	assert.Subset(t, ignored(), []string{"initialization.ipConfigs", "cpu.hotplugged", "initialization.interface"})

	args.Guests[0].CPUs = 4
	args.Network = Network{Bridge: "vmbr0", CIDR: netip.MustParsePrefix("192.168.1.0/24"), Gateway: netip.MustParseAddr("192.168.1.1")}
	assert.NotContains(t, ignored(), "initialization.ipConfigs")
	assert.NotContains(t, ignored(), "cpu.hotplugged")
}

func TestAContainerGetsItsDiskFlagsWhenItsDiskGrows(t *testing.T) {
	args := fleetOf(1)
	args.SSH.Hosts = map[string]Host{"": {Address: "192.168.1.2"}}
	args.Guests[0].Container, args.Guests[0].DiskGiB = &Container{}, 8
	world := &mocks.World{}
	require.NoError(t, runFleet(world, args))
	for gib, isIgnored := range map[int]bool{8: true, 9: false} {
		next := world.Next()
		args.Guests[0].DiskGiB = gib
		require.NoError(t, runFleet(next, args))
		assert.Equal(t, isIgnored, slices.Contains(next.Resources[containerToken+" fleet-n0"].RegisterRPC.GetIgnoreChanges(), "disk.acl"), gib)
	}
}

func TestADataDiskDoesNotShrink(t *testing.T) {
	args := fleetOf(1)
	args.Guests[0].DataDisks = []DataDisk{{Name: "data", GiB: 10}}
	world := &mocks.World{Outputs: reading(vmToken, "fleet-n0.data", map[string]any{
		"disks": []any{map[string]any{"size": 10, "datastoreId": "tank", "pathInDatastore": "disk"}},
	})}
	require.NoError(t, runFleet(world, args))
	for input, dependencies := range world.Resources[vmToken+" fleet-n0.data"].RegisterRPC.GetPropertyDependencies() {
		assert.Empty(t, dependencies.GetUrns(), "the engine would delete the holder for its %s", input)
	}

	world = world.Next()
	args.Guests[0].DataDisks[0].GiB = 9
	require.ErrorContains(t, runFleet(world, args), "the data disk data has 10GiB, and cannot shrink to 9GiB")
	assert.Empty(t, world.Changed, "a new size would have deleted the VM")
}

func TestACloneFromSharedStorageToAnotherHostNamesNoStorage(t *testing.T) {
	for _, isShared := range []bool{true, false} {
		args := fleetOf(2)
		args.Template.Node, args.Template.Shared = "pve1", isShared
		args.Guests[0].Node, args.Guests[1].Node = "pve1", "pve2"
		world := &mocks.World{}
		require.NoError(t, runFleet(world, args))
		assert.True(t, world.HasInput(vmToken+" fleet-n0", "clone.datastoreId"))
		assert.Equal(t, !isShared, world.HasInput(vmToken+" fleet-n1", "clone.datastoreId"))
	}
}

func TestLongListsOfAddressesAreSplit(t *testing.T) {
	var ranges []netip.Prefix
	var texts []string
	for i := range 100 {
		texts = append(texts, fmt.Sprintf("192.168.100.%d/32", 100+i))
		ranges = append(ranges, netip.MustParsePrefix(texts[i]))
	}
	sources := map[pulumi.StringInput][]string{}
	for _, rule := range (&Firewall{Peers: ranges, Admins: ranges}).rules(Guest{}) {
		if source, isIncoming := rule.Source.(pulumi.String); isIncoming {
			assert.LessOrEqual(t, len(source), 512)
			sources[rule.Dport] = append(sources[rule.Dport], strings.Split(string(source), ",")...)
		}
	}
	require.Len(t, sources, 3)
	for ports, admitted := range sources {
		assert.Equal(t, texts, admitted, ports)
	}
}
