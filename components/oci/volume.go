package oci

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/providers/oci/core"
)

// DataDisk is a block volume that outlives its instance's replacements.
type DataDisk struct {
	// Device is one of Oracle's consistent paths, from /dev/oracleoci/oraclevdb on.
	machine.DataDisk
	GiB int
	// VolumeID names an existing volume in place of GiB. It is attached, and never changed or deleted.
	VolumeID string
	// BackupPolicy is optional: the name of one of Oracle's policies, such as bronze, or the OCID of the tenancy's own.
	BackupPolicy string
}

// diskName is unique, because node names cannot contain a dot.
func (b *builder) diskName(spec Instance, disk DataDisk) string {
	return b.name + "-" + spec.Name + "." + disk.Name
}

// lookUpVolume refuses a volume that could not be attached, and fills in its size.
func (b *builder) lookUpVolume(spec Instance, disk *DataDisk) error {
	a, name := spec.account, b.diskName(spec, *disk)
	found, err := core.LookupVolume(b.ctx, &core.LookupVolumeArgs{VolumeId: disk.VolumeID}, pulumi.Provider(a.provider))
	if err := b.checkFound(a, found.State, err); err != nil {
		return err
	}
	if owner := b.stored.withID("Volume", disk.VolumeID); owner != "" && owner != name {
		return fmt.Errorf("is this stack's volume %s, which is deleted when that disk goes; "+
			"give that disk this volumeId in one `pulumi up`, remove the disk in a second, and name the volume here in a third", owner)
	}
	if found.AvailabilityDomain != spec.domain {
		return wrongDomainError(found.AvailabilityDomain, spec)
	}
	disk.GiB, err = strconv.Atoi(found.SizeInGbs)
	if err != nil {
		return fmt.Errorf("has no size: %w", err)
	}

	// An attachment is listed in its instance's compartment, so only the likely compartments can be searched.
	// If the volume is attached elsewhere, Oracle refuses the new attachment later.
	compartments := []string{found.CompartmentId, string(a.compartment)}
	if a.existing != nil {
		compartments = append(compartments, a.existing.CompartmentId)
	}
	for _, compartment := range slices.Compact(slices.Sorted(slices.Values(compartments))) {
		if err := b.checkDetached(a, compartment, disk.VolumeID, name); err != nil {
			return err
		}
	}
	return b.checkNoForeignPolicy(a, *disk)
}

// checkDetached allows only the attachment that the stack has under this name.
func (b *builder) checkDetached(a *account, compartment, volumeID, name string) error {
	found, err := core.GetVolumeAttachments(b.ctx, &core.GetVolumeAttachmentsArgs{CompartmentId: compartment, VolumeId: volumeID}, pulumi.Provider(a.provider))
	if err != nil {
		return fmt.Errorf("has attachments that cannot be looked up: %w", err)
	}
	for _, attachment := range found.VolumeAttachments {
		own := b.stored.withID("VolumeAttachment", attachment.Id)
		switch {
		case attachment.State == "DETACHED" || own == name:
		case own != "":
			return fmt.Errorf("is still attached as %s; remove that disk in one `pulumi up`, and name the volume here in the next", own)
		default:
			return fmt.Errorf("is still attached to %s; unmount it there, and detach it", attachment.InstanceId)
		}
	}
	return nil
}

// addVolumes returns the volume ID of each data disk, and the resources of the volumes that the stack has created.
func (b *builder) addVolumes(spec Instance) (ids []pulumi.StringInput, created []pulumi.Resource, _ error) {
	for _, disk := range spec.DataDisks {
		ownership := pulumi.Protect(b.args.Protect)
		if disk.VolumeID != "" {
			if b.stored.withID("Volume", disk.VolumeID) == "" {
				ids = append(ids, pulumi.String(disk.VolumeID))
				continue
			}
			ownership = retainedByUser("availabilityDomain", "sizeInGbs")
		}
		volume, err := core.NewVolume(b.ctx, b.diskName(spec, disk), core.VolumeArgs{
			CompartmentId:      spec.account.compartment,
			DisplayName:        b.displayName(spec.Name + "." + disk.Name),
			AvailabilityDomain: pulumi.String(spec.domain),
			SizeInGbs:          pulumi.String(strconv.Itoa(disk.GiB)),
		}, spec.account.options, ownership)
		if err != nil {
			return nil, nil, err
		}
		ids = append(ids, volume.ID())
		created = append(created, volume)
	}
	return ids, created, nil
}
