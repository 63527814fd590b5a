package oci

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Protocol is a port's transport protocol, spelt as in Oracle's listeners. The zero value means TCP.
type Protocol string

// The protocols.
const (
	TCP       Protocol = "TCP"
	UDP       Protocol = "UDP"
	TCPAndUDP Protocol = "TCP_AND_UDP"
)

// ipProtocols maps each Protocol to the IP protocols of its security rules.
var ipProtocols = map[Protocol][]pulumi.String{"": {tcp}, TCP: {tcp}, UDP: {udp}, TCPAndUDP: {tcp, udp}}

// Port opens a port, or with EndPort a range of them.
type Port struct {
	Port, EndPort int
	Protocol      Protocol
	// Sources defaults to everyone.
	Sources []netip.Prefix
}

func (p Port) last() int { return cmp.Or(p.EndPort, p.Port) }

func (p Port) rules() (rules []ingressRule) {
	sources := slices.SortedFunc(slices.Values(p.Sources), netip.Prefix.Compare)
	if len(sources) == 0 {
		sources = []netip.Prefix{everywhere}
	}
	for _, protocol := range ipProtocols[p.Protocol] {
		for _, source := range sources {
			rules = append(rules, ingressRule{"Public port", source, protocol, pulumi.Int(p.Port), pulumi.Int(p.last())})
		}
	}
	return distinct(rules)
}

func (p Port) check() error {
	const lastPort = 65535
	switch {
	case ipProtocols[p.Protocol] == nil:
		return fmt.Errorf("port %d has the protocol %q; use TCP, UDP or TCPAndUDP", p.Port, p.Protocol)
	case p.Port < 1 || p.last() < p.Port || p.last() > lastPort:
		return fmt.Errorf("%d to %d is not a range of ports; use 1 to %d, the lower one first", p.Port, p.last(), lastPort)
	}
	return nil
}

// checkPorts refuses what Oracle would refuse only after a listener has been deleted for its replacement.
func (a Args) checkPorts() error {
	for _, port := range a.Ports {
		if err := port.check(); err != nil {
			return err
		}
	}
	for _, balancer := range a.LoadBalancers {
		for _, listener := range balancer.Listeners {
			if err := listener.check(); err != nil {
				return fmt.Errorf("the load balancer %s: %w", balancer.Name, err)
			}
		}
	}
	return nil
}
