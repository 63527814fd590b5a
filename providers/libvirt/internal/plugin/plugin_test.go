package plugin

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
)

type props = map[string]any

const unknown = plugin.UnknownStringValue

var inputsOf = map[string]props{
	"Network": {"name": "net", "cidr": "10.0.0.0/24", "hosts": props{"a": ""}},
	"Image":   {"name": "image", "pool": "default", "source": "/a.qcow2"},
	"Volume":  {"name": "a", "pool": "default", "bytes": 8 << 30, "base": "/pool/image", "generation": "0"},
	"Domain": {
		"name": "a", "cpus": 1, "memoryBytes": 1 << 30, "systemDisk": "/pool/a", "network": "net", "mac": "52:54:00:00:00:0a",
		"address": "10.0.0.2", "user": "keelson", "userData": "keys", "networkConfig": "gateway",
	},
}

func urn(kind string) string {
	return "urn:pulumi:test::keelson::keelson-libvirt:index:" + kind + "::a"
}

// wire returns the usual inputs of a kind of resource, with edits.
func wire(t *testing.T, kind string, edits props) *structpb.Struct {
	t.Helper()
	all := props{}
	maps.Copy(all, inputsOf[kind])
	maps.Copy(all, edits)
	encoded, err := structpb.NewStruct(all)
	require.NoError(t, err)
	return encoded
}

// offline returns the plugin for a hypervisor that is not there: check, diff and preview need none.
func offline(t *testing.T) pulumirpc.ResourceProviderServer {
	t.Helper()
	server := New().Server(nil)
	_, err := server.Configure(t.Context(), &pulumirpc.ConfigureRequest{
		Args: wire(t, "", props{"uri": "qemu:///system?socket=" + filepath.Join(t.TempDir(), "none")}),
	})
	require.NoError(t, err)
	return server
}

func TestCheckRefusesAnEditThatCouldNotTakeEffect(t *testing.T) {
	const rebuild = "; set it back, or raise the node's generation to rebuild it"
	for _, c := range []struct {
		kind    string
		edits   props
		refusal string
	}{
		{"Network", props{"hosts": props{"b": ""}}, ""},
		{"Network", props{"cidr": "10.1.0.0/24"}, `the network's cidr cannot change from "10.0.0.0/24" to "10.1.0.0/24"; set it back, or destroy the stack first`},
		{"Image", props{"source": "/b.qcow2"}, ""},
		{"Image", props{"volume": "b"}, "an image needs either a source or a volume"},
		{"Image", props{"pool": "fast"}, `the pool cannot change from "default" to "fast"; set it back, or destroy the stack first`},
		{"Volume", props{"bytes": 9 << 30}, ""},
		{"Volume", props{"bytes": 4 << 30}, "a disk cannot shrink from 8192 MiB to 4096 MiB without losing data; set its size to at least 8192MiB"},
		{"Volume", props{"bytes": 4 << 30, "generation": "1"}, ""},
		{"Volume", props{"pool": "fast", "generation": "1"}, `the pool of a disk cannot change from "default" to "fast"; set it back, or destroy the stack first`},
		{"Domain", props{"cpus": 2, "userData": "other keys"}, ""},
		{"Domain", props{"address": unknown, "networkConfig": unknown}, ""},
		{"Domain", props{"address": "10.0.0.3", "networkConfig": "other"}, `the machine's address cannot change from "10.0.0.2" to "10.0.0.3"` + rebuild},
		{"Domain", props{"address": "10.0.0.3", "systemDisk": unknown}, ""},
		{"Domain", props{"user": "ops"}, `the machine's user cannot change from "keelson" to "ops"` + rebuild},
		{"Domain", props{"arch": "aarch64"}, `the machine's arch cannot change from "" to "aarch64"` + rebuild},
		{"Domain", props{"networkConfig": "other"}, "the machine's range, gateway and name servers were set at its first boot, and cannot change; " +
			"set them back, or raise the node's generation to rebuild it"},
		{"Domain", props{"bridge": "br0"}, "a domain needs either a network or a bridge"},
		{"Domain", props{"mac": "52:54:00:00:00:0A"}, `the MAC address "52:54:00:00:00:0A" is not six pairs of lower-case hex digits with colons`},
	} {
		response, err := offline(t).Check(t.Context(), &pulumirpc.CheckRequest{Urn: urn(c.kind), Olds: wire(t, c.kind, nil), News: wire(t, c.kind, c.edits)})
		require.NoError(t, err)
		refusal := ""
		for _, failure := range response.GetFailures() {
			refusal += failure.GetReason()
		}
		assert.Equal(t, c.refusal, refusal, "%s %v", c.kind, c.edits)
	}
}

