package config

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// drawnPool is an entry of the nodes section. Names and addresses come from so few that they often collide.
type drawnPool struct {
	name, keys string
	// count is 0 for a single node, and absent the number of a member to leave out.
	count, absent int
}

func drawPools(random *rand.Rand) (pools []drawnPool) {
	names := []string{"a", "a-1", "a-2", "a-1-1", "a-10", "b", "b-3", "1"}
	for _, i := range random.Perm(len(names))[:1+random.IntN(4)] {
		pool := drawnPool{name: names[i], keys: "role: agent", count: random.IntN(2) * random.IntN(12)}
		if random.IntN(2) == 0 {
			pool.keys += fmt.Sprintf(", address: 172.16.%d.%d", random.IntN(2), 240+random.IntN(16))
		}
		if random.IntN(3) == 0 {
			pool.keys += fmt.Sprintf(`, mac: "02:00:00:00:00:%02x"`, 240+random.IntN(16))
		}
		pools = append(pools, pool)
	}
	return pools
}

// loadPools returns nil for pools that are refused.
func loadPools(t *testing.T, pools []drawnPool) *Config {
	t.Helper()
	var text strings.Builder
	text.WriteString(fleetOf(0, false))
	for _, pool := range pools {
		fmt.Fprintf(&text, "    %q: {%s", pool.name, pool.keys)
		if pool.count > 0 {
			fmt.Fprintf(&text, ", count: %d", pool.count)
		}
		if pool.absent > 0 {
			fmt.Fprintf(&text, ", members: {%s-%d: {absent: true}}", pool.name, pool.absent)
		}
		text.WriteString("}\n")
	}
	cfg, _ := Load(engineSource(t, text.String(), false))
	return cfg
}

func requireDistinctNodes(t *testing.T, cfg *Config) {
	t.Helper()
	seen := map[any]bool{}
	for _, node := range cfg.Nodes {
		for _, identity := range []any{node.Name, node.MAC, node.Address.IP} {
			require.False(t, seen[identity], "two nodes have %v", identity)
			seen[identity] = identity != MAC("") && identity != Address{}.IP
		}
	}
}

func TestValidStacksHaveDistinctNodesThatNoEditMoves(t *testing.T) {
	const rounds = 400
	valid := 0
	for seed := range uint64(rounds) {
		random := rand.New(rand.NewPCG(seed, 0))
		pools := drawPools(random)
		larger := loadPools(t, pools)
		if larger == nil {
			continue
		}
		valid++
		requireDistinctNodes(t, larger)

		// Read from the smaller to the larger, the same pair is the adding of a node.
		i := random.IntN(len(pools))
		gone := pools[i].name
		switch pool := &pools[i]; {
		case pool.count == 0:
			pools = slices.Delete(pools, i, i+1)
		case pool.count > 1 && random.IntN(2) == 0:
			gone = fmt.Sprint(gone, "-", pool.count)
			pool.count--
		default:
			pool.absent = 1 + random.IntN(pool.count)
			gone = fmt.Sprint(gone, "-", pool.absent)
		}
		smaller := loadPools(t, pools)
		require.NotNil(t, smaller, "seed %d", seed)
		require.Equal(t, slices.DeleteFunc(larger.Nodes, func(n Node) bool { return n.Name == gone }), smaller.Nodes, "seed %d", seed)
	}
	require.InDelta(t, rounds/2, valid, rounds*0.45, "the draw must give both valid and colliding stacks")
}
