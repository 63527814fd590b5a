// Package proxmoxve binds the resources of pulumi-proxmoxve that Keelson uses, under the official SDK's names.
// Each needs an explicit provider, which also decides the plugin's version.
//
//nolint:revive // The official SDK spells initialisms as Vm, Id and Ssh.
package proxmoxve

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

const (
	pluginVersion     = "8.3.0"
	pluginDownloadURL = "github://api.github.com/muhlba91/pulumi-proxmoxve"
)

// Provider is a login at one Proxmox VE cluster.
type Provider struct {
	pulumi.ProviderResourceState
}

// ProviderArgs describes a login. The plugin takes what is left out from the PROXMOX_VE_* variables.
type ProviderArgs struct {
	Endpoint pulumi.StringInput `pulumi:"endpoint"`
	Insecure pulumi.BoolInput   `pulumi:"insecure"`
	// ApiToken wins over a password. An empty one hides the environment's.
	ApiToken pulumi.StringInput `pulumi:"apiToken"`
	Username pulumi.StringInput `pulumi:"username"`
	Password pulumi.StringInput `pulumi:"password"`
	Ssh      *ProviderSshArgs   `pulumi:"ssh"`
}

// ProviderSshArgs is the login at the cluster's hosts, which snippets are uploaded through.
type ProviderSshArgs struct {
	Username   pulumi.StringInput    `pulumi:"username"`
	Password   pulumi.StringInput    `pulumi:"password"`
	PrivateKey pulumi.StringInput    `pulumi:"privateKey"`
	Agent      pulumi.BoolInput      `pulumi:"agent"`
	Nodes      []ProviderSshNodeArgs `pulumi:"nodes"`
}

// ProviderSshNodeArgs says where one host's sshd is.
type ProviderSshNodeArgs struct {
	Name    pulumi.StringInput `pulumi:"name"`
	Address pulumi.StringInput `pulumi:"address"`
	Port    pulumi.IntInput    `pulumi:"port"`
}

// ElementType makes the arguments a Pulumi input.
func (ProviderArgs) ElementType() reflect.Type { return reflect.TypeFor[ProviderArgs]() }

// NewProvider registers a provider.
func NewProvider(ctx *pulumi.Context, name string, args *ProviderArgs, opts ...pulumi.ResourceOption) (*Provider, error) {
	sealed := *args
	sealed.ApiToken, sealed.Password = secret(args.ApiToken), secret(args.Password)
	provider := &Provider{}
	return provider, ctx.RegisterResource("pulumi:providers:proxmoxve", name, sealed, provider, pulumi.Composite(opts...),
		pulumi.Version(pluginVersion), pulumi.PluginDownloadURL(pluginDownloadURL),
		pulumi.AdditionalSecretOutputs([]string{"apiToken", "password"}))
}

func secret(value pulumi.StringInput) pulumi.StringInput {
	if value == nil {
		return nil
	}
	return pulumi.ToSecret(value).(pulumi.StringOutput)
}

// FileLegacy is a file in a storage. Its ID is the file's volume ID.
type FileLegacy struct {
	pulumi.CustomResourceState
}

// FileLegacyArgs describes a file. A snippet is uploaded over SSH.
type FileLegacyArgs struct {
	NodeName    pulumi.StringInput       `pulumi:"nodeName"`
	DatastoreId pulumi.StringInput       `pulumi:"datastoreId"`
	ContentType pulumi.StringInput       `pulumi:"contentType"`
	Overwrite   pulumi.BoolInput         `pulumi:"overwrite"`
	SourceRaw   *FileLegacySourceRawArgs `pulumi:"sourceRaw"`
}

// FileLegacySourceRawArgs is a file's name and text.
type FileLegacySourceRawArgs struct {
	FileName pulumi.StringInput `pulumi:"fileName"`
	Data     pulumi.StringInput `pulumi:"data"`
}

// ElementType makes the arguments a Pulumi input.
func (FileLegacyArgs) ElementType() reflect.Type { return reflect.TypeFor[FileLegacyArgs]() }

// NewFileLegacy registers a file.
func NewFileLegacy(ctx *pulumi.Context, name string, args *FileLegacyArgs, opts ...pulumi.ResourceOption) (*FileLegacy, error) {
	file := &FileLegacy{}
	return file, ctx.RegisterResource("proxmoxve:index/fileLegacy:FileLegacy", name, args, file, opts...)
}
