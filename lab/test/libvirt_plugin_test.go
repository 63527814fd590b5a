//go:build lab

package test

import (
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/components/libvirt"
)

var fleetRange = netip.MustParsePrefix("192.168.77.0/24")

func TestLibvirtPluginOnALocalHypervisor(t *testing.T) {
	takeLane(t)
	f := newFleetLab(t, "qemu:///system", map[string]any{"cidr": fleetRange.String()})
	f.args.Network.CIDR, f.args.Guests = fleetRange, []libvirt.Guest{idle("b", "0b"), idle("c", "0c")}
	f.args.Guests[0].DataDisks = []libvirt.DataDisk{{Name: "data", Bytes: 16 << 20}}

	f.step("foreign objects are neither adopted nor deleted", leavesForeignObjects)
	f.step("an edit takes effect and keeps the disks", editsInPlace)
	f.step("an edit that libvirt refuses leaves the guest as it was", undoesFailedEdit)
	f.step("a node is added, removed and rebuilt", changesNodes)
	f.step("a guest's own image is uploaded, or nothing is", uploadsOwnImages)
	f.step("drift is seen and put right", repairsDrift)
	f.step("what others use stays, and what is gone counts as deleted", deletesWithCare)
}

func (f fleetLab) writeOnHypervisor(path, text string) {
	f.t.Helper()
	f.exec("sh", "-c", `printf %s "$0" >"$1"`, text, f.path("hypervisor", "root", path))
}

func (f fleetLab) defineForeign(kind, definition string) {
	f.t.Helper()
	f.writeOnHypervisor("/foreign.xml", definition)
	f.virsh(kind + " /foreign.xml")
}

func foreignDomain(name, devices string) string {
	return `<domain type="qemu"><name>` + name + `</name><memory>65536</memory><os><type arch="x86_64">hvm</type></os><devices>` + devices + `</devices></domain>`
}

func leavesForeignObjects(t *testing.T, f fleetLab) {
	f.defineForeign("net-define", `<network><name>p</name></network>`)
	f.defineForeign("define", foreignDomain("p-b", ""))
	f.refuses(`already has a network called "p", which this stack does not own`, "up")
	f.virsh("net-undefine p")
	f.refuses(`already has a domain called "p-b", which this stack does not own`, "up")
	f.virsh("vol-create-as default p-b.qcow2 1M")
	f.destroy()
	require.Equal(t, []string{"p-b", "p-b.qcow2"}, f.inventory())

	f.virsh("undefine p-b; vol-delete --pool default p-b.qcow2")
	f.apply()
	require.Equal(t, []string{"p", "p-b", "p-b-cloud-init.iso", "p-b.data.qcow2", "p-b.qcow2", "p-c", "p-c-cloud-init.iso", "p-c.qcow2", "p-image.raw"}, f.inventory())
	require.Empty(t, changes(f.apply("--refresh", "--expect-no-changes")))
}

func editsInPlace(t *testing.T, f fleetLab) {
	disks, bystander := f.virsh("domblklist p-b; domuuid p-b"), f.virsh("domid p-c")
	b := &f.args.Guests[0]
	b.CPUs, b.MemoryBytes, b.DiskBytes, b.DataDisks[0].Bytes = 2, 96<<20, 12<<20, 32<<20
	*f.key = "second key"
	require.ElementsMatch(t, []string{"updated Volume fleet-b", "updated Volume fleet-b.data", "updated Domain fleet-b", "updated Domain fleet-c"}, changes(f.apply()))

	require.Regexp(t, `(?s)running.*CPU\(s\): +2\n.*Max memory: +98304 KiB`, f.virsh("dominfo p-b"))
	require.Regexp(t, `(?s)Capacity: +12582912\n.*Capacity: +33554432\n`, f.virsh("domblkinfo p-b vda; domblkinfo p-b vdc"))
	require.Equal(t, disks, f.virsh("domblklist p-b; domuuid p-b"))
	require.Equal(t, bystander, f.virsh("domid p-c"), "a new key restarts no guest")
	f.exec("grep", "-q", "second key", f.path("hypervisor", "root", f.diskOf("p-c", "vdb")))
}

func undoesFailedEdit(t *testing.T, f fleetLab) {
	f.args.Guests[0].CPUs = 512
	f.refuses("it runs again as it was", "up")
	f.args.Guests[0].CPUs = 2
	require.Regexp(t, `(?s)running.*CPU\(s\): +2\n`, f.virsh("dominfo p-b"))
}

