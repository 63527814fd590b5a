package libvirt

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Domain is a running virtual machine and its cloud-init disk. It starts with the hypervisor.
type Domain struct {
	pulumi.CustomResourceState

	// IP is the given address, or the one that the guest got by DHCP.
	IP pulumi.StringOutput `pulumi:"ip"`
}

// DomainArgs describes a domain. An edit that the guest must restart for shuts it down cleanly first.
// Name, Arch, User and the network settings can change only together with SystemDisk, which replaces the domain.
type DomainArgs struct {
	Name        pulumi.StringInput `pulumi:"name"`
	CPUs        pulumi.IntInput    `pulumi:"cpus"`
	MemoryBytes pulumi.IntInput    `pulumi:"memoryBytes"`
	// Arch is x86_64 or aarch64. Default: the hypervisor's.
	Arch pulumi.StringInput `pulumi:"arch"`
	// Graphics is spice, vnc or empty.
	Graphics pulumi.StringInput `pulumi:"graphics"`

	// SystemDisk is the path of a Volume.
	SystemDisk pulumi.StringInput `pulumi:"systemDisk"`
	// SystemDiskBytes restarts the guest when it changes, as cloud-init grows the filesystem at boot.
	SystemDiskBytes pulumi.IntInput `pulumi:"systemDiskBytes"`
	// DataDisks maps serial numbers to the paths of Volumes. The guest has each at /dev/disk/by-id/virtio-SERIAL.
	DataDisks pulumi.StringMapInput `pulumi:"dataDisks"`

	// Network names a libvirt network; Bridge, in its place, a bridge on the hypervisor.
	Network pulumi.StringInput `pulumi:"network"`
	Bridge  pulumi.StringInput `pulumi:"bridge"`
	MAC     pulumi.StringInput `pulumi:"mac"`
	// Address is empty to have it discovered: from the network's leases, or on a bridge from the guest agent.
	Address pulumi.StringInput `pulumi:"address"`
	// Reserve keeps the address for the guest in the network's DHCP server.
	Reserve pulumi.BoolInput `pulumi:"reserve"`

	// User is the login that UserData sets up. It is given only so that a change, which would not take effect, is refused.
	User pulumi.StringInput `pulumi:"user"`
	// These are the files of the cloud-init disk, which everyone who may read the pool can read.
	UserData      pulumi.StringInput `pulumi:"userData"`
	MetaData      pulumi.StringInput `pulumi:"metaData"`
	NetworkConfig pulumi.StringInput `pulumi:"networkConfig"`
}

// ElementType makes the arguments a Pulumi input.
func (DomainArgs) ElementType() reflect.Type { return reflect.TypeFor[DomainArgs]() }

// NewDomain registers a domain.
func NewDomain(ctx *pulumi.Context, name string, args DomainArgs, opts ...pulumi.ResourceOption) (*Domain, error) {
	domain := &Domain{}
	return domain, ctx.RegisterResource("keelson-libvirt:index:Domain", name, args, domain, opts...)
}
