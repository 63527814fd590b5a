package report

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// NoChange is the Fingerprint of previews that change nothing.
const NoChange = "none"

// Fingerprint is the same for previews that do the same to the same resources, and lose the same. It depends on no value that the report hides.
func Fingerprint(stacks []Stack) string {
	var lines []string
	for _, s := range stacks {
		lines = slices.Concat(lines, s.plan, s.losses, s.machines, s.restarts, s.cluster, s.rules, s.assets)
		// A setting that changes no resource needs no update.
		if len(s.plan) > 0 {
			lines = slices.Concat(lines, []string{s.settings}, s.cautions)
		}
	}
	if len(lines) == 0 {
		return NoChange
	}
	return fingerprint(lines)
}

func fingerprint(lines []string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(lines)), "\n"))))
}

// planOf lists each step that changes a resource, or its protection against deletion.
func planOf(steps []step) (plan []string) {
	for _, s := range steps {
		if s.Op != same || s.OldState.Protect != s.NewState.Protect || s.OldState.RetainOnDelete != s.NewState.RetainOnDelete {
			plan = append(plan, fmt.Sprint(s.Op, " ", s.URN, " ", s.NewState.Protect, s.NewState.RetainOnDelete))
		}
	}
	return plan
}
