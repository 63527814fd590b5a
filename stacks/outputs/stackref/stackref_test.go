package stackref

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
	"github.com/keelson/keelson/stacks/outputs"
)

func secret(text string) resource.PropertyValue {
	return resource.MakeSecret(resource.NewProperty(text))
}

func TestReadGivesPlainValuesAndKeepsSecretsSecret(t *testing.T) {
	for _, preview := range []bool{false, true} {
		world := &mocks.World{Preview: preview, LastOutputs: map[string]any{
			"schemaVersion":   1,
			"loadBalancers":   map[string]any{"ingress": map[string]any{"publicIp": "203.0.113.9"}},
			"kubeconfig":      secret("admin"),
			"appliedSettings": secret("{}"), "formerServerTokens": resource.MakeSecret(resource.NewPropertyValue([]string{"K10"})),
		}}
		require.NoError(t, world.Run(func(ctx *pulumi.Context) error {
			stack, err := Read(ctx, "acme/keelson/prod")
			require.NoError(t, err)
			require.Equal(t, outputs.Outputs{
				SchemaVersion: 1, LoadBalancers: map[string]outputs.LoadBalancer{"ingress": {PublicIP: "203.0.113.9"}},
			}, stack.Outputs)
			kubeconfig, err := internals.UnsafeAwaitOutput(t.Context(), stack.Kubeconfig)
			require.True(t, kubeconfig.Secret)
			require.Equal(t, "admin", kubeconfig.Value)
			return err
		}))
	}
}

func TestReadRefuses(t *testing.T) {
	read := func(last map[string]any) error {
		return (&mocks.World{LastOutputs: last}).Run(func(ctx *pulumi.Context) error {
			_, err := Read(ctx, "acme/keelson/prod")
			return err
		})
	}
	require.ErrorIs(t, read(nil), outputs.ErrNoSchema)
	require.ErrorIs(t, read(map[string]any{"schemaVersion": 2}), outputs.ErrNewerSchema)
	require.ErrorContains(t, read(map[string]any{"schemaVersion": 1, "apiUrl": secret("x")}),
		"the output apiUrl of the stack acme/keelson/prod holds a secret")
}
