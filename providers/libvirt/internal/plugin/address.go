package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/keelson/keelson/internal/pluginkit"
)

// discoveryTimeout covers a boot and, on a bridge, the install of the guest agent.
func discoveryTimeout(engine string) time.Duration {
	if engine == emulation {
		return 30 * time.Minute
	}
	return 5 * time.Minute
}

// discoverAddress returns the IPv4 address of the domain's own NIC, or an empty string while it is not known.
func (s session) discoverAddress(domain libvirt.Domain, state domainState) string {
	source := libvirt.DomainInterfaceAddressesSrcLease
	if state.Bridge != "" {
		source = libvirt.DomainInterfaceAddressesSrcAgent
	}
	// The call fails until the guest or its agent is up.
	interfaces, _ := s.DomainInterfaceAddresses(domain, uint32(source), 0)
	return pickAddress(interfaces, state.MAC, state.IP)
}

// pickAddress selects the interface by its MAC, to skip flannel's addresses. It prefers the known address, because the interface may also have a virtual IP.
func pickAddress(interfaces []libvirt.DomainInterface, mac, known string) string {
	var found []string
	for _, nic := range interfaces {
		if len(nic.Hwaddr) == 0 || !strings.EqualFold(nic.Hwaddr[0], mac) {
			continue
		}
		for _, address := range nic.Addrs {
			if ip, err := netip.ParseAddr(address.Addr); err == nil && ip.Is4() && ip.IsGlobalUnicast() {
				found = append(found, address.Addr)
			}
		}
	}
	switch {
	case slices.Contains(found, known):
		return known
	case len(found) > 0:
		return found[0]
	}
	return ""
}

func (s session) awaitAddress(ctx context.Context, domain libvirt.Domain, state *domainState) error {
	state.IP = state.Address
	if state.IP != "" {
		return nil
	}
	pluginkit.Progress(ctx, "waiting for the guest's address")
	limit := discoveryTimeout(state.Engine)
	err := poll(ctx, limit, func() (bool, error) {
		state.IP = s.discoverAddress(domain, *state)
		return state.IP != "", nil
	})
	switch {
	case errors.Is(err, errTimeout) && state.Bridge != "":
		return fmt.Errorf("%s reported no address within %s; on the bridge %s it needs a DHCP server, and access to its package mirror "+
			"to install qemu-guest-agent; or give the node a fixed address", state.Name, limit, state.Bridge)
	case errors.Is(err, errTimeout):
		return fmt.Errorf("%s took no lease from the network %s within %s; check that the image is a cloud image for %s",
			state.Name, state.Network, limit, state.GuestArch)
	case err != nil || !state.Reserve:
		return err
	}
	return s.changeReservation(libvirt.NetworkUpdateCommandAddLast, *state, state.IP)
}

// reserveGivenAddress runs before the guest boots. It checks that the network has a running DHCP server, and reserves the guest's address if it has one.
func (s session) reserveGivenAddress(state *domainState) error {
	if !state.Reserve {
		return nil
	}
	network, err := s.NetworkLookupByName(state.Network)
	if err != nil {
		return fmt.Errorf("%w; name one of `virsh net-list` in libvirt.network.name, or give only a cidr to have one made", err)
	}
	if active, _ := s.NetworkIsActive(network); active == 0 {
		return fmt.Errorf("the network %s is not running; start it with `virsh net-start %[1]s` and `virsh net-autostart %[1]s`", state.Network)
	}
	definition, err := s.describeNetwork(network, 0)
	if err != nil {
		return err
	}
	if err := checkCanLease(definition, state.Address); err != nil {
		return err
	}
	// A domain that was deleted by hand has left its reservation behind.
	if err := s.releaseAddress(*state); err != nil {
		return err
	}
	if state.Address == "" {
		return nil
	}
	leases, _, err := s.NetworkGetDhcpLeases(network, nil, 1, 0)
	if err != nil {
		return fmt.Errorf("reading the leases of the network %s: %w", state.Network, err)
	}
	for _, lease := range leases {
		if lease.Ipaddr == state.Address && !slices.Contains(lease.Mac, state.MAC) {
			return fmt.Errorf("the network %s has leased %s to %s; use another address", state.Network, state.Address, strings.Join(lease.Mac, ""))
		}
	}
	return s.changeReservation(libvirt.NetworkUpdateCommandAddLast, *state, state.Address)
}

// checkCanLease checks that a network's DHCP server can hand out the address, or any address if that is empty.
// libvirt itself would accept a reservation outside the network's range.
func checkCanLease(definition *libvirtxml.Network, address string) error {
	served := slices.IndexFunc(definition.IPs, func(ip libvirtxml.NetworkIP) bool { return ip.DHCP != nil && ip.Family != "ipv6" })
	if served < 0 {
		return fmt.Errorf("the network %s has no DHCP server; if it is a host bridge, name that in libvirt.network.bridge", definition.Name)
	}
	wanted, err := netip.ParseAddr(address)
	if ip := definition.IPs[served]; err == nil && (!subnet(ip).Contains(wanted) || address == ip.Address) {
		return fmt.Errorf("the network %s cannot hand out %s; use an address in %s other than %s", definition.Name, address, subnet(ip), ip.Address)
	}
	return nil
}

func (s session) releaseAddress(state domainState) error {
	if !state.Reserve {
		return nil
	}
	// libvirt calls it an invalid operation when there is no such reservation.
	err := s.changeReservation(libvirt.NetworkUpdateCommandDelete, state, "")
	if isMissing(err) || hasCode(err, libvirt.ErrOperationInvalid) {
		return nil
	}
	return err
}

func (s session) changeReservation(command libvirt.NetworkUpdateCommand, state domainState, ip string) error {
	// The name marks the reservation as this domain's. A deletion matches on the name, and so never removes someone else's reservation.
	entry, err := (&libvirtxml.NetworkDHCPHost{MAC: state.MAC, IP: ip, Name: "keelson-" + strings.ReplaceAll(state.MAC, ":", "")}).Marshal()
	if err != nil {
		return fmt.Errorf("describing the reservation of %s: %w", state.Name, err)
	}
	network, err := s.NetworkLookupByName(state.Network)
	if err == nil {
		flags := libvirt.NetworkUpdateAffectConfig
		if active, _ := s.NetworkIsActive(network); active != 0 {
			flags |= libvirt.NetworkUpdateAffectLive
		}
		err = s.NetworkUpdateCompat(network, command, libvirt.NetworkSectionIPDhcpHost, -1, entry, flags)
	}
	if err != nil {
		return fmt.Errorf("changing the reservation of %s in the network %s: %w", state.Name, state.Network, err)
	}
	return nil
}
