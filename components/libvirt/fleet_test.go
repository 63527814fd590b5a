package libvirt

import (
	"net/netip"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/mocks"
)

const (
	typePrefix = "keelson-libvirt:index:"
	domainOfA  = typePrefix + "Domain hv-a"
	domainOfB  = typePrefix + "Domain hv-b"
)

func twoGuests(uri string, network Network) Args {
	login := machine.Login{User: "ops", AuthorizedKeys: pulumi.ToStringArray([]string{"ssh-ed25519 AAAA a: #b"})}
	return Args{URI: uri, Prefix: "prod", Image: Image{Source: "/image"}, Network: network, ProtectDataDisks: true, Guests: []Guest{
		{Name: "a", Login: login, MAC: "52:54:00:00:00:01", Address: netip.MustParseAddr("10.0.0.9"), DataDisks: []DataDisk{{"data", 1 << 30, "/mnt/data"}}},
		{Name: "b", Login: login, MAC: "52:54:00:00:00:02", Protect: true},
	}}
}

func outputs(args pulumi.MockResourceArgs) map[string]any {
	return map[string]any{
		"path": "/pool/" + args.Name, "ip": "lease-of-" + args.Name, "addresses": map[string]any{"a": "10.0.0.9", "b": "10.0.0.2"},
		"host": "192.0.2.9", "port": 2222, "user": "root", "hostKey": "key",
	}
}

// register also records each machine as "test:index:Machine NAME", where its outputs can be read.
func register(args Args) (*mocks.World, error) {
	world := &mocks.World{Outputs: outputs}
	return world, world.Run(func(ctx *pulumi.Context) error {
		fleet, err := NewFleet(ctx, "hv", args)
		if err != nil {
			return err
		}
		for _, m := range fleet.Machines {
			seen := pulumi.Map{"id": m.ID, "ip": m.PrivateIP, "host": m.SSH.Host, "shape": pulumi.String(m.Shape)}
			if m.Bastion != nil {
				seen["bastion"] = pulumi.Sprintf("%s@%s:%d %s", m.Bastion.User, m.Bastion.Host, m.Bastion.Port, m.Bastion.HostKey)
			}
			for _, disk := range m.DataDisks {
				seen["device"] = pulumi.String(disk.Device)
			}
			if err := ctx.RegisterResource("test:index:Machine", m.Name, seen, &struct{ pulumi.CustomResourceState }{}); err != nil {
				return err
			}
		}
		return nil
	})
}

func mustRegister(t *testing.T, args Args) *mocks.World {
	t.Helper()
	world, err := register(args)
	require.NoError(t, err)
	return world
}

var tenNet = netip.MustParsePrefix("10.0.0.0/24")

func TestOwnNetwork(t *testing.T) {
	world := mustRegister(t, twoGuests("qemu:///system", Network{CIDR: tenNet}))
	// Types and names are stored in users' state.
	assert.Equal(t, []string{
		domainOfA, domainOfB, typePrefix + "Image hv", typePrefix + "Network hv",
		typePrefix + "Volume hv-a", typePrefix + "Volume hv-a.data", typePrefix + "Volume hv-b",
		"keelson:libvirt:Fleet hv", "pulumi:providers:keelson-libvirt hv", "test:index:Machine a", "test:index:Machine b",
	}, world.Names())
	assert.Equal(t, map[string]any{"a": "10.0.0.9", "b": ""}, world.Input(typePrefix+"Network hv", "hosts"))
	assert.Equal(t, "/pool/hv", world.Input(typePrefix+"Volume hv-b", "base"))
	assert.Equal(t, "10.0.0.2", world.Input("test:index:Machine b", "host"))
	assert.Equal(t, "hv-b-id", world.Input("test:index:Machine b", "id"))
	assert.YAMLEq(t, `{version: 2, ethernets: {eth0: {match: {macaddress: "52:54:00:00:00:02"}, set-name: eth0, dhcp4: false,
  addresses: [10.0.0.2/24], routes: [{to: 0.0.0.0/0, via: 10.0.0.1}], nameservers: {addresses: [10.0.0.1]}}}}`,
		world.Input(domainOfB, "networkConfig").(string))
	assert.Regexp(t, "^#cloud-config\n", world.Input(domainOfB, "userData"))
	assert.Contains(t, world.Input(domainOfB, "userData"), `- "ssh-ed25519 AAAA a: #b"`)
}

