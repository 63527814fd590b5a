package config

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func guestWith(keys string) string { return "proxmox: {vmId: 200, " + keys + "}" }

func secondGuestWith(keys string) string {
	return "nodes: {b: {role: agent, address: 192.168.1.11, proxmox: {vmId: 201, " + keys + "}}}"
}

const storageCard = "interfaces: {eth1: {bridge: vmbr1, cidr: 10.7.0.0/24, address: 10.7.0.2}}"

func TestProxmoxRefusesHardware(t *testing.T) {
	one := func(keys string) proxmoxCase { return proxmoxCase{node: guestWith(keys)} }
	two := func(a, b string) proxmoxCase {
		return proxmoxCase{section: asProxmoxRoot, node: guestWith(a), more: secondGuestWith(b)}
	}
	card := func(keys string) proxmoxCase { return one("interfaces: {eth1: {" + keys + "}}") }
	container := func(keys string) proxmoxCase {
		return proxmoxCase{section: asProxmoxRoot, node: guestWith("kind: container, " + keys)}
	}
	const a, b = "nodes.a.proxmox.", "nodes.b.proxmox."
	for _, test := range []struct {
		proxmoxCase
		key, says string
	}{
		{one(`cpuType: "host,hidden=1"`), a + "cpuType", "without flags"},
		{one("machine: i440fx"), a + "machine", "pc for i440FX"},
		{one("bios: efi"), a + "bios", "ovmf"},
		{one("tags: [ok, GPU]"), a + "tags[1]", "lower-case"},
		{one(`pool: "a b"`), a + "pool", "pveum pool list"},
		{one("startup: {upDelay: 30s}"), a + "startup.order", "is missing"},
		{one("startup: {order: 1, upDelay: 10500ms}"), a + "startup.upDelay", "write 11s"},
		{one(`pci: ["0000:01:00"]`), a + "pci[0]", "password of root@pam"},
		{one(`usb: ["1a86:7523"]`), a + "usb[0]", "Resource Mappings"},
		{one(`pci: ["10de:2204"]`), a + "pci[0]", "is not a device"},
		{one("usb: [aa, bb, cc, dd, ee]"), a + "usb", "at most 4"},
		{one("pci: [gpu, gpu]"), a + "pci[1]", "listed already"},
		{two("pci: [gpu]", "pci: [nic, gpu]"), b + "pci[1]", `b claims "gpu" on pve1, where a has "gpu"`},
		{two(`pci: ["0A:00"]`, `pci: ["0000:0a:00.1"]`), b + "pci[0]", `where a has "0000:0a:00"`},
		{two(`usb: ["0x1A86:0x7523"]`, `usb: ["1a86:7523"]`), b + "usb[0]", "a device serves one VM"},
		{container("pci: [gpu]"), a + "pci", "only to a VM"},
		{container("bios: ovmf"), a + "bios", "only to a VM"},
		{container("template: {vmId: 9001}"), a + "template", "only to a VM"},
		{one("template: {node: pve1}"), a + "template.vmId", "is missing"},
		{one("node: pve2, template: {vmId: 9000}"), a + "template.vmId", "is on pve2 for a, and on pve1"},
		{one("template: {vmId: 9000, guestAgent: true}"), a + "template.vmId", "other settings"},
		{two("template: {vmId: 201}", ""), b + "vmId", "the template's vmId"},
		{two(`template: {vmId: 9001, image: "https://x.example/a.img"}`, `datastore: fast, template: {vmId: 9001, image: "https://x.example/a.img"}`),
			b + "template.vmId", "built on fast"},
		{one("interfaces: {eth2: {bridge: vmbr1, cidr: 10.7.0.0/24, address: 10.7.0.2}}"), a + "interfaces.eth2", "this one eth1"},
		{card("bridge: vmbr1, cidr: 10.7.0.0/24"), a + "interfaces.eth1.address", "second default route"},
		{card("bridge: vmbr1, cidr: 10.7.0.0/24, address: 10.8.0.2"), a + "interfaces.eth1.address", "outside"},
		{card("bridge: vmbr0, cidr: 10.7.0.0/24, address: 10.7.0.2"), a + "interfaces.eth1.bridge", "eth0 is on"},
		{card("bridge: vmbr1, cidr: 192.168.0.0/16, address: 192.168.7.2"), a + "interfaces.eth1.cidr", "overlaps 192.168.1.0/24"},
		{card("bridge: vmbr1, cidr: 10.42.7.0/24, address: 10.42.7.2"), a + "interfaces.eth1.cidr", "podCidr"},
		{card("bridge: vmbr1, cidr: 10.7.0.0/24, address: 10.7.0.2, unfiltered: true"), a + "interfaces.eth1.unfiltered", "firewallGroup"},
		{two(storageCard, storageCard), b + "interfaces.eth1.address", "which a has too"},
		{proxmoxCase{node: guestWith(storageCard), more: "nodes: {b: {role: agent, provider: existing, address: 10.7.0.9}}"}, a + "interfaces.eth1.cidr", "the address of b"},
		{proxmoxCase{section: asProxmoxRoot, node: "address: dhcp, " + guestWith(storageCard)}, "nodes.a.address", "additional interfaces"},
		{proxmoxCase{section: "network: {bridge: vmbr0, dhcp: true, mtu: 1}"}, "proxmox.network.mtu", "576 to 65520"},
		{proxmoxCase{section: `network: {bridge: vmbr0, dhcp: true, searchDomain: "a b"}`}, "proxmox.network.searchDomain", "not a domain"},
	} {
		t.Run(test.key+" "+test.says, func(t *testing.T) {
			_, report := test.load(t)
			require.Len(t, report.Faults, 1, report.Err())
			assert.Equal(t, "keelson:"+test.key, report.Faults[0].Key)
			assert.Contains(t, report.Faults[0].Message, test.says)
		})
	}
}

