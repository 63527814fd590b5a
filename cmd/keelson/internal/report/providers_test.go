package report

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/stacks/config"
)

func TestTheReportKnowsEachProvidersMachines(t *testing.T) {
	for _, provider := range config.Providers() {
		assert.Contains(t, providerKinds, provider)
		hasMachine := slices.ContainsFunc(slices.Collect(maps.Values(providerKinds[provider])), func(k kind) bool { return k.undotted == machine })
		assert.Equal(t, provider != config.ProviderExisting, hasMachine, provider)
	}
}
