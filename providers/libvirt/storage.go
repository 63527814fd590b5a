package libvirt

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Image is a base volume, or several. After an edit a former volume stays for as long as it is the backing file of a disk.
type Image struct {
	pulumi.CustomResourceState

	Path pulumi.StringOutput `pulumi:"path"`
	// OtherPaths is in the order of ImageArgs.Others.
	OtherPaths pulumi.StringArrayOutput `pulumi:"otherPaths"`
}

// ImageArgs gives either a Source or a Volume.
type ImageArgs struct {
	// Name starts the volume's name.
	Name pulumi.StringInput `pulumi:"name"`
	Pool pulumi.StringInput `pulumi:"pool"`
	// Source is a URL or a file on the operator's machine, in qcow2 or raw form.
	Source pulumi.StringInput `pulumi:"source"`
	// Checksum is the source's SHA-256 or SHA-512, in hex.
	Checksum pulumi.StringInput `pulumi:"checksum"`
	// Volume is one that the pool already has. It is never changed or deleted.
	Volume pulumi.StringInput `pulumi:"volume"`
	// Others are further images, each with its "source" and "checksum", or its "volume".
	// One resource holds them all, because an image that is no longer listed may still back a disk, and cannot be deleted yet.
	Others pulumi.StringMapArrayInput `pulumi:"others"`
	// URI is the provider's. With it, a change that leads to another hypervisor is refused.
	URI pulumi.StringInput `pulumi:"uri"`
}

// ElementType makes the arguments a Pulumi input.
func (ImageArgs) ElementType() reflect.Type { return reflect.TypeFor[ImageArgs]() }

// NewImage registers an image.
func NewImage(ctx *pulumi.Context, name string, args ImageArgs, opts ...pulumi.ResourceOption) (*Image, error) {
	image := &Image{}
	return image, ctx.RegisterResource("keelson-libvirt:index:Image", name, args, image, opts...)
}

// Volume is a qcow2 disk.
type Volume struct {
	pulumi.CustomResourceState

	Path pulumi.StringOutput `pulumi:"path"`
}

// VolumeArgs describes a volume.
type VolumeArgs struct {
	// Name starts the volume's name. It is used at creation only.
	Name pulumi.StringInput `pulumi:"name"`
	Pool pulumi.StringInput `pulumi:"pool"`
	// Bytes can grow in place, and never shrink.
	Bytes pulumi.IntInput `pulumi:"bytes"`
	// Base is the path of the volume's backing file. It is used at creation only.
	Base pulumi.StringInput `pulumi:"base"`
	// Generation replaces the volume whenever it changes.
	Generation pulumi.StringInput `pulumi:"generation"`
}

// ElementType makes the arguments a Pulumi input.
func (VolumeArgs) ElementType() reflect.Type { return reflect.TypeFor[VolumeArgs]() }

// NewVolume registers a volume.
func NewVolume(ctx *pulumi.Context, name string, args VolumeArgs, opts ...pulumi.ResourceOption) (*Volume, error) {
	volume := &Volume{}
	return volume, ctx.RegisterResource("keelson-libvirt:index:Volume", name, args, volume, opts...)
}
