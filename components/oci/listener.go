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

func (l Listener) publicPort() Port {
	return Port{Port: l.Port, EndPort: l.EndPort, Protocol: l.Protocol}
}

func (l Listener) check() error {
	if err := l.publicPort().check(); err != nil {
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
	port := l.publicPort()
	if l.Public {
		return port.rules()
	}
	if len(l.Sources) == 0 {
		return nil
	}
	port.Sources = l.Sources
	return port.rules()
}

// eachPort splits a range into single ports, because an Oracle listener takes either one port or all ports.
func (l Listener) eachPort() (listeners []Listener) {
	for i := range l.publicPort().last() - l.Port + 1 {
		one := l
		one.Port, one.EndPort, one.TargetPort = l.Port+i, 0, l.TargetPort+i
		listeners = append(listeners, one)
	}
	return listeners
}

// checkSuffix puts the health check port into a backend set's name, so that changing it replaces the set.
// A set must never be updated in place: the plugin would also send its list of backends from the last refresh, which may be outdated.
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

// oracleName contains all of a listener's settings, so that any edit replaces the listener. In-place updates are unsafe:
// omitting the PROXY setting does not turn it off, and a failed update may take effect without being recorded in the state.
func (l Listener) oracleName() pulumi.String {
	protocol := map[Protocol]string{TCP: "tcp", UDP: "udp", TCPAndUDP: "tcp-udp"}[l.protocol()]
	name := fmt.Sprintf("%s-%d%s", protocol, l.Port, l.checkSuffix())
	if l.ProxyProtocol {
		name += "-proxy"
	}
	return pulumi.String(name)
}
