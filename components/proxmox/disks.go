package proxmox

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/stackstate"
	"github.com/keelson/keelson/providers/proxmoxve"
)

// Proxmox VE deletes a guest's volumes along with the guest. To survive a rebuild, each data disk therefore belongs to a holder:
// a guest that is never started. The holder is a resource of its own, so Pulumi's protection can apply to it alone.

// holderID derives a VM ID from the top tenth of the range, far from the IDs that people choose.
func (b *builder) holderID(guest Guest, disk DataDisk) int {
	const first, count = 900_000_000, 100_000_000
	hash := sha256.Sum256(fmt.Appendln(nil, b.args.Prefix, guest.Name, guest.VMID, disk.Name))
	return first + int(binary.BigEndian.Uint32(hash[:])%count)
}

func (b *builder) holderName(guest Guest, disk DataDisk) string {
	return b.childName(guest) + "." + disk.Name
}

func (b *builder) holderNotes(guest Guest, disk DataDisk) pulumi.String {
	return pulumi.String(fmt.Sprintf("Holds the data disk %s of %s in %s. Never start it. Deleting it deletes the data.", disk.Name, guest.Name, b.args.Prefix))
}

// holderOptions ignores every edit that would replace the holder or move its volume, except a move to another host.
func (b *builder) holderOptions(ignored ...string) pulumi.ResourceOption {
	return pulumi.Composite(b.onProxmox, pulumi.Protect(b.args.ProtectDataDisks), pulumi.DeleteBeforeReplace(true),
		pulumi.IgnoreChanges(append(ignored, "vmId", "description", "tags", "initialization")))
}

// attachDisks adds a VM's data disks to its arguments, and returns their holders.
func (b *builder) attachDisks(vm *proxmoxve.VmLegacyArgs, guest Guest) (holders []pulumi.Resource, _ error) {
	for i, disk := range guest.DataDisks {
		size, err := b.addSizeStash(vm, guest, disk)
		if err != nil {
			return nil, err
		}
		args := b.baseVMArgs(guest.Node, b.holderID(guest, disk), hostName(guest.Name, disk.Name, "disk"), guest.Datastore)
		args.Description = b.holderNotes(guest, disk)
		args.Disks = []proxmoxve.VmLegacyDiskArgs{{
			Interface:   pulumi.String(systemDisk),
			DatastoreId: pulumi.String(guest.Datastore),
			Size:        pulumi.Int(disk.GiB),
			// Raw is the only format that every storage supports.
			FileFormat: pulumi.String("raw"),
			// A backup of the holder would open the volume a second time. The node's own backup has it.
			Backup:    pulumi.Bool(false),
			Replicate: pulumi.Bool(false),
		}}
		holder, err := b.registerVM(b.holderName(guest, disk), args, dependencyList(nil, size), b.holderOptions("disks[0].datastoreId"))
		if err != nil {
			return nil, err
		}
		holders = append(holders, holder)
		volumes := b.checkedVolumes(holder, guest, disk)
		vm.Disks = append(vm.Disks, proxmoxve.VmLegacyDiskArgs{
			Interface:       pulumi.String(fmt.Sprint("virtio", i)),
			DatastoreId:     holderField(b.ctx, volumes, func(d proxmoxve.VmLegacyDisk) *string { return d.DatastoreId }),
			PathInDatastore: holderField(b.ctx, volumes, func(d proxmoxve.VmLegacyDisk) *string { return d.PathInDatastore }),
			Size:            pulumi.Int(disk.GiB),
			Serial:          pulumi.String(disk.Name),
			Iothread:        pulumi.Bool(true),
			Discard:         pulumi.String("on"),
			Replicate:       pulumi.Bool(false),
		})
	}
	return holders, nil
}

// addSizeStash makes sure that a volume grows only after its VM has been deleted. On file-based storage, a running VM's QEMU
// holds a write lock on the volume. The VM's ID is made to depend on a stash of the size, so a new size replaces the stash
// and the engine first deletes the VM. The caller makes the holder wait for the returned stash.
func (b *builder) addSizeStash(vm *proxmoxve.VmLegacyArgs, guest Guest, disk DataDisk) (pulumi.Resource, error) {
	name := b.holderName(guest, disk)
	holder := b.stored.guests[name]
	if holder.NodeName == guest.Node && len(holder.Disks) > 0 && disk.GiB < holder.Disks[0].Size {
		return nil, fmt.Errorf("the data disk %s has %dGiB, and cannot shrink to %dGiB; set its size back, "+
			"or run `pulumi refresh` if an attempt to grow it has failed", disk.Name, holder.Disks[0].Size, disk.GiB)
	}
	size, err := pulumi.NewStash(b.ctx, name+".size", &pulumi.StashArgs{Input: pulumi.Int(disk.GiB)}, b.child,
		pulumi.ReplaceOnChanges([]string{"input"}), pulumi.DeleteBeforeReplace(true), machine.Guard(false, guest.After))
	if err != nil {
		return nil, err
	}
	// Unlike its ID, a new stash's URN is known in a preview.
	vm.VmId = pulumi.All(vm.VmId, size.URN()).ApplyT(func([]any) int { return guest.VMID }).(pulumi.IntOutput)
	return size, nil
}