func TestDataDisksAreApartFromTheirGuest(t *testing.T) {
	world := mustRegister(t, twoGuests("qemu:///system", Network{CIDR: tenNet}))
	assert.Equal(t, map[string]any{"data": "/pool/hv-a.data"}, world.Input(domainOfA, "dataDisks"))
	assert.Equal(t, "/dev/disk/by-id/virtio-data", world.Input("test:index:Machine a", "device"))
	assert.True(t, world.HasInput(typePrefix+"Volume hv-a", "generation"))
	assert.False(t, world.HasInput(typePrefix+"Volume hv-a.data", "generation"))
	for name, isProtected := range map[string]bool{"Volume hv-a.data": true, "Volume hv-a": false, "Domain hv-a": false, "Volume hv-b": true, "Domain hv-b": true} {
		assert.Equal(t, isProtected, world.Resources[typePrefix+name].RegisterRPC.GetProtect(), name)
	}
}

func TestBridgeHasAFixedAndADiscoveredAddress(t *testing.T) {
	network := Network{Bridge: "br0", CIDR: tenNet, Gateway: netip.MustParseAddr("10.0.0.254"), DNS: []netip.Addr{netip.MustParseAddr("10.0.0.53")}}
	world := mustRegister(t, twoGuests("qemu+ssh://hv/system", network))
	assert.Equal(t, "10.0.0.9", world.Input("test:index:Machine a", "ip"))
	assert.Regexp(t, `(?s)"10.0.0.9/24".*via: "10.0.0.254".*"10.0.0.53"`, world.Input(domainOfA, "networkConfig"))
	assert.NotContains(t, world.Input(domainOfA, "userData"), "qemu-guest-agent")

	assert.Equal(t, "lease-of-hv-b", world.Input("test:index:Machine b", "ip"))
	assert.YAMLEq(t, `{version: 2, ethernets: {eth0: {match: {macaddress: "52:54:00:00:00:02"}, set-name: eth0, dhcp4: true, dhcp-identifier: mac}}}`,
		world.Input(domainOfB, "networkConfig").(string))
	assert.Contains(t, world.Input(domainOfB, "userData"), "qemu-guest-agent")
	assert.False(t, world.HasInput("test:index:Machine b", "bastion"))

	_, err := register(twoGuests("qemu:///system", Network{Bridge: "br0"}))
	assert.ErrorContains(t, err, "registering the machine a: its address 10.0.0.9 needs a Network.CIDR that contains it")
}

func TestExistingNetworkReservesAddresses(t *testing.T) {
	world := mustRegister(t, twoGuests("qemu:///system", Network{}))
	assert.NotContains(t, world.Names(), typePrefix+"Network hv")
	for domain, address := range map[string]string{domainOfA: "10.0.0.9", domainOfB: ""} {
		assert.Equal(t, "default", world.Input(domain, "network"))
		assert.Equal(t, true, world.Input(domain, "reserve"))
		assert.Equal(t, address, world.Input(domain, "address"))
		assert.Contains(t, world.Input(domain, "networkConfig"), `"dhcp4": true`)
	}
}

func TestNATGuestsAreReachedThroughARemoteHypervisor(t *testing.T) {
	args := twoGuests("qemu+ssh://hv/system", Network{CIDR: tenNet})
	assert.Equal(t, "root@192.0.2.9:2222 key", mustRegister(t, args).Input("test:index:Machine a", "bastion"))
	args.HasBastion = true
	assert.NotContains(t, mustRegister(t, args).Names(), typePrefix+"JumpHost hv")
}

func TestShapeChangesWithWhatRestartsAGuest(t *testing.T) {
	shapes := map[any]bool{}
	for _, edit := range []func(*Args){
		func(*Args) {},
		func(a *Args) { a.Guests[0].CPUs++ },
		func(a *Args) { a.Guests[0].MemoryBytes++ },
		func(a *Args) { a.Guests[0].DiskBytes++ },
		func(a *Args) { a.Guests[0].DataDisks = nil },
		func(a *Args) { a.Graphics = "vnc" },
	} {
		args := twoGuests("qemu:///system", Network{})
		edit(&args)
		shape := mustRegister(t, args).Input("test:index:Machine a", "shape")
		assert.False(t, shapes[shape], shape)
		shapes[shape] = true
	}
}
