package starter

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAskRepeatsAQuestionAndSkipsWhatIsGiven(t *testing.T) {
	answers := Answers{"ssh-user": "admin"}
	var shown strings.Builder
	require.NoError(t, answers.Ask(strings.NewReader("existing\n\n10.0.0.300\n10.0.0.1\n\n\n\n"), &shown))
	assert.Equal(t, Answers{"provider": "existing", "server": "10.0.0.1", "agent": "", "ssh-user": "admin", "k3s-version": "v1.36.5+k3s1", "repo": ""}, answers)
	assert.Contains(t, shown.String(), "a value is required")
	assert.Contains(t, shown.String(), `"10.0.0.300" is not an IPv4 address`)
}

func TestAskEndsWithItsInput(t *testing.T) {
	err := Answers{}.Ask(strings.NewReader("oci\n"), &strings.Builder{})
	assert.EqualError(t, err, "the input ended before an answer for --servers; nothing was written")
}
