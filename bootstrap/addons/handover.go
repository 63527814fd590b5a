package addons

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/bootstrap/internal/deploy"
	"github.com/keelson/keelson/internal/sorted"
)

// unlistedSuffix ends the name of the stash that records a handed-over add-on which is no longer listed.
const unlistedSuffix = "-left-to-git"

func (in *installer) handOver(name string) (*deploy.HandOver, error) {
	addon := in.args.Addons[name]
	_, wasUnlisted := in.target.Previous.Stashes[in.name+"-"+name+unlistedSuffix]
	isPreexisting, err := in.isPreexisting(name)
	if err != nil {
		return nil, err
	}
	handOver, err := in.target.NewHandOver(deploy.HandOverArgs{
		Name:         in.name + "-" + name,
		Subject:      "the add-on " + name,
		ManagedByGit: addon.ManagedByGit,
		IsInstalled:  addon.ManagedByGit && wasUnlisted || isPreexisting,
		Anchor:       in.args.Cluster.ID.ToStringOutput(),
	})
	if err != nil {
		return nil, err
	}
	return handOver, handOver.Check(in.isInState(name))
}

func (in *installer) isInState(name string) bool {
	if in.args.Addons[name].Chart != nil {
		return in.target.Previous.Release(in.release(name)) != nil
	}
	return slices.ContainsFunc(in.objects(name), func(object deploy.Object) bool { return in.target.Previous.Object(object) != nil })
}

// rememberUnlisted keeps a record of each handed-over add-on that is no longer listed, so that listing it again does not reinstall it.
func (in *installer) rememberUnlisted() error {
	unlisted := map[string]string{}
	for stash, anchor := range in.target.Previous.Stashes {
		for _, suffix := range []string{deploy.MarkerSuffix, unlistedSuffix} {
			name, isMarker := strings.CutSuffix(strings.TrimPrefix(stash, in.name+"-"), suffix)
			if _, isListed := in.args.Addons[name]; isMarker && !isListed {
				unlisted[in.name+"-"+name+unlistedSuffix] = anchor
			}
		}
	}
	for _, name := range sorted.Keys(unlisted) {
		if _, err := pulumi.NewStash(in.ctx, name, &pulumi.StashArgs{Input: pulumi.String(unlisted[name])}, pulumi.Parent(in.set)); err != nil {
			return fmt.Errorf("registering %s: %w", name, err)
		}
	}
	return nil
}
