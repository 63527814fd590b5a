package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/keelson/keelson/internal/netboxapi"
)

// NetBox can allocate addresses itself, but would hand out the gateway, or a static address that nobody has recorded.
// So the plugin picks a free address, records it, and then checks that no other record has the same address.

// maxRaces limits the retries when someone else takes an address between NetBox listing it as free and the plugin recording it.
const maxRaces = 50

var errTaken = errors.New("is taken")

// allocation is the work of one Create.
type allocation struct {
	*ipam
	addressInputs
	id     string
	prefix netboxapi.Prefix
}

func (n *ipam) allocate(ctx context.Context, id string, in addressInputs) (netip.Addr, error) {
	n.allocating.Lock()
	defer n.allocating.Unlock()
	prefix, err := n.api.FindPrefix(ctx, in.Prefix, in.VRF)
	if err != nil {
		return netip.Addr{}, err
	}
	a := allocation{ipam: n, addressInputs: in, id: id, prefix: prefix}
	ip, err := a.reuseRecord(ctx)
	if err != nil || ip.IsValid() {
		return ip, err
	}
	if !in.Keep.IsValid() {
		return a.recordNextFree(ctx)
	}
	err = a.record(ctx, in.Keep)
	if errors.Is(err, errTaken) {
		err = fmt.Errorf("%s has the address %s, which NetBox records as someone else's; write it as the node's address, "+
			"delete that record, or raise the node's generation to rebuild it with a free one", in.Node, in.Keep)
	}
	return in.Keep, err
}

// reuseRecord takes over a record that the claim already has, as after a killed update, and returns its address.
// The address is zero if no record fits.
func (a allocation) reuseRecord(ctx context.Context) (netip.Addr, error) {
	records, err := a.recordsOfClaim(ctx, a.Claim)
	if err != nil {
		return netip.Addr{}, err
	}
	for _, record := range records {
		ip := record.Address.Addr()
		switch {
		case !a.prefix.Holds(record) || a.Keep.IsValid() && ip != a.Keep:
			// The record is from an earlier prefix or address. Leave it, because the machine may use it until the update ends.
			continue
		case slices.Contains(a.Avoid, ip):
			err = a.discard(ctx, record)
		default:
			err = a.checkUnique(ctx, record)
		}
		if errors.Is(err, errTaken) {
			continue
		}
		if err != nil {
			return netip.Addr{}, err
		}
		return ip, a.api.Update(ctx, record.ID, netboxapi.Fields{Address: a.withMask(ip), Description: a.description(a.id, ip)})
	}
	return netip.Addr{}, nil
}

func (a allocation) withMask(ip netip.Addr) netip.Prefix {
	return netip.PrefixFrom(ip, a.Prefix.Bits())
}

func (a allocation) recordNextFree(ctx context.Context) (netip.Addr, error) {
	taken := slices.Clone(a.Avoid)
	for range maxRaces {
		free, err := a.api.Available(ctx, a.prefix)
		if err != nil {
			return netip.Addr{}, err
		}
		next := slices.IndexFunc(free, func(ip netip.Addr) bool { return !slices.Contains(taken, ip) })
		if next < 0 {
			return netip.Addr{}, fmt.Errorf("the prefix %s in NetBox is full, and has no address for %s; "+
				"free one there, widen netbox.prefix, or give the node an address", a.Prefix, a.Node)
		}
		if err := a.record(ctx, free[next]); !errors.Is(err, errTaken) {
			return free[next], err
		}
		taken = append(taken, free[next])
	}
	return netip.Addr{}, fmt.Errorf("others have taken %d addresses of %s just before %s could; try again", maxRaces, a.Prefix, a.Node)
}

// record makes the claim's record of an address, or returns errTaken.
func (a allocation) record(ctx context.Context, ip netip.Addr) error {
	record, err := a.api.Create(ctx, netboxapi.Fields{
		Address: a.withMask(ip), VRF: a.prefix.VRF.ID, DNSName: a.Node, Description: a.description(a.id, ip),
	})
	if err == nil {
		return a.checkUnique(ctx, record)
	}
	// NetBox's error messages are localised, so look for an existing record to tell a duplicate from other errors.
	if errors.Is(err, netboxapi.ErrInvalid) {
		if others, _ := a.api.RecordsOf(ctx, a.prefix, ip); len(others) > 0 {
			return errTaken
		}
	}
	return fmt.Errorf("recording %s for %s: %w", ip, a.Node, err)
}

// checkUnique discards the record if another record has the same address, which NetBox can be configured to allow.
// If two records are created at the same time, at least the later one sees the other.
func (a allocation) checkUnique(ctx context.Context, record netboxapi.IPAddress) error {
	all, err := a.api.RecordsOf(ctx, a.prefix, record.Address.Addr())
	if err == nil && slices.ContainsFunc(all, func(other netboxapi.IPAddress) bool { return other.ID != record.ID }) {
		return a.discard(ctx, record)
	}
	return err
}

// discard deletes the record, and returns errTaken.
func (a allocation) discard(ctx context.Context, record netboxapi.IPAddress) error {
	if err := a.api.Delete(ctx, record); err != nil {
		return err
	}
	return errTaken
}
