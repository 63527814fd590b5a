package config

import (
	"net/netip"
	"slices"

	"github.com/keelson/keelson/internal/portrange"
	"github.com/keelson/keelson/internal/sorted"
)

// OCILoadBalancer is a network load balancer on a reserved public address.
type OCILoadBalancer struct {
	// Account is the account to create it in. Default: the only account.
	Account string `json:"account"`
	// PublicIPID is the OCID of an existing, unassigned reserved public IP. Keelson never releases it. Default: a new one.
	PublicIPID string `json:"publicIpId"`
	// Listeners are the ports to forward, by name. The backends are the agents, or the servers if there is no agent.
	Listeners map[string]OCIListener `json:"listeners"`
	// KubernetesAPI adds the listener kubernetes-api, which forwards port 6443 from adminCidrs to the servers, and puts the load balancer's
	// address into the kubeconfig. Only one load balancer may set it.
	KubernetesAPI bool `json:"kubernetesApi"`
}

// OCIListener is one port of a load balancer, or a range of them.
type OCIListener struct {
	// Port is the public port, or the first of a range. Required.
	Port int `json:"port"`
	// EndPort is the last port of a range. Each port counts towards the load balancer's limit of 50 listeners. Default: port.
	EndPort *int `json:"endPort"`
	// TargetPort is the port on the nodes, or the first of a range. Default: port.
	TargetPort *int `json:"targetPort"`
	// Protocol is the protocol to forward. Default: tcp.
	Protocol OCIProtocol `json:"protocol"`
	// Sources lists the CIDRs that may connect. Default: everyone.
	Sources *[]netip.Prefix `json:"sources"` // A pointer keeps listeners comparable.
	// ProxyProtocol starts each TCP connection with a PROXY protocol v2 header, which carries the client's address. The backend must expect it.
	ProxyProtocol bool `json:"proxyProtocol"`
	// HealthCheckPort is the TCP port on which a node must answer to get traffic. Default: the target port, or for udp the kubelet's port 10250.
	HealthCheckPort *int `json:"healthCheckPort"`
}

// SourceRanges is empty for a listener that is open to everyone.
func (l OCIListener) SourceRanges() []netip.Prefix {
	if l.Sources == nil {
		return nil
	}
	return *l.Sources
}

// Admits reports whether each of the ranges may reach the listener.
func (l OCIListener) Admits(ranges []netip.Prefix) bool {
	return l.Sources == nil || holdsAll(*l.Sources, ranges)
}

// front returns what the listener opens on its load balancer.
func (l OCIListener) front() OCIPort {
	return OCIPort{Port: l.Port, EndPort: l.EndPort, Protocol: l.Protocol, Sources: l.SourceRanges()}
}

// Ports returns the public ports.
func (l OCIListener) Ports() portrange.Range { return l.front().Ports() }

// TargetPorts returns the ports on the nodes.
func (l OCIListener) TargetPorts() portrange.Range { return l.Ports().StartingAt(*l.TargetPort) }

// CheckedPort returns the port of the health check, or 0 where that is the target port itself.
func (l OCIListener) CheckedPort() int {
	switch {
	case l.HealthCheckPort != nil:
		return *l.HealthCheckPort
	case l.Protocol.HasTCP():
		return 0
	}
	// Oracle's UDP check needs a request and its answer, which only the service knows. K3s keeps kube-proxy's health port on loopback.
	return kubeletPort
}

// IsAPI reports whether this is the listener for the Kubernetes API.
func (l OCIListener) IsAPI() bool { return *l.TargetPort == kubernetesAPIPort }

// Backends returns those of the nodes that the listener passes connections to.
func (l OCIListener) Backends(nodes []Node) []Node {
	role := Agent
	if l.IsAPI() || !slices.ContainsFunc(nodes, func(n Node) bool { return n.Role == Agent }) {
		role = Server
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return n.Role != role })
}

const (
	apiListener = "kubernetes-api"
	// These are Oracle's limits for one balancer.
	maxListeners          = 50
	maxBackendsOfListener = 512
	maxBackends           = 1024
)

func (o *OCI) checkLoadBalancers(c *checker, section path) {
	frontsAPI := ""
	for _, name := range sorted.Keys(o.LoadBalancers) {
		balancer, at := o.LoadBalancers[name], section.Key(name)
		c.checkName(at, name, maxLabelLength)
		o.chooseAccount(c, at.Key("account"), &balancer.Account)
		c.checkOCID(at.Key("publicIpId"), balancer.PublicIPID, "publicip")
		if c.Given(at.Key("kubernetesApi"), balancer.KubernetesAPI) {
			c.refuse(at.Key("kubernetesApi"), frontsAPI != "", "is set on "+frontsAPI+" too, and the API has one address")
			frontsAPI = name
		} else {
			c.require(at.Key("listeners"), len(balancer.Listeners) > 0, "give at least one, with a port, or set kubernetesApi")
		}
		balancer.checkListeners(c, at.Key("listeners"))
		o.LoadBalancers[name] = balancer
	}
}

