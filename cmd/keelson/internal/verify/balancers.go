package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/portrange"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
	"github.com/keelson/keelson/stacks/outputs"
)

const dialTimeout = 8 * time.Second

func dial(ctx context.Context, target string) dialResult {
	connection, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", target)
	switch {
	case err == nil:
		_ = connection.Close()
		return open
	case errors.Is(err, syscall.ECONNREFUSED):
		return refused
	}
	return noReply
}

func portsOf(listener outputs.Listener) portrange.Range {
	protocol := config.OCIProtocol(listener.Protocol)
	return portrange.Range{First: listener.Port, Last: cmp.Or(listener.EndPort, listener.Port), TCP: protocol.HasTCP(), UDP: protocol.HasUDP()}
}

// neededPorts are the TCP ports on which a node must answer to serve a listener. Only the first port of a range is probed.
func neededPorts(listener outputs.Listener) (ports []int) {
	if portsOf(listener).TCP {
		ports = append(ports, listener.TargetPort)
	}
	if listener.HealthCheckPort != 0 {
		ports = append(ports, listener.HealthCheckPort)
	}
	return ports
}

func (o *observations) probeBalancers(ctx context.Context) {
	var targets []string
	for _, balancer := range o.out.LoadBalancers {
		for _, listener := range balancer.Listeners {
			if portsOf(listener).TCP {
				targets = append(targets, address(balancer.PublicIP, listener.Port))
			}
		}
	}
	o.balancerDials = map[string]dialResult{}
	results := checklist.Each(targets, func(target string) dialResult { return dial(ctx, target) })
	for i, target := range targets {
		o.balancerDials[target] = results[i]
	}
}

func (o *observations) checkBalancers() (results checklist.List) {
	for _, name := range sorted.Keys(o.out.LoadBalancers) {
		listeners := o.out.LoadBalancers[name].Listeners
		for _, listener := range sorted.Keys(listeners) {
			results = append(results, o.checkListener(checklist.Of("balancer", name+"/"+listener), name, listener))
		}
	}
	return results
}

// isServed reports whether any node answers on a port.
func (o *observations) isServed(port int) bool {
	return slices.ContainsFunc(o.reached(), func(name string) bool {
		return o.hosts[name].dials[address(o.out.Nodes[name].PrivateIP, port)] == open
	})
}

// admitsOperators reports whether a listener's sources include all of adminCidrs, where this command presumably runs.
func (o *observations) admitsOperators(balancer, listener string) bool {
	return o.cfg.OCI == nil || o.cfg.OCI.LoadBalancers[balancer].Listeners[listener].Admits(o.cfg.OCI.AdminCIDRs)
}

func (o *observations) checkListener(result checklist.Result, balancer, name string) checklist.Result {
	listener := o.out.LoadBalancers[balancer].Listeners[name]
	frontend, isTCP := address(o.out.LoadBalancers[balancer].PublicIP, listener.Port), portsOf(listener).TCP
	failure := frontend + " does not answer"
	if !isTCP {
		failure = frontend + "/udp may not forward traffic"
	}
	unserved := slices.DeleteFunc(neededPorts(listener), o.isServed)
	switch {
	case isTCP && o.balancerDials[frontend] == open:
		return result.OK(frontend + " answers")
	case len(o.reached()) == 0:
		return result.Fail(failure+", and no node was reached to find out why", "First restore SSH access to the nodes.")
	case len(unserved) > 0 && len(o.reached()) < len(o.hosts):
		return result.Fail(fmt.Sprintf("%s, and nothing listens on port %d of the nodes that were reached", failure, unserved[0]),
			"First restore SSH access to the other nodes.")
	case len(unserved) > 0 && unserved[0] == listener.HealthCheckPort:
		return result.Fail(fmt.Sprintf("%s, as no node passes the health check on port %d", failure, unserved[0]),
			"Start what listens there, or correct the listener's healthCheckPort.")
	case len(unserved) > 0:
		return result.Fail(fmt.Sprintf("%s, as nothing listens on port %d of any node", failure, unserved[0]),
			"Deploy the service behind the listener, or correct its targetPort.")
	// UDP cannot be probed without knowing the service's protocol.
	case !isTCP:
		return result.OK(fmt.Sprintf("a node answers on the health check's port %d; no datagram was sent to %s", listener.HealthCheckPort, frontend))
	case o.balancerDials[frontend] == noReply && !o.admitsOperators(balancer, name):
		return result.OK(fmt.Sprintf("a node answers on port %d; %s does not answer this machine, but its sources do not include adminCidrs", listener.TargetPort, frontend))
	case slices.ContainsFunc(o.paths, func(p path) bool { return p.answer == noReply }):
		return result.Fail(fmt.Sprintf("%s does not answer, though the nodes do on port %d, and the network has a fault", frontend, listener.TargetPort),
			"Repair the network first: the balancer reaches its backends the same way.")
	}
	return result.Fail(fmt.Sprintf("%s does not answer, though the nodes do on port %d: the reserved IP has detached, or a security rule blocks you",
		frontend, listener.TargetPort), o.reattachRemedy(balancer))
}

func (o *observations) reattachRemedy(balancer string) string {
	name := balancer
	if o.cfg.OCI != nil {
		name = "oci-" + o.cfg.OCI.LoadBalancers[balancer].Account + "." + balancer
	}
	return refreshOracle + " put back security rules. For a detached IP, run `pulumi up --replace '**:NetworkLoadBalancer::" + name + "'`; the address stays the same."
}

// describeWanted and describeExported return equal text once an update has applied the listeners.
func describeWanted(listeners map[string]config.OCIListener) string {
	texts := map[string]string{}
	for name, listener := range listeners {
		texts[name] = describeListener(listener.Ports(), *listener.TargetPort, listener.CheckedPort(), listener.ProxyProtocol)
	}
	return listByName(texts)
}

func describeExported(listeners map[string]outputs.Listener) string {
	texts := map[string]string{}
	for name, listener := range listeners {
		texts[name] = describeListener(portsOf(listener), listener.TargetPort, listener.HealthCheckPort, listener.ProxyProtocol)
	}
	return listByName(texts)
}

func describeListener(ports portrange.Range, targetPort, healthCheckPort int, hasHeader bool) string {
	text := fmt.Sprintf("%s to %d", ports, targetPort)
	if healthCheckPort != 0 {
		text += fmt.Sprintf(", checked on %d", healthCheckPort)
	}
	if hasHeader {
		text += ", PROXY"
	}
	return text
}

func listByName(texts map[string]string) string {
	var entries []string
	for _, name := range sorted.Keys(texts) {
		entries = append(entries, name+" ("+texts[name]+")")
	}
	return strings.Join(entries, " and ")
}