func changesNodes(t *testing.T, f fleetLab) {
	system, data := f.diskOf("p-b", "vda"), f.diskOf("p-b", "vdc")
	f.args.Guests[0].Generation++
	f.args.Guests[1] = idle("a", "0a")
	f.apply()
	require.Equal(t, []string{"p", "p-a", "p-a-cloud-init.iso", "p-a.qcow2", "p-b", "p-b-cloud-init.iso", "p-b.data.qcow2", "p-b.qcow2", "p-image.raw"}, f.inventory())
	require.NotEqual(t, system, f.diskOf("p-b", "vda"))
	require.Equal(t, data, f.diskOf("p-b", "vdc"))
	require.JSONEq(t, `{"a": "192.168.77.4", "b": "192.168.77.2"}`, f.exec("pulumi", "stack", "output", "--json"))
}

func uploadsOwnImages(t *testing.T, f fleetLab) {
	before, own := f.inventory(), f.args.Image.Source+".own"
	f.exec("cp", f.args.Image.Source, own)
	f.args.Guests[0].Image.Source, f.args.Guests[1].Image.Source = own, "/missing.raw"
	f.refuses("/missing.raw", "up")
	require.Equal(t, before, f.inventory())

	f.args.Guests[1].Image.Source = own
	require.Equal(t, []string{"updated Image fleet"}, changes(f.apply()))
	require.Equal(t, append(before, "p-image.raw"), f.inventory())

	// No disk uses it as a backing image.
	f.args.Guests[0].Image.Source, f.args.Guests[1].Image.Source = "", ""
	f.apply()
	require.Equal(t, before, f.inventory())
}

func repairsDrift(t *testing.T, f fleetLab) {
	whole, system := f.inventory(), f.diskOf("p-a", "vda")
	f.virsh("vol-delete " + f.diskOf("p-b", "vdb") + "; setvcpus p-b 1 --config; autostart --disable p-b; suspend p-b;" +
		"destroy p-a; undefine p-a; net-destroy p; net-undefine p; pool-destroy default")
	printed := f.apply("--refresh")
	require.Subset(t, changes(printed), []string{"updated Network fleet", "updated Domain fleet-b", "created Domain fleet-a"})
	require.Contains(t, printed, "stay cut off until they restart: p-b")
	require.Equal(t, whole, f.inventory())
	require.Regexp(t, `(?s)running.*CPU\(s\): +2\n.*Autostart: +enable`, f.virsh("dominfo p-b"))
	require.Equal(t, system, f.diskOf("p-a", "vda"))
	require.JSONEq(t, `{"a": "192.168.77.4", "b": "192.168.77.2"}`, f.exec("pulumi", "stack", "output", "--json"))

	f.virsh("destroy p-a; destroy p-b; net-destroy p")
	f.apply("--refresh")
	require.Equal(t, "running\nrunning", f.virsh("domstate p-a; domstate p-b"))

	// This leaves a domain that is not in the state, as an update does that is killed just after creating one.
	f.exec("pulumi", "state", "delete", "--yes", "urn:pulumi:test::keelson::keelson:libvirt:Fleet$keelson-libvirt:index:Domain::fleet-a")
	require.Equal(t, []string{"created Domain fleet-a"}, changes(f.apply()))
	require.Equal(t, whole, f.inventory())
}

func deletesWithCare(t *testing.T, f fleetLab) {
	data := f.diskOf("p-b", "vdc")
	f.defineForeign("define", foreignDomain("other",
		`<disk type="file"><source file="`+data+`"/><target dev="vda"/></disk><interface type="network"><source network="p"/></interface>`))
	f.virsh("destroy p-a; vol-delete " + f.diskOf("p-a", "vda") + "; undefine p-a")
	_, err := f.pulumi("destroy", "--continue-on-error")
	require.ErrorContains(t, err, "as the domain other has it attached")
	require.ErrorContains(t, err, "as these domains use it: other")
	require.Subset(t, f.inventory(), []string{"p", "p-b.data.qcow2"})

	f.virsh("undefine other; net-destroy p; net-undefine p")
	f.destroy()
	require.Empty(t, f.inventory())
}

func TestLibvirtPluginOnARemoteHypervisor(t *testing.T) {
	takeLane(t)
	f := newFleetLab(t, "qemu+ssh://ops@hypervisor:2222/system", map[string]any{"name": "lan", "cidr": fleetRange.String()})
	f.args.Network.Name, f.args.Guests = "lan", []libvirt.Guest{idle("a", "0a")}

	f.step("a failed create leaves nothing", leavesNothingOfAFailure)
	f.step("an existing network keeps the address, behind the hypervisor", reservesAddress)
	f.step("a lease is found and reserved", reservesLease)
	f.step("the URI can change, but not to another hypervisor", followsURI)
	f.step("an arm64 guest starts from a volume, which stays", usesImageVolume)
}

