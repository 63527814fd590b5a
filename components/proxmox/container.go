package proxmox

import (
	"errors"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/providers/proxmoxve"
)

// deleteTimeout includes the shutdown, during which systemd waits 90 s for a unit that does not stop. The plugin's default is only 60 s.
const deleteTimeout = 5 * time.Minute

func (b *builder) registerContainer(name string, args *proxmoxve.ContainerLegacyArgs, needs []pulumi.ResourceArrayInput, opts ...pulumi.ResourceOption) (*proxmoxve.ContainerLegacy, error) {
	return registerWithLock(b.ctx, b.storage, needs, func(withLock pulumi.ResourceOption) (*proxmoxve.ContainerLegacy, error) {
		return proxmoxve.NewContainerLegacy(b.ctx, name, args, pulumi.Composite(opts...), withLock)
	})
}

func (b *builder) addContainer(guest Guest) (machine.Machine, error) {
	if !guest.hasAddress() {
		return machine.Machine{}, errors.New("a container needs an address")
	}
	host, err := b.containerHost(guest)
	if err != nil {
		return machine.Machine{}, err
	}
	tags, err := b.manageTags(guest)
	if err != nil {
		return machine.Machine{}, err
	}
	args := b.containerArgs(guest, host)
	holders, err := b.mountDisks(args, guest, host)
	if err != nil {
		return machine.Machine{}, err
	}
	// The plugin cannot tell two volumes on the same storage apart, so the disks' names are what triggers a rebuild.
	var diskNames []string
	for _, disk := range guest.DataDisks {
		diskNames = append(diskNames, disk.Name)
	}
	container, err := b.registerContainer(b.childName(guest), args, dependencyList(guest.After, append(holders, host.prerequisites...)...),
		b.guestOptions(guest, diskNames...), tags, pulumi.IgnoreChanges([]string{"operatingSystem", "timeoutDelete"}), b.ignoreDiskFlags(guest))
	if err != nil {
		return machine.Machine{}, err
	}

	// Proxmox VE mounts the data disks itself, so the machine has none.
	m, err := b.newMachine(guest, container.VmId, container.Description)
	if err != nil {
		return m, err
	}
	m.Container, m.K3sSettings = true, guest.Container.k3sSettings()
	m.Shape = b.args.containerShape(guest)
	m.PrivateIP = guest.unknownIfPending(guest.Address.String())
	guest.Login.User = "root"
	m.SSH = guest.Login.Endpoint(m.PrivateIP)
	if guest.Container.Privileged && !guest.Plain {
		m.SSH.Host, err = b.unconfine(guest, host, m.ID)
	}
	return m, err
}

// ignoreDiskFlags ignores acl and replicate unless the disk's size changes, so that a container that was created without them is not updated.
func (b *builder) ignoreDiskFlags(guest Guest) pulumi.ResourceOption {
	storedGiB := b.stored.guests[b.childName(guest)].Disk.Size
	if storedGiB != 0 && storedGiB != guest.DiskGiB {
		return pulumi.Composite()
	}
	return pulumi.IgnoreChanges([]string{"disk.acl", "disk.replicate"})
}

func (b *builder) containerArgs(guest Guest, host *containerHost) *proxmoxve.ContainerLegacyArgs {
	system := "debian"
	if strings.Contains(strings.ToLower(b.args.ContainerTemplate.fileName()), "ubuntu") {
		system = "ubuntu"
	}
	unprivileged := pulumi.Bool(!guest.Container.Privileged)
	args := &proxmoxve.ContainerLegacyArgs{
		NodeName:        pulumi.String(guest.Node),
		VmId:            pulumi.Int(guest.VMID),
		Description:     b.notes(guest, newSerial()),
		Unprivileged:    unprivileged,
		Started:         pulumi.Bool(true),
		StartOnBoot:     pulumi.Bool(true),
		OperatingSystem: &proxmoxve.ContainerLegacyOperatingSystemArgs{TemplateFileId: host.template, Type: pulumi.String(system)},
		Cpu:             &proxmoxve.ContainerLegacyCpuArgs{Cores: pulumi.Int(guest.CPUs)},
		Memory:          &proxmoxve.ContainerLegacyMemoryArgs{Dedicated: pulumi.Int(guest.MemoryMiB), Swap: pulumi.Int(guest.Container.SwapMiB)},
		TimeoutDelete:   pulumi.Int(deleteTimeout / time.Second),
		Features:        &proxmoxve.ContainerLegacyFeaturesArgs{Nesting: pulumi.Bool(true), Keyctl: unprivileged && pulumi.Bool(!guest.Plain)},
		Disk: &proxmoxve.ContainerLegacyDiskArgs{
			DatastoreId: pulumi.String(guest.Datastore), Size: pulumi.Int(guest.DiskGiB),
			// These are Proxmox VE's defaults. The plugin would switch both off when the disk grows.
			Acl: pulumi.Bool(true), Replicate: pulumi.Bool(true),
		},
		Initialization: &proxmoxve.ContainerLegacyInitializationArgs{
			Hostname:    pulumi.String(guest.Name),
			Dns:         (*proxmoxve.ContainerLegacyInitializationDnsArgs)(b.args.Network.dnsArgs()),
			UserAccount: &proxmoxve.ContainerLegacyInitializationUserAccountArgs{Password: b.args.Password, Keys: guest.Login.AuthorizedKeys},
		},
	}
	args.Tags, args.PoolId, args.Startup = guest.tags(), unlessEmpty(guest.Pool), guest.Startup.containerArgs()
	for slot, link := range b.args.Network.links(guest) {
		args.NetworkInterfaces = append(args.NetworkInterfaces, proxmoxve.ContainerLegacyNetworkInterfaceArgs{
			Name:       pulumi.String(interfaceName(slot)),
			Bridge:     link.bridge,
			MacAddress: link.mac,
			VlanId:     link.vlan,
			Mtu:        link.mtu,
			Firewall:   link.firewall,
		})
		args.Initialization.IpConfigs = append(args.Initialization.IpConfigs, proxmoxve.ContainerLegacyInitializationIpConfigArgs{
			Ipv4: &proxmoxve.ContainerLegacyInitializationIpConfigIpv4Args{Address: link.address, Gateway: link.gateway},
		})
	}
	return args
}

func (c *Container) k3sSettings() map[string][]string {
	// Only the host may set the size of the connection table, and kube-proxy exits when it cannot.
	settings := map[string][]string{"kube-proxy-arg": {"conntrack-max-per-core=0"}}
	if !c.Privileged {
		// With this gate, a kubelet runs without access to the host's sysctls and kernel log.
		settings["kubelet-arg"] = []string{"feature-gates=KubeletInUserNamespace=true"}
	}
	return settings
}
