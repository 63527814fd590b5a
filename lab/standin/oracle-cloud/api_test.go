package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/sorted"
)

func TestSignatures(t *testing.T) {
	a, b := newTenants(t)
	fresh := func() *http.Request { return a.unsigned("POST", vcns.path, `"cidrBlocks": ["10.2.0.0/16"]`) }
	editedBefore := func(edit func(*http.Request)) *http.Request {
		call := fresh()
		edit(call)
		return a.sign(call, bodyHeaders...)
	}
	wrongKey, wrongTenancy := a, a
	wrongKey.key = b.key
	wrongTenancy.keyID = strings.Replace(a.keyID, a.id, b.id, 1)

	for reason, call := range map[string]*http.Request{
		"has no RSA signature":            fresh(),
		"was not made with the key":       wrongKey.sign(fresh(), bodyHeaders...),
		"no key of a user of that":        wrongTenancy.sign(fresh(), bodyHeaders...),
		"does not cover x-content-sha256": a.sign(fresh()),
		"in this region":                  editedBefore(func(call *http.Request) { call.Host = "iaas.uk-london-1.oci.invalid" }),
		"is not the body's digest":        editedBefore(func(call *http.Request) { call.Body = io.NopCloser(strings.NewReader("{}")) }),
		"more than 5m0s off": editedBefore(func(call *http.Request) {
			call.Header.Set("Date", time.Now().Add(-6*time.Minute).UTC().Format(http.TimeFormat))
		}),
	} {
		got, err := a.send(call)
		assert.ErrorContains(t, err, reason)
		assert.Equal(t, http.StatusUnauthorized, got.status, reason)
	}
}

func TestTenanciesAreApart(t *testing.T) {
	a, b := newTenants(t)
	const hidden = "404-NotAuthorizedOrNotFound"
	a.refused(hidden, "POST", vcns.path, `"cidrBlocks": ["10.2.0.0/16"], "compartmentId": %q`, b.id)
	a.refused(hidden, "POST", internetGateways.path, `"vcnId": %q`, b.vcnID)
	a.refused(hidden, "GET", vcns.path+"/"+b.vcnID, "")
	a.refused(hidden, "DELETE", subnets.path+"/"+b.subnetID, "")
	a.refused(hidden, "GET", coreAPI+"/availabilityDomains?compartmentId="+b.id, "")
}

var peeringPolicies = [2][]string{{
	"Define tenancy Other as ocid1.tenancy.oc1..b",
	"Allow group Admins to manage local-peering-from in tenancy",
	"Endorse group Admins to manage local-peering-to in tenancy Other",
	"Endorse group Admins to associate local-peering-gateways in tenancy with local-peering-gateways in tenancy Other",
}, {
	"Define tenancy Other as ocid1.tenancy.oc1..a",
	"Define group Guests as ocid1.group.oc1..a",
	"Admit group Guests of tenancy Other to manage local-peering-to in tenancy",
	"Admit group Guests of tenancy Other to associate local-peering-gateways in tenancy Other with local-peering-gateways in tenancy",
}}

func (n tenant) allow(statements []string) {
	encoded, _ := json.Marshal(statements)
	n.must("POST", policies.path, `"name": "peering", "description": "peering", "statements": %s`, encoded)
}

func (n tenant) newGateway() string { return n.must("POST", peeringGateways.path, "").ID }

func (n tenant) connect(own, peer string) error {
	_, err := n.try("POST", peeringGateways.path+"/"+own+"/actions/connect", `"peerId": %q`, peer)
	return err
}

func TestPeeringNeedsEveryStatement(t *testing.T) {
	for side, statements := range peeringPolicies {
		for i, statement := range statements {
			a, b := newTenants(t)
			given := peeringPolicies
			given[side] = slices.Delete(slices.Clone(statements), i, i+1)
			a.allow(given[0])
			b.allow(given[1])
			assert.ErrorContains(t, a.connect(a.newGateway(), b.newGateway()), "404-", "without %q", statement)
		}
	}
}

func TestPeeringIsMadeOnce(t *testing.T) {
	a, b := newTenants(t)
	a.allow(peeringPolicies[0])
	b.allow(peeringPolicies[1])
	asking, accepting := a.newGateway(), b.newGateway()
	a.oracle.policyDelay = time.Hour
	require.ErrorContains(t, a.connect(asking, accepting), "404-", "the policies do not act yet")
	a.oracle.policyDelay = 0
	require.NoError(t, a.connect(asking, accepting))
	table := a.must("POST", routeTables.path, `"routeRules": [{"destination": "10.1.0.0/16", "networkEntityId": %q}]`, asking).ID

	a.refused("409-Conflict", "DELETE", peeringGateways.path+"/"+asking, "")
	a.must("DELETE", routeTables.path+"/"+table, "")
	a.must("DELETE", peeringGateways.path+"/"+asking, "")
	assert.Equal(t, terminated, a.get(peeringGateways.path, asking).LifecycleState)
	assert.Equal(t, revoked, b.get(peeringGateways.path, accepting).PeeringStatus)
	assert.ErrorContains(t, a.connect(a.newGateway(), accepting), "has been connected before")
	assert.ErrorContains(t, a.connect(a.newGateway(), b.newGateway()), "has peered the two VCNs already")
}

