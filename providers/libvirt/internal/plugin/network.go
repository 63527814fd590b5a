package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"libvirt.org/go/libvirtxml"

	"github.com/keelson/keelson/internal/pluginkit"
)

type networkInputs struct {
	Name  string            `json:"name"`
	CIDR  netip.Prefix      `json:"cidr"`
	Hosts map[string]string `json:"hosts,omitempty"`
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
			return id, state, h.with(ctx, func(s session) error { return s.createNetwork(id, in) })
		},
		Read: func(ctx context.Context, id string, state networkState) (networkState, error) {
			err := h.withNetwork(ctx, id, func(s session, network libvirt.Network) error { return s.readNetwork(network, &state.networkInputs) })
			return state, err
		},
		Update: func(ctx context.Context, id string, old networkState, in networkInputs) (networkState, error) {
			state, err := planNetwork(&old, in)
			if err != nil {
				return state, err
			}
			return state, h.withNetwork(ctx, id, func(s session, network libvirt.Network) error { return s.updateNetwork(network, in) })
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

// planNetwork gives every host an address. It needs no hypervisor, so a preview shows the addresses.
func planNetwork(old *networkState, in networkInputs) (networkState, error) {
	state := networkState{networkInputs: in, Addresses: map[string]netip.Addr{}}
	// A departing host's address counts as taken: its machine is deleted only at the end of the run.
	owners, kept := map[netip.Addr]string{}, map[string]netip.Addr{}
	if old != nil {
		kept = old.Addresses
	}
	for name, address := range kept {
		owners[address] = name
	}
	names := slices.Sorted(maps.Keys(in.Hosts))
	for _, name := range names {
		if in.Hosts[name] == "" {
			continue
		}
		address, err := netip.ParseAddr(in.Hosts[name])
		if err != nil || !in.CIDR.Contains(address) {
			return state, fmt.Errorf("the address %q of %s is not in %s", in.Hosts[name], name, in.CIDR)
		}
		if owner := cmp.Or(owners[address], name); owner != name {
			return state, fmt.Errorf("%s cannot have %s while %s has it; use another address", name, address, owner)
		}
		state.Addresses[name], owners[address] = address, name
	}

	next := in.CIDR.Addr().Next().Next()
	for _, name := range names {
		if address := cmp.Or(state.Addresses[name], kept[name]); address.IsValid() {
			state.Addresses[name] = address
			continue
		}
		for owners[next] != "" {
			next = next.Next()
		}
		if !in.CIDR.Contains(next.Next()) {
			return state, fmt.Errorf("%s has no free address for %s; remove nodes first, and add this one in a later run", in.CIDR, name)
		}
		state.Addresses[name], owners[next] = next, name
	}
	return state, nil
}

func (h *hypervisor) withNetwork(ctx context.Context, id string, operation func(session, libvirt.Network) error) error {
	parsed, err := parseUUID(id)
	if err != nil {
		return err
	}
	return h.with(ctx, func(s session) error {
		network, err := s.NetworkLookupByUUID(parsed)
		if err != nil {
			return lookedUp("the network "+id, err)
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

func (s session) createNetwork(id string, in networkInputs) error {
	_, err := s.NetworkLookupByName(in.Name)
	if err := ensureNameIsFree("network", in.Name, err); err != nil {
		return err
	}
	network, err := s.defineNetwork(&libvirtxml.Network{Name: in.Name, UUID: id}, in.CIDR)
	if err != nil {
		return err
	}
	if err := s.startNetwork(network); err != nil {
		return errors.Join(fmt.Errorf("%w; if %s is in use on the hypervisor, choose another cidr", err, in.CIDR), s.deleteNetwork(network))
	}
	return nil
}

func (s session) startNetwork(network libvirt.Network) error {
	active, err := s.NetworkIsActive(network)
	if err == nil && active == 0 {
		err = s.NetworkCreate(network)
	}
	if err == nil {
		err = s.NetworkSetAutostart(network, 1)
	}
	if err != nil {
		return fmt.Errorf("starting the network %s: %w", network.Name, err)
	}
	return nil
}

func (s session) readNetwork(network libvirt.Network, found *networkInputs) error {
	definition, err := s.describeNetwork(network, libvirt.NetworkXMLInactive)
	if err != nil {
		return err
	}
	found.CIDR = netip.Prefix{}
	if len(definition.IPs) > 0 && definition.Forward != nil && definition.Forward.Mode == "nat" {
		gateway, _ := netip.ParseAddr(definition.IPs[0].Address)
		found.CIDR = netip.PrefixFrom(gateway, int(definition.IPs[0].Prefix)).Masked()
	}
	active, activeErr := s.NetworkIsActive(network)
	autostart, autostartErr := s.NetworkGetAutostart(network)
	found.drift = drift{Stopped: active == 0, NoAutostart: autostart == 0}
	return cmp.Or(activeErr, autostartErr)
}

// updateNetwork puts right what has drifted. Allocating addresses changes nothing on the hypervisor.
func (s session) updateNetwork(network libvirt.Network, in networkInputs) error {
	var found networkInputs
	if err := s.readNetwork(network, &found); err != nil {
		return err
	}
	if found.CIDR != in.CIDR {
		definition, err := s.describeNetwork(network, libvirt.NetworkXMLInactive)
		if err != nil {
			return err
		}
		if _, err := s.defineNetwork(definition, in.CIDR); err != nil {
			return err
		}
	}
	return s.startNetwork(network)
}

func (s session) deleteNetwork(network libvirt.Network) error {
	err := s.eachDomain(func(_ libvirt.Domain, definition *libvirtxml.Domain) error {
		for _, nic := range definition.Devices.Interfaces {
			if nic.Source != nil && nic.Source.Network != nil && nic.Source.Network.Network == network.Name {
				return fmt.Errorf("the domain %s still uses it; remove that or plug it elsewhere", definition.Name)
			}
		}
		return nil
	})
	if err == nil {
		if err = s.NetworkDestroy(network); hasCode(err, libvirt.ErrOperationInvalid) {
			err = nil // It was not running.
		}
	}
	if err == nil {
		err = s.NetworkUndefine(network)
	}
	if err != nil {
		return fmt.Errorf("deleting the network %s: %w", network.Name, err)
	}
	return nil
}
