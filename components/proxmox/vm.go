package proxmox

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/providers/proxmoxve"
)

const (
	systemDisk = "scsi0"
	// Under UEFI, and with Debian's cloud kernel, cloud-init does not find a drive on IDE. The last SCSI slot is unlikely to be used by a template.
	cloudInitDrive = "scsi30"
)

// baseVMArgs describes a stopped VM. It sets every block whose default in the plugin would do harm: a disk on local-lvm, the host's CD drive, no serial port.
func (b *builder) baseVMArgs(node string, vmID int, name, datastore string) *proxmoxve.VmLegacyArgs {
	display := "serial0"
	if b.args.VGA {
		display = "std"
	}
	return &proxmoxve.VmLegacyArgs{
		NodeName:        pulumi.String(node),
		VmId:            pulumi.Int(vmID),
		Name:            pulumi.String(name),
		Started:         pulumi.Bool(false),
		OnBoot:          pulumi.Bool(false),
		StopOnDestroy:   pulumi.Bool(true),
		Agent:           &proxmoxve.VmLegacyAgentArgs{Enabled: pulumi.Bool(false)},
		Cpu:             &proxmoxve.VmLegacyCpuArgs{Cores: pulumi.Int(1), Type: pulumi.String(b.args.CPUType)},
		Memory:          &proxmoxve.VmLegacyMemoryArgs{Dedicated: pulumi.Int(512)},
		OperatingSystem: &proxmoxve.VmLegacyOperatingSystemArgs{Type: pulumi.String("l26")},
		// The only SCSI controller that takes an I/O thread.
		ScsiHardware: pulumi.String("virtio-scsi-single"),
		// A q35 template has only ide0 and ide2.
		Cdrom: &proxmoxve.VmLegacyCdromArgs{FileId: pulumi.String("none"), Interface: pulumi.String("ide0")},
		// Debian's and Ubuntu's cloud images panic without a serial port once their disk has grown.
		SerialDevices:  []proxmoxve.VmLegacySerialDeviceArgs{{Device: pulumi.String("socket")}},
		Vga:            &proxmoxve.VmLegacyVgaArgs{Type: pulumi.String(display)},
		Initialization: &proxmoxve.VmLegacyInitializationArgs{DatastoreId: pulumi.String(datastore), Interface: pulumi.String(cloudInitDrive)},
	}
}

func bootDisk(datastore string, gib int) proxmoxve.VmLegacyDiskArgs {
	return proxmoxve.VmLegacyDiskArgs{
		Interface:   pulumi.String(systemDisk),
		DatastoreId: pulumi.String(datastore),
		Size:        pulumi.Int(gib),
		Iothread:    pulumi.Bool(true),
		Discard:     pulumi.String("on"),
	}
}

// registerVM waits for the storage lock, and ignores the limits that the plugin adds to each disk and never reads back.
// A VM keeps its cloud-init drive where it is, as a move would restart it.
func (b *builder) registerVM(name string, args *proxmoxve.VmLegacyArgs, needs []pulumi.ResourceArrayInput, opts ...pulumi.ResourceOption) (*proxmoxve.VmLegacy, error) {
	return registerWithLock(b.ctx, b.storage, needs, func(withLock pulumi.ResourceOption) (*proxmoxve.VmLegacy, error) {
		return proxmoxve.NewVmLegacy(b.ctx, name, args, pulumi.Composite(opts...), withLock,
			pulumi.IgnoreChanges(append(diskPaths(0, len(args.Disks), "speed"), "initialization.interface")))
	})
}

func diskPaths(first, end int, fields ...string) (paths []string) {
	for i := first; i < end; i++ {
		for _, field := range fields {
			paths = append(paths, fmt.Sprintf("disks[%d].%s", i, field))
		}
	}
	return paths
}

