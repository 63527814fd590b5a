package stacks

import (
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/components/oci"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

func newOCIMachines(ctx *pulumi.Context, req providerRequest) (providerResult, error) {
	args := ociArgs(req.cfg, req.nodes)
	for i, node := range req.nodes {
		instance := &args.Instances[i]
		instance.Login = req.login.forCreated(node.SSH.User)
		instance.Protect = req.isProtected(node)
		instance.After = req.prerequisites(node)
		instance.Exists = req.last.Nodes[node.Name].Provider == string(config.ProviderOCI)
	}
	args.StackExists = req.last.SchemaVersion != 0
	fleet, err := oci.NewFleet(ctx, "oci", args)
	if err != nil {
		return providerResult{}, err
	}

	provided := providerResult{machines: fleet.Machines, balancers: map[string]LoadBalancer{}}
	for name, given := range req.cfg.OCI.LoadBalancers {
		created, listeners := fleet.Balancers[name], map[string]outputs.Listener{}
		for name, listener := range given.Listeners {
			listeners[name] = exportedListener(listener)
		}
		provided.balancers[name] = LoadBalancer{PublicIP: created.PublicIP, Listeners: listeners}
		if given.KubernetesAPI {
			provided.apiHost, provided.apiReady = created.PublicIP, []pulumi.Resource{created.Ready}
		}
	}
	return provided, nil
}

// exportedListener leaves each field zero that has its default.
func exportedListener(given config.OCIListener) outputs.Listener {
	listener := outputs.Listener{Port: given.Port, TargetPort: *given.TargetPort, ProxyProtocol: given.ProxyProtocol, HealthCheckPort: given.CheckedPort()}
	if ports := given.Ports(); ports.Len() > 1 {
		listener.EndPort = ports.Last
	}
	if given.Protocol.HasUDP() {
		listener.Protocol = string(given.Protocol)
	}
	return listener
}

var ociProtocols = map[config.OCIProtocol]oci.Protocol{config.OCITCP: oci.TCP, config.OCIUDP: oci.UDP, config.OCITCPAndUDP: oci.TCPAndUDP}

// ociIsNeeded also counts existing hosts in Oracle Cloud, as they are the balancers' backends.
func ociIsNeeded(cfg *config.Config) bool { return len(cfg.NodesInOCI()) > 0 }

func ociKeys(cfg *config.Config, nodes []config.Node) map[string]machine.Keys {
	return ociArgs(cfg, nodes).Keys()
}

// ociArgs holds what follows from the stack file alone.
func ociArgs(cfg *config.Config, nodes []config.Node) oci.Args {
	section := cfg.OCI
	args := oci.Args{
		Region:       section.Region,
		Prefix:       config.Namespace + "-" + cfg.Name,
		Peering:      ociPeering(section),
		AdminCIDRs:   section.AdminCIDRs,
		ClusterCIDRs: []netip.Prefix{cfg.K3s.PodCIDR, cfg.K3s.ServiceCIDR},
		PublicPorts:  section.PublicPorts,
		Protect:      cfg.Protect,
	}
	for _, name := range sorted.Keys(section.Ports) {
		port := section.Ports[name]
		args.Ports = append(args.Ports, oci.Port{Port: port.Port, EndPort: port.Ports().Last, Protocol: ociProtocols[port.Protocol], Sources: port.Sources})
	}
	for _, name := range sorted.Keys(section.Accounts) {
		args.Accounts = append(args.Accounts, ociAccount(name, section.Accounts[name]))
	}
	for _, node := range nodes {
		args.Instances = append(args.Instances, ociInstance(node))
	}
	backends := cfg.NodesInOCI()
	for _, node := range backends {
		if node.Provider == config.ProviderExisting {
			args.Hosts = append(args.Hosts, oci.Host{Name: node.Name, Account: section.AccountOf(node), Address: node.Address.IP, Offline: node.Offline})
		}
	}
	for _, name := range sorted.Keys(section.LoadBalancers) {
		args.LoadBalancers = append(args.LoadBalancers, ociBalancer(name, section.LoadBalancers[name], backends))
	}
	return args
}

func ociAccount(name string, given config.OCIAccount) oci.Account {
	account := oci.Account{
		Name: name, TenancyID: given.TenancyID, CompartmentID: given.CompartmentID, Profile: given.Profile,
		CIDR: given.CIDR, SubnetID: given.SubnetID,
	}
	if key := given.APIKey; key != nil {
		account.APIKey = &oci.APIKey{UserID: key.UserID, Fingerprint: key.Fingerprint, PrivateKey: secret(key.PrivateKey)}
	}
	return account
}

func ociPeering(section *config.OCI) oci.Peering {
	given := section.Peering
	peering := oci.Peering{Requestor: given.Requestor, PoliciesExist: given.PoliciesExist, Disconnected: given.Disconnected}
	if group := section.Accounts[given.Requestor].Group; group != nil {
		peering.Group = oci.Group{Name: group.Name, ID: group.ID}
	}
	return peering
}

func ociInstance(node config.Node) oci.Instance {
	instance := oci.Instance{
		Name:               node.Name,
		Account:            node.OCI.Account,
		ImageID:            node.OCI.Image,
		Address:            node.Address.IP,
		AvailabilityDomain: *node.OCI.AvailabilityDomain,
		Shape:              node.OCI.Shape,
		OCPUs:              *node.CPUs,
		MemoryGiB:          int(*node.Memory / config.GiB),
		DiskGiB:            int(*node.Disk / config.GiB),
		Generation:         node.Generation,
		Offline:            node.Offline,
	}
	for _, name := range sorted.Keys(node.DataDisks) {
		disk := node.DataDisks[name]
		instance.DataDisks = append(instance.DataDisks, oci.DataDisk{
			DataDisk: machine.DataDisk{Name: name, Device: disk.Device, Mount: disk.Mount},
			GiB:      int(disk.Size / config.GiB),
			VolumeID: disk.VolumeID,

			BackupPolicy: string(disk.BackupPolicy),
		})
	}
	return instance
}

func ociBalancer(name string, given config.OCILoadBalancer, nodes []config.Node) oci.LoadBalancer {
	balancer := oci.LoadBalancer{Name: name, Account: given.Account, PublicIPID: given.PublicIPID}
	for _, name := range sorted.Keys(given.Listeners) {
		listener := given.Listeners[name]
		wanted := oci.Listener{
			Port:            listener.Port,
			EndPort:         listener.Ports().Last,
			TargetPort:      *listener.TargetPort,
			Protocol:        ociProtocols[listener.Protocol],
			Public:          !listener.IsAPI() && listener.Sources == nil,
			Sources:         listener.SourceRanges(),
			ProxyProtocol:   listener.ProxyProtocol,
			HealthCheckPort: listener.CheckedPort(),
		}
		for _, node := range listener.Backends(nodes) {
			wanted.Instances = append(wanted.Instances, node.Name)
		}
		balancer.Listeners = append(balancer.Listeners, wanted)
	}
	return balancer
}
