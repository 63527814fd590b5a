package main

import (
	"encoding/json"

	"github.com/keelson/keelson/internal/sorted"
)

var listRoutes = routes{
	"GET " + routeTables.path:        listBy[routeTable]("vcnId"),
	"GET " + attachments.path:        listBy[volumeAttachment]("volumeId"),
	"GET " + coreAPI + "/privateIps": listPrivateIPs,
}

// listBy lists a compartment's objects, filtered by the named member. Like Oracle, it includes terminated objects.
func listBy[S any](member string) handler {
	return func(r *request) (any, error) {
		compartment := r.query("compartmentId")
		if !r.owns(compartment) {
			return nil, notFound(compartment)
		}
		found := []json.RawMessage{}
		for _, objects := range []map[string]*object{r.Ended, r.Objects} {
			for _, id := range sorted.Keys(objects) {
				if objects[id].Kind != kindOf[S]() {
					continue
				}
				if state := objects[id].members(); state["compartmentId"] == compartment && state[member] == r.query(member) {
					found = append(found, objects[id].State)
				}
			}
		}
		return found, nil
	}
}

// listPrivateIPs finds an address in a subnet, whether an instance or a balancer has it.
func listPrivateIPs(r *request) (any, error) {
	subnetID, address := r.query("subnetId"), r.query("ipAddress")
	if _, err := find[subnet](r, subnetID); err != nil {
		return nil, err
	}
	found := []members{}
	add := func(holder resource) {
		found = append(found, members{"ipAddress": address, "subnetId": subnetID, "displayName": holder.DisplayName})
	}
	for _, v := range all[vnic](r.cloud) {
		if v.SubnetID == subnetID && v.PrivateIP.String() == address {
			add(v.resource)
		}
	}
	for _, b := range all[networkLoadBalancer](r.cloud) {
		if b.SubnetID == subnetID && b.IPAddresses[0].IPAddress.String() == address {
			add(b.resource)
		}
	}
	return found, nil
}
