package main

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

type balancerArgs struct {
	placed
	SubnetID                string   `json:"subnetId"`
	IsPrivate               *bool    `json:"isPrivate,omitempty"`
	NetworkSecurityGroupIDs []string `json:"networkSecurityGroupIds,omitempty"`
	ReservedIPs             []struct {
		ID string `json:"id"`
	} `json:"reservedIps,omitempty"`
}

type balancer struct {
	balancerArgs
	PrivateIP netip.Addr `json:"assignedPrivateIpv4"`
}

var balancers = kind[balancerArgs, balancer]{
	replaces: []string{"subnetId", "isPrivate", "reservedIps", "reservedIps[0].id"},
	uses: func(in balancerArgs) []string {
		return append([]string{in.CompartmentID, in.SubnetID}, in.NetworkSecurityGroupIDs...)
	},
	save: func(r *request, known *balancer, in balancerArgs) (balancer, error) {
		if err := r.sameVCN(get[subnet](r.cloud, in.SubnetID).VCNID, in.NetworkSecurityGroupIDs...); err != nil {
			return balancer{}, err
		}
		if known != nil {
			return balancer{in, known.PrivateIP}, nil
		}
		address, err := r.allocate(in.SubnetID, netip.Addr{})
		r.later = func() error { return r.oracle.hardware.StartBalancer(r.host(r.id), "balance", r.id) }
		return balancer{in, address}, cmp.Or(err, r.takeAddress(in))
	},
	remove: func(r *request, _ balancer) error {
		if id, address := r.addressOf(r.id); id != "" {
			address.PrivateIPID = ""
			r.put(id, address)
		}
		return r.oracle.hardware.Terminate(r.ctx, r.host(r.id))
	},
}

// takeAddress changes the reserved address behind Pulumi's back.
func (r *request) takeAddress(in balancerArgs) error {
	if *cmp.Or(in.IsPrivate, new(true)) || len(in.ReservedIPs) != 1 {
		return invalid("a reserved IP needs isPrivate: false, and each of the lab's balancers needs a reserved IP")
	}
	id := in.ReservedIPs[0].ID
	address := get[publicIP](r.cloud, id)
	if !has[publicIP](r.cloud, id) || !r.owns(id) {
		return notFound(id)
	}
	if address.PrivateIPID != "" {
		return conflict("%s is assigned to %s", address.IPAddress, address.PrivateIPID)
	}
	address.PrivateIPID = privateIPID(r.id)
	r.put(id, address)
	return nil
}

func privateIPID(balancerID string) string {
	return strings.Replace(balancerID, ".balancer.", ".privateip.", 1)
}

// addressOf returns the reserved address that is assigned to a balancer, if any.
func (c *cloud) addressOf(balancerID string) (string, publicIP) {
	for id, address := range all[publicIP](c) {
		if address.PrivateIPID == privateIPID(balancerID) {
			return id, address
		}
	}
	return "", publicIP{}
}

type part struct {
	BalancerID string `json:"networkLoadBalancerId"`
	Name       string `json:"name"`
}

func partID(balancer, path string) string { return "networkLoadBalancers/" + balancer + "/" + path }

func (p part) setID(name string) string { return partID(p.BalancerID, "backendSets/"+name) }

type backendSet struct {
	part
	Policy           string `json:"policy"`
	IsPreserveSource *bool  `json:"isPreserveSource,omitempty"`
	HealthChecker    struct {
		Protocol string `json:"protocol"`
	} `json:"healthChecker"`
}

var setName = regexp.MustCompile(`^[\w-]{1,32}$`)

var backendSets = kind[backendSet, backendSet]{
	replaces: []string{"networkLoadBalancerId", "name"},
	uses:     func(in backendSet) []string { return []string{in.BalancerID} },
	partOf:   func(in backendSet) (string, string) { return in.BalancerID, "backendSets/" + in.Name },
	save: func(_ *request, _ *backendSet, in backendSet) (backendSet, error) {
		if !setName.MatchString(in.Name) || !slices.Contains([]string{"TWO_TUPLE", "THREE_TUPLE", "FIVE_TUPLE"}, in.Policy) || in.HealthChecker.Protocol != "TCP" {
			return in, invalid("a backend set needs a short name, a policy and, in the lab, a TCP health check")
		}
		return in, nil
	},
}

type listener struct {
	part
	SetName  string `json:"defaultBackendSetName"`
	Port     int    `json:"port"`
	Protocol string `json:"protocol"`
}

var listeners = kind[listener, listener]{
	replaces: []string{"networkLoadBalancerId", "name"},
	uses:     func(in listener) []string { return []string{in.setID(in.SetName)} },
	partOf:   func(in listener) (string, string) { return in.BalancerID, "listeners/" + in.Name },
	save: func(r *request, _ *listener, in listener) (listener, error) {
		if in.Protocol != "TCP" {
			return in, invalid("the lab's listeners pass TCP, not %q", in.Protocol)
		}
		for id, other := range all[listener](r.cloud) {
			if id != r.id && other.BalancerID == in.BalancerID && other.Port == in.Port {
				return in, conflict("the listener %s has port %d", other.Name, in.Port)
			}
		}
		return in, nil
	},
}

type backend struct {
	part
	SetName   string     `json:"backendSetName"`
	IPAddress netip.Addr `json:"ipAddress"`
	Port      uint16     `json:"port"`
}

func (b backend) endpoint() string { return netip.AddrPortFrom(b.IPAddress, b.Port).String() }

var backends = kind[backend, backend]{
	replaces: []string{"networkLoadBalancerId", "name", "backendSetName", "ipAddress", "port"},
	uses:     func(in backend) []string { return []string{in.setID(in.SetName)} },
	partOf: func(in backend) (string, string) {
		return in.BalancerID, "backendSets/" + in.SetName + "/backends/" + in.endpoint()
	},
	save: func(r *request, _ *backend, in backend) (backend, error) {
		if *cmp.Or(get[backendSet](r.cloud, in.setID(in.SetName)).IsPreserveSource, new(true)) {
			return in, invalid("a set that preserves the source address takes its backends by instance, not by address")
		}
		if in.Name != in.endpoint() {
			return in, notFound("the backend " + in.Name)
		}
		return in, nil
	},
}
