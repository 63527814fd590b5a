package proxmox

import (
	"hash/crc32"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// A VM's state also follows its template and changes by hand, for which no node is drained. So stashes hold digests of the cards
// and the devices that the VM was last given, and tell an edit from those.

// appliedRecord is the name of such a stash, and the digest that it is to have.
type appliedRecord struct {
	name   string
	digest int
}

// digest is 0 for an empty text, as is the input of a stash that does not exist.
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

// recordApplied keeps a stash that is no longer needed. It would be deleted only at the end of an update,
// and after a failure before that the VM would restart again.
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
