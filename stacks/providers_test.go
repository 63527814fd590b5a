package stacks

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

func TestEachProviderHasMachines(t *testing.T) {
	assert.Equal(t, config.Providers(), sorted.Keys(providers))
}

// A resource that is given no provider would otherwise land wherever ambient credentials point.
func TestEachPluginsDefaultProviderIsDisabled(t *testing.T) {
	project, err := workspace.LoadProject("../Pulumi.yaml")
	require.NoError(t, err)
	disabled := project.Config["pulumi:disable-default-providers"].Value

	for name, provider := range providers {
		assert.Contains(t, disabled, provider.plugin, name)
	}
	bindings, err := filepath.Glob("../providers/*/*.go")
	require.NoError(t, err)
	require.NotEmpty(t, bindings)
	token := regexp.MustCompile(`"pulumi:providers:([\w-]+)"`)
	for _, file := range bindings {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range token.FindAllStringSubmatch(string(source), -1) {
			assert.Contains(t, disabled, match[1], file)
		}
	}
}
