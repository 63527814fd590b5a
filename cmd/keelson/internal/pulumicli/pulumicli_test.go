package pulumicli

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAnEncryptedValueNeedsPulumi(t *testing.T) {
	for file, wanted := range map[string]bool{
		"config:\n  keelson:k3s:\n    token:\n      secure: v1:abc\n":   true,
		`config: {"keelson:a": [{b: "#1", c: {"secure": "v1:abc"}}]}`:   true,
		"config:\n  keelson:argocd:\n    values: 'cookie.secure: on'\n": false,
		"config:\n  keelson:a: {secure: true, port: 443}\n  empty:\n":   false,
	} {
		found, err := hasSecrets([]byte(file))
		require.NoError(t, err, file)
		require.Equal(t, wanted, found, file)
	}
}
