package plugin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/netboxapi"
)

var lan = netip.MustParsePrefix("10.0.0.0/29")

// scripted is a NetBox that ignores all filters, and where a rival strikes at the worst moment. The lab's tests have the real one.
type scripted struct {
	records          []netboxapi.IPAddress
	allowsDuplicates bool
	// rivals is how many of the next addresses someone else records just before the plugin does.
	rivals int
	lastID int
}

func (s *scripted) add(address netip.Prefix, description string) netboxapi.IPAddress {
	s.lastID++
	s.records = append(s.records, netboxapi.IPAddress{ID: s.lastID, Address: address, Description: description})
	return s.records[len(s.records)-1]
}

func (s *scripted) has(ip netip.Addr) bool {
	return slices.ContainsFunc(s.records, func(record netboxapi.IPAddress) bool { return record.Address.Addr() == ip })
}

func (s *scripted) answer(r *http.Request) (status int, body any) {
	var fields netboxapi.Fields
	_ = json.NewDecoder(r.Body).Decode(&fields) // Most requests have none.
	at := slices.IndexFunc(s.records, func(record netboxapi.IPAddress) bool { return fmt.Sprint(record.ID) == path.Base(r.URL.Path) })
	switch r.Method + " " + path.Base(r.URL.Path) {
	case "GET prefixes":
		return 200, map[string]any{"count": 1, "results": []netboxapi.Prefix{{ID: 1, Prefix: lan}}}
	case "GET ip-addresses":
		return 200, map[string]any{"count": len(s.records), "results": s.records}
	case "GET available-ips":
		var free []netboxapi.Fields
		for ip := lan.Addr().Next(); lan.Contains(ip.Next()); ip = ip.Next() {
			if !s.has(ip) {
				free = append(free, netboxapi.Fields{Address: netip.PrefixFrom(ip, lan.Bits())})
			}
		}
		return 200, free
	case "POST ip-addresses":
		if s.rivals--; s.rivals >= 0 {
			s.add(fields.Address, "rival")
		}
		if s.has(fields.Address.Addr()) && !s.allowsDuplicates {
			return 400, map[string]any{"address": []string{"doppelt"}}
		}
		return 201, s.add(fields.Address, fields.Description)
	}
	if r.Method == http.MethodDelete {
		s.records = slices.Delete(s.records, at, at+1)
	} else {
		s.records[at].Description = fields.Description
	}
	return 200, nil
}

func (s *scripted) serve(t *testing.T) *ipam {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, body := s.answer(r)
		w.WriteHeader(status)
		assert.NoError(t, json.NewEncoder(w).Encode(body))
	}))
	t.Cleanup(server.Close)
	api, err := netboxapi.New(netboxapi.Login{URL: server.URL})
	require.NoError(t, err)
	return &ipam{api: api}
}

func (s *scripted) descriptions() (all []string) {
	for _, record := range s.records {
		all = append(all, record.Description)
	}
	return all
}

var node = addressInputs{source: source{Prefix: lan}, Claim: "claim", Node: "a", Stack: "p/s", Avoid: []netip.Addr{netip.MustParseAddr("10.0.0.1")}}

func TestALostRaceMovesOnAndLeavesNoRecord(t *testing.T) {
	for _, allowsDuplicates := range []bool{false, true} {
		netbox := &scripted{rivals: 2, allowsDuplicates: allowsDuplicates}
		ip, err := netbox.serve(t).allocate(t.Context(), "id", node)
		require.NoError(t, err)
		assert.Equal(t, "10.0.0.4", ip.String())
		assert.Equal(t, []string{"rival", "rival", "a of the stack p/s [keelson claim id 10.0.0.4]"}, netbox.descriptions())
	}
}

func TestAReplacementTakesTheRecordOverFromTheResourceThatIsThenDeleted(t *testing.T) {
	netbox := &scripted{}
	n := netbox.serve(t)
	for _, id := range []string{"first", "second"} {
		ip, err := n.allocate(t.Context(), id, node)
		require.NoError(t, err)
		assert.Equal(t, "10.0.0.2", ip.String())
	}
	for id, count := range map[string]int{"first": 0, "second": 1} {
		records, err := n.recordsOf(t.Context(), id)
		require.NoError(t, err)
		assert.Len(t, records, count, id)
	}
}

func TestAKilledRunsRecordIsGivenUpOnceTheAddressHasAnotherUse(t *testing.T) {
	netbox := &scripted{}
	netbox.add(netip.MustParsePrefix("10.0.0.1/29"), "[keelson claim killed 10.0.0.1]")
	_, err := netbox.serve(t).allocate(t.Context(), "id", node)
	require.NoError(t, err)
	assert.Equal(t, []string{"a of the stack p/s [keelson claim id 10.0.0.2]"}, netbox.descriptions())
}

func TestOnlyTheClaimsOwnRecordsAreOwned(t *testing.T) {
	netbox := &scripted{}
	own := netbox.add(netip.MustParsePrefix("10.0.0.2/29"), "renamed by hand [keelson claim id 10.0.0.2] and more")
	netbox.add(netip.MustParsePrefix("10.0.0.3/29"), own.Description)
	netbox.add(netip.MustParsePrefix("10.0.0.4/29"), "a of the stack p/s [keelson other id 10.0.0.4]")
	records, err := netbox.serve(t).recordsOfClaim(t.Context(), "claim")
	require.NoError(t, err)
	assert.Equal(t, []netboxapi.IPAddress{own}, records)
}

func TestTheLongestDescriptionFits(t *testing.T) {
	long := addressInputs{Claim: newID(), Node: strings.Repeat("n", 63), Stack: strings.Repeat("s", 201)}
	assert.LessOrEqual(t, len(long.description(newID(), netip.MustParseAddr("192.168.100.100"))), 200)
}
