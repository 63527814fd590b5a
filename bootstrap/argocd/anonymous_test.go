package argocd

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnonymousAccessIsOptInAndReadOnly(t *testing.T) {
	const enabled, role = `values.configs.cm["users.anonymous.enabled"]`, `values.configs.rbac["policy.default"]`
	assert.False(t, up(t, newWorld("a"), Args{}).HasInput(ownRelease, "values.configs"))

	world := up(t, newWorld("a"), Args{Anonymous: true})
	assert.Equal(t, "true", world.Input(ownRelease, enabled))
	assert.Equal(t, "role:readonly", world.Input(ownRelease, role))
}
