package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/keelson/keelson/internal/pluginkit"
)

type networkInputs struct {
	Name  string            `json:"name"`
	CIDR  netip.Prefix      `json:"cidr"`
	Hosts map[string]string `json:"hosts,omitempty"`
	// Missing is set by a refresh that finds the network deleted. The resource stays in the state, because it records which host has which address.
	Missing bool `json:"missing,omitempty"`
	drift
}

type networkState struct {
	networkInputs
	Addresses map[string]netip.Addr `json:"addresses"`
}

func (h *hypervisor) networks() pluginkit.Type {
	return pluginkit.Resource[networkInputs, networkState]{
		Check: checkNetwork,
		Plan:  planNetwork,
		Create: func(ctx context.Context, in networkInputs) (string, networkState, error) {
			id := uuid.NewString()
			state, err := planNetwork(nil, in)
			if err != nil {
				return "", state, err
			}
			return id, state, h.withSession(ctx, func(s session) error { return s.createNetwork(ctx, id, in) })
		},
		Read: func(ctx context.Context, id string, state networkState) (networkState, error) {
			err := h.withNetwork(ctx, id, func(s session, network libvirt.Network) error { return s.readNetwork(network, &state.networkInputs) })
			state.Missing = errors.Is(err, pluginkit.ErrGone)
			if state.Missing {
				return state, nil
			}
			return state, err
		},
		Update: func(ctx context.Context, id string, old networkState, in networkInputs) (networkState, error) {
			state, err := planNetwork(&old, in)
			if err != nil {
				return state, err
			}
			err = h.withNetwork(ctx, id, func(s session, network libvirt.Network) error { return s.updateNetwork(ctx, network, in) })
			if errors.Is(err, pluginkit.ErrGone) {
				err = h.withSession(ctx, func(s session) error { return s.createNetwork(ctx, id, in) })
			}
			return state, err
		},
		Delete: func(ctx context.Context, id string, _ networkState) error {
			return h.withNetwork(ctx, id, session.deleteNetwork)
		},
	}
}

func checkNetwork(old *networkInputs, in networkInputs, known func(string) bool) error {
	if old == nil || !known("name") || !known("cidr") {
		return nil
	}
	const remedy = "destroy the stack first"
	return errors.Join(
		refuseChange("network's name, which comes from keelson:name or the stack's,", old.Name, in.Name, remedy),
		refuseChange("network's cidr", old.CIDR.String(), in.CIDR.String(), remedy))
}

func (h *hypervisor) withNetwork(ctx context.Context, id string, operation func(session, libvirt.Network) error) error {
	parsed, err := parseUUID(id)
	if err != nil {
		return err
	}
	return h.withSession(ctx, func(s session) error {
		network, err := s.NetworkLookupByUUID(parsed)
		if err != nil {
			return lookupError("the network "+id, err)
		}
		return operation(s, network)
	})
}

func (s session) describeNetwork(network libvirt.Network, flags libvirt.NetworkXMLFlags) (*libvirtxml.Network, error) {
	var definition libvirtxml.Network
	text, err := s.NetworkGetXMLDesc(network, uint32(flags))
	if err == nil {
		err = definition.Unmarshal(text)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the network %s: %w", network.Name, err)
	}
	return &definition, nil
}

func (s session) defineNetwork(definition *libvirtxml.Network, cidr netip.Prefix) (libvirt.Network, error) {
	definition.Forward = &libvirtxml.NetworkForward{Mode: "nat"}
	definition.IPs = []libvirtxml.NetworkIP{{Address: cidr.Addr().Next().String(), Prefix: uint(cidr.Bits())}}
	text, err := definition.Marshal()
	if err != nil {
		return libvirt.Network{}, fmt.Errorf("describing the network %s: %w", definition.Name, err)
	}
	network, err := s.NetworkDefineXML(text)
	if err != nil {
		return network, fmt.Errorf("defining the network %s: %w", definition.Name, err)
	}
	return network, nil
}

func (s session) createNetwork(ctx context.Context, id string, in networkInputs) error {
	_, err := s.NetworkLookupByName(in.Name)
	if err := ensureNameIsFree("network", in.Name, err); err != nil {
		return err
	}
	network, err := s.defineNetwork(&libvirtxml.Network{Name: in.Name, UUID: id}, in.CIDR)
	if err != nil {
		return err
	}
	if err := s.startNetwork(ctx, network); err != nil {
		return errors.Join(fmt.Errorf("%w; if %s is in use on the hypervisor, choose another cidr", err, in.CIDR), s.NetworkUndefine(network))
	}
	return nil
}

