package stacks

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/summary"
	"github.com/keelson/keelson/stacks/internal/changes"
)

// logChanges says which settings change, and warns of the dangerous ones. It is silent for an unchanged stack,
// and during the update itself, as `pulumi up` has shown its preview by then.
func logChanges(ctx *pulumi.Context, update changes.Update) error {
	if !ctx.DryRun() {
		return nil
	}
	if message := update.Summary(); message != "" {
		if err := ctx.Log.Info(message, nil); err != nil {
			return fmt.Errorf("reporting the changes: %w", err)
		}
	}
	for _, caution := range update.Cautions() {
		if err := ctx.Log.Warn(summary.Caution+caution, nil); err != nil {
			return fmt.Errorf("reporting a caution: %w", err)
		}
	}
	return nil
}