func (b *builder) addVM(guest Guest) (machine.Machine, error) {
	serial, args := newSerial(), b.cloneArgs(guest)
	args.Description = b.notes(guest, serial)
	prerequisites, err := b.attachDisks(args, guest)
	if err != nil {
		return machine.Machine{}, err
	}
	tags, err := b.manageTags(guest)
	if err != nil {
		return machine.Machine{}, err
	}
	if template := b.templates[b.args.templateOf(guest).VMID]; template != nil {
		prerequisites = append(prerequisites, template)
	}
	if b.args.needsSnippet(guest) {
		snippet, err := b.agentSnippet(guest.Node)
		if err != nil {
			return machine.Machine{}, err
		}
		args.Initialization.VendorDataFileId = snippet.ID().ToStringOutput()
		prerequisites = append(prerequisites, snippet)
	}
	ignored := b.restartForCards(args.Agent, guest)
	vm, err := b.registerVM(b.childName(guest), args, dependencyList(guest.After, prerequisites...), b.guestOptions(guest, firmware(guest)...), tags,
		// These inputs matter only at creation, so changing them must not replace the VM.
		pulumi.IgnoreChanges([]string{"clone", "initialization.vendorDataFileId"}),
		pulumi.IgnoreChanges(append(ignored, b.inheritedInputs(guest)...)),
		// An in-place update neither notices that a holder's volume has grown, nor swaps the volume in a slot.
		pulumi.ReplaceOnChanges(append(diskPaths(1, len(args.Disks), "serial", "size"), "vmId")))
	if err != nil {
		return machine.Machine{}, err
	}
	if err := b.recordApplied(guest, vm); err != nil {
		return machine.Machine{}, err
	}

	m, err := b.newMachine(guest, vm.VmId, vm.Description)
	if err != nil {
		return m, err
	}
	m.Shape = b.args.vmShape(guest)
	for _, disk := range guest.DataDisks {
		m.DataDisks = append(m.DataDisks, machine.DataDisk{Name: disk.Name, Device: "/dev/disk/by-id/virtio-" + disk.Name, Mount: disk.Mount})
	}
	m.PrivateIP = b.addressOf(guest, vm, serial)
	m.SSH = guest.Login.Endpoint(m.PrivateIP)
	return m, nil
}

func (b *builder) cloneArgs(guest Guest) *proxmoxve.VmLegacyArgs {
	template := b.args.templateOf(guest)
	args := b.baseVMArgs(guest.Node, guest.VMID, guest.Name, guest.Datastore)
	args.Clone = &proxmoxve.VmLegacyCloneArgs{
		// The ID is a literal. With the template's output, replacing the template would replace every clone.
		VmId:     pulumi.Int(template.VMID),
		NodeName: pulumi.String(template.Node),
		Full:     pulumi.Bool(!template.Linked),
		Retries:  pulumi.Int(3),
	}
	// From shared storage, the plugin clones directly to the other host, and Proxmox VE then refuses a target storage that is not shared.
	// So such a clone starts on the template's storage, and its disk moves to the datastore afterwards.
	clonesAcrossHosts := template.Shared && guest.Node != template.Node
	if !template.Linked && !clonesAcrossHosts {
		args.Clone.DatastoreId = pulumi.String(guest.Datastore)
	}
	args.Started, args.OnBoot = pulumi.Bool(true), pulumi.Bool(true)
	if guest.Plain && len(guest.DataDisks) > 0 {
		// Keelson does not unmount a plain machine's data disks, so the VM must shut down cleanly instead of being stopped.
		args.StopOnDestroy = pulumi.Bool(false)
	}
	args.Agent = b.agentArgs(guest)
	args.Cpu.Cores, args.Memory.Dedicated = pulumi.Int(guest.CPUs), pulumi.Int(guest.MemoryMiB)
	args.Cpu.Type = pulumi.String(b.args.cpuTypeOf(guest))
	setHardware(args, guest)
	args.Tags, args.PoolId, args.Startup = guest.tags(), unlessEmpty(guest.Pool), guest.Startup.vmArgs()
	args.Disks = []proxmoxve.VmLegacyDiskArgs{bootDisk(guest.Datastore, guest.DiskGiB)}
	args.BootOrders = pulumi.ToStringArray([]string{systemDisk})

	cloudInit := args.Initialization
	for _, link := range b.args.Network.links(guest) {
		args.NetworkDevices = append(args.NetworkDevices, proxmoxve.VmLegacyNetworkDeviceArgs{
			Bridge: link.bridge,
			// Only this model tells the guest its MTU.
			Model:      pulumi.String("virtio"),
			MacAddress: link.mac,
			VlanId:     link.vlan,
			Mtu:        link.mtu,
			Firewall:   link.firewall,
		})
		cloudInit.IpConfigs = append(cloudInit.IpConfigs, proxmoxve.VmLegacyInitializationIpConfigArgs{
			Ipv4: &proxmoxve.VmLegacyInitializationIpConfigIpv4Args{Address: link.address, Gateway: link.gateway},
		})
	}
	cloudInit.Dns = b.args.Network.dnsArgs()
	cloudInit.UserAccount = &proxmoxve.VmLegacyInitializationUserAccountArgs{
		Username: pulumi.String(guest.Login.User),
		Password: b.args.Password,
		Keys:     guest.Login.AuthorizedKeys,
	}
	return args
}