// checkedVolumes returns the holder's volumes, and fails if the volume is still too small: the VM would then be replaced in every update.
// That happens because the plugin records a failed resize as done, and reads the true size only in the next update.
func (b *builder) checkedVolumes(holder *proxmoxve.VmLegacy, guest Guest, disk DataDisk) pulumi.Output {
	return holder.Disks.ApplyT(func(volumes []proxmoxve.VmLegacyDisk) ([]proxmoxve.VmLegacyDisk, error) {
		if len(volumes) > 0 && volumes[0].Size != nil && *volumes[0].Size < disk.GiB && !b.ctx.DryRun() {
			return nil, fmt.Errorf("the data disk %s of %s still has %dGiB, as an earlier update has failed to grow it; run `pulumi up` again",
				disk.Name, guest.Name, *volumes[0].Size)
		}
		return volumes, nil
	})
}

// mountDisks adds a container's data disks to its arguments, and returns their holders.
func (b *builder) mountDisks(container *proxmoxve.ContainerLegacyArgs, guest Guest, host *containerHost) (holders []pulumi.Resource, _ error) {
	for _, disk := range guest.DataDisks {
		const leastRootGiB = 2
		args := &proxmoxve.ContainerLegacyArgs{
			NodeName:    pulumi.String(guest.Node),
			VmId:        pulumi.Int(b.holderID(guest, disk)),
			Description: b.holderNotes(guest, disk),
			// This decides who owns the new filesystem.
			Unprivileged:    container.Unprivileged,
			Started:         pulumi.Bool(false),
			StartOnBoot:     pulumi.Bool(false),
			OperatingSystem: container.OperatingSystem,
			Disk:            &proxmoxve.ContainerLegacyDiskArgs{DatastoreId: pulumi.String(guest.Datastore), Size: pulumi.Int(leastRootGiB)},
			Initialization:  &proxmoxve.ContainerLegacyInitializationArgs{Hostname: pulumi.String(hostName(guest.Name, disk.Name, "disk"))},
			// Left out, this defaults to a list of one null, which the plugin itself refuses.
			NetworkInterfaces: []proxmoxve.ContainerLegacyNetworkInterfaceArgs{},
			MountPoints: []proxmoxve.ContainerLegacyMountPointArgs{{
				Volume: pulumi.String(guest.Datastore), Size: pulumi.String(fmt.Sprint(disk.GiB, "G")), Path: pulumi.String("/data"),
			}},
		}
		// Moving a holder to another host also replaces the container, so the holder waits for the drain too.
		holder, err := b.registerContainer(b.holderName(guest, disk), args, dependencyList(guest.After, host.prerequisites...),
			b.holderOptions("mountPoints", "disk", "operatingSystem", "unprivileged"))
		if err != nil {
			return nil, err
		}
		holders = append(holders, holder)
		container.MountPoints = append(container.MountPoints, proxmoxve.ContainerLegacyMountPointArgs{
			Volume:    holderField(b.ctx, holder.MountPoints, func(m proxmoxve.ContainerLegacyMountPoint) *string { return m.PathInDatastore }),
			Size:      b.checkedSize(holder, guest, disk),
			Path:      pulumi.String(disk.Mount),
			Backup:    pulumi.Bool(true),
			Replicate: pulumi.Bool(false),
		})
	}
	return holders, nil
}

// holderField returns a field of a holder's one volume.
func holderField[V any](ctx *pulumi.Context, volumes pulumi.Output, field func(V) *string) pulumi.StringOutput {
	return volumes.ApplyT(func(volumes []V) (pulumi.StringOutput, error) {
		switch {
		case len(volumes) > 0 && field(volumes[0]) != nil:
			return pulumi.String(*field(volumes[0])).ToStringOutput(), nil
		case ctx.DryRun():
			return stackstate.UnknownString(), nil
		default:
			return stackstate.UnknownString(), errors.New("the holder of a data disk has lost its volume; attach it again in Proxmox VE, and run `pulumi refresh`")
		}
	}).(pulumi.StringOutput)
}

// checkedSize returns the size of a container's volume, and fails if that is not the wanted size.
// The plugin would resize the volume by replacing it with an empty one.
func (b *builder) checkedSize(holder *proxmoxve.ContainerLegacy, guest Guest, disk DataDisk) pulumi.StringOutput {
	size := holderField(b.ctx, holder.MountPoints, func(m proxmoxve.ContainerLegacyMountPoint) *string { return m.Size })
	return pulumi.All(size, holder.VmId).ApplyT(func(all []any) (string, error) {
		size := all[0].(string)
		if !isSize(size, disk.GiB) {
			return "", fmt.Errorf("the data disk %s of %s has %s, and Pulumi cannot make that %dG without erasing it; set its size back, "+
				"or grow it with `pct shutdown %d; pct resize %d mp0 %[4]dG; pct start %[5]d` and run `pulumi up --refresh`",
				disk.Name, guest.Name, size, disk.GiB, guest.VMID, all[1])
		}
		return size, nil
	}).(pulumi.StringOutput)
}

// isSize reports whether a size from the plugin equals gib. The plugin prints it in G, or in T rounded up to two decimals.
func isSize(text string, gib int) bool {
	if tib, err := strconv.ParseFloat(strings.TrimSuffix(text, "T"), 64); err == nil {
		return math.Abs(tib-float64(gib)/1024) < 0.02
	}
	return text == fmt.Sprint(gib, "G")
}
