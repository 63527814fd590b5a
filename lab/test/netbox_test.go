//go:build lab

package test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/lab/internal/netboxadmin"
	"github.com/keelson/keelson/lab/internal/world"
)

// netbox returns the administrator's login at the lab's NetBox.
func (l *lab) netbox() netboxadmin.Admin {
	dial := func(_ context.Context, network, address string) (connection net.Conn, _ error) {
		err := l.inNetwork(func() (err error) {
			connection, err = net.Dial(network, address)
			return err
		})
		return connection, err
	}
	return netboxadmin.Admin{URL: world.NetBoxURL, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
}

func (l *lab) addToNetBox(kind string, fields netboxadmin.Fields) netboxadmin.Object {
	l.t.Helper()
	object, err := l.netbox().Add(l.t.Context(), kind, fields)
	require.NoError(l.t, err)
	return object
}

func (l *lab) addressRecords() []netboxadmin.Object {
	l.t.Helper()
	records, err := l.netbox().List(l.t.Context(), "ip-addresses")
	require.NoError(l.t, err)
	return records
}

// recorded lists NetBox's addresses as "ADDRESS DNS-NAME".
func (l *lab) recorded() (list []string) {
	l.t.Helper()
	for _, record := range l.addressRecords() {
		list = append(list, record.Address+" "+record.DNSName)
	}
	slices.Sort(list)
	return list
}

// editRecord changes the record with that DNS name, or deletes it where there are no fields.
func (l *lab) editRecord(name string, fields netboxadmin.Fields) {
	l.t.Helper()
	records, method := l.addressRecords(), http.MethodPatch
	i := slices.IndexFunc(records, func(record netboxadmin.Object) bool { return record.DNSName == name })
	require.GreaterOrEqual(l.t, i, 0, name)
	if fields == nil {
		method = http.MethodDelete
	}
	require.NoError(l.t, l.netbox().Call(l.t.Context(), method, fmt.Sprintf("ip-addresses/%d/", records[i].ID), fields, nil))
}

// The prefix of netbox.yaml has six addresses. The first is the gateway, which NetBox has no record of, and the third is a printer's.
const printer = "192.168.20.3/24 printer"

var twoBoxes = []string{"192.168.20.2/29 box-1", printer, "192.168.20.4/29 box-2"}

func TestNetBox(t *testing.T) { testNetBox(t, "") }

// testNetBox is the same for the stand-in and for NetBox itself.
func testNetBox(t *testing.T, kind string) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/netbox.yaml")
	l.env = []string{"KEELSON_LAB_NETBOX=" + kind, "KEELSON_LAB_KUBELET=reporting"}
	l.boot()
	l.addToNetBox("ip-addresses", netboxadmin.Fields{"address": "192.168.20.3/24", "dns_name": "printer"})

	l.step("a preview claims nothing", func(t *testing.T, l *lab) {
		require.Contains(t, l.report(), "`box-1` gets the next free address of `192.168.20.0/29` in NetBox")
		require.Equal(t, []string{printer}, l.recorded())
	})
	l.step("each fault of NetBox's is named before a machine is made", failBeforeMachines)
	l.step("the nodes get the next free addresses", allocateTwoBoxes)
	l.step("a killed run takes up its claim, and an undone one leaks none", killWhileClaiming)
	l.step("an address stays through a rebuild, a wider prefix and being written down", keepAddresses)
	l.step("someone else's record is never changed or released", spareOthersRecords)
	l.step("two stacks at once get different addresses, though NetBox allows duplicates", long(raceAnotherStack))
	l.step("destroy frees them all", func(t *testing.T, l *lab) {
		l.exec("pulumi", "destroy", "--yes", "--skip-preview")
		require.Equal(t, []string{"192.168.20.2/24 taken", printer}, l.recorded())
		require.NotContains(t, l.printed.String(), "canary-netbox-token")
	})
	l.step("a stack gets away from a NetBox that is gone", long(leaveNetBoxBehind))
}

