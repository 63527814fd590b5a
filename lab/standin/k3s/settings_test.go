package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUnknownSettingStopsOnlyAnAgent(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, writeFile(dir+"/config.yaml", []byte("node-ip: 127.0.0.1\nmisspelt: true\n")))
	config, err := loadSettings(dir, "server", nil)
	require.NoError(t, err)
	assert.NotContains(t, config, "misspelt")

	_, err = loadSettings(dir, "agent", nil)
	assert.EqualError(t, err, "flag provided but not defined: -misspelt")
}

func TestSharedSettings(t *testing.T) {
	theirs := settings{"secrets-encryption": {"true"}}.shared()
	assert.NoError(t, settings{"secrets-encryption": {"true"}, "debug": {"true"}}.checkShared(theirs))
	assert.EqualError(t, settings{}.checkShared(theirs), "critical configuration value mismatch between servers: secrets-encryption")
}

func TestKubeletArgs(t *testing.T) {
	assert.NoError(t, checkKubeletArgs([]string{"max-pods=200", "--v=2", "feature-gates+=KubeletInUserNamespace=true"}))
	assert.EqualError(t, checkKubeletArgs([]string{"no-such-flag=1"}), "failed to parse kubelet flag: unknown flag: --no-such-flag")
}
