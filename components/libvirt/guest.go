package libvirt

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/stackstate"
	"github.com/keelson/keelson/providers/libvirt"
)

// Guest is one virtual machine. Name, Login, MAC and the three sizes are required.
type Guest struct {
	Name  string
	Login machine.Login
	// Address is optional. Without it, the fleet's own network allocates one, and any other network uses DHCP.
	Address netip.Addr
	// AddressPending says that the guest will have a static Address on a bridge, which this preview does not know yet.
	AddressPending bool
	MAC            string
	// Image overrides the fleet's image.
	Image Image
	// Plain marks a guest that runs no K3s. Its image need not have bash, so its login gets the system's default shell.
	Plain bool

	CPUs, MemoryBytes, DiskBytes int
	DataDisks                    []DataDisk
	// Generation rebuilds the machine whenever it changes. Data disks stay.
	Generation int
	// Protect guards the machine and its system disk against deletion and replacement.
	Protect bool
	// After must finish before the machine is restarted or replaced. That is how a rolling update drains the node first.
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
		return m, fmt.Errorf("its address %s needs a Network.CIDR that contains it", guest.Address)
	}
	name, prefix := b.name+"-"+guest.Name, b.args.Prefix+"-"+guest.Name
	guard := machine.Guard(guest.Protect, guest.After)
	system, err := libvirt.NewVolume(b.ctx, name, libvirt.VolumeArgs{
		Name:       pulumi.String(prefix),
		Pool:       pulumi.String(b.args.Pool),
		Bytes:      pulumi.Int(guest.DiskBytes),
		Base:       b.images[b.args.imageOf(guest)],
		Generation: pulumi.String(strconv.Itoa(guest.Generation)),
	}, b.options, guard)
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
	isStatic := b.setNetwork(&args, guest)
	b.setCloudInit(&args, guest, isStatic)
	domain, err := libvirt.NewDomain(b.ctx, name, args, b.options, guard)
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
		// Node names cannot contain a dot, so this name cannot collide with another node's system disk.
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

// setNetwork connects the guest to its network, and reports whether cloud-init has to configure a static address.
func (b *builder) setNetwork(args *libvirt.DomainArgs, guest Guest) (isStatic bool) {
	network := b.args.Network
	args.MAC, args.Address = pulumi.String(guest.MAC), pulumi.String(guest.givenAddress())
	switch {
	case b.network != nil:
		args.Network, args.Address = pulumi.String(b.args.Prefix), b.network.Addresses.MapIndex(pulumi.String(guest.Name))
		isStatic = true
	case network.Bridge != "":
		args.Bridge = pulumi.String(network.Bridge)
		isStatic = guest.Address.IsValid() || guest.AddressPending
		if guest.AddressPending {
			args.Address = stackstate.UnknownString()
		}
	default:
		args.Network, args.Reserve = pulumi.String(network.Name), pulumi.Bool(true)
	}
	return isStatic
}

// setCloudInit fills in the files of the cloud-init disk. It needs the address that setNetwork has chosen.
func (b *builder) setCloudInit(args *libvirt.DomainArgs, guest Guest, isStatic bool) {
	network := b.args.Network
	// libvirt does not know the DHCP leases on a bridge, so the guest agent has to report the address.
	needsAgent := network.Bridge != "" && !isStatic
	password := cmp.Or[pulumi.StringInput](b.args.Password, pulumi.String(""))
	args.UserData = pulumi.All(guest.Login.AuthorizedKeys, password).ApplyT(func(all []any) (string, error) {
		user, err := b.args.cloudUserOf(guest, all[0].([]string), all[1].(string))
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
