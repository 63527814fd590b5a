package main

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"strings"
	"time"
)

type networkLoadBalancer struct {
	resource
	SubnetID                    string       `json:"subnetId"`
	IsPrivate                   bool         `json:"isPrivate"`
	IsPreserveSourceDestination bool         `json:"isPreserveSourceDestination"`
	IPVersion                   string       `json:"nlbIpVersion"`
	GroupIDs                    []string     `json:"networkSecurityGroupIds"`
	ReservedIPs                 []reservedIP `json:"reservedIps,omitempty"`
	// IPAddresses starts with the private one.
	IPAddresses []ipAddress `json:"ipAddresses"`
}

type reservedIP struct {
	ID string `json:"id"`
}

type ipAddress struct {
	IPAddress  netip.Addr `json:"ipAddress"`
	IsPublic   bool       `json:"isPublic"`
	ReservedIP reservedIP `json:"reservedIp,omitzero"`
}

const (
	active = "ACTIVE"
	failed = "FAILED"
)

var balancers = kind[networkLoadBalancer]{
	path: balancerAPI + "/networkLoadBalancers", ready: "CREATING", ended: "DELETED",
	defaults:  `{"isPrivate": true, "nlbIpVersion": "IPV4"}`,
	updatable: []string{"isPreserveSourceDestination"},
	uses: func(in networkLoadBalancer) []string {
		return append([]string{in.CompartmentID, in.SubnetID}, in.GroupIDs...)
	},
	save: func(r *request, was, in *networkLoadBalancer) error {
		network, err := find[subnet](r, in.SubnetID)
		if err := cmp.Or(err, r.sameVCN(network.VCNID, in.GroupIDs...)); err != nil || was != nil {
			return err
		}
		return r.createBalancer(in)
	},
	remove: func(r *request, b networkLoadBalancer) error {
		if address := r.addressOf(b.ID); address.ID != "" {
			address.PrivateIPID = ""
			r.put(address.ID, address)
		}
		return r.oracle.hardware().Terminate(context.Background(), r.host(b.ID))
	},
	view: func(c *cloud, id string, b *networkLoadBalancer) {
		if address := c.addressOf(id); address.ID != "" {
			b.IPAddresses = append(b.IPAddresses, ipAddress{address.IPAddress, true, reservedIP{address.ID}})
		}
	},
}

func (r *request) createBalancer(in *networkLoadBalancer) error {
	private, err := r.allocate(in.SubnetID, netip.Addr{})
	if err := cmp.Or(err, r.takeAddress(*in)); err != nil {
		return err
	}
	in.IPAddresses = []ipAddress{{IPAddress: private}}
	in.ReservedIPs = nil // Oracle's replies never include them.

	host := r.host(in.ID)
	r.start(created, job{
		subject: in.ID, settled: active,
		do: func(context.Context) error { return r.oracle.hardware().StartBalancer(host, "balance", in.ID) },
		failed: func(c *cloud) error {
			c.setState(in.ID, failed)
			return nil
		},
	})
	return nil
}

// takeAddress assigns the reserved address to the balancer's private one.
func (r *request) takeAddress(in networkLoadBalancer) error {
	if in.IsPrivate || len(in.ReservedIPs) != 1 {
		return invalid("a reserved IP needs isPrivate: false, and each of the lab's balancers needs a reserved IP")
	}
	address, err := find[publicIP](r, in.ReservedIPs[0].ID)
	if err != nil {
		return err
	}
	if address.PrivateIPID != "" {
		return conflict("%s is assigned to %s", address.IPAddress, address.PrivateIPID)
	}
	address.PrivateIPID = strings.Replace(in.ID, ".networkloadbalancer.", ".privateip.", 1)
	r.put(address.ID, address)
	return nil
}

// balancerOf returns the ID of the balancer that has, or had, a private IP.
func balancerOf(privateIPID string) string {
	return strings.Replace(privateIPID, ".privateip.", ".networkloadbalancer.", 1)
}

// addressOf returns the reserved address that is assigned to a balancer, or the zero value.
func (c *cloud) addressOf(balancerID string) publicIP {
	for _, address := range all[publicIP](c) {
		if balancerOf(address.PrivateIPID) == balancerID {
			return address
		}
	}
	return publicIP{}
}

func balancerRoutes() routes {
	one := balancers.path + "/{id}"
	service := routes{
		"POST " + balancers.path: balancers.create,
		"GET " + one:             balancers.read,
		"PUT " + one:             changeBalancer(updated, balancers.update),
		"DELETE " + one:          deleteBalancer,

		"PUT " + one + "/networkSecurityGroups":      changeBalancer(updated, balancers.updateOf("networkSecurityGroupIds")),
		"POST " + one + "/actions/changeCompartment": changeBalancer(updated, balancers.updateOf("compartmentId")),
	}
	maps.Copy(service, partRoutes(backendSets))
	maps.Copy(service, partRoutes(backends))
	maps.Copy(service, partRoutes(listeners))
	return service
}

// changeBalancer runs a change to a balancer, or to a part of one, as a work request. A balancer accepts one change at a time.
func changeBalancer(action string, change handler) handler {
	return func(r *request) (any, error) {
		balancer, err := find[networkLoadBalancer](r, r.id)
		if err != nil {
			return nil, err
		}
		if balancer.LifecycleState != active {
			return nil, conflict("the balancer is %s, and takes one change at a time while it is ACTIVE", balancer.LifecycleState)
		}
		if _, err := change(r); err != nil {
			return nil, err
		}
		r.setState(balancer.ID, "UPDATING")
		work := job{subject: balancer.ID, settled: active, do: func(context.Context) error {
			time.Sleep(50 * time.Millisecond) // Long enough for a concurrent change to conflict with this one.
			return nil
		}}
		if part := r.id; action == created {
			work.failed = func(c *cloud) error {
				c.end(part, "")
				return nil
			}
		}
		r.start(action, work)
		return nil, nil
	}
}

func deleteBalancer(r *request) (any, error) {
	balancer, err := find[networkLoadBalancer](r, r.id)
	if err != nil {
		return nil, err
	}
	if balancer.LifecycleState != active && balancer.LifecycleState != failed {
		return nil, conflict("the balancer is %s", balancer.LifecycleState)
	}
	r.start(deleted, job{subject: balancer.ID})
	return balancers.delete(r)
}
