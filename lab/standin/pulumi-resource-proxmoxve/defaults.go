package main

import "cmp"

// Unlike Terraform, Pulumi's bridge fills in the defaults of an omitted block. So a clone never keeps
// its template's values for these settings. Defaults that are false or zero need no code here.

const defaultStorage = "local-lvm"

func (in *vmInputs) fillDefaults() {
	in.CPU.Cores, in.CPU.Type = cmp.Or(in.CPU.Cores, 1), cmp.Or(in.CPU.Type, "qemu64")
	in.Memory.Dedicated = cmp.Or(in.Memory.Dedicated, 512)
	in.OperatingSystem.Type = cmp.Or(in.OperatingSystem.Type, "other")
	// Without a file, this is the host's physical drive.
	in.CDROM.Interface = cmp.Or(in.CDROM.Interface, "ide3")
	if in.SerialDevices == nil {
		in.SerialDevices = []serialPort{{Device: "socket"}}
	}
	if in.Disks == nil {
		in.Disks = []disk{{Interface: "scsi0"}}
	}
	for i := range in.Disks {
		d := &in.Disks[i]
		d.DatastoreID, d.Size = cmp.Or(d.DatastoreID, defaultStorage), cmp.Or(d.Size, 8)
	}
	in.BIOS = cmp.Or(in.BIOS, defaultBIOS)
	if efi := in.EFIDisk; efi != nil {
		efi.DatastoreID, efi.Type = cmp.Or(efi.DatastoreID, defaultStorage), cmp.Or(efi.Type, "2m")
	}
	if init := in.Initialization; init != nil {
		init.DatastoreID = cmp.Or(init.DatastoreID, defaultStorage)
	}
}

func (in *container) fillDefaults() {
	in.CPU.Cores = cmp.Or(in.CPU.Cores, 1)
	in.Memory.Dedicated = cmp.Or(in.Memory.Dedicated, 512)
	in.Disk.DatastoreID, in.Disk.Size = cmp.Or(in.Disk.DatastoreID, "local"), cmp.Or(in.Disk.Size, 4)
	in.OperatingSystem.Type = cmp.Or(in.OperatingSystem.Type, "unmanaged")
	in.TimeoutDelete = cmp.Or(in.TimeoutDelete, 60)
	if in.NetworkInterfaces == nil {
		in.NetworkInterfaces = []*card{nil}
	}
}

func (in *optionsState) fillDefaults() {
	in.InputPolicy, in.OutputPolicy = cmp.Or(in.InputPolicy, "DROP"), cmp.Or(in.OutputPolicy, "ACCEPT")
	in.RAdv = cmp.Or(in.RAdv, new(true))
}
