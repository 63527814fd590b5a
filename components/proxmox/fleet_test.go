package proxmox

import (
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/mocks"
)

const (
	vmToken = "proxmoxve:index/vmLegacy:VmLegacy"
	testMAC = "02:00:00:00:00:0a"
)

func fleetOf(count int) Args {
	args := Args{Prefix: "test", Template: Template{VMID: 9000, GuestAgent: true}, Network: Network{Bridge: "vmbr0", DHCP: true}}
	for i := range count {
		args.Guests = append(args.Guests, Guest{
			Name: fmt.Sprint("n", i), VMID: 200 + i, MAC: testMAC, Login: machine.Login{User: "ops"},
			Address: netip.AddrFrom4([4]byte{192, 168, 1, byte(10 + i)}),
		})
	}
	return args
}

// slowClones counts the clones that start while another is under way.
type slowClones struct {
	mocks.World
	running, overlaps atomic.Int32
}

func (s *slowClones) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	if args.TypeToken == vmToken {
		if s.running.Add(1) > 1 {
			s.overlaps.Add(1)
		}
		time.Sleep(20 * time.Millisecond)
		s.running.Add(-1)
	}
	return s.World.NewResource(args)
}

func TestClonesNeverOverlapWhateverOrderTheyTakeTurnsIn(t *testing.T) {
	world := &slowClones{World: mocks.World{Resources: map[string]pulumi.MockResourceArgs{}}}
	require.NoError(t, pulumi.RunErr(func(ctx *pulumi.Context) error {
		args := fleetOf(6)
		// The first guest's turn comes only once the last one exists.
		turn, give, _ := ctx.NewOutput()
		args.Guests[0].After = turn.ApplyT(func(any) []pulumi.Resource { return nil }).(pulumi.ResourceArrayOutput)
		fleet, err := NewFleet(ctx, "fleet", args)
		if err == nil {
			fleet.Machines[5].ID.ToStringOutput().ApplyT(func(id string) string { give(nil); return id })
		}
		return err
	}, pulumi.WithMocks("keelson", "test", world)))

	assert.Zero(t, world.overlaps.Load())
	for i := range 6 {
		vm, exists := world.Resources[fmt.Sprint(vmToken, " fleet-n", i)]
		require.True(t, exists)
		assert.Empty(t, vm.RegisterRPC.GetDependencies(), "no guest may hang on another")
	}
}

func TestDiscoveredAddress(t *testing.T) {
	const old = "Keelson machine old"
	withCNI := map[string]any{
		"macAddresses":  []any{"00:00:00:00:00:00", "AA:00:00:00:00:01", "AA:00:00:00:00:02", strings.ToUpper(testMAC)},
		"ipv4Addresses": []any{[]any{"127.0.0.1"}, []any{"10.42.0.0"}, nil, []any{"169.254.3.3", "192.168.1.77", "192.168.1.200"}},
		"description":   old,
	}
	silent := map[string]any{"macAddresses": []any{}, "ipv4Addresses": []any{}}
	for name, test := range map[string]struct {
		preview           bool
		outputs           map[string]any
		last, want, fails string
	}{
		"goes by the MAC":                   {outputs: withCNI, want: "192.168.1.77"},
		"follows a new lease":               {outputs: withCNI, last: "192.168.1.5", want: "192.168.1.77"},
		"is unknown before the VM exists":   {preview: true, last: "192.168.1.5"},
		"stays known while a VM is updated": {preview: true, outputs: map[string]any{"description": old}, last: "192.168.1.5", want: "192.168.1.5"},
		"outlasts a silent agent":           {outputs: map[string]any{"description": old, "ipv4Addresses": []any{}}, last: "192.168.1.5", want: "192.168.1.5"},
		"must come from a new VM itself":    {outputs: silent, last: "192.168.1.5", fails: "n0 (VM 200) reported no IPv4 address for " + testMAC + " within 5m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			world := &mocks.World{Preview: test.preview, Outputs: func(pulumi.MockResourceArgs) map[string]any { return test.outputs }}
			var got string
			err := world.Run(func(ctx *pulumi.Context) error {
				args := fleetOf(1)
				args.Guests[0].Address, args.Guests[0].LastAddress = netip.Addr{}, test.last
				fleet, err := NewFleet(ctx, "fleet", args)
				if err == nil {
					ctx.Export("address", fleet.Machines[0].PrivateIP)
					got, _ = await(ctx.Context(), fleet.Machines[0].PrivateIP.ToStringOutput()).(string)
				}
				return err
			})
			if test.fails != "" {
				require.ErrorContains(t, err, test.fails)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.want, got)
		})
	}
}

func TestSerialSurvivesOtherNotes(t *testing.T) {
	assert.Equal(t, new("abc"), serialOf(new("ask Sam first\nKeelson machine abc of test.\n")))
	assert.Nil(t, serialOf(new("rewritten")))
	assert.Nil(t, serialOf(nil))
}

func TestHostName(t *testing.T) {
	assert.Equal(t, "keelson-my-lab-1-template", hostName("keelson-My_lab.1", "template"))
	assert.Len(t, hostName(strings.Repeat("a", 100), "template"), 63)
}

func TestIsSize(t *testing.T) {
	for text, gib := range map[string]int{"1G": 1, "1023G": 1023, "1T": 1024, "1.47T": 1500} {
		assert.True(t, isSize(text, gib), text)
		assert.False(t, isSize(text, gib+100), text)
	}
}