func leavesNothingOfAFailure(t *testing.T, f fleetLab) {
	guest := &f.args.Guests[0]
	guest.Address = netip.MustParseAddr("192.168.78.200")
	f.refuses("the network lan cannot hand out 192.168.78.200", "up")
	guest.Address, guest.CPUs = netip.MustParseAddr("192.168.77.200"), 512
	f.refuses("the domain p-a", "up")
	guest.CPUs = 1
	require.Equal(t, []string{"lan", "p-a.qcow2", "p-image.raw"}, f.inventory())
	require.NotContains(t, f.virsh("net-dumpxml lan; net-dumpxml --inactive lan"), "<host")
}

func reservesAddress(t *testing.T, f fleetLab) {
	f.args.Graphics = "vnc"
	f.apply()
	require.Regexp(t, `<host mac='52:54:00:00:00:0a' name='[\w-]+' ip='192.168.77.200'/>`, f.virsh("net-dumpxml --inactive lan"))
	require.Contains(t, f.virsh("domdisplay p-a"), "vnc://127.0.0.1:")

	key := strings.Fields(f.exec("cat", f.path("hypervisor", "root", "etc", "ssh", "ssh_host_ed25519_key.pub")))
	require.Equal(t, "ops@hypervisor:2222 "+key[0]+" "+key[1], f.exec("pulumi", "stack", "output", "jump"))
}

func reservesLease(t *testing.T, f fleetLab) {
	// The guest sends no DHCP request, so record a lease for it as dnsmasq would.
	bridge := regexp.MustCompile(`Bridge: +(\S+)`).FindStringSubmatch(f.virsh("net-info lan"))[1]
	f.writeOnHypervisor("/var/lib/libvirt/dnsmasq/"+bridge+".status",
		`[{"ip-address": "192.168.77.30", "mac-address": "52:54:00:00:00:0b", "expiry-time": 9999999999}]`)
	f.args.Guests = append(f.args.Guests, idle("b", "0b"))
	f.args.Guests[1].Address, f.args.Guests[1].MAC = netip.MustParseAddr("192.168.77.30"), "52:54:00:00:00:0c"
	f.refuses("has leased 192.168.77.30 to 52:54:00:00:00:0b", "up")

	f.args.Guests[1] = idle("b", "0b")
	f.apply()
	require.Equal(t, "192.168.77.30", f.exec("pulumi", "stack", "output", "b"))
	require.Regexp(t, `<host mac='52:54:00:00:00:0b' name='[\w-]+' ip='192.168.77.30'/>`, f.virsh("net-dumpxml lan"))
	f.args.Guests = f.args.Guests[:1]
}

func followsURI(t *testing.T, f fleetLab) {
	running := f.virsh("domid p-a")
	f.args.URI += "?socket=/run/libvirt/libvirt-sock"
	require.NotContains(t, strings.Join(changes(f.apply()), " "), "fleet-a")
	require.Equal(t, running, f.virsh("domid p-a"))

	// Without its files, the hypervisor looks like a different one to the stack.
	f.exec("sh", "-c", `mkdir "$0.away" && mv "$0"/* "$0.away"`, f.poolFolder())
	uri := f.args.URI
	f.args.URI, _, _ = strings.Cut(uri, "?")
	f.refuses("leads to a hypervisor without this stack's image", "up")
	f.exec("sh", "-c", `mv "$0.away"/* "$0"`, f.poolFolder())
	f.args.URI = uri
}

func usesImageVolume(t *testing.T, f fleetLab) {
	f.virsh("vol-create-as default base.qcow2 4M --format qcow2")
	f.args.Image = libvirt.Image{Volume: "base.qcow2"}
	f.apply()
	require.Contains(t, f.inventory(), "p-image.raw", "a guest still rests on it")

	f.args.Arch = "aarch64"
	f.args.Guests[0].Generation++
	f.apply()
	require.Equal(t, "running", f.virsh("domstate p-a"))
	f.virsh("suspend p-a") // Its firmware finds nothing to boot, and would spin.
	definition := f.virsh("dumpxml p-a")
	for _, fragment := range []string{"arch='aarch64'", "<nvram", filepath.Join("images", "base.qcow2")} {
		require.Contains(t, definition, fragment)
	}
	f.destroy()
	require.Equal(t, []string{"base.qcow2", "lan"}, f.inventory())
	require.NotContains(t, f.virsh("net-dumpxml lan; net-dumpxml --inactive lan"), "<host")
	require.False(t, slices.Contains(strings.Fields(f.virsh("net-list --inactive --name")), "lan"), "the network was not the stack's to stop")
}
