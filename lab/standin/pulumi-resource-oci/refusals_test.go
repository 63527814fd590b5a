package main

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/world"
	"github.com/keelson/keelson/stacks/config"
)

// idleHardware builds nothing, and counts the system disks that it was asked for.
type idleHardware struct {
	hardware
	launches int
}

func (*idleHardware) Rewire(context.Context, []world.VCN, []world.VCN) error { return nil }
func (*idleHardware) SizeVolume(context.Context, string, int) error          { return nil }
func (*idleHardware) Attach(context.Context, string, string, string) error   { return nil }
func (*idleHardware) StartBalancer(string, ...string) error                  { return nil }

func (h *idleHardware) Launch(context.Context, string, string, string, string) error {
	h.launches++
	return nil
}

// tenant is a login, and a network in its tenancy.
type tenant struct {
	client
	t                   *testing.T
	id, vcnID, subnetID string
}

func newTenants(t *testing.T) (a, b tenant) {
	o := &oracle{world: world.Open(t.TempDir()), hardware: &idleHardware{}}
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	open := func(name, cidr string) tenant {
		n := tenant{t: t, id: "ocid1.tenancy.oc1.." + name}
		n.client = client{o, settings{Region: "ap-seoul-1", TenancyOCID: n.id, UserOCID: name, PrivateKey: text, Fingerprint: world.Fingerprint(text)}}
		saved, err := json.Marshal(world.Tenancy{
			Region: "ap-seoul-1", Keys: map[string]string{name: world.Fingerprint(text)}, Group: config.OCIGroup{Name: "Admins", ID: "ocid1.group.oc1.." + name},
		})
		require.NoError(t, err)
		require.NoError(t, run.WriteFile(o.world.TenancyFile(n.id), string(saved), 0o600))
		n.vcnID = must(n, vcns, `"cidrBlocks": [%q]`, cidr)
		n.subnetID = must(n, subnets, `"cidrBlock": %q, "routeTableId": %q`, cidr, must(n, routeTables, `"routeRules": []`))
		return n
	}
	return open("a", "10.0.0.0/16"), open("b", "10.1.0.0/16")
}

// inputs adds the tenant's compartment, network and availability domain to some JSON members.
func inputs[I any](n tenant, format string, args ...any) (in I) {
	domain := caller{n.id, world.Tenancy{Region: "ap-seoul-1"}}.domains()[0].Name
	text := fmt.Sprintf(`{"compartmentId": %q, "vcnId": %q, "availabilityDomain": %q, %s}`, n.id, n.vcnID, domain, fmt.Sprintf(format, args...))
	require.NoError(n.t, json.Unmarshal([]byte(text), &in))
	return in
}

func try[I, S any](n tenant, k kind[I, S], format string, args ...any) error {
	_, _, err := k.write(n.t.Context(), n.client, "", nil, inputs[I](n, format, args...))
	return err
}

func must[I, S any](n tenant, k kind[I, S], format string, args ...any) string {
	n.t.Helper()
	id, _, err := k.write(n.t.Context(), n.client, "", nil, inputs[I](n, format, args...))
	require.NoError(n.t, err)
	return id
}

func (n tenant) cloud() *cloud {
	c, err := n.oracle.load()
	require.NoError(n.t, err)
	return c
}

func TestTenanciesAreApart(t *testing.T) {
	a, b := newTenants(t)
	assert.ErrorContains(t, try(a, vcns, `"cidrBlocks": ["10.2.0.0/16"], "compartmentId": %q`, b.id), "404-NotAuthorizedOrNotFound")
	assert.ErrorContains(t, try(a, internetGateways, `"vcnId": %q`, b.vcnID), "404-NotAuthorizedOrNotFound")

	a.given.TenancyOCID = ""
	t.Setenv("OCI_TENANCY_OCID", b.id)
	_, err := a.logIn()
	require.ErrorIs(t, err, errNotAuthenticated)
	a.given.UserOCID = ""
	require.NoError(t, run.WriteFile(a.oracle.world.Path("home", ".oci", "config"), "[DEFAULT]\nuser = b\n", 0o600))
	mixed, err := a.logIn()
	require.NoError(t, err)
	assert.Equal(t, b.id, mixed.tenancyID, "what the inputs leave out comes from the environment and from DEFAULT")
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
	must(n, policies, `"name": "peering", "description": "peering", "statements": %s`, encoded)
}

func TestPeeringNeedsEveryStatement(t *testing.T) {
	for side, statements := range peeringPolicies {
		for i, statement := range statements {
			a, b := newTenants(t)
			given := peeringPolicies
			given[side] = slices.Delete(slices.Clone(statements), i, i+1)
			a.allow(given[0])
			b.allow(given[1])
			assert.ErrorContains(t, try(a, peeringGateways, `"peerId": %q`, must(b, peeringGateways, `"peerId": ""`)), "404-", "without %q", statement)
		}
	}
}

