package verify

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

func TestListenersThatCannotBeDialled(t *testing.T) {
	plain := outputs.Listener{Port: 443, TargetPort: 30443}
	for _, test := range []struct {
		wanted   string
		listener outputs.Listener
		sources  string
	}{
		{"ok a node answers on the health check's port 30443; no datagram", outputs.Listener{Port: 53, TargetPort: 53, Protocol: "udp", HealthCheckPort: 30443}, ""},
		{"fault 203.0.113.1:53/udp may not forward traffic, as no node passes the health check on port 80",
			outputs.Listener{Port: 53, TargetPort: 53, Protocol: "udp", HealthCheckPort: 80}, ""},
		{"fault 203.0.113.1:443 does not answer, as no node passes the health check on port 80", outputs.Listener{Port: 443, TargetPort: 30443, HealthCheckPort: 80}, ""},
		{"ok a node answers on port 30443; 203.0.113.1:443 does not answer this machine", plain, "192.0.2.0/24"},
		{"fault 203.0.113.1:443 does not answer, as nothing listens on port 80", outputs.Listener{Port: 443, TargetPort: 80}, "192.0.2.0/24"},
		{"fault 203.0.113.1:443 does not answer, though the nodes do on port 30443: the reserved IP has detached", plain, "198.51.0.0/16"},
	} {
		o := healthy()
		o.cfg.OCI.AdminCIDRs = []netip.Prefix{netip.MustParsePrefix("198.51.100.0/24")}
		if test.sources != "" {
			o.cfg.OCI.LoadBalancers["web"].Listeners["https"] = config.OCIListener{Sources: &[]netip.Prefix{netip.MustParsePrefix(test.sources)}}
		}
		o.out.LoadBalancers["web"].Listeners["https"] = test.listener
		o.balancerDials["203.0.113.1:443"] = noReply
		result := o.checkBalancers()[0]
		assert.Contains(t, fmt.Sprintf("%s %s", result.Status, result.Detail), test.wanted)
	}
}

func TestAListenersEditThatWasNotApplied(t *testing.T) {
	o := healthy()
	o.cfg.OCI.LoadBalancers["web"].Listeners["https"] = config.OCIListener{Port: 443, TargetPort: new(30443), ProxyProtocol: true}
	assert.Equal(t, "stale outputs: the stack file has the listeners https (443/tcp to 30443, PROXY), and the outputs have https (443/tcp to 30443)",
		o.checkOutputs()[0].Detail)
}
