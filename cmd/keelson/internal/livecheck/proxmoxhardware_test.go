package livecheck

import (
	"maps"
	"testing"
)

func newFakeProxmoxWithHardware() *fakeProxmox {
	f := newFakeProxmox()
	maps.Copy(f.grants, map[string][]string{
		"/": {"Sys.Modify"}, "/mapping": {"Mapping.Use"}, "/pool": {"Pool.Allocate", "Pool.Audit"}, "/sdn/zones/localnetwork": {"SDN.Use"},
	})
	maps.Copy(f.answers, object{
		"/pools": []object{{"poolid": "k3s"}},
		"/cluster/mapping/pci": []object{
			{"id": "gpu", "map": []string{"id=10de:2204,node=pve1,path=0000:01:00.0"}},
			{"id": "cuda", "map": []string{"id=10de:2204,node=pve1,path=0000:01:00.0"}},
			{"id": "far", "map": []string{"id=10de:2204,node=pve2,path=0000:01:00.0"}},
		},
		"/cluster/mapping/usb":         []object{{"id": "zigbee", "map": []string{"id=1a86:7523,node=pve1"}}},
		"/nodes/pve1/network":          []object{{"iface": "vnet1"}, {"iface": "vmbr1", "mtu": "4000"}},
		"/nodes/pve2/qemu/9001/config": object{"template": 1, "scsi0": "tank:base-9001-disk-0,size=30G", "ide2": "tank:vm-9001-cloudinit,media=cdrom"},
	})
	return f
}

func TestProxmoxHardware(t *testing.T) {
	card := func(keys string) string {
		return "interfaces: {eth1: {cidr: 10.7.0.0/24, address: 10.7.0.2, " + keys + "}}"
	}
	all := "pci: [gpu], usb: [zigbee], pool: k3s, startup: {order: 1}, bios: ovmf, " + card("bridge: vmbr1, vlan: 7, mtu: 4000")
	for name, test := range map[string]struct {
		keys     string
		edits    []string
		template object
		grants   map[string][]string
		want     []string
	}{
		"all is there": {keys: all},
		"no privileges": {keys: all, grants: map[string][]string{"/": {}, "/mapping": {}, "/pool": {}, "/sdn/zones/localnetwork": {}}, want: []string{
			`\| / .*Sys.Modify`, `/mapping/pci/gpu .*Mapping.Use`, `/mapping/usb/zigbee .*Mapping.Use`, `/pool/k3s .*Pool.Allocate, Pool.Audit`, `/vmbr1/7 .*SDN.Use`,
		}},
		"no such mapping":        {keys: "usb: [gpu]", want: []string{`^fault \| mapping \| pve1/usb/gpu \| there is no such mapping`}},
		"on another host":        {keys: "pci: [far]", want: []string{`^fault .*no device on that host`}},
		"two names for a device": {keys: "pci: [gpu, cuda]", want: []string{`^fault .*cuda \| it is 0000:01:00.0, as is the mapping gpu of a`}},
		"no such pool":           {keys: "pool: other", want: []string{`^fault .*pveum pool add other`}},
		"no such bridge":         {keys: card("bridge: vmbr2"), want: []string{`^fault \| bridge \| pve1/vmbr2`}},
		"too large an MTU":       {keys: card("bridge: vmbr1, mtu: 9000"), want: []string{`^fault .*its MTU is 4000`}},
		"an MTU that may fit":    {edits: []string{"bridge: vnet1", "bridge: vnet1, mtu: 9000"}, want: []string{`^warning \| bridge \| pve1/vnet1`}},
		"a UEFI template":        {keys: "bios: seabios", template: object{"bios": "ovmf"}, want: []string{`^fault .*it has UEFI`}},
		"an old EFI disk":        {keys: "bios: ovmf", template: object{"efidisk0": "tank:base-9000-disk-1,size=128K"}, want: []string{`^fault .*type 2m`}},
		"a new EFI disk":         {keys: "bios: ovmf", template: object{"efidisk0": "tank:base-9000-disk-1,efitype=4m"}},
		"a device that stays":    {keys: "pci: [gpu]", template: object{"hostpci1": "mapping=nic"}, want: []string{`^warning .*hostpci1`}},
		"a domain of its own":    {template: object{"searchdomain": "lan"}, edits: []string{"bridge: vnet1", "bridge: vnet1, searchDomain: example.com"}},
		"its own template": {keys: "node: pve2, template: {vmId: 9001}", edits: []string{"    template: {vmId: 9000}\n", ""},
			want: []string{`^fault \| template \| 9001 \| its disk has 30G`}},
		"a template each": {template: object{"protection": 1},
			edits: []string{"    a: {", "    b: {role: agent, address: 10.0.0.11, proxmox: {vmId: 201, node: pve2, template: {vmId: 9001}}}\n    a: {"},
			want:  []string{`^fault \| template \| 9000 .*protection`, `^fault \| template \| 9001 .*20GiB of b`}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeProxmoxWithHardware()
			maps.Copy(f.template, test.template)
			maps.Copy(f.grants, test.grants)
			assertLines(t, f.check(t, append(test.edits, "{vmId: 200}", "{vmId: 200, "+test.keys+"}")...), test.want...)
		})
	}
}
