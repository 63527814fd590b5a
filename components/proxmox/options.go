package proxmox

import (
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/proxmoxve"
)

// tags returns the tags sorted, which is how the plugin reads them back.
func (g Guest) tags() pulumi.StringArrayInput {
	if len(g.Tags) == 0 {
		return nil
	}
	return pulumi.ToStringArray(slices.Sorted(slices.Values(g.Tags)))
}

// manageTags ignores the tags of a guest that has none in its arguments, so that manual tags stay.
// A stash records that a guest has had tags from the arguments. The update that removes the last of them
// still finds that stash, and so clears the tags. It deletes the stash at its end.
func (b *builder) manageTags(guest Guest) (pulumi.ResourceOption, error) {
	name := b.childName(guest) + ".tags.managed"
	if len(guest.Tags) > 0 {
		_, err := pulumi.NewStash(b.ctx, name, &pulumi.StashArgs{Input: pulumi.Bool(true)}, b.child)
		return pulumi.Composite(), err
	}
	if _, wereManaged := b.stored.stashes[name]; wereManaged {
		return pulumi.Composite(), nil
	}
	return pulumi.IgnoreChanges([]string{"tags"}), nil
}

func (s *Startup) vmArgs() *proxmoxve.VmLegacyStartupArgs {
	if s == nil {
		return nil
	}
	return &proxmoxve.VmLegacyStartupArgs{Order: pulumi.Int(s.Order), UpDelay: seconds(s.UpDelay), DownDelay: seconds(s.DownDelay)}
}

func (s *Startup) containerArgs() *proxmoxve.ContainerLegacyStartupArgs {
	return (*proxmoxve.ContainerLegacyStartupArgs)(s.vmArgs())
}

func seconds(delay time.Duration) pulumi.IntInput { return unlessZero(int(delay / time.Second)) }

func unlessZero(number int) pulumi.IntInput {
	if number == 0 {
		return nil
	}
	return pulumi.Int(number)
}
