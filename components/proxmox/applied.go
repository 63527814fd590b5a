package proxmox

import (
	"hash/crc32"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// A VM's state also reflects what it has inherited from its template, and manual changes. No node is drained for those,
// so they must not restart the VM. To tell them from an edit, stashes hold digests of the network cards and the devices
// that Keelson last gave the VM.

// appliedRecord is the name of one of those stashes, and the digest that the arguments ask for.
type appliedRecord struct {
	name   string
	digest int
}

// digest is 0 for an empty text, which is also what a missing stash reads as.
func digest(text string) int { return int(crc32.ChecksumIEEE([]byte(text)) >> 1) }

func (b *builder) cardsRecord(guest Guest) appliedRecord {
	return appliedRecord{b.childName(guest) + ".cards.started", b.args.Network.cardsDigest(guest)}
}

func (b *builder) devicesRecord(guest Guest) appliedRecord {
	record := appliedRecord{name: b.childName(guest) + ".devices.started"}
	if len(guest.PCI)+len(guest.USB) > 0 {
		record.digest = digest(deviceNames(guest.PCI) + "\n" + deviceNames(guest.USB))
	}
	return record
}

func (b *builder) isApplied(record appliedRecord) bool {
	return b.stored.stashes[record.name] == record.digest
}

// recordApplied updates the stashes once the VM has its cards and devices. A stash that is no longer needed is set to 0
// instead of deleted: Pulumi deletes only at the end of an update, so after an earlier failure the VM would restart again.
func (b *builder) recordApplied(guest Guest, vm pulumi.Resource) error {
	for _, record := range []appliedRecord{b.cardsRecord(guest), b.devicesRecord(guest)} {
		if _, exists := b.stored.stashes[record.name]; !exists && record.digest == 0 {
			continue
		}
		_, err := pulumi.NewStash(b.ctx, record.name, &pulumi.StashArgs{Input: pulumi.Int(record.digest)}, b.child, pulumi.DependsOn([]pulumi.Resource{vm}))
		if err != nil {
			return err
		}
	}
	return nil
}
