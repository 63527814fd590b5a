package proxmox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/providers/proxmoxve"
)

func (a *Args) cpuTypeOf(guest Guest) string { return cmp.Or(guest.CPUType, a.CPUType) }

// unlessEmpty leaves an input out, so that a clone keeps its template's value.
func unlessEmpty(text string) pulumi.StringInput {
	if text == "" {
		return nil
	}
	return pulumi.String(text)
}

// setHardware gives a VM its machine type, its firmware and the host's devices.
func setHardware(args *proxmoxve.VmLegacyArgs, guest Guest) {
	args.Machine = unlessEmpty(guest.Machine)
	if guest.UEFI {
		args.Bios = pulumi.String("ovmf")
		// The plugin's defaults are local-lvm and the obsolete 2m. Without enrolled keys Secure Boot is off, so a GPU's driver loads unsigned.
		args.EfiDisk = &proxmoxve.VmLegacyEfiDiskArgs{DatastoreId: pulumi.String(guest.Datastore), Type: pulumi.String("4m")}
	}
	for slot, device := range guest.PCI {
		args.Hostpcis = append(args.Hostpcis, proxmoxve.VmLegacyHostpciArgs{
			Device:  pulumi.String(fmt.Sprint("hostpci", slot)),
			Mapping: unlessEmpty(device.Mapping),
			Id:      unlessEmpty(device.ID),
			// On any other machine type, a VM with PCI Express does not start.
			Pcie: pulumi.Bool(strings.Contains(guest.Machine, "q35")),
			// This is Proxmox VE's default, which the plugin would switch off.
			Rombar: pulumi.Bool(true),
		})
	}
	for _, device := range guest.USB {
		args.Usbs = append(args.Usbs, proxmoxve.VmLegacyUsbArgs{Mapping: unlessEmpty(device.Mapping), Host: unlessEmpty(device.ID), Usb3: pulumi.Bool(true)})
	}
}

// firmware returns a value whose change rebuilds the VM. A system that was installed under one firmware may not boot under the other,
// and the plugin can neither remove an EFI disk nor return to the template's firmware.
func firmware(guest Guest) []string {
	if guest.UEFI {
		return []string{"ovmf"}
	}
	return nil
}

func (d Device) name() string { return cmp.Or(d.Mapping, d.ID) }

func deviceNames(devices []Device) string {
	var names []string
	for _, device := range devices {
		names = append(names, device.name())
	}
	return strings.Join(names, " ")
}

// checkDeviceMoves refuses to move a device from one VM to another in a single update. The new owner may be updated first,
// and always is if the old owner is being removed. It would then fail to start because its PCI device is in use, or start without its USB device.
func (b *builder) checkDeviceMoves() error {
	for _, name := range sorted.Keys(b.stored.guests) {
		owner := b.stored.guests[name]
		for _, guest := range b.args.Guests {
			if guest.Node != owner.NodeName || b.childName(guest) == name {
				continue
			}
			if device := owner.sharedDevice(guest); device != "" {
				return fmt.Errorf("%s claims the device %s on %s, which %s still has; remove it there, run `pulumi up`, and then give it to %[1]s",
					guest.Name, device, guest.Node, strings.TrimPrefix(name, b.name+"-"))
			}
		}
	}
	return nil
}

// sharedDevice returns the name of the first of the guest's devices that the stored guest has, or an empty string.
func (s storedGuest) sharedDevice(guest Guest) string {
	for _, device := range guest.PCI {
		for _, attached := range s.HostPCIs {
			// An address without a function covers all functions of the card.
			one, other := device.name()+".", attached.name()+"."
			if strings.HasPrefix(one, other) || strings.HasPrefix(other, one) {
				return device.name()
			}
		}
	}
	for _, device := range guest.USB {
		if slices.Contains(s.usbDevices(), device) {
			return device.name()
		}
	}
	return ""
}

func (s storedGuest) usbDevices() (devices []Device) {
	for _, attached := range s.USBs {
		devices = append(devices, Device{Mapping: attached.Mapping, ID: attached.Host})
	}
	return devices
}