const launchMembers = `"displayName": "node", "shape": "VM.Standard.E2.1.Micro", "sourceDetails": {"sourceType": "image", "imageId": "ocid1.image.old"},
	"createVnicDetails": {"subnetId": %q, "privateIp": %q}`

func TestInstancesAndVolumes(t *testing.T) {
	a, _ := newTenants(t)
	launched := a.must("POST", instances.path, launchMembers, a.subnetID, "10.0.0.2")
	assert.Equal(t, "PROVISIONING", launched.LifecycleState)
	for _, address := range []string{"10.0.0.1", "10.0.0.2", "10.0.255.255", "10.1.0.2"} {
		a.refused("is in use, reserved, or outside", "POST", instances.path, launchMembers, a.subnetID, address)
	}
	a.refused("409-Conflict", "DELETE", subnets.path+"/"+a.subnetID, "")

	first := instances.path + "/" + launched.ID
	a.refused("cannot change after the launch", "PUT", first, `"metadata": {"ssh_authorized_keys": "another"}`)
	a.refused("cannot change to or from", "PUT", first, `"shape": "VM.Standard.E5.Flex", "shapeConfig": {"ocpus": 1, "memoryInGBs": 6}`)
	a.must("PUT", first, `"sourceDetails": {"sourceType": "image", "imageId": "ocid1.image.new"}`)
	assert.EqualValues(t, 2, a.hardware.launches.Load(), "an update to the image swaps the boot volume")

	disk := a.must("POST", volumes.path, `"sizeInGBs": 60`).ID
	a.refused("can have 60 to 32768 GB", "PUT", volumes.path+"/"+disk, `"sizeInGBs": 50`)
	const attach = `"type": "paravirtualized", "instanceId": %q, "volumeId": %q, "device": "/dev/oracleoci/oraclevd%s"`
	attachment := a.must("POST", attachments.path, attach, launched.ID, disk, "b").ID
	a.refused("409-Conflict", "POST", attachments.path, attach, launched.ID, disk, "c")
	a.refused("is in use", "DELETE", volumes.path+"/"+disk, "")

	a.must("DELETE", first, "")
	assert.Equal(t, detached, a.get(attachments.path, attachment).LifecycleState)
	a.must("DELETE", subnets.path+"/"+a.subnetID, "")
}

func TestStoppedInstances(t *testing.T) {
	a, _ := newTenants(t)
	list := a.must("POST", securityLists.path, `"ingressSecurityRules": [{"source": "0.0.0.0/0", "protocol": "all"}]`).ID
	a.must("PUT", subnets.path+"/"+a.subnetID, `"securityListIds": [%q]`, list)
	id := a.must("POST", instances.path, launchMembers, a.subnetID, "10.0.0.2").ID
	before := a.onlyInterface()
	require.NotEmpty(t, before.Ingress)

	a.console("stop", "node")
	a.must("PUT", instances.path+"/"+id, `"displayName": "renamed"`)
	assert.Equal(t, stopped, a.get(instances.path, id).LifecycleState)
	assert.Empty(t, a.onlyInterface().Ingress)

	for range 2 {
		a.must("POST", instances.path+"/"+id+"?action=START", "")
	}
	assert.Equal(t, running, a.get(instances.path, id).LifecycleState)
	assert.EqualValues(t, 1, a.hardware.restarts.Load(), "starting a running instance does nothing")
	assert.Equal(t, before, a.onlyInterface())
}

const (
	balancerMembers = `"subnetId": %q, "isPrivate": false, "reservedIps": [{"id": %q}]`
	setMembers      = `"name": %q, "policy": "FIVE_TUPLE", "healthChecker": {"protocol": "TCP"}`
)

func (n tenant) reserveIP() string {
	return n.must("POST", publicIPs.path, `"lifetime": "RESERVED"`).ID
}

func TestReservedAddresses(t *testing.T) {
	a, _ := newTenants(t)
	address := a.reserveIP()
	balancer := a.must("POST", balancers.path, balancerMembers, a.subnetID, address).ID
	a.refused("is assigned to", "POST", balancers.path, balancerMembers, a.subnetID, address)
	assigned := a.get(publicIPs.path, address).PrivateIPID

	a.must("PUT", publicIPs.path+"/"+address, `"displayName": "renamed"`)
	assert.NotZero(t, a.onlyInterface().Public)
	a.must("PUT", publicIPs.path+"/"+address, `"privateIpId": ""`)
	assert.Zero(t, a.onlyInterface().Public)

	a.must("DELETE", balancers.path+"/"+balancer, "")
	a.refused("404-", "PUT", publicIPs.path+"/"+address, `"privateIpId": %q`, assigned)
}

