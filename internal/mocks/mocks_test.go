package mocks_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/mocks"
)

func TestAMisspeltNameOrPathPanics(t *testing.T) {
	const stash = "pulumi:index:Stash a"
	world := &mocks.World{}
	require.NoError(t, world.Run(func(ctx *pulumi.Context) error {
		_, err := pulumi.NewStash(ctx, "a", &pulumi.StashArgs{Input: pulumi.ToSecret(pulumi.Map{"key": pulumi.String("value")})})
		return err
	}))
	assert.Equal(t, "value", world.Input(stash, "input.key"))
	assert.Panics(t, func() { world.Input(stash, "input.kye") })
	assert.Panics(t, func() { world.Input(stash+"b", "input.key") })

	assert.True(t, world.HasInput(stash, "input.key"))
	assert.False(t, world.HasInput(stash, "input.other"))
	assert.Panics(t, func() { world.HasInput(stash, "inptu.other") })
	assert.Panics(t, func() { world.HasInput(stash+"b", "input") })
}

const source = `
silent() {
  echo "a message that names direct"
}
direct() {
  result machine m
}
indirect() {
  value="$(direct)"
  hooks end
}
on_end_probe() {
  result "probe-$1" passed
}
`

// resultsOf runs a step that calls one function of source, on a host that offers every result.
func resultsOf(function string) (names []string, _ error) {
	world := &mocks.World{Reports: func(_, _, _ string) string { return "keelson:probe-1=passed\nkeelson:unknown=1" }}
	err := world.Run(func(ctx *pulumi.Context) error {
		host := remote.Host{Endpoint: machine.Endpoint{Host: pulumi.String("host"), User: pulumi.String("root"), Port: pulumi.Int(22)}}
		step, err := remote.NewStep(ctx, "step", remote.StepArgs{Host: host, Script: remote.Script{Sources: []string{source}}, Create: function})
		if err == nil {
			names = slices.Sorted(maps.Keys(step.AwaitResults(ctx)))
		}
		return err
	})
	return names, err
}

func TestAStepGetsOnlyTheResultsThatItsScriptPrints(t *testing.T) {
	for function, wanted := range map[string][]string{"silent": nil, "direct": {"machine"}, "indirect": {"machine", "probe-1"}} {
		names, err := resultsOf(function)
		require.NoError(t, err)
		assert.Equal(t, wanted, names, function)
	}
	_, err := resultsOf("missing")
	assert.ErrorContains(t, err, `its script has no function "missing"`)
}
