package verify

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/stacks/outputs"
)

func TestAVirtualIPNeedsExactlyOneHolder(t *testing.T) {
	const backup = "service active\nvip-service active\naddress 10.0.0.90\n"
	const holder = backup + "address 10.0.0.9\n"
	for _, test := range []struct{ one, two, agent, wanted string }{
		{holder, backup, "", "is held by one"},
		{holder, holder, "", "is held by one and two at once"},
		{backup, backup, "", "is held by no server"},
		{backup, backup, holder, "is held by the agent agent"},
		{holder, "", "", "skipped is held by one, and a server that was not reached may hold it too"},
		{backup, "", "", "is held by none of the servers that were reached"},
		{holder, "service active\nvip-service inactive\n", "", "cannot hold 10.0.0.9, as its keepalived is inactive"},
	} {
		o := &observations{
			out:   outputs.Outputs{VIP: "10.0.0.9", Nodes: map[string]outputs.Node{"one": {Role: "server"}, "two": {Role: "server"}, "agent": {Role: "agent"}}},
			hosts: map[string]host{"one": parseHost(test.one), "two": parseHost(test.two), "agent": parseHost(test.agent)},
		}
		if test.two == "" {
			o.hosts["two"] = host{err: errors.New("timed out")}
		}
		results := o.checkVIP()
		assert.Contains(t, fmt.Sprint(results[0]), test.wanted)
		assert.Equal(t, test.wanted == "is held by one", results.Passes(), test.wanted)
	}
}

func TestAVirtualIPIsAWayToJoinAndPartOfTheOutputs(t *testing.T) {
	o := healthy()
	o.cfg.K3s.VIP = netip.MustParseAddr("10.0.0.9")
	assert.Contains(t, fmt.Sprint(o.checkOutputs()), "the stack file has the vip 10.0.0.9, and the outputs have none")

	o.out.VIP, o.out.PrivateAPIURL = "10.0.0.9", "https://10.0.0.9:6443"
	o.hosts["b"] = parseHost("joins https://10.0.0.9:6443 /etc/join.yaml\n")
	assert.Zero(t, o.checkOutputs().Count(checklist.Fault))
	assert.Zero(t, o.checkJoins().Count(checklist.Fault))
}
