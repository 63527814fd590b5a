package stacks

import (
	"net/netip"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/components/proxmox"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

func newProxmoxMachines(ctx *pulumi.Context, req providerRequest) (providerResult, error) {
	args := proxmoxArgs(req.cfg, req.nodes)
	args.StackExists = req.last.SchemaVersion != 0
	for i, node := range req.nodes {
		guest := &args.Guests[i]
		guest.Login = req.login.forCreated(node.SSH.User)
		guest.LastAddress = req.last.Nodes[node.Name].PrivateIP
		guest.Protect = req.isProtected(node)
		guest.After = req.prerequisites(node)
	}
	fleet, err := proxmox.NewFleet(ctx, "proxmox", args)
	if err != nil {
		return providerResult{}, err
	}
	return providerResult{machines: fleet.Machines}, nil
}

func proxmoxKeys(cfg *config.Config, nodes []config.Node) map[string]machine.Keys {
	return proxmoxArgs(cfg, nodes).Keys()
}

// proxmoxArgs holds what follows from the stack file alone.
func proxmoxArgs(cfg *config.Config, nodes []config.Node) proxmox.Args {
	section := cfg.Proxmox
	args := proxmox.Args{
		API:               proxmox.API{Endpoint: section.Endpoint, Insecure: section.Insecure, Username: section.Username},
		SSH:               proxmoxHostSSH(cfg),
		Prefix:            config.Namespace + "-" + cfg.Name,
		FileDatastore:     section.FileDatastore,
		ContainerTemplate: proxmox.Image{Source: section.ContainerTemplate, Checksum: section.ContainerTemplateChecksum},
		CPUType:           section.CPUType,
		VGA:               section.Console == config.ConsoleVGA,
		Password:          secret(section.GuestPassword),
		DiscoveryTimeout:  time.Duration(section.DiscoveryTimeout),
		Network:           proxmoxNetwork(cfg),
		ProtectDataDisks:  cfg.Protect,
	}
	// A credential from the operator's environment must not be stored in the provider's state.
	if !section.CredentialInEnv {
		args.API.Password, args.API.Token = secret(section.Password), secret(section.APIToken)
	}
	if section.Template != nil {
		args.Template = *proxmoxTemplate(section.Template, section.Datastore)
	}
	for _, node := range nodes {
		guest := proxmoxGuest(node)
		if own := node.Proxmox.Template; own != nil {
			guest.Template = proxmoxTemplate(own, section.TemplateDatastore(node))
		}
		if node.Role == config.Server {
			guest.VIP = cfg.K3s.VIP
		}
		args.Guests = append(args.Guests, guest)
	}
	return args
}

func proxmoxTemplate(template *config.ProxmoxTemplate, datastore string) *proxmox.Template {
	return &proxmox.Template{
		VMID:       *template.VMID,
		Node:       template.Node,
		Image:      proxmox.Image{Source: template.Image, Checksum: template.ImageChecksum},
		Datastore:  datastore,
		DiskGiB:    int(template.Disk / config.GiB),
		Linked:     template.Linked,
		Shared:     template.Shared,
		GuestAgent: template.GuestAgent,
	}
}

func proxmoxGuest(node config.Node) proxmox.Guest {
	guest := proxmox.Guest{
		Name:       node.Name,
		VMID:       *node.Proxmox.VMID,
		Node:       node.Proxmox.Node,
		Datastore:  node.Proxmox.Datastore,
		MAC:        string(node.MAC),
		Address:    node.Address.IP,
		CPUs:       *node.CPUs,
		MemoryMiB:  int(*node.Memory / config.MiB),
		DiskGiB:    int(*node.Disk / config.GiB),
		Generation: node.Generation,
		Plain:      node.Role == config.None,
		CPUType:    node.Proxmox.CPUType,
		Machine:    node.Proxmox.Machine,
		UEFI:       node.Proxmox.BIOS == config.BIOSOVMF,
		PCI:        proxmoxDevices(node.Proxmox.PCIDevices()),
		USB:        proxmoxDevices(node.Proxmox.USBDevices()),
		Tags:       node.Proxmox.TagList(),
		Pool:       node.Proxmox.Pool,
	}
	if startup := node.Proxmox.Startup; startup != nil {
		guest.Startup = &proxmox.Startup{Order: *startup.Order, UpDelay: time.Duration(startup.UpDelay), DownDelay: time.Duration(startup.DownDelay)}
	}
	for _, card := range node.Proxmox.InterfaceList() {
		guest.Interfaces = append(guest.Interfaces, proxmox.Interface{
			Bridge: card.Bridge, VLAN: card.VLAN, MTU: card.MTU, MAC: string(card.MAC),
			Address: netip.PrefixFrom(card.Address, card.CIDR.Bits()), Unfiltered: card.Unfiltered,
		})
	}
	guest.AddressPending = node.Address.IsPending()
	if node.Proxmox.Kind == config.GuestContainer {
		guest.Container = &proxmox.Container{SwapMiB: int(node.Proxmox.Swap / config.MiB), Privileged: node.Proxmox.Privileged}
	}
	for _, name := range sorted.Keys(node.DataDisks) {
		disk := node.DataDisks[name]
		guest.DataDisks = append(guest.DataDisks, proxmox.DataDisk{Name: name, GiB: int(disk.Size / config.GiB), Mount: disk.Mount})
	}
	return guest
}

func proxmoxDevices(given []config.HostDevice) (devices []proxmox.Device) {
	for _, device := range given {
		if device.IsMapping() {
			devices = append(devices, proxmox.Device{Mapping: string(device)})
		} else {
			devices = append(devices, proxmox.Device{ID: string(device)})
		}
	}
	return devices
}

func proxmoxHostSSH(cfg *config.Config) proxmox.HostSSH {
	given := cfg.Proxmox.SSH
	if given == nil {
		return proxmox.HostSSH{}
	}
	login := proxmox.HostSSH{
		User:       given.User,
		Port:       *given.Port,
		Password:   secret(given.Password),
		PrivateKey: secret(given.PrivateKey),
		Hosts:      map[string]proxmox.Host{},
		Timeout:    time.Duration(cfg.K3s.Timeout),
	}
	for name, host := range given.Hosts {
		login.Hosts[name] = proxmox.Host(host)
	}
	return login
}

func proxmoxNetwork(cfg *config.Config) proxmox.Network {
	given := cfg.Proxmox.Network
	network := proxmox.Network{
		Bridge: given.Bridge, VLAN: given.VLAN, MTU: given.MTU, CIDR: given.CIDR, Gateway: given.Gateway,
		DNS: given.DNS, SearchDomain: given.SearchDomain, DHCP: given.DHCP,
	}
	if given.FirewallGroup == "" {
		return network
	}
	// Whole ranges where there are some, so that a new node changes no other's rules.
	peers := []netip.Prefix{given.CIDR}
	for _, node := range cfg.Nodes {
		peer := netip.PrefixFrom(node.Address.IP, 32)
		if node.Provider == config.ProviderLibvirt && cfg.Libvirt.Network.CIDR.IsValid() {
			peer = cfg.Libvirt.Network.CIDR
		}
		if peer.IsValid() && !slices.ContainsFunc(peers, func(p netip.Prefix) bool { return p.Bits() <= peer.Bits() && p.Contains(peer.Addr()) }) {
			peers = append(peers, peer)
		}
	}
	if vip := cfg.K3s.VIP; vip.IsValid() && !slices.ContainsFunc(peers, func(p netip.Prefix) bool { return p.Contains(vip) }) {
		peers = append(peers, netip.PrefixFrom(vip, vip.BitLen()))
	}
	network.Firewall = &proxmox.Firewall{Group: given.FirewallGroup, Peers: peers, Admins: given.AdminCIDRs}
	return network
}
