package deploy

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Handing a release or a manifest over to Git takes two updates.
//
// The first sets RetainOnDelete on its resources, and stores a marker once they are ready. The second omits the resources, which
// drops them from the state. They must not stay there: a refresh drops a release whose Helm record is gone, and the next update
// would then install it over what Argo CD has deployed.
//
// Omitting a resource without RetainOnDelete would delete it. A program cannot read that option from the state, and an update with
// --target or --exclude may not have stored it. So a resource is renamed when it gets the option, and is only omitted under its new name.

// MarkerSuffix ends the name of a hand-over's marker.
const MarkerSuffix = "-handed-over"

// retainedSuffix ends the name of a resource that has RetainOnDelete for a hand-over.
const retainedSuffix = "@git"

// IsRetained reports whether the resource of that name has been handed over, and so stays in the cluster when it leaves the state.
func IsRetained(resourceName string) bool { return strings.HasSuffix(resourceName, retainedSuffix) }

// HandOverArgs describes who manages a release or a manifest.
type HandOverArgs struct {
	// Name starts the names of the marker and of a hook, and Subject names the release or manifest in errors.
	Name, Subject string
	// ManagedByGit asks for the hand-over. IsInstalled says that one has taken place, although the marker is gone.
	ManagedByGit, IsInstalled bool
	// WasReady says that something else in the state proves that it has been ready, even without a marker.
	WasReady bool
	// Anchor identifies the cluster or namespace. A marker with another anchor is ignored.
	Anchor pulumi.StringOutput
}

// HandOver is the progress of a hand-over. It is nil for resources that cannot be handed over.
type HandOver struct {
	target *Target
	args   HandOverArgs
	// isMarked says that the marker is stored, and isRunByGit that the resources have been ready in this cluster and Git now manages them.
	isMarked, isRunByGit bool
	refusal              *pulumi.ResourceHook
}

// NewHandOver reads the progress from the previous state.
func (t *Target) NewHandOver(args HandOverArgs) (h *HandOver, err error) {
	h = &HandOver{target: t, args: args}
	marker, hasMarker := t.Previous.Stashes[args.Name+MarkerSuffix]
	if hasMarker {
		anchor, isKnown := Await[string](t.ctx, args.Anchor)
		h.isMarked = !isKnown || anchor == marker
	}
	hasBeenReady := h.isMarked || !hasMarker && args.WasReady
	h.isRunByGit = args.IsInstalled || args.ManagedByGit && hasBeenReady
	if !h.isRunByGit {
		return h, nil
	}
	h.refusal, err = t.ctx.RegisterResourceHook(args.Name+"-is-gits", func(*pulumi.ResourceHookArgs) error {
		return fmt.Errorf("%s is managed by Git, and this update would install it again; run pulumi up again, without --replace", args.Subject)
	}, nil)
	if err != nil {
		return nil, fmt.Errorf("registering a hook: %w", err)
	}
	return h, nil
}

func (h *HandOver) isWanted() bool { return h != nil && (h.args.ManagedByGit || h.args.IsInstalled) }

// Check refuses to undo a hand-over once its resources are no longer in the state.
func (h *HandOver) Check(isInState bool) error {
	if !h.isWanted() && h.isMarked && !isInState {
		return fmt.Errorf("%s has been handed over to Git, and Keelson would now undo what Git has applied; set managedByGit back to true", h.args.Subject)
	}
	return nil
}

// omits reports whether a resource is no longer registered, given whether the state has it under its original name.
func (h *HandOver) omits(hasOriginalName bool) bool {
	return h != nil && h.isRunByGit && !hasOriginalName
}

// options retains a resource, and ignores changes to the listed inputs. After a failed first install it allows them, so that the cause can be fixed.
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
