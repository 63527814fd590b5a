package stacks

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/config"
)

const libvirtType = "keelson-libvirt:index:"

func libvirtStack(section, nodes string) string {
	return "config:\n  keelson:k3s: {version: v1.36.5+k3s1}\n  keelson:libvirt: {" + section + "}\n  keelson:nodes: {" + nodes + "}\n"
}

func TestLibvirtSettingsReachThePlugin(t *testing.T) {
	checksum := strings.Repeat("ab", 32)
	world := worldOfText(t, libvirtStack(
		"uri: qemu+ssh://hv/system, pool: fast, image: /image, imageChecksum: "+checksum+", arch: arm64, graphics: vnc, network: {cidr: 10.0.0.0/24}",
		"a: {role: server, cpus: 3, memory: 3GiB, disk: 30GiB, generation: 7, dataDisks: {d: {size: 1GiB, mount: /mnt/d}}}, b: {role: agent}"))
	require.NoError(t, world.Run(Run))
	for input, wanted := range map[[2]string]any{
		{"Image libvirt", "checksum"}:       checksum,
		{"Network libvirt", "name"}:         "keelson-test",
		{"Volume libvirt-a", "pool"}:        "fast",
		{"Volume libvirt-a", "bytes"}:       30 << 30,
		{"Volume libvirt-a", "generation"}:  "7",
		{"Volume libvirt-a.d", "bytes"}:     1 << 30,
		{"Domain libvirt-a", "name"}:        "keelson-test-a",
		{"Domain libvirt-a", "cpus"}:        3,
		{"Domain libvirt-a", "memoryBytes"}: 3 << 30,
		{"Domain libvirt-a", "arch"}:        "aarch64",
		{"Domain libvirt-a", "graphics"}:    "vnc",
	} {
		assert.EqualValues(t, wanted, world.Input(libvirtType+input[0], input[1]), input)
	}
	for name, isProtected := range map[string]bool{"Volume libvirt-a": true, "Volume libvirt-a.d": true, "Volume libvirt-b": false} {
		assert.Equal(t, isProtected, world.Resources[libvirtType+name].RegisterRPC.GetProtect(), name)
	}
	assert.False(t, world.Resources[libvirtType+"Domain libvirt-a"].Inputs.ContainsSecrets(), "others may read the cloud-init disk")

	const firstContact = "command:remote:Command k3s-b-preflight"
	assert.Equal(t, "address-of-b", world.Input(firstContact, "connection.host"))
	assert.Equal(t, "hv.example.com", world.Input(firstContact, "connection.proxy.host"))
	assert.Equal(t, "ssh-ed25519 key-of-hypervisor", world.Input(firstContact, "connection.proxy.hostKey"))
}

// The names are put together from the words that the program itself appends.
func TestNoNamesOfNodesAndDisksMakeTwoResourcesOne(t *testing.T) {
	words := []string{"a", "1", "d", "apply", "drain", "prepare", "reconcile", "preflight", "image", "bastion", "k3s", "libvirt"}
	valid := 0
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		nodes := []string{"a: {role: server, dataDisks: {d: {size: 1GiB, mount: /mnt/d}}}"}
		for _, i := range random.Perm(len(words) - 1)[:4] {
			nodes = append(nodes, fmt.Sprintf("%q: {role: agent%s}", []string{"", "a-"}[random.IntN(2)]+words[i+1], []string{"", ", count: 2"}[random.IntN(2)]))
		}
		world := worldOfText(t, libvirtStack("image: /image, network: {cidr: 10.0.0.0/24}", strings.Join(nodes, ", ")))
		if cfg, _ := config.Load(config.Source{Stack: "test", Values: world.Config}); cfg == nil {
			continue
		}
		valid++
		var seen sync.Map
		world.Outputs = func(args pulumi.MockResourceArgs) map[string]any {
			_, twice := seen.LoadOrStore(args.TypeToken+" "+args.Name, true)
			assert.False(t, twice, "seed %d registers %s %s twice", seed, args.TypeToken, args.Name)
			return libvirtOutputs(args)
		}
		require.NoError(t, world.Run(Run), "seed %d", seed)
	}
	require.Greater(t, valid, 15)
}
