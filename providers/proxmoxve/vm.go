//nolint:revive // The official SDK spells initialisms as Vm, Id and Ssh.
package proxmoxve

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// VmLegacy is a virtual machine or a template. Its ID is the VM ID, and so outlives a replacement.
type VmLegacy struct {
	pulumi.CustomResourceState

	VmId        pulumi.IntOutput        `pulumi:"vmId"`
	Description pulumi.StringPtrOutput  `pulumi:"description"`
	Disks       VmLegacyDiskArrayOutput `pulumi:"disks"`
	// Ipv4Addresses and MacAddresses have an entry for each interface that the guest agent reports.
	Ipv4Addresses pulumi.StringArrayArrayOutput `pulumi:"ipv4Addresses"`
	MacAddresses  pulumi.StringArrayOutput      `pulumi:"macAddresses"`
}

// VmLegacyArgs describes a VM. A block that is left out gets the plugin's defaults, not the template's values.
type VmLegacyArgs struct {
	NodeName      pulumi.StringInput `pulumi:"nodeName"`
	VmId          pulumi.IntInput    `pulumi:"vmId"`
	Name          pulumi.StringInput `pulumi:"name"`
	Description   pulumi.StringInput `pulumi:"description"`
	Template      pulumi.BoolInput   `pulumi:"template"`
	Started       pulumi.BoolInput   `pulumi:"started"`
	OnBoot        pulumi.BoolInput   `pulumi:"onBoot"`
	StopOnDestroy pulumi.BoolInput   `pulumi:"stopOnDestroy"`
	// A clone keeps its template's Bios unless this is ovmf, and its Machine unless one is given.
	Bios    pulumi.StringInput `pulumi:"bios"`
	Machine pulumi.StringInput `pulumi:"machine"`
	// Without a PoolId, a VM stays in the pool that it is in.
	PoolId pulumi.StringInput      `pulumi:"poolId"`
	Tags   pulumi.StringArrayInput `pulumi:"tags"`

	Clone           *VmLegacyCloneArgs           `pulumi:"clone"`
	Agent           *VmLegacyAgentArgs           `pulumi:"agent"`
	Cpu             *VmLegacyCpuArgs             `pulumi:"cpu"`
	Memory          *VmLegacyMemoryArgs          `pulumi:"memory"`
	OperatingSystem *VmLegacyOperatingSystemArgs `pulumi:"operatingSystem"`
	ScsiHardware    pulumi.StringInput           `pulumi:"scsiHardware"`
	BootOrders      pulumi.StringArrayInput      `pulumi:"bootOrders"`
	Disks           []VmLegacyDiskArgs           `pulumi:"disks"`
	Cdrom           *VmLegacyCdromArgs           `pulumi:"cdrom"`
	NetworkDevices  []VmLegacyNetworkDeviceArgs  `pulumi:"networkDevices"`
	SerialDevices   []VmLegacySerialDeviceArgs   `pulumi:"serialDevices"`
	Vga             *VmLegacyVgaArgs             `pulumi:"vga"`
	Initialization  *VmLegacyInitializationArgs  `pulumi:"initialization"`
	EfiDisk         *VmLegacyEfiDiskArgs         `pulumi:"efiDisk"`
	Hostpcis        []VmLegacyHostpciArgs        `pulumi:"hostpcis"`
	Usbs            []VmLegacyUsbArgs            `pulumi:"usbs"`
	Startup         *VmLegacyStartupArgs         `pulumi:"startup"`
}

// ElementType makes the arguments a Pulumi input.
func (VmLegacyArgs) ElementType() reflect.Type { return reflect.TypeFor[VmLegacyArgs]() }

// NewVmLegacy registers a VM.
func NewVmLegacy(ctx *pulumi.Context, name string, args *VmLegacyArgs, opts ...pulumi.ResourceOption) (*VmLegacy, error) {
	vm := &VmLegacy{}
	return vm, ctx.RegisterResource("proxmoxve:index/vmLegacy:VmLegacy", name, args, vm, opts...)
}

