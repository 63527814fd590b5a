package stacks

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/libvirt"
	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

func newLibvirtMachines(ctx *pulumi.Context, req providerRequest) (providerResult, error) {
	args := libvirtArgs(req.cfg, req.nodes)
	for i, node := range req.nodes {
		guest := &args.Guests[i]
		guest.Login = req.login.forCreated(node.SSH.User)
		guest.Protect = req.isProtected(node)
		guest.After = req.prerequisites(node)
	}
	fleet, err := libvirt.NewFleet(ctx, "libvirt", args)
	if err != nil {
		return providerResult{}, err
	}
	return providerResult{machines: fleet.Machines}, nil
}

func libvirtKeys(cfg *config.Config, nodes []config.Node) map[string]machine.Keys {
	return libvirtArgs(cfg, nodes).Keys()
}

// libvirtArgs holds what follows from the stack file alone.
func libvirtArgs(cfg *config.Config, nodes []config.Node) libvirt.Args {
	section := cfg.Libvirt
	args := libvirt.Args{
		URI:      section.URI,
		Prefix:   config.Namespace + "-" + cfg.Name,
		Pool:     section.Pool,
		Image:    libvirt.Image{Source: section.Image, Checksum: section.ImageChecksum, Volume: section.ImageVolume},
		Password: secret(section.GuestPassword),
		Arch:     string(section.Arch),
		Graphics: string(section.Graphics),
		Network: libvirt.Network{
			Name:    section.Network.Name,
			Bridge:  section.Network.Bridge,
			CIDR:    section.Network.CIDR,
			Gateway: section.Network.Gateway,
			DNS:     section.Network.DNS,
		},
		HasBastion:       cfg.SSH.Bastion != nil,
		ProtectDataDisks: cfg.Protect,
	}
	for _, node := range nodes {
		guest := libvirt.Guest{
			Name:        node.Name,
			Address:     node.Address.IP,
			MAC:         string(node.MAC),
			CPUs:        *node.CPUs,
			MemoryBytes: int(*node.Memory),
			DiskBytes:   int(*node.Disk),
			Generation:  node.Generation,
			Plain:       node.Role == config.None,
		}
		guest.AddressPending = node.Address.IsPending()
		if own := node.Libvirt; own != nil {
			guest.Image = libvirt.Image{Source: own.Image, Checksum: own.ImageChecksum, Volume: own.ImageVolume}
		}
		for _, name := range sorted.Keys(node.DataDisks) {
			disk := node.DataDisks[name]
			guest.DataDisks = append(guest.DataDisks, libvirt.DataDisk{Name: name, Bytes: int(disk.Size), Mount: disk.Mount})
		}
		args.Guests = append(args.Guests, guest)
	}
	return args
}
