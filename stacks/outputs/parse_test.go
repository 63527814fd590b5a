package outputs

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParseLeavesHiddenSecretsEmptyAndIgnoresAdditions(t *testing.T) {
	out, err := Parse([]byte(`{
		"schemaVersion": 1, "addedLater": {"a": 1},
		"nodes": {"a": {"role": "server", "sshPort": 2222, "bastion": {"host": "jump"}, "addedLater": true}},
		"kubeconfig": "[secret]", "privateKubeconfig": "[secret]", "serverToken": "K10", "agentToken": "[secret]", "sshPrivateKey": "[secret]",
		"formerServerTokens": "[secret]", "appliedSettings": "[secret]"}`))
	require.NoError(t, err)
	require.Equal(t, Outputs{
		SchemaVersion: 1,
		Nodes:         map[string]Node{"a": {Role: "server", SSHPort: 2222, Bastion: &Bastion{Host: "jump"}}},
		ServerToken:   "K10",
	}, out)
}

func TestParseReadsFormerTokensThatAreShown(t *testing.T) {
	out, err := Parse([]byte(`{"schemaVersion": 1, "formerServerTokens": ["K10b", "K10a"]}`))
	require.NoError(t, err)
	require.Equal(t, []string{"K10b", "K10a"}, out.FormerServerTokens)
}

func TestParseRefuses(t *testing.T) {
	for text, message := range map[string]string{
		`{}`:                                "it is not a Keelson stack, or no `pulumi up` has finished there",
		`{"bucket": "logs"}`:                "has no schemaVersion output",
		`{"schemaVersion": 2, "nodes": []}`: "their schema is version 2 and this program reads version 1; update it",
		`{"schemaVersion": 1, "nodes": []}`: "do not fit schema version 1",
		`Current stack outputs (0):`:        "this is not what `pulumi stack output --json` prints",
		``:                                  "this is not what `pulumi stack output --json` prints",
	} {
		_, err := Parse([]byte(text))
		require.ErrorContains(t, err, message, text)
	}
	_, err := Parse([]byte(`{"schemaVersion": 2}`))
	require.ErrorIs(t, err, ErrNewerSchema)
	_, err = Parse([]byte(`null`))
	require.ErrorIs(t, err, ErrNoSchema)
}
