package stacks

import (
	"net/netip"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/netbox"
	"github.com/keelson/keelson/stacks/config"
)

const netboxName = "netbox"

// planAddresses lists the machines whose address NetBox records. It also writes the addresses that they keep into the config.
func (t transition) planAddresses(ctx *pulumi.Context) (hosts []netbox.Host, err error) {
	if t.cfg.NetBox == nil {
		return nil, nil
	}
	var held map[string]netip.Addr
	if t.last.SchemaVersion != 0 {
		held, err = netbox.Held(ctx, netboxName)
		if err != nil {
			return nil, err
		}
	}
	for _, node := range t.cfg.Machines() {
		host := netbox.Host{Name: node.Name, Keep: t.keptAddress(node, held[node.Name])}
		// Writing a node's allocated address into the file must not free it for others.
		isPinned := node.Address.IP.IsValid() && node.Address.IP == held[node.Name] && node.Address.IP == host.Keep
		if node.Address.NetBox || isPinned {
			hosts = append(hosts, host)
			t.cfg.SetAddress(node.Name, host.Keep)
		}
	}
	return hosts, nil
}

// keptAddress returns the address that a node keeps: the one in its NetBox record, or else its machine's present one.
// It is zero if neither is in the prefix.
func (t transition) keptAddress(node config.Node, held netip.Addr) netip.Addr {
	prefix, was := t.cfg.NetBox.Prefix, t.last.Nodes[node.Name]
	if prefix.Contains(held) {
		return held
	}
	present, _ := netip.ParseAddr(was.PrivateIP) // A new node has none.
	if was.Provider == string(node.Provider) && was.Generation == node.Generation && prefix.Contains(present) {
		return present
	}
	return netip.Addr{}
}

// newAddresses waits for NetBox, and fills the addresses into the config. From then on they count as fixed ones.
func (t transition) newAddresses(ctx *pulumi.Context, hosts []netbox.Host) (map[string]netbox.Lease, error) {
	if len(hosts) == 0 {
		return nil, nil
	}
	section := t.cfg.NetBox
	addresses, err := netbox.NewAddresses(ctx, netboxName, netbox.Args{
		URL: section.URL, Token: secret(section.Token), CACertificate: string(section.CACertificate), Insecure: section.Insecure,
		Prefix: section.Prefix, VRF: section.VRF, Avoid: t.addressesInUse(), Hosts: hosts, Retain: section.Retain,
	})
	if err != nil {
		return nil, err
	}
	for name, lease := range addresses.Leases {
		t.cfg.SetAddress(name, lease.IP)
	}
	return addresses.Leases, t.cfg.CheckAllocated()
}

// addressesInUse returns the file's addresses and those of the last update: a machine that leaves is deleted only after the new ones have started.
func (t transition) addressesInUse() []netip.Addr {
	used := t.cfg.NamedAddresses()
	for _, node := range t.last.Nodes {
		address, _ := netip.ParseAddr(node.PrivateIP) // The zero address lies in no prefix.
		used = append(used, address)
	}
	vip, _ := netip.ParseAddr(t.last.VIP)
	used = append(used, vip)
	slices.SortFunc(used, netip.Addr.Compare)
	return slices.Compact(used)
}
