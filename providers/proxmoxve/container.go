//nolint:revive // The official SDK spells initialisms as Vm, Id and Ssh.
package proxmoxve

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// ContainerLegacy is an LXC container. Its ID is the VM ID, and so outlives a replacement.
type ContainerLegacy struct {
	pulumi.CustomResourceState

	VmId        pulumi.IntOutput                     `pulumi:"vmId"`
	Description pulumi.StringPtrOutput               `pulumi:"description"`
	MountPoints ContainerLegacyMountPointArrayOutput `pulumi:"mountPoints"`
}

// ContainerLegacyArgs describes a container. It is privileged unless told otherwise.
type ContainerLegacyArgs struct {
	NodeName     pulumi.StringInput `pulumi:"nodeName"`
	VmId         pulumi.IntInput    `pulumi:"vmId"`
	Description  pulumi.StringInput `pulumi:"description"`
	Unprivileged pulumi.BoolInput   `pulumi:"unprivileged"`
	Started      pulumi.BoolInput   `pulumi:"started"`
	StartOnBoot  pulumi.BoolInput   `pulumi:"startOnBoot"`
	// TimeoutDelete counts in seconds.
	TimeoutDelete pulumi.IntInput `pulumi:"timeoutDelete"`
	// Another PoolId replaces the container.
	PoolId pulumi.StringInput      `pulumi:"poolId"`
	Tags   pulumi.StringArrayInput `pulumi:"tags"`

	OperatingSystem   *ContainerLegacyOperatingSystemArgs   `pulumi:"operatingSystem"`
	Cpu               *ContainerLegacyCpuArgs               `pulumi:"cpu"`
	Memory            *ContainerLegacyMemoryArgs            `pulumi:"memory"`
	Disk              *ContainerLegacyDiskArgs              `pulumi:"disk"`
	MountPoints       []ContainerLegacyMountPointArgs       `pulumi:"mountPoints"`
	Features          *ContainerLegacyFeaturesArgs          `pulumi:"features"`
	NetworkInterfaces []ContainerLegacyNetworkInterfaceArgs `pulumi:"networkInterfaces"`
	Initialization    *ContainerLegacyInitializationArgs    `pulumi:"initialization"`
	Startup           *ContainerLegacyStartupArgs           `pulumi:"startup"`
}

// ElementType makes the arguments a Pulumi input.
func (ContainerLegacyArgs) ElementType() reflect.Type { return reflect.TypeFor[ContainerLegacyArgs]() }

// NewContainerLegacy registers a container.
func NewContainerLegacy(ctx *pulumi.Context, name string, args *ContainerLegacyArgs, opts ...pulumi.ResourceOption) (*ContainerLegacy, error) {
	container := &ContainerLegacy{}
	return container, ctx.RegisterResource("proxmoxve:index/containerLegacy:ContainerLegacy", name, args, container, opts...)
}

// ContainerLegacyOperatingSystemArgs names the template. Without a Type, Proxmox VE sets up neither network nor login.
type ContainerLegacyOperatingSystemArgs struct {
	TemplateFileId pulumi.StringInput `pulumi:"templateFileId"`
	Type           pulumi.StringInput `pulumi:"type"`
}

// ContainerLegacyCpuArgs limits the CPUs.
type ContainerLegacyCpuArgs struct {
	Cores pulumi.IntInput `pulumi:"cores"`
}

// ContainerLegacyMemoryArgs counts in MiB.
type ContainerLegacyMemoryArgs struct {
	Dedicated pulumi.IntInput `pulumi:"dedicated"`
	Swap      pulumi.IntInput `pulumi:"swap"`
}

// ContainerLegacyDiskArgs describes the root filesystem. Size counts in GiB.
type ContainerLegacyDiskArgs struct {
	DatastoreId pulumi.StringInput `pulumi:"datastoreId"`
	Size        pulumi.IntInput    `pulumi:"size"`
	Acl         pulumi.BoolInput   `pulumi:"acl"`
	Replicate   pulumi.BoolInput   `pulumi:"replicate"`
}