func TestPeeringIsMadeOnce(t *testing.T) {
	a, b := newTenants(t)
	a.allow(peeringPolicies[0])
	b.allow(peeringPolicies[1])
	accepting := must(b, peeringGateways, `"peerId": ""`)
	asking := must(a, peeringGateways, `"peerId": %q`, accepting)
	table := must(a, routeTables, `"routeRules": [{"destination": "10.1.0.0/16", "networkEntityId": %q}]`, asking)

	require.ErrorContains(t, a.call(t.Context(), asking, peeringGateways.delete), "is in use by "+table)
	require.NoError(t, a.call(t.Context(), table, routeTables.delete))
	require.NoError(t, a.call(t.Context(), asking, peeringGateways.delete))
	assert.Equal(t, revoked, get[peeringGateway](a.cloud(), accepting).PeeringStatus)
	assert.ErrorContains(t, try(a, peeringGateways, `"peerId": %q`, accepting), "has been connected before")
	assert.ErrorContains(t, try(a, peeringGateways, `"peerId": %q`, must(b, peeringGateways, `"peerId": ""`)), "has peered the two VCNs already")
}

const instanceInputs = `"shape": "VM.Standard.E2.1.Micro", "createVnicDetails": {"subnetId": %q, "privateIp": %q},
	"sourceDetails": {"sourceType": "image", "sourceId": %q, "bootVolumeSizeInGbs": "50"}`

func TestInstancesAndVolumes(t *testing.T) {
	a, _ := newTenants(t)
	first := must(a, instances, instanceInputs, a.subnetID, "10.0.0.2", "ocid1.image.old")
	for _, address := range []string{"10.0.0.1", "10.0.0.2", "10.0.255.255", "10.1.0.2"} {
		assert.ErrorContains(t, try(a, instances, instanceInputs, a.subnetID, address, "ocid1.image.old"), "is in use, reserved, or outside")
	}
	assert.ErrorContains(t, a.call(t.Context(), a.subnetID, subnets.delete), "is in use by "+first)

	_, _, err := instances.write(t.Context(), a.client, first, &instance{}, inputs[instanceArgs](a, instanceInputs, a.subnetID, "10.0.0.2", "ocid1.image.new"))
	require.NoError(t, err)
	assert.Equal(t, 2, a.oracle.hardware.(*idleHardware).launches, "an update to the image swaps the boot volume")

	disk := must(a, volumes, `"sizeInGbs": "60"`)
	_, _, err = volumes.write(t.Context(), a.client, disk, &volume{}, inputs[volume](a, `"sizeInGbs": "50"`))
	assert.ErrorContains(t, err, "can have 60 to 32768 GB")
	const attach = `"attachmentType": "paravirtualized", "instanceId": %q, "volumeId": %q, "device": "/dev/oracleoci/oraclevd%s"`
	must(a, attachments, attach, first, disk, "b")
	assert.ErrorContains(t, try(a, attachments, attach, first, disk, "c"), "409-Conflict")
	assert.ErrorContains(t, a.call(t.Context(), disk, volumes.delete), "is in use")
}

func TestBalancers(t *testing.T) {
	a, _ := newTenants(t)
	const reserved, onAddress = `"lifetime": "RESERVED"`, `"subnetId": %q, "isPrivate": false, "reservedIps": [{"id": %q}]`
	address := must(a, publicIPs, reserved)
	created := get[publicIP](a.cloud(), address)
	id := must(a, balancers, onAddress, a.subnetID, address)
	assert.ErrorContains(t, try(a, balancers, onAddress, a.subnetID, address), "is assigned to")

	update := func(known publicIP) netip.Addr {
		_, _, err := publicIPs.write(t.Context(), a.client, address, &known, inputs[publicIPArgs](a, reserved))
		require.NoError(t, err)
		return a.cloud().interfaces(a.subnetID)[0].Public
	}
	assert.Equal(t, created.IPAddress, update(created))
	assert.Zero(t, update(get[publicIP](a.cloud(), address)), "after a refresh, an update detaches the address")

	const set = `"networkLoadBalancerId": %q, "name": %q, "policy": "FIVE_TUPLE", "healthChecker": {"protocol": "TCP"}`
	must(a, backendSets, set, id, "web")
	assert.ErrorContains(t, try(a, backends, `"networkLoadBalancerId": %q, "backendSetName": "web", "ipAddress": "10.1.0.9", "port": 443`, id),
		"takes its backends by instance")
	a.oracle.busy.Store(id, true)
	assert.ErrorContains(t, try(a, backendSets, set, id, "other"), "takes one change at a time")
}
