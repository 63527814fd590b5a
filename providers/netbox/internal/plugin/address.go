package plugin

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/keelson/keelson/internal/netboxapi"
	"github.com/keelson/keelson/internal/pluginkit"
)

type addressInputs struct {
	source
	Claim string       `json:"claim"`
	Node  string       `json:"node"`
	Stack string       `json:"stack"`
	Keep  netip.Addr   `json:"keep,omitzero"`
	Avoid []netip.Addr `json:"avoid,omitempty"`
}

type addressState struct {
	addressInputs
	IP netip.Addr `json:"ip,omitzero"`
}

func (n *ipam) addresses() pluginkit.Type {
	return pluginkit.Resource[addressInputs, addressState]{
		Replaces:   []string{"prefix", "vrf"},
		CreateOnly: []string{"keep", "avoid"},
		Stable:     []string{"ip"},
		Plan: func(old *addressState, in addressInputs) (addressState, error) {
			if old != nil {
				return addressState{in, old.IP}, nil
			}
			return addressState{in, in.Keep}, nil
		},
		Create: func(ctx context.Context, in addressInputs) (string, addressState, error) {
			id := newID()
			ip, err := n.allocate(ctx, id, in)
			return id, addressState{in, ip}, err
		},
		Read: func(ctx context.Context, id string, state addressState) (addressState, error) {
			records, err := n.recordsOf(ctx, id)
			if err == nil && len(records) == 0 {
				return state, pluginkit.ErrGone
			}
			return state, err
		},
		Update: func(ctx context.Context, id string, state addressState, in addressInputs) (addressState, error) {
			return addressState{in, state.IP}, n.updateDescription(ctx, id, state.IP, in)
		},
		Delete: func(ctx context.Context, id string, _ addressState) error {
			records, err := n.recordsOf(ctx, id)
			if err != nil {
				return err
			}
			return n.release(ctx, records)
		},
	}
}

// recordsOf returns the record of an Address, unless someone has deleted it or taken it over.
func (n *ipam) recordsOf(ctx context.Context, id string) ([]netboxapi.IPAddress, error) {
	records, err := n.api.Described(ctx, id)
	return slices.DeleteFunc(records, func(record netboxapi.IPAddress) bool { return markOf(record).id != id }), err
}

func (n *ipam) updateDescription(ctx context.Context, id string, ip netip.Addr, in addressInputs) error {
	records, err := n.recordsOf(ctx, id)
	if err != nil {
		return err
	}
	if len(records) == 0 {
		return fmt.Errorf("NetBox no longer has %s as the address of %s; run `pulumi refresh`, and then `pulumi up` to claim it again", ip, in.Node)
	}
	return n.api.Update(ctx, records[0].ID, netboxapi.Fields{Description: in.description(id, ip)})
}

// description fits the 200 characters that NetBox allows.
func (in addressInputs) description(id string, ip netip.Addr) string {
	owner := fmt.Sprintf("%s of the stack %s", in.Node, in.Stack)
	return fmt.Sprintf("%.140s %s", owner, mark{claim: in.Claim, id: id, ip: ip})
}
