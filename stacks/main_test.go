package stacks

import (
	"errors"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
)

func TestAnErrorStartsWithItsCause(t *testing.T) {
	cause := errors.New("keelson: a1: cannot be a node:\n  - It has no memory")
	failing := pulumi.String("").ToStringOutput().ApplyT(func(string) ([]pulumi.Resource, error) { return nil, cause })
	for name, program := range map[string]pulumi.RunFunc{
		"returned": func(*pulumi.Context) error { return cause },
		"of an input": func(ctx *pulumi.Context) error {
			_, err := pulumi.NewStash(ctx, "stash", &pulumi.StashArgs{Input: failing})
			return err
		},
		"of a dependency": func(ctx *pulumi.Context) error {
			_, err := pulumi.NewStash(ctx, "stash", &pulumi.StashArgs{Input: pulumi.String("")}, pulumi.DependsOnInputs(failing.(pulumi.ResourceArrayOutput)))
			return err
		},
	} {
		err := new(mocks.World).Run(program)
		require.Error(t, err, name)
		assert.NotEqual(t, cause.Error(), err.Error(), "%s: the SDK no longer wraps it", name)
		assert.Equal(t, cause.Error(), causeOf(err), name)
	}
}