func (b *OCILoadBalancer) checkListeners(c *checker, section path) {
	checked := map[string]OCIListener{}
	if b.KubernetesAPI {
		checked[apiListener] = OCIListener{Port: kubernetesAPIPort, TargetPort: new(kubernetesAPIPort), Protocol: OCITCP}
	}
	for _, name := range sorted.Keys(b.Listeners) {
		listener, at := b.Listeners[name], section.Key(name)
		c.checkName(at, name, maxLabelLength)
		if name == apiListener {
			c.Fault(at, "is the name of the listener that kubernetesApi adds; choose another")
		}
		front := listener.front()
		front.check(c, at, "give the public port, such as 443")
		listener.Protocol = front.Protocol
		if c.IsUnknown(at.Key("port")) || c.IsUnknown(at.Key("endPort")) {
			continue
		}
		if listener.checkPortIsFree(c, at, checked) {
			listener.checkTarget(c, at)
			checked[name] = listener
		}
	}
	b.Listeners = checked
	b.checkRoom(c, section)
}

// checkPortIsFree allows only one listener on a port, whatever the protocols, as does Oracle's own controller for Kubernetes.
func (l OCIListener) checkPortIsFree(c *checker, at path, others map[string]OCIListener) bool {
	for _, name := range sorted.Keys(others) {
		other := others[name]
		port := max(l.Port, other.Port)
		if !l.Ports().Holds(port) || !other.Ports().Holds(port) {
			continue
		}
		remedy := "give each listener its own"
		if l.Protocol != other.Protocol && !other.IsAPI() {
			remedy = "for TCP and UDP on one port, write one listener with protocol: both"
		}
		c.Fault(at.Key("port"), "%d is also the port of %s; %s", port, name, remedy)
		return false
	}
	return true
}

func (l *OCIListener) checkTarget(c *checker, at path) {
	c.defaultInt(at.Key("targetPort"), &l.TargetPort, l.Port, 1, maxPort+1-l.Ports().Len())
	// This also keeps the PROXY protocol from the API server, which would take the header for a broken handshake.
	if admin := adminPortIn(l.TargetPorts()); admin != 0 {
		c.Fault(at.Key("targetPort"), "%d of the nodes is for oci.adminCidrs only, and a listener is open to others; "+
			"target another port, or for the API set kubernetesApi: true on the balancer", admin)
	}
	if l.HealthCheckPort != nil {
		c.checkRange(at.Key("healthCheckPort"), *l.HealthCheckPort, 1, maxPort)
	}
	c.refuse(at.Key("proxyProtocol"), l.ProxyProtocol && !l.Protocol.HasTCP(), "is true with protocol: udp, and Oracle sends the header over TCP only")
}

func (b *OCILoadBalancer) checkRoom(c *checker, section path) {
	ports, rules := 0, 0
	for _, listener := range b.Listeners {
		ports += listener.Ports().Len()
		if !listener.IsAPI() {
			rules += listener.front().rules()
		}
	}
	if ports > maxListeners {
		c.Conflict(section, "%d listeners are too many; Oracle allows a balancer %d, and needs one for each port of a range, "+
			"so use fewer, or open a wide range on the nodes with oci.ports", ports, maxListeners)
	} else if rules > maxGroupRules {
		c.Conflict(section, "need %d rules, one for each source and protocol, and a balancer's security group holds %d; merge some sources", rules, maxGroupRules)
	}
}

func (o *OCI) checkBackends(c *checker, nodes []Node) {
	for _, name := range sorted.Keys(o.LoadBalancers) {
		at, listeners := keyPath("oci", "loadBalancers", name), o.LoadBalancers[name].Listeners
		most, total := 0, 0
		for _, key := range sorted.Keys(listeners) {
			listener := listeners[key]
			backends := listener.Backends(nodes)
			listener.warnOfHostFirewall(c, at.Key("listeners", key), backends)
			most = max(most, len(backends))
			total += len(backends) * min(listener.Ports().Len(), maxListeners)
		}
		if most > maxBackendsOfListener || total > maxBackends {
			c.Conflict(at, "would have %d backends, and Oracle allows %d for a listener and %d in all; use fewer listeners or agents",
				total, maxBackendsOfListener, maxBackends)
		}
	}
}

// warnOfHostFirewall concerns existing hosts: Oracle's images block inbound traffic, and Keelson opens the kubelet's port only to other
// nodes.
func (l OCIListener) warnOfHostFirewall(c *checker, at path, backends []Node) {
	i := slices.IndexFunc(backends, func(n Node) bool { return n.Provider == ProviderExisting })
	if i >= 0 && !l.Protocol.HasTCP() && !c.Given(at.Key("healthCheckPort"), l.HealthCheckPort != nil) {
		c.Warn(at, "checks the nodes' health on port %d, so the existing node %s gets no datagrams if its own firewall keeps the balancer from that; "+
			"give a healthCheckPort that it admits, such as a TCP node port", kubeletPort, backends[i].Name)
	}
}