// VmLegacyCloneArgs names the source of a clone. A linked one takes no DatastoreId.
type VmLegacyCloneArgs struct {
	VmId        pulumi.IntInput    `pulumi:"vmId"`
	NodeName    pulumi.StringInput `pulumi:"nodeName"`
	Full        pulumi.BoolInput   `pulumi:"full"`
	DatastoreId pulumi.StringInput `pulumi:"datastoreId"`
	Retries     pulumi.IntInput    `pulumi:"retries"`
}

// VmLegacyAgentArgs says whether the guest runs an agent, and for how long each operation waits for it.
type VmLegacyAgentArgs struct {
	Enabled   pulumi.BoolInput            `pulumi:"enabled"`
	Timeout   pulumi.StringInput          `pulumi:"timeout"`
	WaitForIp *VmLegacyAgentWaitForIpArgs `pulumi:"waitForIp"`
}

// VmLegacyAgentWaitForIpArgs says what ends the wait for the agent.
type VmLegacyAgentWaitForIpArgs struct {
	Ipv4     pulumi.BoolInput `pulumi:"ipv4"`
	Disabled pulumi.BoolInput `pulumi:"disabled"`
}

// VmLegacyCpuArgs describes the virtual CPUs.
type VmLegacyCpuArgs struct {
	Cores pulumi.IntInput    `pulumi:"cores"`
	Type  pulumi.StringInput `pulumi:"type"`
}

// VmLegacyMemoryArgs counts in MiB.
type VmLegacyMemoryArgs struct {
	Dedicated pulumi.IntInput `pulumi:"dedicated"`
}

// VmLegacyOperatingSystemArgs names the kind of guest, such as l26 for Linux.
type VmLegacyOperatingSystemArgs struct {
	Type pulumi.StringInput `pulumi:"type"`
}

// VmLegacyDiskArgs describes a disk. Size counts in GiB; PathInDatastore attaches a volume that exists.
type VmLegacyDiskArgs struct {
	Interface       pulumi.StringInput `pulumi:"interface"`
	DatastoreId     pulumi.StringInput `pulumi:"datastoreId"`
	PathInDatastore pulumi.StringInput `pulumi:"pathInDatastore"`
	ImportFrom      pulumi.StringInput `pulumi:"importFrom"`
	FileFormat      pulumi.StringInput `pulumi:"fileFormat"`
	Size            pulumi.IntInput    `pulumi:"size"`
	Serial          pulumi.StringInput `pulumi:"serial"`
	Iothread        pulumi.BoolInput   `pulumi:"iothread"`
	Discard         pulumi.StringInput `pulumi:"discard"`
	Backup          pulumi.BoolInput   `pulumi:"backup"`
	Replicate       pulumi.BoolInput   `pulumi:"replicate"`
}

// VmLegacyDisk is a disk as Proxmox VE reports it.
type VmLegacyDisk struct {
	DatastoreId     *string `pulumi:"datastoreId"`
	PathInDatastore *string `pulumi:"pathInDatastore"`
	Size            *int    `pulumi:"size"`
}

// VmLegacyDiskArrayOutput is a VM's disks, in the order of its arguments.
type VmLegacyDiskArrayOutput struct{ *pulumi.OutputState }

// ElementType makes it a Pulumi output.
func (VmLegacyDiskArrayOutput) ElementType() reflect.Type { return reflect.TypeFor[[]VmLegacyDisk]() }

// VmLegacyCdromArgs describes the CD drive. Its default is the host's physical one.
type VmLegacyCdromArgs struct {
	FileId    pulumi.StringInput `pulumi:"fileId"`
	Interface pulumi.StringInput `pulumi:"interface"`
}

// VmLegacyNetworkDeviceArgs describes a network card. MacAddress is read back in upper case.
type VmLegacyNetworkDeviceArgs struct {
	Bridge     pulumi.StringInput `pulumi:"bridge"`
	Model      pulumi.StringInput `pulumi:"model"`
	MacAddress pulumi.StringInput `pulumi:"macAddress"`
	VlanId     pulumi.IntInput    `pulumi:"vlanId"`
	Mtu        pulumi.IntInput    `pulumi:"mtu"`
	Firewall   pulumi.BoolInput   `pulumi:"firewall"`
}

