package k3s

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoStepEndsInAFormerName(t *testing.T) {
	for current, former := range renamedSteps {
		assert.Equal(t, "k3s-a-"+current, currentName("k3s-a-"+current))
		assert.Equal(t, "k3s-a-"+current, currentName("k3s-a-"+former))
	}
}

func TestARenamedStepHasItsFormerNameAsAnAlias(t *testing.T) {
	world := initialized(t, newArgs(1, 1))
	aliased := map[string]string{}
	for name, resource := range world.Resources {
		for _, alias := range resource.RegisterRPC.GetAliases() {
			aliased[strings.Fields(name)[1]] = alias.GetSpec().GetName()
		}
	}
	assert.Equal(t, map[string]string{"k3s-s1-etcd-membership": "k3s-s1-etcd"}, aliased)
}

func TestTheStateIsReadUnderFormerNames(t *testing.T) {
	args := newArgs(3, 0)
	next := up(t, initialized(t, args), args.edited(restore)).Next()
	next.Rename("command:remote:Command k3s-s2-stop-k3s", "k3s-s2-halt")
	require.NoError(t, next.Run(func(ctx *pulumi.Context) error {
		state, err := ReadPreviousState(ctx, "k3s")
		require.NoError(t, err)
		assert.ElementsMatch(t, []string{"s1", "s2", "s3"}, state.stopped)
		return nil
	}))
}
