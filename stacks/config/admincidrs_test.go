package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANodesAdminRangesAddToTheStacks(t *testing.T) {
	cfg := configOf(t, stackWithHost(`{adminCidrs: [10.0.0.0/24]}`, `host: {adminCidrs: [10.0.0.0/24, 203.0.113.7/32]}`))
	assert.Equal(t, "[10.0.0.0/24 203.0.113.7/32]", fmt.Sprint(cfg.HostOf(cfg.Nodes[0]).AdminCIDRs))
}

func TestBadAdminRangesAreNamed(t *testing.T) {
	for ranges, want := range map[string]string{
		``:            `host.adminCidrs: [] names no range`,
		`10.0.0.7`:    `host.adminCidrs[0]: "10.0.0.7" is not an IPv4 range`,
		`10.0.0.7/24`: `write the range itself: 10.0.0.0/24`,
		`"fd00::/8"`:  `is not an IPv4 range`,
		`0.0.0.0/32`:  `0.0.0.0/32 admits nobody`,

		strings.Repeat("10.0.0.0/24, ", 101): `101 ranges are too many`,
	} {
		_, faults := faultsOf(t, stackWithHost("{adminCidrs: ["+ranges+"]}", ""))
		assert.Contains(t, strings.Join(faults, "\n"), want)
	}
}