// VmLegacyEfiDiskArgs describes the disk for UEFI's variables. Another Type replaces the VM.
type VmLegacyEfiDiskArgs struct {
	DatastoreId pulumi.StringInput `pulumi:"datastoreId"`
	Type        pulumi.StringInput `pulumi:"type"`
}

// VmLegacyHostpciArgs passes a PCI device through, in the slot that Device names. An Id needs the password of root@pam.
type VmLegacyHostpciArgs struct {
	Device  pulumi.StringInput `pulumi:"device"`
	Id      pulumi.StringInput `pulumi:"id"`
	Mapping pulumi.StringInput `pulumi:"mapping"`
	Pcie    pulumi.BoolInput   `pulumi:"pcie"`
	Rombar  pulumi.BoolInput   `pulumi:"rombar"`
}

// VmLegacyUsbArgs passes a USB device through. A Host needs the password of root@pam.
type VmLegacyUsbArgs struct {
	Host    pulumi.StringInput `pulumi:"host"`
	Mapping pulumi.StringInput `pulumi:"mapping"`
	Usb3    pulumi.BoolInput   `pulumi:"usb3"`
}

// VmLegacyStartupArgs orders the VM's start at its host's boot. The delays count in seconds.
type VmLegacyStartupArgs struct {
	Order     pulumi.IntInput `pulumi:"order"`
	UpDelay   pulumi.IntInput `pulumi:"upDelay"`
	DownDelay pulumi.IntInput `pulumi:"downDelay"`
}

// VmLegacySerialDeviceArgs describes a serial port.
type VmLegacySerialDeviceArgs struct {
	Device pulumi.StringInput `pulumi:"device"`
}

// VmLegacyVgaArgs describes the display.
type VmLegacyVgaArgs struct {
	Type pulumi.StringInput `pulumi:"type"`
}

// VmLegacyInitializationArgs describes the cloud-init drive. Any edit restarts the VM.
type VmLegacyInitializationArgs struct {
	DatastoreId      pulumi.StringInput                     `pulumi:"datastoreId"`
	Interface        pulumi.StringInput                     `pulumi:"interface"`
	Dns              *VmLegacyInitializationDnsArgs         `pulumi:"dns"`
	IpConfigs        []VmLegacyInitializationIpConfigArgs   `pulumi:"ipConfigs"`
	UserAccount      *VmLegacyInitializationUserAccountArgs `pulumi:"userAccount"`
	VendorDataFileId pulumi.StringInput                     `pulumi:"vendorDataFileId"`
}

// VmLegacyInitializationDnsArgs lists name servers and the search domain. The plugin never clears either.
type VmLegacyInitializationDnsArgs struct {
	Domain  pulumi.StringInput      `pulumi:"domain"`
	Servers pulumi.StringArrayInput `pulumi:"servers"`
}

// VmLegacyInitializationIpConfigArgs addresses the network card of the same index.
type VmLegacyInitializationIpConfigArgs struct {
	Ipv4 *VmLegacyInitializationIpConfigIpv4Args `pulumi:"ipv4"`
}

// VmLegacyInitializationIpConfigIpv4Args has an Address with its prefix length, or "dhcp".
type VmLegacyInitializationIpConfigIpv4Args struct {
	Address pulumi.StringInput `pulumi:"address"`
	Gateway pulumi.StringInput `pulumi:"gateway"`
}

// VmLegacyInitializationUserAccountArgs is the login that cloud-init makes.
type VmLegacyInitializationUserAccountArgs struct {
	Username pulumi.StringInput      `pulumi:"username"`
	Password pulumi.StringInput      `pulumi:"password"`
	Keys     pulumi.StringArrayInput `pulumi:"keys"`
}

func init() { pulumi.RegisterOutputType(VmLegacyDiskArrayOutput{}) }