func TestProxmoxDevicesThatDiffer(t *testing.T) {
	for a, b := range map[string]string{
		`pci: [gpu, "01:00"], usb: [stick]`: `node: pve2, pci: [gpu, "01:00"], usb: [stick]`,
		`pci: ["01:00.0"]`:                  `pci: ["01:00.1"]`,
		"pci: [card]":                       "usb: [card]",
		"usb: [1-2.1]":                      "usb: [1-2.10]",
	} {
		cfg, report := proxmoxCase{section: asProxmoxRoot, node: guestWith(a), more: secondGuestWith(b)}.load(t)
		require.NoError(t, report.Err(), a)
		require.Len(t, cfg.Nodes, 2)
		for _, node := range cfg.Nodes {
			assert.NotEmpty(t, append(node.Proxmox.PCIDevices(), node.Proxmox.USBDevices()...), "%s of %s", node.Name, a)
		}
	}
}

func TestAPoolOfProxmoxGuestsWithHardware(t *testing.T) {
	pool := func(keys, members string) proxmoxCase {
		return proxmoxCase{more: "nodes: {w: {role: agent, count: 3, address: 192.168.1.11, proxmox: {vmId: 201, " + keys + "}, members: {" + members + "}}}"}
	}
	_, report := pool("pci: [gpu]", "").load(t)
	require.ErrorContains(t, report.Err(), `w-2 claims "gpu" on pve1, where w-1 has "gpu"`)

	cfg, report := pool("pci: [gpu], template: {vmId: 9001}, "+storageCard,
		"w-2: {proxmox: {node: pve2, template: {vmId: 9002}}}, w-3: {proxmox: {pci: [], interfaces: {eth1: {address: 10.7.0.9}}}}").load(t)
	require.NoError(t, report.Err())
	macs := map[MAC]bool{}
	for i, want := range []string{"10.7.0.2", "10.7.0.3", "10.7.0.9"} {
		node := cfg.Nodes[1+i]
		card := node.Proxmox.InterfaceList()[0]
		assert.Equal(t, netip.MustParseAddr(want), card.Address)
		assert.Equal(t, node.Proxmox.Node, cfg.Proxmox.TemplateOf(node).Node)
		macs[card.MAC], macs[node.MAC] = true, true
	}
	assert.Len(t, macs, 6)
}
