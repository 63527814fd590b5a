package shell

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAssignmentsReadWhatQuoteWrites(t *testing.T) {
	for _, text := range []string{"", "plain", "it's", "'", `'\''`, "a\nROLE=server\n", "a'\nROLE=server\n'b", "$(x) \\"} {
		script := "ROLE=agent\nVALUE=" + Quote(text) + "\nLIST=(a b)\n"
		assert.Equal(t, map[string]string{"ROLE": "agent", "VALUE": text}, Assignments(script))
	}
}
