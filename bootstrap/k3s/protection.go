package k3s

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Without a preview, a destroy deletes resources until it reaches a protected one, and it deletes dependents first.
// So a cluster with one server has a protected resource that depends on all of its nodes.

func (b *builder) isProtected() bool { return b.args.Protect && len(b.plan.servers) == 1 }

// liftProtection comes first and depends on nothing, so that an update stores it even if a host is dead.
func (b *builder) liftProtection() error {
	if b.isProtected() {
		return nil
	}
	return b.addProtection()
}

func (b *builder) protect() error {
	if !b.isProtected() {
		return nil
	}
	return b.addProtection(pulumi.Protect(true), pulumi.DependsOn([]pulumi.Resource{b.reconcile.Command}))
}

func (b *builder) addProtection(opts ...pulumi.ResourceOption) error {
	name := b.name + "-protection"
	args := &pulumi.StashArgs{Input: pulumi.String("the cluster's only server")}
	if _, err := pulumi.NewStash(b.ctx, name, args, append(opts, pulumi.Parent(b.cluster))...); err != nil {
		return fmt.Errorf("registering %s: %w", name, err)
	}
	return nil
}