func (s session) startNetwork(ctx context.Context, network libvirt.Network) error {
	err := s.NetworkSetAutostart(network, 1)
	if active, _ := s.NetworkIsActive(network); err == nil && active == 0 {
		// libvirt does not plug a running guest into the new bridge.
		if cutOff, _ := s.domainsOn(network, true); len(cutOff) > 0 {
			pluginkit.Warn(ctx, "these domains ran while their network was down, and stay cut off until they restart: %s; "+
				"stop each with `virsh shutdown`, then run `pulumi up --refresh`", strings.Join(cutOff, ", "))
		}
		err = s.NetworkCreate(network)
	}
	if err != nil {
		return fmt.Errorf("starting the network %s: %w", network.Name, err)
	}
	return nil
}

func (s session) stopNetwork(network libvirt.Network) error {
	if err := s.NetworkDestroy(network); err != nil && !hasCode(err, libvirt.ErrOperationInvalid) {
		return fmt.Errorf("stopping the network %s: %w", network.Name, err)
	}
	return nil
}

// natRange returns the zero prefix for a network that is not NAT.
func natRange(definition *libvirtxml.Network) netip.Prefix {
	if len(definition.IPs) == 0 || definition.Forward == nil || definition.Forward.Mode != "nat" {
		return netip.Prefix{}
	}
	return subnet(definition.IPs[0])
}

func subnet(ip libvirtxml.NetworkIP) netip.Prefix {
	address, _ := netip.ParseAddr(ip.Address)
	bits := int(ip.Prefix)
	if ip.Netmask != "" {
		bits, _ = net.IPMask(net.ParseIP(ip.Netmask).To4()).Size()
	}
	return netip.PrefixFrom(address, bits).Masked()
}

func (s session) readNetwork(network libvirt.Network, found *networkInputs) error {
	definition, err := s.describeNetwork(network, libvirt.NetworkXMLInactive)
	if err != nil {
		return err
	}
	found.CIDR = natRange(definition)
	active, activeErr := s.NetworkIsActive(network)
	autostart, autostartErr := s.NetworkGetAutostart(network)
	found.drift = drift{Stopped: active == 0, NoAutostart: autostart == 0}
	return cmp.Or(activeErr, autostartErr)
}

// updateNetwork repairs drift. Allocating addresses changes nothing on the hypervisor.
func (s session) updateNetwork(ctx context.Context, network libvirt.Network, in networkInputs) error {
	stored, storedErr := s.describeNetwork(network, libvirt.NetworkXMLInactive)
	live, liveErr := s.describeNetwork(network, 0)
	err := cmp.Or(storedErr, liveErr)
	if err == nil && natRange(stored) != in.CIDR {
		_, err = s.defineNetwork(stored, in.CIDR)
	}
	if err == nil && natRange(live) != in.CIDR {
		err = s.stopNetwork(network)
	}
	if err != nil {
		return err
	}
	return s.startNetwork(ctx, network)
}

func (s session) domainsOn(network libvirt.Network, onlyRunning bool) (names []string, err error) {
	err = s.eachDomain(func(domain libvirt.Domain, definition *libvirtxml.Domain) error {
		isPlugged := slices.ContainsFunc(definition.Devices.Interfaces, func(nic libvirtxml.DomainInterface) bool {
			return nic.Source != nil && nic.Source.Network != nil && nic.Source.Network.Network == network.Name
		})
		// Only a running domain has an ID.
		if isPlugged && (domain.ID > 0 || !onlyRunning) {
			names = append(names, domain.Name)
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

func (s session) deleteNetwork(network libvirt.Network) error {
	users, err := s.domainsOn(network, false)
	if len(users) > 0 {
		return fmt.Errorf("the network %s is not deleted, as these domains use it: %s; remove them or plug them elsewhere", network.Name, strings.Join(users, ", "))
	}
	if err == nil {
		err = s.stopNetwork(network)
	}
	if err == nil {
		err = s.NetworkUndefine(network)
	}
	if err != nil {
		return fmt.Errorf("deleting the network %s: %w", network.Name, err)
	}
	return nil
}
