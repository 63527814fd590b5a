package plugin

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/keelson/keelson/internal/sorted"
)

// planNetwork gives every host an address. It needs no hypervisor, so a preview shows the addresses.
func planNetwork(old *networkState, in networkInputs) (networkState, error) {
	state := networkState{networkInputs: in, Addresses: map[string]netip.Addr{}}
	// A removed host's address still counts as taken, because its machine is deleted only at the end of the update.
	owners, kept := map[netip.Addr]string{}, map[string]netip.Addr{}
	if old != nil {
		kept = old.Addresses
	}
	for name, address := range kept {
		owners[address] = name
	}
	names, first := sorted.Keys(in.Hosts), in.CIDR.Addr().Next().Next()
	for _, name := range names {
		if in.Hosts[name] == "" {
			continue
		}
		address, err := netip.ParseAddr(in.Hosts[name])
		if err != nil || address.Less(first) || !in.CIDR.Contains(address.Next()) {
			return state, fmt.Errorf("the address %q of %s is not one that a guest can have in %s", in.Hosts[name], name, in.CIDR)
		}
		if owner := cmp.Or(owners[address], name); owner != name {
			return state, fmt.Errorf("%s cannot have %s while %s has it; use another address", name, address, owner)
		}
		state.Addresses[name], owners[address] = address, name
	}

	next := first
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
