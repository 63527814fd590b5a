package stacks

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/libvirt"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

func libvirtSite(ctx *pulumi.Context, o order) (site, error) {
	cfg, section := o.cfg, o.cfg.Libvirt
	args := libvirt.Args{
		URI:      section.URI,
		Prefix:   config.Namespace + "-" + cfg.Name,
		Pool:     section.Pool,
		Image:    libvirt.Image{Source: section.Image, Checksum: section.ImageChecksum, Volume: section.ImageVolume},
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
	for _, node := range o.nodes {
		guest := libvirt.Guest{
			Name:        node.Name,
			Login:       o.login.forCreated(node.SSH.User),
			Address:     node.Address.IP,
			MAC:         string(node.MAC),
			CPUs:        *node.CPUs,
			MemoryBytes: int(*node.Memory),
			DiskBytes:   int(*node.Disk),
			Generation:  node.Generation,
			Protect:     o.isProtected(node),
			After:       o.turn(node),
		}
		for _, name := range sorted.Keys(node.DataDisks) {
			disk := node.DataDisks[name]
			guest.DataDisks = append(guest.DataDisks, libvirt.DataDisk{Name: name, Bytes: int(disk.Size), Mount: disk.Mount})
		}
		args.Guests = append(args.Guests, guest)
	}
	fleet, err := libvirt.NewFleet(ctx, "libvirt", args)
	if err != nil {
		return site{}, err
	}
	return site{machines: fleet.Machines}, nil
}
