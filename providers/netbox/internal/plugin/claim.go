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
		// A known ID lets a preview show the address of a node that keeps the one that it has.
		PreviewID: func(context.Context) string { return "new" },
		Create: func(ctx context.Context, in source) (string, source, error) {
			// Try the login first. Deleting a claim needs NetBox, so a claim that was stored with a bad login could never be deleted.
			id := newID()
			if _, err := n.api.FindPrefix(ctx, in.Prefix, in.VRF); err != nil {
				return "", in, err
			}
			_, err := n.recordsOfClaim(ctx, id)
			return id, in, err
		},
		Update: func(_ context.Context, _ string, _, in source) (source, error) { return in, nil },
		Delete: func(ctx context.Context, id string, _ source) error {
			records, err := n.recordsOfClaim(ctx, id)
			if err != nil {
				return err
			}
			return n.release(ctx, records)
		},
	}
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }

// mark is the ownership marker at the end of a record's description. It is stored in NetBox, so its format must never change.
type mark struct {
	claim string
	// id is the ID of the Address resource. A replacement that reuses the record writes its own ID, so deleting the old resource leaves the record.
	id string
	// ip distinguishes the record from a copy that someone has made of it for another address.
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

// recordsOfClaim returns a claim's records.
func (n *ipam) recordsOfClaim(ctx context.Context, claim string) ([]netboxapi.IPAddress, error) {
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
