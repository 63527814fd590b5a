package main

import (
	"cmp"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
)

// partRoutes serves a kind that is nested under a balancer. A part's ID is its path, starting at the balancer's OCID.
func partRoutes[S any](k kind[S]) routes {
	idOf := func(r *request) string { return strings.TrimPrefix(r.http.URL.Path, balancers.path+"/") }
	onPart := func(handle handler) handler {
		return func(r *request) (any, error) {
			r.id = idOf(r)
			return handle(r)
		}
	}
	create := func(r *request) (any, error) {
		// Every part has a name, but a backend's may be derived from its address.
		var named backend
		if err := r.decode(&named); err != nil {
			return nil, err
		}
		r.id = idOf(r) + "/" + cmp.Or(named.Name, named.endpoint())
		return k.create(r)
	}
	collection := balancers.path + "/{id}" + k.path
	return routes{
		"POST " + collection:               changeBalancer(created, create),
		"GET " + collection + "/{name}":    onPart(k.read),
		"PUT " + collection + "/{name}":    changeBalancer(updated, onPart(k.update)),
		"DELETE " + collection + "/{name}": changeBalancer(deleted, onPart(k.delete)),
	}
}

// ownerOf returns the ID of what a part belongs to.
func ownerOf(partID string) string { return path.Dir(path.Dir(partID)) }

func setID(balancerID, name string) string { return balancerID + "/backendSets/" + name }

type backendSet struct {
	Name             string `json:"name"`
	Policy           string `json:"policy"`
	IsPreserveSource bool   `json:"isPreserveSource"`
	IPVersion        string `json:"ipVersion"`
	HealthChecker    struct {
		Protocol string `json:"protocol"`
		Port     uint16 `json:"port"`
	} `json:"healthChecker"`
	Backends []backend `json:"backends"`
}

var setName = regexp.MustCompile(`^[\w-]{1,32}$`)

var backendSets = kind[backendSet]{
	path:      "/backendSets",
	defaults:  `{"isPreserveSource": true, "ipVersion": "IPV4"}`,
	updatable: []string{"policy", "isPreserveSource", "healthChecker", "backends"},
	save: func(r *request, was, in *backendSet) error {
		if !setName.MatchString(in.Name) || !slices.Contains([]string{"TWO_TUPLE", "THREE_TUPLE", "FIVE_TUPLE"}, in.Policy) {
			return invalid("a backend set needs a short name and a policy")
		}
		if in.HealthChecker.Protocol != "TCP" {
			return invalid("the lab checks health by TCP")
		}
		// An update lists all of the set's backends. The simulator only validates that list, and keeps the backends that it has.
		if slices.ContainsFunc(in.Backends, func(b backend) bool { return !b.IPAddress.IsValid() }) {
			return invalid("each of the set's backends needs an address and a port")
		}
		in.Backends = nil
		return checkRoomFor[backendSet](r, was)
	},
	view: func(c *cloud, id string, set *backendSet) { set.Backends = partsOf[backend](c, id) },
}

type listener struct {
	Name      string `json:"name"`
	SetName   string `json:"defaultBackendSetName"`
	Port      int    `json:"port"`
	Protocol  string `json:"protocol"`
	IPVersion string `json:"ipVersion"`

	IsPPv2Enabled bool `json:"isPpv2Enabled"`
}

// listenerNetworks maps each supported listener protocol to Go's network names.
var listenerNetworks = map[string][]string{"TCP": {"tcp4"}, "UDP": {"udp4"}, "TCP_AND_UDP": {"tcp4", "udp4"}}

// checkRoomFor enforces Oracle's limit on a balancer's listeners or backend sets.
func checkRoomFor[S any](r *request, was *S) error {
	const most = 50
	if was == nil && len(partsOf[S](r.cloud, ownerOf(r.id))) >= most {
		return invalid("a balancer has room for %d of the kind %s", most, kindOf[S]())
	}
	return nil
}

var listeners = kind[listener]{
	path:      "/listeners",
	defaults:  `{"ipVersion": "IPV4"}`,
	updatable: []string{"defaultBackendSetName", "port", "protocol", "isPpv2Enabled"},
	save: func(r *request, was, in *listener) error {
		balancer := ownerOf(r.id)
		set := setID(balancer, in.SetName)
		if _, err := find[backendSet](r, set); err != nil {
			return err
		}
		r.Objects[r.id].Uses = []string{set}
		if listenerNetworks[in.Protocol] == nil {
			return invalid("the lab's listeners pass TCP, UDP or TCP_AND_UDP, not %q", in.Protocol)
		}
		if in.IsPPv2Enabled && (in.Protocol == "UDP" || get[networkLoadBalancer](r.cloud, balancer).IsPreserveSourceDestination) {
			return invalid("the PROXY protocol needs TCP, and a balancer that does not preserve the addresses")
		}
		// Oracle does not say that two listeners may share a port if their protocols differ, so the lab takes the stricter view.
		for _, other := range partsOf[listener](r.cloud, balancer) {
			if other.Name != in.Name && other.Port == in.Port {
				return conflict("the listener %s has port %d", other.Name, in.Port)
			}
		}
		return checkRoomFor[listener](r, was)
	},
}

type backend struct {
	Name      string     `json:"name"`
	IPAddress netip.Addr `json:"ipAddress"`
	Port      uint16     `json:"port"`
	Weight    int        `json:"weight"`
}

func (b backend) endpoint() string { return netip.AddrPortFrom(b.IPAddress, b.Port).String() }

var backends = kind[backend]{
	path:     "/backendSets/{set}/backends",
	defaults: `{"weight": 1}`,
	save: func(r *request, _, in *backend) error {
		set, err := find[backendSet](r, ownerOf(r.id))
		if err != nil {
			return err
		}
		if set.IsPreserveSource {
			return invalid("a set that preserves the source address takes its backends by instance, not by address")
		}
		in.Name = path.Base(r.id)
		for _, other := range partsOf[backend](r.cloud, ownerOf(r.id)) {
			if other.Name != in.Name && other.endpoint() == in.endpoint() {
				return conflict("the backend %s has the address %s", other.Name, in.endpoint())
			}
		}
		return nil
	},
}