func failBeforeMachines(t *testing.T, l *lab) {
	for _, fault := range []struct{ key, value, message string }{
		{"url", strings.Replace(world.NetBoxURL, ":8000", ":8001", 1), "cannot be reached"},
		{"token", "nbt_keyofthetest.canary-netbox-token-2", "refuses netbox.token"},
		{"prefix", "192.168.20.8/29", "has no prefix 192.168.20.8/29"},
	} {
		l.boot()
		_, err := l.tryShell(`pulumi config set --path "keelson:netbox.$1" "$2" --plaintext && pulumi up --yes --skip-preview`, fault.key, fault.value)
		require.ErrorContains(t, err, fault.message)
		require.NotContains(t, err.Error(), "VmLegacy")
		require.NotContains(t, err.Error(), "canary-netbox-token")
	}
	l.file.Set("nodes.box.count", 5)
	printed := l.upFails()
	require.Contains(t, printed, "the prefix 192.168.20.0/29 in NetBox is full, and has no address for box-5")
	require.NotContains(t, printed, "VmLegacy")
	l.file.Set("nodes.box.count", 2)
}

func allocateTwoBoxes(t *testing.T, l *lab) {
	l.up()
	require.Equal(t, twoBoxes, l.recorded(), "the claims of the update that failed are released")
	for _, record := range l.addressRecords() {
		require.True(t, record.DNSName == "printer" || strings.HasPrefix(record.Description, record.DNSName+" of the stack keelson/test ["), record)
	}
	l.eventually("the machine has its address", func() bool {
		shown, _ := l.tryExec("keelson", "ssh", "box-2", "ip -4 -o address show eth0")
		return strings.Contains(shown, " 192.168.20.4/24 ")
	})
	require.Equal(t, "untouched", l.exec("keelson", "ssh", "box-2", "test -e /var/lib/keelson -o -e /etc/rancher || echo untouched"))
	require.Regexp(t, `(?s)(\| SUCCESS.*){2}`, l.ansible("", "plain", "-m", "ping"))
	require.Regexp(t, `ok +outputs`, l.exec("keelson", "verify"))
	l.requireProxmoxSettled("netbox", "canary-netbox-token")
}

// killAfterNewRecord kills an update after NetBox has stored a record, and before the response reaches the update.
func (l *lab) killAfterNewRecord() {
	l.t.Helper()
	before := len(l.recorded())
	l.boot()
	// The rule drops each answer that starts with "HTTP/1.1 201".
	l.exec("nft", "add table ip deaf; add chain ip deaf out { type filter hook output priority 0; }; add rule ip deaf out tcp sport 8000 @ih,72,24 0x323031 drop")
	update := l.command(l.t.Context(), "exec", "--", "setsid", "-w", "sh", "-c", "echo $$ >../pulumi.pid; exec pulumi up --yes --skip-preview")
	require.NoError(l.t, update.Start())
	l.eventually("NetBox has a new record", func() bool { return len(l.recorded()) > before })
	pid, err := os.ReadFile(l.path("pulumi.pid"))
	require.NoError(l.t, err)
	l.exec("pkill", "-KILL", "--session", strings.TrimSpace(string(pid)))
	require.Error(l.t, update.Wait())
	l.exec("nft", "delete table ip deaf")
	l.exec("pulumi", "cancel", "--yes")
	require.Equal(l.t, before-1, strings.Count(l.exec("pulumi", "stack", "--show-urns"), "keelson-netbox:index:Address::"), "the state lacks the new record")
}

func killWhileClaiming(t *testing.T, l *lab) {
	l.file.Set("nodes.box.count", 3)
	l.killAfterNewRecord()
	l.file.Set("nodes.box.count", 2)
	l.up()
	require.Equal(t, twoBoxes, l.recorded())

	l.file.Set("nodes.box.count", 3)
	l.killAfterNewRecord()
	l.up()
	require.Equal(t, append(slices.Clone(twoBoxes), "192.168.20.5/29 box-3"), l.recorded())
	require.Equal(t, "192.168.20.5", l.outputs().Nodes["box-3"].PrivateIP)
	l.exec("pulumi", "refresh", "--yes", "--skip-preview", "--clear-pending-creates")

	l.file.Set("nodes.box.count", 2)
	require.Regexp(t, `(?s)proxmox-box-3 deleted.*Address netbox-box-3 deleting`, l.up(), "the machine goes before its address")
	require.Equal(t, twoBoxes, l.recorded())
}

