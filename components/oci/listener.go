package oci

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Listener is one port of a load balancer, or a range of them.
type Listener struct {
	Port, TargetPort int
	// EndPort is optional, and the last port of a range. The target ports count up too.
	EndPort  int
	Protocol Protocol
	// Instances names the backends, among the instances and the hosts.
	Instances []string
	// Public opens the port to everyone. Otherwise it is open to Sources, and to whoever may reach the same port of the instances.
	Public  bool
	Sources []netip.Prefix
	// ProxyProtocol starts each TCP connection with a PROXY v2 header.
	ProxyProtocol bool
	// HealthCheckPort is the TCP port on which a backend must answer. It defaults to the target port, and UDP needs it.
	HealthCheckPort int
}

func (l Listener) protocol() Protocol { return cmp.Or(l.Protocol, TCP) }

func (l Listener) front() Port { return Port{Port: l.Port, EndPort: l.EndPort, Protocol: l.Protocol} }

func (l Listener) check() error {
	if err := l.front().check(); err != nil {
		return err
	}
	for _, one := range l.eachPort() {
		switch {
		case l.ProxyProtocol && one.TargetPort == apiPort:
			return fmt.Errorf("port %d leads to the Kubernetes API, which cannot read a PROXY header; turn ProxyProtocol off", one.Port)
		case l.ProxyProtocol && l.Protocol == UDP:
			return fmt.Errorf("port %d is for UDP, and Oracle sends a PROXY header over TCP only; turn ProxyProtocol off", one.Port)
		case l.HealthCheckPort == 0 && l.Protocol == UDP:
			return fmt.Errorf("port %d is for UDP, and no backend would pass the TCP health check there; give a HealthCheckPort", one.Port)
		}
	}
	return nil
}

func (l Listener) rules() []ingressRule {
	front := l.front()
	switch {
	case l.Public:
	case len(l.Sources) > 0:
		front.Sources = l.Sources
	default:
		return nil
	}
	return front.rules()
}

// eachPort splits a range: Oracle's listeners take one port, or all.
func (l Listener) eachPort() (listeners []Listener) {
	for i := range l.front().last() - l.Port + 1 {
		one := l
		one.Port, one.EndPort, one.TargetPort = l.Port+i, 0, l.TargetPort+i
		listeners = append(listeners, one)
	}
	return listeners
}

// checkSuffix makes a backend set with another health check another set. None is ever updated: the plugin would send
// the set's backends as the state has them, which is as of the last refresh.
func (l Listener) checkSuffix() string {
	if l.HealthCheckPort == 0 {
		return ""
	}
	return fmt.Sprintf("-check-%d", l.HealthCheckPort)
}

func (l Listener) oracleSetName() pulumi.String {
	if l.HealthCheckPort == 0 {
		return pulumi.String(fmt.Sprintf("tcp-%d", l.Port))
	}
	return pulumi.String(fmt.Sprintf("port-%d%s", l.Port, l.checkSuffix()))
}

// oracleName holds all of a listener's settings, so that any edit replaces it. An update could not take the PROXY
// protocol back by leaving it out, and one that has failed may have taken effect while the state says that it has not.
func (l Listener) oracleName() pulumi.String {
	protocol := map[Protocol]string{TCP: "tcp", UDP: "udp", TCPAndUDP: "tcp-udp"}[l.protocol()]
	name := fmt.Sprintf("%s-%d%s", protocol, l.Port, l.checkSuffix())
	if l.ProxyProtocol {
		name += "-proxy"
	}
	return pulumi.String(name)
}