func TestBalancerParts(t *testing.T) {
	a, _ := newTenants(t)
	id := a.must("POST", balancers.path, balancerMembers, a.subnetID, a.reserveIP()).ID
	sets := balancers.path + "/" + id + "/backendSets"
	a.must("POST", sets, setMembers, "web")
	a.refused("409-Conflict", "POST", sets, setMembers, "web")
	const member = `"ipAddress": "10.1.0.9", "port": 443`
	a.refused("takes its backends by instance", "POST", sets+"/web/backends", member)
	a.must("PUT", sets+"/web", `"isPreserveSource": false`)
	a.must("POST", sets+"/web/backends", member)
	a.get(sets+"/web/backends", "10.1.0.9:443")

	a.must("POST", balancers.path+"/"+id+"/listeners", `"name": "web", "defaultBackendSetName": "web", "port": 443, "protocol": "TCP"`)
	a.refused("is in use", "DELETE", sets+"/web", "")
	a.must("DELETE", balancers.path+"/"+id+"/listeners/web", "")
	a.must("DELETE", sets+"/web", "")
	a.refused("404-", "GET", sets+"/web/backends/10.1.0.9:443", "")

	require.NoError(t, a.oracle.change(context.Background(), func(c *cloud) error {
		c.setState(id, "UPDATING")
		return nil
	}))
	a.refused("takes one change at a time", "POST", sets, setMembers, "other")
}

func TestListenersAndTheirSets(t *testing.T) {
	a, _ := newTenants(t)
	balancer := balancers.path + "/" + a.must("POST", balancers.path, balancerMembers, a.subnetID, a.reserveIP()).ID
	a.must("POST", balancer+"/backendSets", setMembers, "dns")
	a.refused("needs an address and a port", "PUT", balancer+"/backendSets/dns", `"backends": [{}]`)

	const dns = `"name": %q, "defaultBackendSetName": "dns", "port": 53, "protocol": %q, "isPpv2Enabled": %t`
	a.refused("the PROXY protocol needs TCP", "POST", balancer+"/listeners", dns, "udp", "UDP", true)
	a.must("POST", balancer+"/listeners", dns, "both", "TCP_AND_UDP", true)
	a.refused("has port 53", "POST", balancer+"/listeners", dns, "udp", "UDP", false)
}

func TestAVolumeHasOneBackupPolicy(t *testing.T) {
	a, b := newTenants(t)
	disk, policies := a.must("POST", volumes.path, `"sizeInGBs": 50`).ID, sorted.Keys(oraclePolicies)
	const assign = `"assetId": %q, "policyId": %q`
	a.refused("404-", "POST", backupAssignments.path, assign, disk, "ocid1.volumebackuppolicy.oc1..none")
	b.refused("404-", "POST", backupAssignments.path, assign, disk, policies[0])

	first := a.must("POST", backupAssignments.path, assign, disk, policies[0]).ID
	second := a.must("POST", backupAssignments.path, assign, disk, policies[1]).ID
	a.refused("404-", "GET", backupAssignments.path+"/"+first, "")
	a.get(backupAssignments.path, second)
}

func TestWorkRequestsFailAfterTheID(t *testing.T) {
	a, _ := newTenants(t)
	a.console("fail-next", "instance")
	launched := a.must("POST", instances.path, launchMembers, a.subnetID, "10.0.0.2")
	assert.Equal(t, failed, launched.Status)
	assert.Equal(t, terminated, a.get(instances.path, launched.ID).LifecycleState)
	assert.Equal(t, "SUCCEEDED", a.must("POST", instances.path, launchMembers, a.subnetID, "10.0.0.2").Status)

	address := a.reserveIP()
	a.console("fail-next", "networkLoadBalancer")
	broken := a.must("POST", balancers.path, balancerMembers, a.subnetID, address).ID
	assert.Equal(t, failed, a.get(balancers.path, broken).LifecycleState)
	a.refused("409-Conflict", "POST", balancers.path+"/"+broken+"/backendSets", setMembers, "web")
	a.must("DELETE", balancers.path+"/"+broken, "")

	sets := balancers.path + "/" + a.must("POST", balancers.path, balancerMembers, a.subnetID, address).ID + "/backendSets"
	a.console("fail-next", "backendSet")
	assert.Equal(t, failed, a.must("POST", sets, setMembers, "web").Status)
	a.refused("404-", "GET", sets+"/web", "")
}
