package netboxapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// NetBox ignores a filter that it does not know, so each list is filtered here again.

// VRF is a routing table. The zero value is the global one.
type VRF struct {
	ID   int
	Name string
}

func (v VRF) String() string {
	if v.ID == 0 {
		return "the global table"
	}
	return fmt.Sprintf("the VRF %q", v.Name)
}

// Prefix is a range that addresses are allocated from.
type Prefix struct {
	ID     int
	Prefix netip.Prefix
	VRF    VRF
}

// IPAddress is the record of one address.
type IPAddress struct {
	ID          int
	Address     netip.Prefix
	VRF         VRF
	Description string
}

// Holds reports whether a record is one of the prefix's.
func (p Prefix) Holds(record IPAddress) bool {
	return record.VRF.ID == p.VRF.ID && p.Prefix.Contains(record.Address.Addr())
}

// FindPrefix returns the one prefix of that range. Without a VRF name, it returns the only match, or else the one in the global table.
func (c *Client) FindPrefix(ctx context.Context, cidr netip.Prefix, vrf string) (Prefix, error) {
	found, err := list[Prefix](ctx, c, "ipam/prefixes/", url.Values{"prefix": {cidr.String()}})
	if err != nil {
		return Prefix{}, err
	}
	found = slices.DeleteFunc(found, func(p Prefix) bool { return p.Prefix != cidr })
	if len(found) == 0 {
		return Prefix{}, fmt.Errorf("NetBox at %s has no prefix %s that netbox.token may view; add it there, or correct netbox.prefix", c.login.URL, cidr)
	}
	if vrf == "" && len(found) == 1 {
		return found[0], nil
	}
	var tables []string
	for _, prefix := range found {
		tables = append(tables, prefix.VRF.String())
	}
	found = slices.DeleteFunc(found, func(p Prefix) bool { return p.VRF.Name != vrf })
	if len(found) != 1 {
		return Prefix{}, fmt.Errorf("NetBox has the prefix %s in %s; set netbox.vrf to the name of a VRF that has it once", cidr, strings.Join(tables, " and "))
	}
	return found[0], nil
}

// Available returns a prefix's lowest free addresses, as many as NetBox puts on a page. It reserves none.
func (c *Client) Available(ctx context.Context, prefix Prefix) ([]netip.Addr, error) {
	var offers []struct{ Address netip.Prefix }
	err := c.call(ctx, http.MethodGet, fmt.Sprintf("ipam/prefixes/%d/available-ips/", prefix.ID), url.Values{"limit": {"0"}}, nil, &offers)
	var free []netip.Addr
	for _, offer := range offers {
		free = append(free, offer.Address.Addr())
	}
	return free, err
}

const addressesPath = "ipam/ip-addresses/"

// Described returns the records whose description holds a text.
func (c *Client) Described(ctx context.Context, text string) ([]IPAddress, error) {
	found, err := list[IPAddress](ctx, c, addressesPath, url.Values{"description__ic": {text}})
	return slices.DeleteFunc(found, func(record IPAddress) bool { return !strings.Contains(record.Description, text) }), err
}

// RecordsOf returns the records of an address, whatever their masks. There can be several where NetBox does not enforce unique addresses.
func (c *Client) RecordsOf(ctx context.Context, prefix Prefix, address netip.Addr) ([]IPAddress, error) {
	found, err := list[IPAddress](ctx, c, addressesPath, url.Values{"address": {address.String()}})
	return slices.DeleteFunc(found, func(record IPAddress) bool { return !prefix.Holds(record) || record.Address.Addr() != address }), err
}

// Fields are what Keelson writes of a record. Those that are zero stay as they are.
type Fields struct {
	Address     netip.Prefix `json:"address,omitzero"`
	VRF         int          `json:"vrf,omitzero"`
	DNSName     string       `json:"dns_name,omitzero"`
	Description string       `json:"description,omitzero"`
}

// Create adds an active record.
func (c *Client) Create(ctx context.Context, fields Fields) (record IPAddress, err error) {
	err = c.call(ctx, http.MethodPost, addressesPath, nil, fields, &record)
	return record, err
}

// Update changes a record.
func (c *Client) Update(ctx context.Context, id int, fields Fields) error {
	return c.call(ctx, http.MethodPatch, fmt.Sprintf("%s%d/", addressesPath, id), nil, fields, nil)
}

// Delete succeeds if the record is already gone.
func (c *Client) Delete(ctx context.Context, record IPAddress) error {
	err := c.call(ctx, http.MethodDelete, fmt.Sprintf("%s%d/", addressesPath, record.ID), nil, nil, nil)
	if !errors.Is(err, errNotFound) {
		return err
	}
	// NetBox also answers 404 for a record that the token may not delete.
	left, err := c.Described(ctx, record.Description)
	if err == nil && slices.Contains(left, record) {
		return fmt.Errorf("NetBox does not let netbox.token delete %s; widen the constraints of its user's permission", record.Address)
	}
	return err
}
