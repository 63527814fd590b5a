// Package libvirt creates machines on a libvirt hypervisor: one base image, and an overlay and a domain for each.
package libvirt

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/libvirturi"
	"github.com/keelson/keelson/providers/libvirt"
)

// Args describes the machines on one hypervisor.
type Args struct {
	// URI is qemu:///system or qemu+ssh://[user@]host[:port]/system.
	URI string
	// Prefix starts the name of everything that is created there.
	Prefix string
	// Pool defaults to "default".
	Pool string
	// Image is for the guests that have none of their own.
	Image Image
	// Password is optional, and a secret. It is the console password of new guests; SSH accepts only keys.
	Password pulumi.StringInput
	// Arch is x86_64 or aarch64. Default: the hypervisor's.
	Arch string
	// Graphics is spice, vnc or empty.
	Graphics string
	Network  Network
	Guests   []Guest
	// HasBastion says that the caller has its own jump host, so a remote hypervisor is not used as one.
	HasBastion bool
	// ProtectDataDisks guards them against deletion.
	ProtectDataDisks bool
}

// Image gives either a Source or a Volume. An edit applies to the guests that are created after it.
type Image struct {
	// Source is a URL or a file on the operator's machine.
	Source string
	// Checksum is the source's SHA-256 or SHA-512, in hex.
	Checksum string
	// Volume names a volume that is already in the pool.
	Volume string
}

// Network is an existing libvirt network, a bridge or, with neither, a new NAT network on CIDR.
// The zero value is the existing network "default".
type Network struct {
	Name, Bridge string
	CIDR         netip.Prefix
	// Gateway and DNS are for the guests that do not use DHCP. Default: the first address of CIDR, and the gateway.
	Gateway netip.Addr
	DNS     []netip.Addr
}

// Fleet is the machines on one hypervisor.
type Fleet struct {
	pulumi.ResourceState

	// Machines is in the order of Args.Guests.
	Machines []machine.Machine
}

// builder registers a fleet's children.
type builder struct {
	ctx     *pulumi.Context
	name    string
	args    Args
	options pulumi.ResourceOption

	// images holds the path of each image's volume.
	images map[Image]pulumi.StringOutput
	// network is nil unless the fleet creates its own.
	network *libvirt.Network
	bastion *machine.Endpoint
}

// NewFleet registers the machines and what they share.
func NewFleet(ctx *pulumi.Context, name string, args Args, opts ...pulumi.ResourceOption) (*Fleet, error) {
	args.fillDefaults()
	fleet := &Fleet{}
	if err := ctx.RegisterComponentResource("keelson:libvirt:Fleet", name, fleet, opts...); err != nil {
		return nil, fmt.Errorf("registering %s: %w", name, err)
	}
	provider, err := libvirt.NewProvider(ctx, name, libvirt.ProviderArgs{URI: pulumi.String(args.URI)}, pulumi.Parent(fleet))
	if err != nil {
		return nil, fmt.Errorf("registering the libvirt provider: %w", err)
	}
	b := &builder{ctx: ctx, name: name, args: args, options: pulumi.Composite(pulumi.Parent(fleet), pulumi.Provider(provider))}
	for _, stage := range []func() error{b.addJumpHost, b.addImages, b.addNetwork} {
		if err := stage(); err != nil {
			return nil, fmt.Errorf("registering %s: %w", name, err)
		}
	}
	for _, guest := range args.Guests {
		m, err := b.addGuest(guest)
		if err != nil {
			return nil, fmt.Errorf("registering the machine %s: %w", guest.Name, err)
		}
		fleet.Machines = append(fleet.Machines, m)
	}
	return fleet, ctx.RegisterResourceOutputs(fleet, pulumi.Map{})
}

func (a *Args) fillDefaults() {
	a.Pool = cmp.Or(a.Pool, "default")
	if network := a.Network; network.Name == "" && network.Bridge == "" && !network.CIDR.IsValid() {
		a.Network.Name = "default"
	}
}

// addJumpHost uses a remote hypervisor as the SSH jump host for guests that are not on a bridge.
func (b *builder) addJumpHost() error {
	uri, err := libvirturi.Parse(b.args.URI)
	if err != nil {
		return fmt.Errorf("the URI %w", err)
	}
	if uri.Host == "" || b.args.Network.Bridge != "" || b.args.HasBastion {
		return nil
	}
	jump, err := libvirt.NewJumpHost(b.ctx, b.name, libvirt.ProviderArgs{URI: pulumi.String(b.args.URI)}, b.options)
	if err != nil {
		return err
	}
	b.bastion = &machine.Endpoint{Host: jump.Host, Port: jump.Port, User: jump.User, HostKey: jump.HostKey}
	return nil
}

func (b *builder) addNetwork() (err error) {
	if b.args.Network.Name != "" || b.args.Network.Bridge != "" {
		return nil
	}
	hosts := pulumi.StringMap{}
	for _, guest := range b.args.Guests {
		hosts[guest.Name] = pulumi.String(guest.givenAddress())
	}
	b.network, err = libvirt.NewNetwork(b.ctx, b.name, libvirt.NetworkArgs{
		Name:  pulumi.String(b.args.Prefix),
		CIDR:  pulumi.String(b.args.Network.CIDR.String()),
		Hosts: hosts,
	}, b.options)
	return err
}
