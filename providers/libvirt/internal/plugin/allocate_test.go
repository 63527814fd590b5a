package plugin

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type hosts = map[string]string

func plan(old *networkState, cidr string, wanted hosts) (networkState, error) {
	return planNetwork(old, networkInputs{Name: "net", CIDR: netip.MustParsePrefix(cidr), Hosts: wanted})
}

func TestPlanAllocatesAroundFixedAndDepartingHosts(t *testing.T) {
	first, err := plan(nil, "10.0.0.0/24", hosts{"a": "", "b": "", "c": "10.0.0.3"})
	require.NoError(t, err)
	assert.Equal(t, "map[a:10.0.0.2 b:10.0.0.4 c:10.0.0.3]", fmt.Sprint(first.Addresses))

	second, err := plan(&first, "10.0.0.0/24", hosts{"0": "", "b": "", "c": ""})
	require.NoError(t, err)
	assert.Equal(t, "map[0:10.0.0.5 b:10.0.0.4 c:10.0.0.3]", fmt.Sprint(second.Addresses), "a's machine runs until the end of this run")

	third, err := plan(&second, "10.0.0.0/24", hosts{"0": "", "b": "", "c": "", "d": ""})
	require.NoError(t, err)
	assert.Equal(t, "10.0.0.2", third.Addresses["d"].String())
}

func TestPlanRefuses(t *testing.T) {
	old, err := plan(nil, "10.0.0.0/29", hosts{"a": "", "b": "", "c": "", "d": "", "e": ""})
	require.NoError(t, err)
	for message, wanted := range map[string]hosts{
		"10.0.0.0/29 has no free address for f; remove nodes first, and add this one in a later run": {"a": "", "f": ""},
		"f cannot have 10.0.0.2 while a has it; use another address":                                 {"f": "10.0.0.2"},
		`the address "10.0.0.1" of f is not one that a guest can have in 10.0.0.0/29`:                {"f": "10.0.0.1"},
		`the address "10.0.0.7" of f is not one that a guest can have in 10.0.0.0/29`:                {"f": "10.0.0.7"},
		`the address "10.0.1.2" of f is not one that a guest can have in 10.0.0.0/29`:                {"f": "10.0.1.2"},
	} {
		_, err := plan(&old, "10.0.0.0/29", wanted)
		assert.EqualError(t, err, message)
	}
}

func TestNoEditMovesOrSharesAnAddress(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var old networkState
	wanted := hosts{}
	for range 500 {
		wanted = maps.Clone(wanted)
		for range 3 {
			wanted[fmt.Sprint("node-", random.IntN(25))] = ""
			delete(wanted, fmt.Sprint("node-", random.IntN(25)))
		}
		state, err := plan(&old, "10.0.0.0/27", wanted)
		require.NoError(t, err)
		require.Len(t, state.Addresses, len(wanted))
		owners := map[netip.Addr]string{}
		for _, addresses := range []map[string]netip.Addr{old.Addresses, state.Addresses} {
			for name, address := range addresses {
				require.Contains(t, []string{"", name}, owners[address], "%s is shared", address)
				require.Contains(t, []netip.Addr{{}, address}, old.Addresses[name], "%s has moved", name)
				owners[address] = name
			}
		}
		old = state
	}
}
