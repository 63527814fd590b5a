package oci

import (
	"net/netip"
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
	args := Args{
		Region:   "eu-frankfurt-1",
		Accounts: []Account{{Name: "main", TenancyID: "tenancy", CIDR: netip.MustParsePrefix("10.0.0.0/16")}},
		Instances: []Instance{
			{Name: "plain", Account: "main", Login: login, ImageID: "image", OCPUs: 2, MemoryGiB: 12, DiskGiB: 50},
			{
				Name: "disks", Account: "main", Login: login, ImageID: "image", Shape: "VM.Standard.E5.Flex", OCPUs: 1, MemoryGiB: 4, DiskGiB: 60,
				AvailabilityDomain: 2, Address: netip.MustParseAddr("10.0.0.9"), DataDisks: []DataDisk{
					{DataDisk: machine.DataDisk{Name: "a", Device: "/dev/b", Mount: "/mnt/a"}, GiB: 50},
					{DataDisk: machine.DataDisk{Name: "b", Device: "/dev/c", Mount: "/mnt/b"}, GiB: 70},
				},
			},
		},
	}
	world := &mocks.World{Invoke: func(pulumi.MockCallArgs) (map[string]any, error) {
		return map[string]any{"availabilityDomains": []any{map[string]any{"name": "x:R-AD-1"}, map[string]any{"name": "x:R-AD-2"}}}, nil
	}}
	var fleet *Fleet
	require.NoError(t, world.Run(func(ctx *pulumi.Context) (err error) {
		fleet, err = NewFleet(ctx, "oci", args)
		return err
	}))
	for i, want := range []string{
		"VM.Standard.A1.Flex 2 12 50 [] main x:R-AD-1 invalid IP\n",
		"VM.Standard.E5.Flex 1 4 60 [{{a /dev/b /mnt/a} 50} {{b /dev/c /mnt/b} 70}] main x:R-AD-2 10.0.0.9\n",
	} {
		m := fleet.Machines[i]
		assert.Equal(t, want, m.Shape)
		assert.Equal(t, args.Keys()[m.Name], m.Keys)
	}
	assert.Equal(t, machine.Keys{
		Restart: machine.Key{"shape": "VM.Standard.E5.Flex", "ocpus": "1", "memoryGiB": "4", "dataDisk.a": "/dev/b", "dataDisk.b": "/dev/c"},
		Replace: machine.Key{
			"provider": "oci", "generation": "0", "availabilityDomain": "2", "address": "10.0.0.9",
			"region": "eu-frankfurt-1", "account": "main", "tenancy": "tenancy", "cidr": "10.0.0.0/16",
		},
		Network: machine.Key{"region": "eu-frankfurt-1", "account": "main", "tenancy": "tenancy", "cidr": "10.0.0.0/16"},
	}, args.Keys()["disks"])
}
