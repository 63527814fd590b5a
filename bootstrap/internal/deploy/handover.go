package deploy

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Handing a release or a manifest over to Git takes two updates.
//
// The first marks its resources as retained on deletion, and stores a marker once they are ready. The second leaves them out,
// as they must not stay: a refresh drops a release whose Helm record is gone, and the update would then install it over Git's.
//
// Leaving out a resource that is not retained would delete it. A program cannot read that option, and an update with --target or
// --exclude may not have stored it. So a resource changes its name along with the option, and is never left out under its first name.

// MarkerSuffix ends the name of a hand-over's marker.
const MarkerSuffix = "-handed-over"

// retainedSuffix ends the second name of a resource.
const retainedSuffix = "@git"

// IsRetained reports whether the resource of that name has been handed over, and so stays in the cluster when it leaves the state.
func IsRetained(resourceName string) bool { return strings.HasSuffix(resourceName, retainedSuffix) }

// HandOverArgs describes who manages a release or a manifest.
type HandOverArgs struct {
	// Name starts the names of the marker and of a hook, and Subject names the thing in errors.
	Name, Subject string
	// ManagedByGit asks for the hand-over. IsInstalled says that one has taken place, although the marker is gone.
	ManagedByGit, IsInstalled bool
	// WasReady says that the state shows in some other way than by the marker that the thing has been ready.
	WasReady bool
	// Anchor ties the marker to the place that it vouches for.
	Anchor pulumi.StringOutput
}

// HandOver is how far a hand-over has come. A nil one is that of a thing that Git never gets.
type HandOver struct {
	target *Target
	args   HandOverArgs
	// isMarked says that the marker is stored, and isRunByGit that the thing has been ready in this cluster and is now Git's.
	isMarked, isRunByGit bool
	refusal              *pulumi.ResourceHook
}

// NewHandOver finds that out from the previous state.
func (t *Target) NewHandOver(args HandOverArgs) (h *HandOver, err error) {
	h = &HandOver{target: t, args: args}
	marker, hasMarker := t.Previous.Stashes[args.Name+MarkerSuffix]
	if hasMarker {
		anchor, isKnown := Await[string](t.ctx, args.Anchor)
		h.isMarked = !isKnown || anchor == marker
	}
	h.isRunByGit = args.IsInstalled || args.ManagedByGit && (h.isMarked || !hasMarker && args.WasReady)
	if !h.isRunByGit {
		return h, nil
	}
	h.refusal, err = t.ctx.RegisterResourceHook(args.Name+"-is-gits", func(*pulumi.ResourceHookArgs) error {
		return fmt.Errorf("%s is no longer as Keelson left it, and is not installed over Git's; run pulumi up again, without --replace", args.Subject)
	}, nil)
	if err != nil {
		return nil, fmt.Errorf("registering a hook: %w", err)
	}
	return h, nil
}

func (h *HandOver) isWanted() bool { return h != nil && (h.args.ManagedByGit || h.args.IsInstalled) }

// Check refuses to take back what has left the state.
func (h *HandOver) Check(isInState bool) error {
	if !h.isWanted() && h.isMarked && !isInState {
		return fmt.Errorf("%s has been handed over to Git, and Keelson would now undo what Git has applied; set managedByGit back to true", h.args.Subject)
	}
	return nil
}

// leavesOut reports whether a resource is left out, given whether the state has it under its first name.
func (h *HandOver) leavesOut(hasFirstName bool) bool {
	return h != nil && h.isRunByGit && !hasFirstName
}

// options retains a resource, and keeps the listed inputs as they are. A first install that has failed must take corrections.
func (h *HandOver) options(inputs []string, hasFailed bool) []pulumi.ResourceOption {
	if !h.isWanted() {
		return nil
	}
	opts := []pulumi.ResourceOption{pulumi.RetainOnDelete(true)}
	if h.isRunByGit || !hasFailed {
		opts = append(opts, pulumi.IgnoreChanges(inputs))
	}
	if h.isRunByGit {
		opts = append(opts, pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeCreate: []*pulumi.ResourceHook{h.refusal}}))
	}
	return opts
}

// AddMarker stores the marker once the resources are ready.
func (h *HandOver) AddMarker(after []pulumi.Resource) error {
	if !h.isWanted() {
		return nil
	}
	name := h.args.Name + MarkerSuffix
	_, err := pulumi.NewStash(h.target.ctx, name, &pulumi.StashArgs{Input: h.args.Anchor},
		pulumi.Parent(h.target.component), pulumi.DependsOn(after))
	if err != nil {
		return fmt.Errorf("registering %s: %w", name, err)
	}
	return nil
}
