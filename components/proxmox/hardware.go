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

// firmware returns what rebuilds a VM when it changes. A system that was installed under one firmware need not boot under the other,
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

// checkDeviceMoves refuses to hand a device from one VM to another in one update. Either may go first, and a VM that is removed goes last:
// the other would not start while its PCI device is in use, or start without its USB device.
func (b *builder) checkDeviceMoves() error {
	for _, name := range sorted.Keys(b.stored.guests) {
		holder := b.stored.guests[name]
		for _, guest := range b.args.Guests {
			if guest.Node != holder.NodeName || b.childName(guest) == name {
				continue
			}
			if device := holder.hasAnyDeviceOf(guest); device != "" {
				return fmt.Errorf("%s claims the device %s on %s, which %s still has; remove it there, run `pulumi up`, and then give it to %[1]s",
					guest.Name, device, guest.Node, strings.TrimPrefix(name, b.name+"-"))
			}
		}
	}
	return nil
}

// hasAnyDeviceOf returns the name of the first such device, or nothing.
func (s storedGuest) hasAnyDeviceOf(guest Guest) string {
	for _, device := range guest.PCI {
		for _, held := range s.HostPCIs {
			// An address without a function stands for all of the card's.
			one, other := device.name()+".", held.name()+"."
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
	for _, held := range s.USBs {
		devices = append(devices, Device{Mapping: held.Mapping, ID: held.Host})
	}
	return devices
}
