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

func dial(ctx context.Context, target string) answer {
	connection, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", target)
	switch {
	case err == nil:
		_ = connection.Close()
		return open
	case errors.Is(err, syscall.ECONNREFUSED):
		return refused
	}
	return silent
}

func portsOf(listener outputs.Listener) portrange.Range {
	protocol := config.OCIProtocol(listener.Protocol)
	return portrange.Range{First: listener.Port, Last: cmp.Or(listener.EndPort, listener.Port), TCP: protocol.HasTCP(), UDP: protocol.HasUDP()}
}

// neededPorts are the TCP ports on which a node must answer to serve a listener. Of a range only the first is tried.
func neededPorts(listener outputs.Listener) (ports []int) {
	if portsOf(listener).TCP {
		ports = append(ports, listener.TargetPort)
	}
	if listener.HealthCheckPort != 0 {
		ports = append(ports, listener.HealthCheckPort)
	}
	return ports
}

func (s *survey) tryBalancers(ctx context.Context) {
	var targets []string
	for _, balancer := range s.out.LoadBalancers {
		for _, listener := range balancer.Listeners {
			if portsOf(listener).TCP {
				targets = append(targets, address(balancer.PublicIP, listener.Port))
			}
		}
	}
	s.fromHere = map[string]answer{}
	for i, ended := range checklist.Each(targets, func(target string) answer { return dial(ctx, target) }) {
		s.fromHere[targets[i]] = ended
	}
}

func (s *survey) judgeBalancers() (results checklist.List) {
	for _, name := range sorted.Keys(s.out.LoadBalancers) {
		listeners := s.out.LoadBalancers[name].Listeners
		for _, listener := range sorted.Keys(listeners) {
			results = append(results, s.judgeListener(checklist.Of("balancer", name+"/"+listener), name, listener))
		}
	}
	return results
}

// isServed reports whether any node answers on a port.
func (s *survey) isServed(port int) bool {
	return slices.ContainsFunc(s.reached(), func(name string) bool {
		return s.hosts[name].listens[address(s.out.Nodes[name].PrivateIP, port)] == open
	})
}

// admitsOperators reports whether a listener's sources hold all of adminCidrs, from which this command has reached the nodes.
func (s *survey) admitsOperators(balancer, listener string) bool {
	return s.cfg.OCI == nil || s.cfg.OCI.LoadBalancers[balancer].Listeners[listener].Admits(s.cfg.OCI.AdminCIDRs)
}

func (s *survey) judgeListener(result checklist.Result, balancer, name string) checklist.Result {
	listener := s.out.LoadBalancers[balancer].Listeners[name]
	front, isTCP := address(s.out.LoadBalancers[balancer].PublicIP, listener.Port), portsOf(listener).TCP
	failure := front + " does not answer"
	if !isTCP {
		failure = front + "/udp may pass nothing"
	}
	unserved := slices.DeleteFunc(neededPorts(listener), s.isServed)
	switch {
	case isTCP && s.fromHere[front] == open:
		return result.OK(front + " answers")
	case len(s.reached()) == 0:
		return result.Fail(failure+", and no node was reached to learn why", "First restore the login to the nodes.")
	case len(unserved) > 0 && len(s.reached()) < len(s.hosts):
		return result.Fail(fmt.Sprintf("%s, and nothing listens on port %d of the nodes that were reached", failure, unserved[0]),
			"First restore the login to the other nodes.")
	case len(unserved) > 0 && unserved[0] == listener.HealthCheckPort:
		return result.Fail(fmt.Sprintf("%s, as no node passes the health check on port %d", failure, unserved[0]),
			"Start what listens there, or correct the listener's healthCheckPort.")
	case len(unserved) > 0:
		return result.Fail(fmt.Sprintf("%s, as nothing listens on port %d of any node", failure, unserved[0]),
			"Deploy the service behind the listener, or correct its targetPort.")
	// Only the service knows which datagram it would answer.
	case !isTCP:
		return result.OK(fmt.Sprintf("a node answers on the health check's port %d; no datagram was sent to %s", listener.HealthCheckPort, front))
	case s.fromHere[front] == silent && !s.admitsOperators(balancer, name):
		return result.OK(fmt.Sprintf("a node answers on port %d; %s is silent here, and its sources do not hold adminCidrs", listener.TargetPort, front))
	case slices.ContainsFunc(s.paths, func(p path) bool { return p.answer == silent }):
		return result.Fail(fmt.Sprintf("%s does not answer, though the nodes do on port %d, and the network has a fault", front, listener.TargetPort),
			"Repair the network first: the balancer reaches its backends the same way.")
	}
	return result.Fail(fmt.Sprintf("%s does not answer, though the nodes do on port %d: the reserved IP has detached, or a security rule shuts you out",
		front, listener.TargetPort), s.reattach(balancer))
}

func (s *survey) reattach(balancer string) string {
	name := balancer
	if s.cfg.OCI != nil {
		name = "oci-" + s.cfg.OCI.LoadBalancers[balancer].Account + "." + balancer
	}
	return refreshOracle + " put back security rules. For a detached IP, run `pulumi up --replace '**:NetworkLoadBalancer::" + name + "'`; the address stays the same."
}

// describeWanted and describeExported print the same for listeners that an update has applied.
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
