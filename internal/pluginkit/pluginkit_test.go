package pluginkit

import (
	"context"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
)

type disk struct {
	Label string `json:"label,omitempty"`
	Slot  string `json:"slot,omitempty"`
	Owner string `json:"owner,omitempty"`
}

const diskURN = "urn:pulumi:stack::project::test:index:Disk::disk"

func wire(t *testing.T, values map[string]any) *structpb.Struct {
	t.Helper()
	encoded, err := structpb.NewStruct(values)
	require.NoError(t, err)
	return encoded
}

func newTestServer(t *testing.T) pulumirpc.ResourceProviderServer {
	t.Helper()
	server := Plugin[disk]{
		Resources: func(disk) (map[string]Type, error) {
			return map[string]Type{"test:index:Disk": Resource[disk, disk]{
				Replaces: []string{"slot"},
				Computed: []string{"slot"},
				Update:   func(_ context.Context, _ string, _, in disk) (disk, error) { return in, nil },
			}}, nil
		},
		Functions: func(config disk) map[string]Invoker {
			return map[string]Invoker{"test:index:shout": Function[disk, disk](func(_ context.Context, in disk) (disk, error) {
				return disk{Label: strings.ToUpper(in.Label), Owner: config.Owner}, nil
			})}
		},
	}.Server(nil)
	_, err := server.Configure(t.Context(), &pulumirpc.ConfigureRequest{Args: wire(t, map[string]any{"owner": "ops"})})
	require.NoError(t, err)
	return server
}

func TestInvoke(t *testing.T) {
	server := newTestServer(t)
	response, err := server.Invoke(t.Context(), &pulumirpc.InvokeRequest{Tok: "test:index:shout", Args: wire(t, map[string]any{"label": "data"})})
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"label": "DATA", "owner": "ops"}, response.GetReturn().AsMap())

	_, err = server.Invoke(t.Context(), &pulumirpc.InvokeRequest{Tok: "test:index:whisper"})
	assert.EqualError(t, err, "this plugin has no function test:index:whisper")
}

func TestComputedInputChangesOnlyWhenItIsGiven(t *testing.T) {
	for slot, replaces := range map[any][]string{nil: nil, "b": nil, "c": {"slot"}, plugin.UnknownStringValue: {"slot"}} {
		diff, err := newTestServer(t).Diff(t.Context(), &pulumirpc.DiffRequest{
			Urn: diskURN, Olds: wire(t, map[string]any{"slot": "b"}), News: wire(t, map[string]any{"slot": slot}),
		})
		require.NoError(t, err)
		assert.Equal(t, replaces, diff.GetReplaces(), "slot: %v", slot)
	}
}

func TestUpdateKeepsWhatIsComputedOrIgnored(t *testing.T) {
	response, err := newTestServer(t).Update(t.Context(), &pulumirpc.UpdateRequest{
		Urn:           diskURN,
		Olds:          wire(t, map[string]any{"label": "old", "slot": "b", "owner": "found by a refresh"}),
		News:          wire(t, map[string]any{"label": "new"}),
		IgnoreChanges: []string{"owner"},
	})
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"label": "new", "slot": "b", "owner": "found by a refresh"}, response.GetProperties().AsMap())
}

func TestPreviewHasAnIDOnlyOnRequest(t *testing.T) {
	for id, kind := range map[string]Resource[disk, disk]{
		"":       {},
		"chosen": {PreviewID: func(context.Context) string { return "chosen" }},
	} {
		response, err := kind.create(t.Context(), &pulumirpc.CreateRequest{Preview: true, Properties: wire(t, map[string]any{"label": "new"})})
		require.NoError(t, err)
		assert.Equal(t, id, response.GetId())
	}
}
