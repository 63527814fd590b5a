//go:build lab

package test

import (
	"cmp"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	model "github.com/keelson/keelson/lab/internal/edits"
)

var (
	chosenSeeds  = flag.String("edits.seeds", "", "the seeds of generated edits, such as 3,17, in place of the test's own")
	chosenLength = flag.Int("edits.length", 0, "the least number of updates for each seed, in place of the test's own")
)

// TestGeneratedEdits runs the first updates of two generated sequences.
func TestGeneratedEdits(t *testing.T) {
	runSeeds(t, []int{1, 4}, 5)
}

func runSeeds(t *testing.T, seeds []int, length int) {
	t.Parallel()
	if *chosenSeeds != "" {
		seeds = nil
		for text := range strings.SplitSeq(*chosenSeeds, ",") {
			seed, err := strconv.Atoi(text)
			require.NoError(t, err, "-edits.seeds")
			seeds = append(seeds, seed)
		}
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			takeLane(t)
			c := newEditedCluster(t)
			defer func() {
				summary := fmt.Sprintf("%s updates=%d failed=%t", t.Name(), len(c.history), t.Failed())
				t.Log(summary)
				c.appendToLog(summary)
			}()
			for _, step := range model.Generate(seed, cmp.Or(*chosenLength, length)) {
				c.run(step)
			}
		})
	}
}