func keepAddresses(t *testing.T, l *lab) {
	l.file.Set("nodes.box.members.box-2.generation", 1)
	require.Contains(t, guestChanges(l.up()), "replaced VmLegacy proxmox-box-2")
	require.Equal(t, twoBoxes, l.recorded())

	l.file.Set("netbox.prefix", "192.168.20.0/24")
	l.file.Set("nodes.box.members.box-2.address", "192.168.20.4")
	require.NotContains(t, l.report(), "`box-1` changes")
	require.Empty(t, guestChanges(l.up()))
	require.Equal(t, []string{"192.168.20.2/24 box-1", printer, "192.168.20.4/24 box-2"}, l.recorded())
}

func spareOthersRecords(t *testing.T, l *lab) {
	l.file.Set("nodes.box.members.box-2.address", nil)
	l.editRecord("box-2", nil)
	l.editRecord("box-1", netboxadmin.Fields{"dns_name": "taken", "description": "for the new switch"})
	l.exec("pulumi", "refresh", "--yes", "--skip-preview")
	require.Contains(t, l.upFails(), "box-1 has the address 192.168.20.2, which NetBox records as someone else's")

	l.file.Set("nodes.box.members.box-1.generation", 1)
	require.NotContains(t, strings.Join(guestChanges(l.up()), " "), "box-2")
	require.Equal(t, []string{"192.168.20.2/24 taken", printer, "192.168.20.4/24 box-2", "192.168.20.5/24 box-1"}, l.recorded())
}

func raceAnotherStack(t *testing.T, l *lab) {
	const each = 12
	before := l.recorded()
	l.addToNetBox("vrfs", netboxadmin.Fields{"name": "lax", "enforce_unique": false})
	l.file.Set("netbox.vrf", "lax")
	l.file.Set("nodes", map[string]any{"many": map[string]any{"role": "none", "count": each, "proxmox": map[string]any{"vmId": 300}}})
	l.boot()
	// The two have one name and different backends, as two people's copies of a stack do. Both fail at their first machine.
	const inEach = `pids=
		for copy in one two; do
			(export PULUMI_BACKEND_URL=file://$PWD/../$copy; mkdir -p ../$copy; eval "$1") & pids="$pids $!"
		done
		for pid in $pids; do wait $pid; done`
	l.shell(inEach, `cp -a Pulumi.yaml Pulumi.test.yaml program ../$copy && cd ../$copy && pulumi stack init test`)
	l.shell(inEach, `cd ../$copy && pulumi config set --path keelson:proxmox.node absent && ! pulumi up --yes --skip-preview`)
	addresses := map[string]bool{}
	for _, record := range l.addressRecords() {
		if record.VRF.Name == "lax" {
			require.False(t, addresses[record.Address], "%s is recorded twice", record.Address)
			addresses[record.Address] = true
		}
	}
	require.Len(t, addresses, 2*each)
	l.shell(inEach, `cd ../$copy && pulumi destroy --yes --skip-preview --stack test`)
	require.Equal(t, before, l.recorded())
}

func leaveNetBoxBehind(t *testing.T, l *lab) {
	l.file.Set("netbox.vrf", nil)
	l.file.Set("nodes", map[string]any{"box": map[string]any{"role": "none", "proxmox": map[string]any{"vmId": 200}}})
	l.up()
	l.exec("nft", "add table ip gone; add chain ip gone in { type filter hook input priority 0; }; add rule ip gone in tcp dport 8000 reject")
	printed := l.shell(`pulumi config set-all --path --plaintext keelson:nodes.box.address="$1" && pulumi config set --path keelson:netbox.retain true
		pulumi up --yes --skip-preview
		pulumi config rm keelson:netbox
		pulumi up --yes --skip-preview`, l.outputs().Nodes["box"].PrivateIP)
	require.Empty(t, guestChanges(printed))
	require.NotContains(t, l.exec("pulumi", "stack", "export"), "keelson-netbox")
	l.exec("nft", "delete table ip gone")
	require.Contains(t, l.recorded(), "192.168.20.4/24 box")
}
