package k3s

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const protectionStash = "pulumi:index:Stash k3s-protection"

func TestADestroyMeetsTheOnlyServersProtectionFirst(t *testing.T) {
	request := initialized(t, newArgs(1, 1).edited(protect)).Resources[protectionStash].RegisterRPC
	assert.True(t, request.GetProtect())
	require.Len(t, request.GetDependencies(), 1)
	assert.Contains(t, request.GetDependencies()[0], "k3s-reconcile")
}

func TestProtectionIsLiftedByAnUpdateThatFails(t *testing.T) {
	args := newArgs(1, 0)
	failed := upFailingAt(t, initialized(t, args.edited(protect)), args.edited(set("s1", "debug", true)), "k3s-s1-prepare")
	require.Contains(t, failed.Resources, protectionStash)
	assert.False(t, failed.Resources[protectionStash].RegisterRPC.GetProtect())
}
