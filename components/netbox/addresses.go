// Package netbox allocates machines' addresses from a NetBox prefix, and releases each after its machine is deleted.
package netbox

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/keelson/keelson/internal/stackstate"
	"github.com/keelson/keelson/providers/netbox"
)

// Args describes the addresses from one prefix.
type Args struct {
	// URL is the address of NetBox's web interface.
	URL   string
	Token pulumi.StringInput
	// CACertificate is optional, in PEM. Insecure accepts any certificate.
	CACertificate string
	Insecure      bool

	Prefix netip.Prefix
	// VRF is a name. Default: the global table, or else the only VRF with that prefix.
	VRF string
	// Avoid lists addresses that are in use, though NetBox may have no record of them.
	Avoid []netip.Addr
	Hosts []Host
	// Retain keeps a host's record in NetBox when the host is removed.
	Retain bool
}

// Host is a machine that needs an address.
type Host struct {
	Name string
	// Keep is optional: the address that the machine already has. If that address cannot be recorded, the update fails.
	Keep netip.Addr
}

// Addresses holds what NetBox has allocated.
type Addresses struct {
	pulumi.ResourceState

	// Leases is keyed by the hosts' names.
	Leases map[string]Lease
}

// Lease is one host's address.
type Lease struct {
	// IP is zero in the preview of the update that allocates it.
	IP netip.Addr
	// Resource is what the host's machine must depend on, so that the address is released only after the machine is deleted.
	Resource pulumi.Resource
}

// NewAddresses registers an address for each host and waits for them all, so that a failure stops the update before any machine changes.
func NewAddresses(ctx *pulumi.Context, name string, args Args, opts ...pulumi.ResourceOption) (*Addresses, error) {
	addresses := &Addresses{Leases: map[string]Lease{}}
	if err := ctx.RegisterComponentResource("keelson:netbox:Addresses", name, addresses, opts...); err != nil {
		return nil, fmt.Errorf("registering %s: %w", name, err)
	}
	provider, err := netbox.NewProvider(ctx, name, netbox.ProviderArgs{
		URL: pulumi.String(args.URL), Token: args.Token, CACertificate: pulumi.String(args.CACertificate), Insecure: pulumi.Bool(args.Insecure),
	}, pulumi.Parent(addresses))
	if err != nil {
		return nil, fmt.Errorf("registering the NetBox provider: %w", err)
	}
	options := pulumi.Composite(pulumi.Parent(addresses), pulumi.Provider(provider), pulumi.RetainOnDelete(args.Retain))
	// One at a time, so that new hosts get their addresses in order, and a NetBox error is reported only once.
	for _, host := range args.Hosts {
		address, err := args.register(ctx, name+"-"+host.Name, host, options)
		if err != nil {
			return nil, fmt.Errorf("registering the address of %s: %w", host.Name, err)
		}
		ip, err := awaitIP(ctx, address)
		if err != nil {
			return nil, fmt.Errorf("%s has no address from NetBox: %w", host.Name, err)
		}
		addresses.Leases[host.Name] = Lease{IP: ip, Resource: address}
	}
	return addresses, ctx.RegisterResourceOutputs(addresses, pulumi.Map{})
}

func (a Args) register(ctx *pulumi.Context, name string, host Host, options pulumi.ResourceOption) (*netbox.Address, error) {
	prefix, vrf := pulumi.String(a.Prefix.String()), pulumi.String(a.VRF)
	claim, err := netbox.NewClaim(ctx, name, netbox.ClaimArgs{Prefix: prefix, VRF: vrf}, options)
	if err != nil {
		return nil, err
	}
	args := netbox.AddressArgs{
		Claim: claim.ID().ToStringOutput(), Prefix: prefix, VRF: vrf,
		Node: pulumi.String(host.Name), Stack: pulumi.String(ctx.Project() + "/" + ctx.Stack()),
	}
	if host.Keep.IsValid() {
		args.Keep = pulumi.String(host.Keep.String())
	} else {
		args.Avoid = a.avoided()
	}
	return netbox.NewAddress(ctx, name, args, options)
}

// awaitIP returns the zero address in a preview that does not know it yet.
func awaitIP(ctx *pulumi.Context, address *netbox.Address) (netip.Addr, error) {
	result, err := internals.UnsafeAwaitOutput(ctx.Context(), address.IP)
	text, _ := result.Value.(string)
	switch {
	case err != nil:
		return netip.Addr{}, err
	case text != "":
		return netip.ParseAddr(text)
	case ctx.DryRun():
		return netip.Addr{}, nil
	}
	return netip.Addr{}, errors.New("its allocation has failed, or --target or --exclude has left it out")
}

// avoided lists the addresses that a new host must not get. That includes those that other hosts keep,
// because they may be recorded in NetBox only after the new host's.
func (a Args) avoided() (texts pulumi.StringArray) {
	avoid := func(ip netip.Addr) {
		if a.Prefix.Contains(ip) {
			texts = append(texts, pulumi.String(ip.String()))
		}
	}
	for _, ip := range a.Avoid {
		avoid(ip)
	}
	for _, host := range a.Hosts {
		avoid(host.Keep)
	}
	return texts
}

// Held returns the allocated addresses in the stack's state, by host name. It fails for a stack without resources.
func Held(ctx *pulumi.Context, name string) (map[string]netip.Addr, error) {
	resources, err := stackstate.Read[struct {
		Node any `pulumi:"node"`
		IP   any `pulumi:"ip"`
	}](ctx)
	held := map[string]netip.Addr{}
	for resource, outputs := range resources {
		host := fmt.Sprint(outputs.Node)
		if resource.Type() == netbox.AddressType && resource.Name() == name+"-"+host {
			held[host], _ = netip.ParseAddr(fmt.Sprint(outputs.IP)) // The plugin wrote it.
		}
	}
	return held, err
}
