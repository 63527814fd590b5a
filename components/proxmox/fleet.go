// Package proxmox creates machines on a Proxmox VE cluster: VMs cloned from a template, and LXC containers.
package proxmox

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/providers/proxmoxve"
)

// Fleet is the machines on one Proxmox VE cluster.
type Fleet struct {
	pulumi.ResourceState

	// Machines is in the order of Args.Guests.
	Machines []machine.Machine
}

// builder registers a fleet's children. What guests share is registered when the first one needs it.
type builder struct {
	ctx  *pulumi.Context
	name string
	args Args
	// child makes the fleet a resource's parent. onProxmox does that too, and also sets the Proxmox provider.
	child, onProxmox pulumi.ResourceOption
	storage          storageLock
	stored           stored

	// templates holds the templates that the fleet builds, by VM ID.
	templates   map[int]*proxmoxve.VmLegacy
	sshProvider pulumi.ProviderResource
	// These three are keyed by Proxmox host.
	snippets           map[string]*proxmoxve.FileLegacy
	containerHosts     map[string]*containerHost
	containerTemplates map[string]pulumi.CustomResource
}

// NewFleet registers the machines and what they share.
func NewFleet(ctx *pulumi.Context, name string, args Args, opts ...pulumi.ResourceOption) (*Fleet, error) {
	args.fillDefaults()
	fleet := &Fleet{}
	if err := ctx.RegisterComponentResource("keelson:proxmox:Fleet", name, fleet, opts...); err != nil {
		return nil, fmt.Errorf("registering %s: %w", name, err)
	}
	provider, err := proxmoxve.NewProvider(ctx, name, args.providerArgs(), pulumi.Parent(fleet))
	if err != nil {
		return nil, fmt.Errorf("registering the Proxmox provider: %w", err)
	}
	b := &builder{
		ctx: ctx, name: name, args: args,
		child:     pulumi.Parent(fleet),
		onProxmox: pulumi.Composite(pulumi.Parent(fleet), pulumi.Provider(provider)),
		storage:   newStorageLock(),
		snippets:  map[string]*proxmoxve.FileLegacy{}, containerHosts: map[string]*containerHost{},
		containerTemplates: map[string]pulumi.CustomResource{}, templates: map[int]*proxmoxve.VmLegacy{},
	}
	b.stored, err = b.readStored(fleet)
	if err != nil {
		return nil, fmt.Errorf("reading the stack's state: %w", err)
	}
	if err := b.checkDeviceMoves(); err != nil {
		return nil, err
	}
	if err := b.addTemplates(); err != nil {
		return nil, err
	}
	for _, guest := range args.Guests {
		add := b.addVM
		if guest.Container != nil {
			add = b.addContainer
		}
		m, err := add(guest)
		if err != nil {
			return nil, fmt.Errorf("registering the machine %s: %w", guest.Name, err)
		}
		fleet.Machines = append(fleet.Machines, m)
	}
	return fleet, ctx.RegisterResourceOutputs(fleet, pulumi.Map{})
}

func (a *Args) fillDefaults() {
	a.FileDatastore = cmp.Or(a.FileDatastore, "local")
	// The plugin's qemu64 lacks instructions that many container images need, and "host" would tie a VM to its host.
	a.CPUType = cmp.Or(a.CPUType, "x86-64-v2-AES")
	a.DiscoveryTimeout = cmp.Or(a.DiscoveryTimeout, 5*time.Minute)
	a.SSH.User, a.SSH.Port = cmp.Or(a.SSH.User, "root"), cmp.Or(a.SSH.Port, 22)
	a.SSH.Timeout = cmp.Or(a.SSH.Timeout, 10*time.Minute)
}

func (a *Args) providerArgs() *proxmoxve.ProviderArgs {
	args := &proxmoxve.ProviderArgs{
		Endpoint: pulumi.String(a.API.Endpoint),
		Insecure: pulumi.Bool(a.API.Insecure),
		ApiToken: a.API.Token,
	}
	if a.API.Username != "" {
		// A token in the environment would win over the password.
		args.Username, args.Password, args.ApiToken = pulumi.String(a.API.Username), a.API.Password, pulumi.String("")
	}
	if !slices.ContainsFunc(a.Guests, a.needsSnippet) {
		return args
	}
	args.Ssh = &proxmoxve.ProviderSshArgs{
		Username:   pulumi.String(a.SSH.User),
		Password:   a.SSH.Password,
		PrivateKey: a.SSH.PrivateKey,
		Agent:      pulumi.Bool(a.SSH.PrivateKey == nil),
	}
	for _, name := range sorted.Keys(a.SSH.Hosts) {
		args.Ssh.Nodes = append(args.Ssh.Nodes, proxmoxve.ProviderSshNodeArgs{
			Name:    pulumi.String(name),
			Address: pulumi.String(a.SSH.Hosts[name].Address),
			Port:    pulumi.Int(a.SSH.Port),
		})
	}
	return args
}

// childName returns the name of a guest's resources. Shared resources have a dot after the fleet's name, so the two cannot collide.
func (b *builder) childName(guest Guest) string { return b.name + "-" + guest.Name }
