// Package download binds pulumi-proxmoxve's downloads, under the official SDK's names.
//
//nolint:revive // The official SDK spells initialisms as Id and Url.
package download

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// File is a file that a Proxmox host fetches into a storage. Its ID is the file's volume ID.
type File struct {
	pulumi.CustomResourceState
}

// FileArgs describes a download.
type FileArgs struct {
	NodeName          pulumi.StringInput `pulumi:"nodeName"`
	DatastoreId       pulumi.StringInput `pulumi:"datastoreId"`
	ContentType       pulumi.StringInput `pulumi:"contentType"`
	Url               pulumi.StringInput `pulumi:"url"`
	FileName          pulumi.StringInput `pulumi:"fileName"`
	Checksum          pulumi.StringInput `pulumi:"checksum"`
	ChecksumAlgorithm pulumi.StringInput `pulumi:"checksumAlgorithm"`
	// Overwrite, which is the default, replaces the file whenever the URL's size has changed.
	Overwrite pulumi.BoolInput `pulumi:"overwrite"`
	// OverwriteUnmanaged takes the place of a file of that name, which is otherwise an error.
	OverwriteUnmanaged pulumi.BoolInput `pulumi:"overwriteUnmanaged"`
}

// ElementType makes the arguments a Pulumi input.
func (FileArgs) ElementType() reflect.Type { return reflect.TypeFor[FileArgs]() }

// NewFile registers a download.
func NewFile(ctx *pulumi.Context, name string, args *FileArgs, opts ...pulumi.ResourceOption) (*File, error) {
	file := &File{}
	return file, ctx.RegisterResource("proxmoxve:download/file:File", name, args, file, opts...)
}
