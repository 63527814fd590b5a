package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

type efiDisk struct {
	DatastoreID     string `json:"datastoreId,omitempty"`
	Type            string `json:"type,omitempty"`
	PreEnrolledKeys bool   `json:"preEnrolledKeys,omitempty"`
}

type pciDevice struct {
	Device  string `json:"device"`
	ID      string `json:"id,omitempty"`
	Mapping string `json:"mapping,omitempty"`
	PCIe    bool   `json:"pcie,omitempty"`
	ROMBAR  bool   `json:"rombar,omitempty"`
}

type usbDevice struct {
	Host    string `json:"host,omitempty"`
	Mapping string `json:"mapping,omitempty"`
	USB3    bool   `json:"usb3,omitempty"`
}

// board holds the hardware that the plugin reads back from a clone only if the state already has such hardware.
type board struct {
	BIOS     string      `json:"bios,omitempty"`
	Machine  string      `json:"machine,omitempty"`
	EFIDisk  *efiDisk    `json:"efiDisk,omitempty"`
	HostPCIs []pciDevice `json:"hostpcis,omitempty"`
	USBs     []usbDevice `json:"usbs,omitempty"`
}

const defaultBIOS = "seabios"

// overlaidOn returns a new clone's board. Values that equal the plugin's defaults are not sent, and the template's other devices stay.
func (b board) overlaidOn(template board) (board, error) {
	if b.BIOS == defaultBIOS {
		b.BIOS = cmp.Or(template.BIOS, defaultBIOS)
	}
	b.Machine = cmp.Or(b.Machine, template.Machine)
	b.HostPCIs, b.USBs = overlaySlots(b.HostPCIs, template.HostPCIs), overlaySlots(b.USBs, template.USBs)
	if b.EFIDisk == nil || template.EFIDisk == nil {
		b.EFIDisk = cmp.Or(b.EFIDisk, template.EFIDisk)
		return b, nil
	}
	if b.EFIDisk.Type != cmp.Or(template.EFIDisk.Type, "2m") {
		return b, errors.New("changing the EFI disk type (4m / 2m) is not supported")
	}
	b.EFIDisk = &efiDisk{b.EFIDisk.DatastoreID, b.EFIDisk.Type, template.EFIDisk.PreEnrolledKeys}
	return b, nil
}

func overlaySlots[T any](given, had []T) []T {
	return slices.Concat(given, had[min(len(given), len(had)):])
}

// updated returns a VM's board after the differences between its state and its inputs have been sent. No update removes an EFI disk.
func (b board) updated(old, in board) board {
	if old.BIOS != in.BIOS {
		b.BIOS = in.BIOS
	}
	if old.Machine != in.Machine {
		b.Machine = in.Machine
	}
	if !slices.Equal(old.HostPCIs, in.HostPCIs) {
		b.HostPCIs = in.HostPCIs
	}
	if !slices.Equal(old.USBs, in.USBs) {
		b.USBs = in.USBs
	}
	b.EFIDisk = cmp.Or(in.EFIDisk, b.EFIDisk)
	return b
}

func (b board) readBack(old board) board {
	if old.BIOS == defaultBIOS {
		b.BIOS = defaultBIOS
	}
	if old.Machine == "" {
		b.Machine = ""
	}
	if old.EFIDisk == nil {
		b.EFIDisk = nil
	}
	if len(old.HostPCIs) == 0 {
		b.HostPCIs = nil
	}
	// The plugin knows four slots.
	b.USBs = b.USBs[:min(len(b.USBs), 4)]
	if len(old.USBs) == 0 {
		b.USBs = nil
	}
	return b
}

// hostDevice is a device of either bus, which is pci or usb.
type hostDevice struct{ bus, id, mapping string }

func (b board) devices() (devices []hostDevice) {
	for _, d := range b.HostPCIs {
		devices = append(devices, hostDevice{"pci", d.ID, d.Mapping})
	}
	for _, d := range b.USBs {
		devices = append(devices, hostDevice{"usb", d.Host, d.Mapping})
	}
	return devices
}

// requireDevices checks the privileges for host devices. They are the same for setting, cloning, replacing and removing one.
func (c *cluster) requireDevices(has board) error {
	for _, d := range has.devices() {
		if d.id != "" && !c.isRoot {
			return fmt.Errorf("only root can set '%s' config for non-mapped devices", d.bus)
		}
		if err := c.require("/mapping/"+d.bus+"/"+d.mapping, "Mapping.Use"); err != nil {
			return err
		}
	}
	return nil
}

// claimDevices fails the start if a device is missing or in use, which Proxmox VE does not check earlier. USB devices are not reserved.
func (c *cluster) claimDevices(g guest) error {
	if slices.ContainsFunc(g.VM.HostPCIs, func(d pciDevice) bool { return d.PCIe }) && !strings.Contains(g.VM.Machine, "q35") {
		return errors.New("start failed: q35 machine model is not enabled")
	}
	for _, d := range g.VM.devices() {
		if d.mapping != "" && !slices.Contains(c.Mappings[d.bus+"/"+d.mapping], g.Node) {
			return fmt.Errorf("start failed: %s device mapping not found for '%s'", strings.ToUpper(d.bus), d.mapping)
		}
		for _, other := range c.guests() {
			if d.bus == "pci" && other.ID != g.ID && other.Node == g.Node && slices.Contains(other.VM.devices(), d) && c.host(other).Running() {
				return fmt.Errorf("start failed: PCI device '%s' already in use by VMID '%d'", d.id+d.mapping, other.ID)
			}
		}
	}
	return nil
}
