package livecheck

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

func TestEachProviderIsChecked(t *testing.T) {
	assert.Equal(t, config.Providers(), sorted.Keys(providers))
}
