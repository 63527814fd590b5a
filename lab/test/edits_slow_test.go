//go:build lab && slow

package test

import (
	"testing"

	model "github.com/keelson/keelson/lab/internal/edits"
)

// TestSlowGeneratedEdits runs seeds that together cover every kind of edit, fault and follow-up.
func TestSlowGeneratedEdits(t *testing.T) {
	runSeeds(t, model.SlowSeeds(), model.SlowLength)
}
