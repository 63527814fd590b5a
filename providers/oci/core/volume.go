//nolint:revive // The official SDK spells initialisms as Id, Ip and Tcp.
package core

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Volume is a block volume.
type Volume struct {
	pulumi.CustomResourceState
}

// VolumeArgs describes a volume, which can grow and never shrink.
type VolumeArgs struct {
	CompartmentId      pulumi.StringInput `pulumi:"compartmentId"`
	DisplayName        pulumi.StringInput `pulumi:"displayName"`
	AvailabilityDomain pulumi.StringInput `pulumi:"availabilityDomain"`
	SizeInGbs          pulumi.StringInput `pulumi:"sizeInGbs"`
}

// ElementType makes the arguments a Pulumi input.
func (VolumeArgs) ElementType() reflect.Type { return reflect.TypeFor[VolumeArgs]() }

// NewVolume registers a volume.
func NewVolume(ctx *pulumi.Context, name string, args VolumeArgs, opts ...pulumi.ResourceOption) (*Volume, error) {
	volume := &Volume{}
	return volume, ctx.RegisterResource("oci:Core/volume:Volume", name, args, volume, opts...)
}

// VolumeAttachment makes a volume a device of an instance in the same availability domain.
type VolumeAttachment struct {
	pulumi.CustomResourceState
}

// VolumeAttachmentArgs describes an attachment. Any change replaces it.
type VolumeAttachmentArgs struct {
	AttachmentType pulumi.StringInput `pulumi:"attachmentType"`
	InstanceId     pulumi.StringInput `pulumi:"instanceId"`
	VolumeId       pulumi.StringInput `pulumi:"volumeId"`
	Device         pulumi.StringInput `pulumi:"device"`
}

// ElementType makes the arguments a Pulumi input.
func (VolumeAttachmentArgs) ElementType() reflect.Type {
	return reflect.TypeFor[VolumeAttachmentArgs]()
}

// NewVolumeAttachment registers an attachment.
func NewVolumeAttachment(ctx *pulumi.Context, name string, args VolumeAttachmentArgs, opts ...pulumi.ResourceOption) (*VolumeAttachment, error) {
	attachment := &VolumeAttachment{}
	return attachment, ctx.RegisterResource("oci:Core/volumeAttachment:VolumeAttachment", name, args, attachment, opts...)
}
