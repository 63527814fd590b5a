package stackstate

import (
	"crypto/rand"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// Existed registers a stash, and reports whether an earlier update has stored it, even one that failed. If so, Read may be called.
func Existed(ctx *pulumi.Context, name string, opts ...pulumi.ResourceOption) (bool, error) {
	offered := rand.Text()
	var input pulumi.Input = pulumi.String(offered)
	if ctx.DryRun() {
		// With a random text, every preview would differ from the last.
		input = UnknownString()
	}
	stash, err := pulumi.NewStash(ctx, name, &pulumi.StashArgs{Input: input}, append(opts, pulumi.IgnoreChanges([]string{"input"}))...)
	if err != nil {
		return false, err
	}
	result, err := internals.UnsafeAwaitOutput(ctx.Context(), stash.Output)
	stored, _ := result.Value.(string)
	return stored != "" && stored != offered, err
}
