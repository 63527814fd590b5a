package plugin

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/netboxapi"
	"github.com/keelson/keelson/internal/pluginkit"
)

// source is where addresses come from.
type source struct {
	Prefix netip.Prefix `json:"prefix"`
	VRF    string       `json:"vrf,omitempty"`
}

func (n *ipam) claims() pluginkit.Type {
	return pluginkit.Resource[source, source]{
		CreateOnly: []string{"prefix", "vrf"},
		// With a known ID, a preview can tell the address of a node that keeps its own.
		PreviewID: func(context.Context) string { return "new" },
		Create: func(ctx context.Context, in source) (string, source, error) {
			// Deleting a claim needs NetBox, so none is stored with a login that does not work.
			id := newID()
			if _, err := n.api.FindPrefix(ctx, in.Prefix, in.VRF); err != nil {
				return "", in, err
			}
			_, err := n.owned(ctx, id)
			return id, in, err
		},
		Update: func(_ context.Context, _ string, _, in source) (source, error) { return in, nil },
		Delete: func(ctx context.Context, id string, _ source) error {
			records, err := n.owned(ctx, id)
			if err != nil {
				return err
			}
			return n.release(ctx, records)
		},
	}
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }

// mark ends the description of each of the plugin's records. It is stored in NetBox, so its spelling never changes.
type mark struct {
	claim string
	// id is that of the Address. A replacement that takes a record over gives it its own, so deleting the former one spares it.
	id string
	// ip tells the record from a copy that someone has made of it for another address.
	ip netip.Addr
}

var markPattern = regexp.MustCompile(`\[keelson (\w+) (\w+) ([\d.]+)\]`)

func (m mark) String() string { return fmt.Sprintf("[keelson %s %s %s]", m.claim, m.id, m.ip) }

// markOf returns the zero mark for a record that is not the plugin's.
func markOf(record netboxapi.IPAddress) mark {
	match := markPattern.FindStringSubmatch(record.Description)
	if ip := record.Address.Addr(); match != nil && match[3] == ip.String() {
		return mark{claim: match[1], id: match[2], ip: ip}
	}
	return mark{}
}

// owned returns a claim's records.
func (n *ipam) owned(ctx context.Context, claim string) ([]netboxapi.IPAddress, error) {
	records, err := n.api.Described(ctx, "[keelson "+claim+" ")
	return slices.DeleteFunc(records, func(record netboxapi.IPAddress) bool { return markOf(record).claim != claim }), err
}

func (n *ipam) release(ctx context.Context, records []netboxapi.IPAddress) error {
	for _, record := range records {
		if err := n.api.Delete(ctx, record); err != nil {
			return fmt.Errorf("releasing %s: %w", record.Address.Addr(), err)
		}
	}
	return nil
}
