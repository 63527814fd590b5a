package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/stacks/outputs"
)

func TestWhatBecomesOfAnAddressIsDescribed(t *testing.T) {
	const token = "keelson-netbox:index:Address"
	held := object{"outputs": object{"ip": "10.0.0.5"}}
	free, kept := inputs(object{"prefix": "10.0.1.0/24"}), inputs(object{"prefix": "10.0.0.0/23", "keep": "10.0.0.5"})
	for wanted, s := range map[string]object{
		"`a` gets the next free address of `10.0.1.0/24` in NetBox":                  child("create", "netbox", token, "-a", nil, free),
		"`a` keeps its address `10.0.0.5`, and NetBox records it in `10.0.0.0/23`":   child("replace", "netbox", token, "-a", held, kept),
		"`a` gives up its address `10.0.0.5` for the next free one of `10.0.1.0/24`": child("replace", "netbox", token, "-a", held, free),
		"The address `10.0.0.5` of `a` is released in NetBox":                        child("delete", "netbox", token, "-a", held),
		"stays in NetBox": child("delete", "netbox", token, "-a", object{"retainOnDelete": true}),
	} {
		stack := preview(t, 1, s, child("create", "netbox", "keelson-netbox:index:Claim", "-a"))
		assert.Contains(t, strings.Join(stack.assets, "\n"), wanted)
		assert.Empty(t, stack.others)
	}
}

func TestAPlainMachineRebootsWithoutADrainAndItsSystemDiskIsALoss(t *testing.T) {
	for _, c := range []struct {
		role             string
		op               op
		restarts, losses int
	}{{"none", update, 1, 0}, {"none", replace, 0, 1}, {"none", remove, 0, 1}, {"agent", update, 0, 0}, {"agent", replace, 0, 0}} {
		r := reader{
			Stack: &Stack{}, last: outputs.Outputs{Nodes: map[string]outputs.Node{"a": {Role: c.role}}},
			nodes: map[string]map[role]step{"a": {machine: {Op: c.op, URN: "urn:pulumi:a::b::c:d:E::a", OldState: &state{}, NewState: &state{}}}},
		}
		r.describeNodes()
		assert.Len(t, r.restarts, c.restarts, c)
		assert.Len(t, r.losses, c.losses, c)
	}
}