func TestDiffReplacesOnlyForANewGeneration(t *testing.T) {
	for _, c := range []struct {
		kind          string
		found, edits  props
		diffs         []string
		isReplacement bool
	}{
		{kind: "Domain", found: props{"ip": "10.0.0.2"}, edits: props{"graphics": "", "dataDisks": props{}}},
		{kind: "Domain", edits: props{"cpus": 2, "memoryBytes": 2 << 30}, diffs: []string{"cpus", "memoryBytes"}},
		{kind: "Domain", edits: props{"dataDisks": props{"data": unknown}}, diffs: []string{"dataDisks"}},
		{kind: "Domain", found: props{"cpus": 4, "stopped": true, "noAutostart": true}, diffs: []string{"cpus", "noAutostart", "stopped"}},
		{kind: "Domain", edits: props{"systemDisk": unknown}, diffs: []string{"systemDisk"}, isReplacement: true},
		{kind: "Volume", edits: props{"base": unknown, "name": "b"}},
		{kind: "Volume", edits: props{"bytes": 9 << 30}, diffs: []string{"bytes"}},
		{kind: "Volume", edits: props{"generation": "1"}, diffs: []string{"generation"}, isReplacement: true},
		{kind: "Image", edits: props{"source": "/b.qcow2"}, diffs: []string{"source"}},
		{kind: "Image", found: props{"missing": true}, diffs: []string{"missing"}},
		{kind: "Network", found: props{"missing": true}, diffs: []string{"missing"}},
	} {
		response, err := offline(t).Diff(t.Context(), &pulumirpc.DiffRequest{Urn: urn(c.kind), Olds: wire(t, c.kind, c.found), News: wire(t, c.kind, c.edits)})
		require.NoError(t, err)
		assert.Equal(t, c.diffs, slices.Sorted(slices.Values(response.GetDiffs())), "%+v", c)
		assert.Equal(t, c.diffs != nil, response.GetChanges() == pulumirpc.DiffResponse_DIFF_SOME, "%+v", c)
		assert.Equal(t, c.isReplacement, len(response.GetReplaces()) > 0 && response.GetDeleteBeforeReplace(), "%+v", c)
	}
}

func TestPreviewKnowsAddressesAndKeepsPaths(t *testing.T) {
	server := offline(t)
	network, err := server.Create(t.Context(), &pulumirpc.CreateRequest{Urn: urn("Network"), Properties: wire(t, "Network", nil), Preview: true})
	require.NoError(t, err)
	assert.Equal(t, props{"a": "10.0.0.2"}, network.GetProperties().AsMap()["addresses"])

	volume, err := server.Update(t.Context(), &pulumirpc.UpdateRequest{
		Urn: urn("Volume"), Olds: wire(t, "Volume", props{"path": "/pool/a"}), News: wire(t, "Volume", props{"bytes": 9 << 30}), Preview: true,
	})
	require.NoError(t, err)
	assert.Equal(t, "/pool/a", volume.GetProperties().AsMap()["path"], "an unknown path would plan to replace the domain")
}

func TestUnreachableHypervisorIsNotTakenForAnEmptyOne(t *testing.T) {
	const id = "6b1f0c1e-0000-4000-8000-000000000000"
	for kind := range inputsOf {
		server := offline(t)
		_, err := server.Read(t.Context(), &pulumirpc.ReadRequest{Urn: urn(kind), Id: id, Properties: wire(t, kind, nil)})
		assert.ErrorContains(t, err, "check that libvirt is running", kind)
		_, err = server.Delete(t.Context(), &pulumirpc.DeleteRequest{Urn: urn(kind), Id: id, Properties: wire(t, kind, nil)})
		assert.ErrorContains(t, err, "cannot reach qemu:///system", kind)
	}
}
