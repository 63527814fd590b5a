package stacks

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/providers/netbox"
	"github.com/keelson/keelson/stacks/outputs"
)

const (
	netboxStack = `config:
  keelson:k3s: {version: v1.36.5+k3s1}
  keelson:netbox: {url: "https://netbox.example.com", token: canary, prefix: 10.0.0.0/24}
  keelson:libvirt: {image: /image, network: {bridge: br0, cidr: 10.0.0.0/23, gateway: 10.0.0.1}}
  keelson:nodes:
    a: {role: server}
    b: {role: none, address: 10.0.0.20}
    c: {role: none}
`
	addressOf = netbox.AddressType + " netbox-"
)

// netboxWorld has NetBox allocate 10.0.0.97 to the node a, and so on by the alphabet.
func netboxWorld(t *testing.T, text string) *mocks.World {
	t.Helper()
	world := worldOfText(t, text)
	world.Outputs = func(args pulumi.MockResourceArgs) map[string]any {
		switch {
		case args.TypeToken != netbox.AddressType:
			return libvirtOutputs(args)
		case args.Inputs.HasValue("keep"):
			return map[string]any{"ip": args.Inputs["keep"].StringValue()}
		case world.Preview:
			return nil
		}
		return map[string]any{"ip": fmt.Sprint("10.0.0.", args.Inputs["node"].StringValue()[0])}
	}
	return world
}

func TestAnAddressFromNetBoxIsAFixedOneThatOutlivesItsMachine(t *testing.T) {
	world := netboxWorld(t, netboxStack)
	require.NoError(t, world.Run(Run))
	assert.NotContains(t, world.Resources, addressOf+"b")
	assert.Equal(t, []any{"10.0.0.0", "10.0.0.1", "10.0.0.20"}, world.Input(addressOf+"a", "avoid"))
	assert.True(t, world.Resources["pulumi:providers:keelson-netbox netbox"].Inputs["token"].IsSecret())
	assert.Equal(t, "10.0.0.97", world.Input("command:remote:Command k3s-a-preflight", "connection.host"))
	for name, address := range map[string]string{"a": "10.0.0.97", "c": "10.0.0.99"} {
		domain := libvirtType + "Domain libvirt-" + name
		assert.Contains(t, world.Input(domain, "networkConfig"), address+"/23")
		assert.Contains(t, strings.Join(world.Resources[domain].RegisterRPC.GetDependencies(), " "), "Address::netbox-"+name)
	}
}

func TestAPreviewDoesNotTakeAPendingAddressForDHCP(t *testing.T) {
	onProxmox, err := os.ReadFile("../lab/test/testdata/netbox.yaml")
	require.NoError(t, err)
	onLibvirt := strings.NewReplacer(k3sSection, "", "role: server", "role: none").Replace(netboxStack)
	for machine, text := range map[string]string{
		libvirtType + "Domain libvirt-a": onLibvirt, "proxmoxve:index/vmLegacy:VmLegacy proxmox-box-1": string(onProxmox),
	} {
		world := netboxWorld(t, text)
		world.Preview = true
		require.NoError(t, world.Run(Run))
		require.Contains(t, world.Resources, machine)
		inputs := world.Resources[machine].RegisterRPC.GetObject().String()
		for _, wrong := range []string{"dhcp", "qemu-guest-agent", "vendorData", "invalid"} {
			assert.NotContains(t, inputs, wrong)
		}
	}
}

func TestNoMachineIsRegisteredWithoutEveryAddress(t *testing.T) {
	world := netboxWorld(t, netboxStack)
	world.Failing = "netbox-c"
	require.Error(t, world.Run(Run))
	assert.Contains(t, world.Resources, addressOf+"a")
	assert.NotContains(t, strings.Join(world.Names(), " "), "libvirt")
}

func TestWhichAddressANodeKeeps(t *testing.T) {
	last := outputs.Outputs{SchemaVersion: 1, VIP: "10.0.0.40", Nodes: map[string]outputs.Node{
		"b": {Provider: "libvirt", PrivateIP: "10.0.0.20"}, "gone": {Provider: "libvirt", PrivateIP: "10.0.0.30"},
	}}
	const fixed, plain = ", address: 10.0.0.20", "c: {role: none"
	for _, c := range []struct {
		name, from, to, node string
		// keep is nil for the next free address, and false where NetBox is to have no record.
		keep any
	}{
		{"a rebuild", plain, plain + ", generation: 1", "c", "10.0.0.99"},
		{"a wider prefix", "10.0.0.0/24", "10.0.0.0/23", "c", "10.0.0.99"},
		{"the allocated address in the file", plain, plain + ", address: 10.0.0.99", "c", "10.0.0.99"},
		{"another address in the file", plain, plain + ", address: 10.0.0.98", "c", false},
		{"a fixed address leaves the file", fixed, "", "b", "10.0.0.20"},
		{"it leaves with a rebuild", fixed, ", generation: 1", "b", nil},
	} {
		world := following(t, netboxWorld(t, netboxStack), last, strings.Replace(netboxStack, c.from, c.to, 1))
		require.NoError(t, world.Run(Run), c.name)
		if c.keep == false {
			assert.Contains(t, world.Deletes(), addressOf+c.node, c.name)
			continue
		}
		require.Contains(t, world.Resources, addressOf+c.node, c.name)
		if c.keep != nil {
			assert.Equal(t, c.keep, world.Input(addressOf+c.node, "keep"), c.name)
		} else {
			assert.False(t, world.HasInput(addressOf+c.node, "keep"), c.name)
			assert.Subset(t, world.Input(addressOf+c.node, "avoid"), []any{"10.0.0.30", "10.0.0.97"}, "a leaving machine's, and a kept one")
			assert.Contains(t, world.Input(addressOf+c.node, "avoid"), "10.0.0.40", "a server holds the last virtual IP until its own turn")
		}
	}
}

func TestTheFileCannotUseAnAllocatedAddressTwice(t *testing.T) {
	world := following(t, netboxWorld(t, netboxStack), livingOutputs(), strings.Replace(netboxStack, "k3s1}", "k3s1, vip: 10.0.0.99}", 1))
	require.ErrorContains(t, world.Run(Run), "c has the address 10.0.0.99 from NetBox, which is now also the virtual IP")
	assert.Empty(t, world.Resources)
}
