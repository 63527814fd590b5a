package pulumicli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/stacks/config"
)

func TestKeysAreReadFromAFileThatHasFaults(t *testing.T) {
	keys := readKeys(map[string]string{
		"keelson:ssh": `{"port": "22", "privateKey": "shared"}`,
		"keelson:nodes": `{"broken": 7, "nas": {"role": [], "ssh": {"privateKey": "own"}},
			"pi": {"count": "2", "ssh": {"privateKey": "pool"}, "members": {"pi-2": {"ssh": {"privateKey": "member"}}}}}`,
	})
	assert.Equal(t, config.Secret("shared"), keys.Section.PrivateKey)
	assert.Equal(t, map[string]config.Secret{"broken": "", "nas": "own", "pi-1": "pool", "pi-2": "member"}, keys.Nodes)
}