// ContainerLegacyMountPointArgs mounts a volume that exists or, given only a storage as its Volume, a new one.
type ContainerLegacyMountPointArgs struct {
	Volume    pulumi.StringInput `pulumi:"volume"`
	Size      pulumi.StringInput `pulumi:"size"`
	Path      pulumi.StringInput `pulumi:"path"`
	Backup    pulumi.BoolInput   `pulumi:"backup"`
	Replicate pulumi.BoolInput   `pulumi:"replicate"`
}

// ContainerLegacyMountPoint is a mount point as Proxmox VE reports it. PathInDatastore is a whole volume ID.
type ContainerLegacyMountPoint struct {
	PathInDatastore *string `pulumi:"pathInDatastore"`
	Size            *string `pulumi:"size"`
}

// ContainerLegacyMountPointArrayOutput is a container's mount points.
type ContainerLegacyMountPointArrayOutput struct{ *pulumi.OutputState }

// ElementType makes it a Pulumi output.
func (ContainerLegacyMountPointArrayOutput) ElementType() reflect.Type {
	return reflect.TypeFor[[]ContainerLegacyMountPoint]()
}

// ContainerLegacyFeaturesArgs needs the root@pam password, but for Nesting on an unprivileged container.
type ContainerLegacyFeaturesArgs struct {
	Nesting pulumi.BoolInput `pulumi:"nesting"`
	Keyctl  pulumi.BoolInput `pulumi:"keyctl"`
}

// ContainerLegacyNetworkInterfaceArgs describes a network interface.
type ContainerLegacyNetworkInterfaceArgs struct {
	Name       pulumi.StringInput `pulumi:"name"`
	Bridge     pulumi.StringInput `pulumi:"bridge"`
	MacAddress pulumi.StringInput `pulumi:"macAddress"`
	VlanId     pulumi.IntInput    `pulumi:"vlanId"`
	Mtu        pulumi.IntInput    `pulumi:"mtu"`
	Firewall   pulumi.BoolInput   `pulumi:"firewall"`
}

// ContainerLegacyStartupArgs orders the container's start at its host's boot.
type ContainerLegacyStartupArgs VmLegacyStartupArgs

// ContainerLegacyInitializationArgs is what Proxmox VE writes into the container.
type ContainerLegacyInitializationArgs struct {
	Hostname    pulumi.StringInput                            `pulumi:"hostname"`
	Dns         *ContainerLegacyInitializationDnsArgs         `pulumi:"dns"`
	IpConfigs   []ContainerLegacyInitializationIpConfigArgs   `pulumi:"ipConfigs"`
	UserAccount *ContainerLegacyInitializationUserAccountArgs `pulumi:"userAccount"`
}

// ContainerLegacyInitializationDnsArgs lists name servers and the search domain.
type ContainerLegacyInitializationDnsArgs struct {
	Domain  pulumi.StringInput      `pulumi:"domain"`
	Servers pulumi.StringArrayInput `pulumi:"servers"`
}

// ContainerLegacyInitializationIpConfigArgs addresses the interface of the same index.
type ContainerLegacyInitializationIpConfigArgs struct {
	Ipv4 *ContainerLegacyInitializationIpConfigIpv4Args `pulumi:"ipv4"`
}

// ContainerLegacyInitializationIpConfigIpv4Args has an Address with its prefix length, or "dhcp".
type ContainerLegacyInitializationIpConfigIpv4Args struct {
	Address pulumi.StringInput `pulumi:"address"`
	Gateway pulumi.StringInput `pulumi:"gateway"`
}

// ContainerLegacyInitializationUserAccountArgs is root's login. Any edit replaces the container.
type ContainerLegacyInitializationUserAccountArgs struct {
	Password pulumi.StringInput      `pulumi:"password"`
	Keys     pulumi.StringArrayInput `pulumi:"keys"`
}

func init() { pulumi.RegisterOutputType(ContainerLegacyMountPointArrayOutput{}) }
