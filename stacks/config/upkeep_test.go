package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOneTimeActionsTakeAnyText(t *testing.T) {
	cfg := configOf(t, stackWithHost(`{patch: 2026-12, reboot: 1, reapply: 0}`, `host: {patch: "2026-12-24", reapply: after the audit}`))
	all, own := cfg.Host, cfg.Nodes[0].Host
	assert.Equal(t, []string{"2026-12", "1", ""}, []string{all.Patch, all.Reboot, all.Reapply})
	assert.Equal(t, []string{"2026-12-24", "", "after the audit"}, []string{own.Patch, own.Reboot, own.Reapply})
}

func TestAOneTimeActionIsNoSwitch(t *testing.T) {
	const rest = ` reads as a switch or a schedule, but this key acts once for each change of its value; ` +
		`write a number or a date, such as 1 or "2026-12", or remove the key`
	for stack, want := range map[string]string{
		stackWithHost(`{reboot: false}`, ""):        `2: keelson:host.reboot: "false"` + rest,
		stackWithHost(`{patch: Weekly}`, ""):        `2: keelson:host.patch: "Weekly"` + rest,
		stackWithHost(`{}`, `host: {reapply: yes}`): `5: keelson:nodes.one.host.reapply: "yes"` + rest,
		stackWithHost(`{patch: 2026.10}`, ""):       `2: keelson:host.patch: YAML reads 2026.10 as 2026.1; put it in quotes: "2026.10"`,
	} {
		_, faults := faultsOf(t, stack)
		assert.Equal(t, []string{want}, faults)
	}
}
