package libvirt

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/providers/libvirt"
)

// Guest is one virtual machine. Name, Login, MAC and the three sizes are required.
type Guest struct {
	Name  string
	Login machine.Login
	// Address is allocated on the fleet's own network, and left to DHCP on any other, unless given.
	Address netip.Addr
	// AddressPending stands for an Address on a bridge that the update is still to allocate, as in its preview.
	AddressPending bool
	MAC            string
	// Image takes the place of the fleet's.
	Image Image
	// Plain marks a guest that runs no K3s. Its image need not have bash, so its login gets the system's default shell.
	Plain bool

	CPUs, MemoryBytes, DiskBytes int
	DataDisks                    []DataDisk
	// Generation rebuilds the machine whenever it changes. Data disks stay.
	Generation int
	// Protect guards the machine and its system disk against deletion and replacement.
	Protect bool
	// After must be done before the machine is restarted or replaced, so that several can change in turn.
	After pulumi.ResourceArrayInput
}

// DataDisk is a volume that outlives its guest's rebuilds.
type DataDisk struct {
	// Name holds at most 16 bytes.
	Name  string
	Bytes int
	Mount string
}

func (g Guest) givenAddress() string {
	if !g.Address.IsValid() {
		return ""
	}
	return g.Address.String()
}

func (b *builder) addGuest(guest Guest) (machine.Machine, error) {
	m := machine.Machine{
		Name:     guest.Name,
		Provider: "libvirt",
		MAC:      guest.MAC,
		Bastion:  b.bastion,
		Shape:    b.args.shapeOf(guest),
		Keys:     b.args.keysOf(guest),
	}
	if guest.Address.IsValid() && b.args.Network.Bridge != "" && !b.args.Network.CIDR.Contains(guest.Address) {
		return m, fmt.Errorf("its address %s needs a Network.CIDR that holds it", guest.Address)
	}
	name, prefix := b.name+"-"+guest.Name, b.args.Prefix+"-"+guest.Name
	guarded := machine.Guard(guest.Protect, guest.After)
	system, err := libvirt.NewVolume(b.ctx, name, libvirt.VolumeArgs{
		Name:       pulumi.String(prefix),
		Pool:       pulumi.String(b.args.Pool),
		Bytes:      pulumi.Int(guest.DiskBytes),
		Base:       b.images[b.args.imageOf(guest)],
		Generation: pulumi.String(strconv.Itoa(guest.Generation)),
	}, b.options, guarded)
	if err != nil {
		return m, err
	}
	dataDisks, err := b.addDataDisks(guest, name, prefix)
	if err != nil {
		return m, err
	}
	for _, disk := range guest.DataDisks {
		m.DataDisks = append(m.DataDisks, machine.DataDisk{Name: disk.Name, Device: "/dev/disk/by-id/virtio-" + disk.Name, Mount: disk.Mount})
	}

	args := libvirt.DomainArgs{
		Name:            pulumi.String(prefix),
		CPUs:            pulumi.Int(guest.CPUs),
		MemoryBytes:     pulumi.Int(guest.MemoryBytes),
		Arch:            pulumi.String(b.args.Arch),
		Graphics:        pulumi.String(b.args.Graphics),
		SystemDisk:      system.Path,
		SystemDiskBytes: pulumi.Int(guest.DiskBytes),
		DataDisks:       dataDisks,
		User:            pulumi.String(guest.Login.User),
	}
	b.plugIn(&args, guest)
	domain, err := libvirt.NewDomain(b.ctx, name, args, b.options, guarded)
	if err != nil {
		return m, err
	}
	m.ID, m.PrivateIP = domain.ID().ToStringOutput(), domain.IP
	if b.network != nil || guest.Address.IsValid() {
		m.PrivateIP = args.Address // Known in a preview too.
	}
	m.SSH = guest.Login.Endpoint(m.PrivateIP)
	return m, nil
}

// addDataDisks returns the volumes' paths by the disks' names.
func (b *builder) addDataDisks(guest Guest, name, prefix string) (pulumi.StringMap, error) {
	paths := pulumi.StringMap{}
	for _, disk := range guest.DataDisks {
		// No node's name holds a dot, so this is no other node's system disk.
		volume, err := libvirt.NewVolume(b.ctx, name+"."+disk.Name, libvirt.VolumeArgs{
			Name:  pulumi.String(prefix + "." + disk.Name),
			Pool:  pulumi.String(b.args.Pool),
			Bytes: pulumi.Int(disk.Bytes),
		}, b.options, pulumi.Protect(b.args.ProtectDataDisks))
		if err != nil {
			return nil, err
		}
		paths[disk.Name] = volume.Path
	}
	return paths, nil
}

// plugIn fills in how the guest is connected and what cloud-init is told.
func (b *builder) plugIn(args *libvirt.DomainArgs, guest Guest) {
	network := b.args.Network
	args.MAC, args.Address = pulumi.String(guest.MAC), pulumi.String(guest.givenAddress())
	isStatic := false
	switch {
	case b.network != nil:
		args.Network, args.Address = pulumi.String(b.args.Prefix), b.network.Addresses.MapIndex(pulumi.String(guest.Name))
		isStatic = true
	case network.Bridge != "":
		args.Bridge = pulumi.String(network.Bridge)
		isStatic = guest.Address.IsValid() || guest.AddressPending
		if guest.AddressPending {
			args.Address = pulumi.UnsafeUnknownOutput(nil).ApplyT(func(any) string { return "" }).(pulumi.StringOutput)
		}
	default:
		args.Network, args.Reserve = pulumi.String(network.Name), pulumi.Bool(true)
	}

	// libvirt has no leases on a bridge, so only the guest can tell its address.
	needsAgent := network.Bridge != "" && !isStatic
	password := cmp.Or[pulumi.StringInput](b.args.Password, pulumi.String(""))
	args.UserData = pulumi.All(guest.Login.AuthorizedKeys, password).ApplyT(func(all []any) (string, error) {
		user, err := b.args.loginOf(guest, all[0].([]string), all[1].(string))
		if err != nil {
			return "", err
		}
		return userData(user, needsAgent)
	}).(pulumi.StringOutput)
	args.MetaData = pulumi.String(metaData(guest.Name))
	args.NetworkConfig = args.Address.ToStringOutput().ApplyT(func(address string) (string, error) {
		if !isStatic {
			address = ""
		}
		return networkConfig(network, guest.MAC, address)
	}).(pulumi.StringOutput)
}
