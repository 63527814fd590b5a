package proxmox

import (
	"regexp"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// The plugin clones a VM first and configures it afterwards. If the second part fails, the state still records the VM as it was planned,
// and the next update would start a clone that has no login. To detect that, a guest's notes hold a build number, and a stash
// holds the number of the last build that was completed. A guest whose number is higher than the stash's was never completed.
// K3s is installed only after the stash is written, so such a guest holds no data, and is replaced.
//
// The engine's own record of a failed resource cannot be used for this: a failed update sets it too, and a refresh clears it.

var buildInNotes = regexp.MustCompile(`Keelson machine \w+ of .*, build (\d+)\.`)

// buildOf returns 0 for the notes of an earlier release, and for those that someone has rewritten.
func buildOf(notes *string) (build int) {
	if notes == nil {
		return 0
	}
	if match := buildInNotes.FindStringSubmatch(*notes); match != nil {
		build, _ = strconv.Atoi(match[1])
	}
	return build
}

func (b *builder) recordName(guest Guest) string { return b.childName(guest) + ".created" }

// nextBuild returns the build number for a guest that this update creates.
func (b *builder) nextBuild(guest Guest) int {
	return max(b.stored.stashes[b.recordName(guest)], buildOf(b.stored.guests[b.childName(guest)].Description)) + 1
}

// creationFailed reports whether the state holds a guest whose creation has failed.
func (b *builder) creationFailed(guest Guest) bool {
	completed, hasRecord := b.stored.stashes[b.recordName(guest)]
	_, hasIdentity := b.stored.stashes[b.childName(guest)]
	if hasIdentity && !hasRecord {
		// The last update was by an earlier release, which recorded no builds. The guest may be a working node.
		return false
	}
	return buildOf(b.stored.guests[b.childName(guest)].Description) > completed
}

// recordCreation stores a guest's build number once the guest is complete.
// The number never decreases, even if the guest is restored from a backup with older notes.
func (b *builder) recordCreation(guest Guest, notes pulumi.StringPtrOutput) (pulumi.Resource, error) {
	completed := notes.ApplyT(func(notes *string) int { return max(buildOf(notes), b.stored.stashes[b.recordName(guest)]) })
	return pulumi.NewStash(b.ctx, b.recordName(guest), &pulumi.StashArgs{Input: completed}, b.child)
}
