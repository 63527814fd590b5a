package pluginkit

import (
	"context"
	"errors"
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/status"
)

func TestOnlyAPartialFailureHandsOverItsState(t *testing.T) {
	create := func(failure error) []any {
		_, err := Resource[disk, disk]{
			Defaults: func(in *disk) { in.Slot = "first" },
			Create:   func(_ context.Context, in disk) (string, disk, error) { return "7", in, failure },
		}.create(t.Context(), &pulumirpc.CreateRequest{Properties: wire(t, map[string]any{"label": "data"})})
		require.ErrorContains(t, err, "full")
		return status.Convert(err).Details()
	}
	assert.Empty(t, create(errors.New("full")))

	details := create(Partial(errors.New("full")))
	require.Len(t, details, 1)
	stored := details[0].(*pulumirpc.ErrorResourceInitFailed)
	assert.Equal(t, "7", stored.GetId())
	assert.Equal(t, map[string]any{"label": "data", "slot": "first"}, stored.GetProperties().AsMap())
}
