package stacks

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/mocks"
)

const existingStack = `config:
  keelson:k3s: {version: v1.36.5+k3s1}
  keelson:oci:
    region: eu-frankfurt-1
    adminCidrs: [203.0.113.0/24]
    accounts:
      a: {tenancyId: ocid1.tenancy.oc1..a, cidr: 10.0.0.0/16, subnetId: ocid1.subnet.oc1..a}
      b: {tenancyId: ocid1.tenancy.oc1..b, cidr: 10.1.0.0/16, subnetId: ocid1.subnet.oc1..b, profile: SECOND}
    loadBalancers:
      web: {account: a, publicIpId: ocid1.publicip.oc1..web, kubernetesApi: true, listeners: {https: {port: 443}}}
  keelson:nodes:
    master: {role: server, provider: existing, address: 10.0.0.241, publicAddress: 198.51.100.41}
    old: {role: agent, provider: existing, address: 10.1.0.7, publicAddress: 198.51.100.42}
    new: {role: agent, oci: {account: a}, dataDisks: {minio: {mount: /mnt/minio, volumeId: ocid1.volume.oc1..minio}}}
`

const (
	volumeKey  = "volumeId: ocid1.volume.oc1..minio"
	addressKey = "publicIpId: ocid1.publicip.oc1..web, "
	newNode    = "    new: {role: agent, oci: {account: a}, dataDisks: {minio: {mount: /mnt/minio, " + volumeKey + "}}}\n"
)

// findings holds what Oracle says beyond its defaults, by the last word of a function. Nil stands for nothing found.
type findings map[string]map[string]any

func routesVia(targets ...string) map[string]any {
	var rules []any
	for pair := range slices.Chunk(targets, 2) {
		rules = append(rules, map[string]any{"destination": pair[0], "networkEntityId": "ocid1." + pair[1] + ".oc1..x"})
	}
	return map[string]any{"routeTables": []any{map[string]any{"id": "table", "routeRules": rules}}}
}

func attachedAs(id string) map[string]any {
	return map[string]any{"volumeAttachments": []any{
		map[string]any{"id": "former", "state": "DETACHED"}, map[string]any{"id": id, "instanceId": "an-instance", "state": "ATTACHED"},
	}}
}

func (f findings) answer(args pulumi.MockCallArgs) (map[string]any, error) {
	function, inputs := shortName(args.Token), mocks.Plain(args.Args)
	var answer map[string]any
	switch function {
	case "getAvailabilityDomains":
		answer = map[string]any{"availabilityDomains": []any{map[string]any{"name": "x:R-AD-1"}, map[string]any{"name": "x:R-AD-2"}}}
	case "getImages":
		answer = map[string]any{"images": []any{map[string]any{"id": "image", "displayName": "Canonical-Ubuntu-24.04-aarch64-2026.03.31-0"}}}
	case "getSubnet":
		id, cidr := inputs["subnetId"].(string), "10.0.0.0/24"
		if strings.HasSuffix(id, "..b") {
			return map[string]any{"state": "AVAILABLE", "cidrBlock": "10.1.0.0/24", "vcnId": "vcn-b", "routeTableId": "table"}, nil
		}
		answer = map[string]any{"state": "AVAILABLE", "cidrBlock": cidr, "vcnId": "vcn-a", "routeTableId": "table"}
	case "getRouteTables":
		answer = routesVia("0.0.0.0/0", "internetgateway", "10.0.0.0/15", "localpeeringgateway")
	case "getPrivateIps":
		answer = map[string]any{}
		if inputs["ipAddress"] == "10.0.0.241" || inputs["ipAddress"] == "10.1.0.7" {
			answer["privateIps"] = []any{map[string]any{"displayName": "a-machine"}}
		}
	case "getPublicIp":
		answer = map[string]any{"state": "AVAILABLE", "lifetime": "RESERVED", "ipAddress": "198.51.100.7"}
	case "getVolume":
		answer = map[string]any{"state": "AVAILABLE", "availabilityDomain": "x:R-AD-1", "sizeInGbs": "50"}
	default:
		answer = map[string]any{}
	}
	if changes, isGiven := f[function]; isGiven && changes == nil {
		return nil, nil
	}
	maps.Copy(answer, f[function])
	return answer, nil
}

// createdIDs are those that Oracle gives to what the stack creates.
var createdIDs = map[string]string{
	"Vcn oci-a": "vcn-a", "Volume oci-new.minio": "ocid1.volume.oc1..minio", "PublicIp oci-a.web": "ocid1.publicip.oc1..web",
	"VolumeAttachment oci-new.minio": "own-attachment", "VolumeBackupPolicyAssignment oci-new.minio": "own-assignment",
}

// existingOracle is existingStack, with edits as pairs of old and new text. It follows the last run, if there is one.
func existingOracle(t *testing.T, last *oracle, found findings, edits ...string) oracle {
	t.Helper()
	text := existingStack
	for edit := range slices.Chunk(edits, 2) {
		require.Contains(t, text, edit[0])
		text = strings.Replace(text, edit[0], edit[1], 1)
	}
	world := worldOfText(t, text)
	if last != nil {
		values := world.Config
		world = last.Next()
		world.Config = values
	}
	world.Invoke = found.answer
	world.Outputs = func(args pulumi.MockResourceArgs) map[string]any {
		outputs := map[string]any{"privateIp": "10.0.0.50", "publicIp": "public-" + args.Name, "id": createdIDs[shortName(args.TypeToken)+" "+args.Name]}
		if strings.HasSuffix(args.TypeToken, ":PublicIp") {
			outputs["ipAddress"] = "198.51.100.7"
		}
		if strings.HasSuffix(args.TypeToken, ":NetworkLoadBalancer") {
			outputs["reservedIps"] = []any{map[string]any{"id": "ocid1.publicip.oc1..web"}}
		}
		return outputs
	}
	return oracle{world, t}
}

func runExisting(t *testing.T, last *oracle, found findings, edits ...string) oracle {
	t.Helper()
	o := existingOracle(t, last, found, edits...)
	require.NoError(t, o.Run(Run))
	return o
}

// inUse is how Oracle sees the address and the volume once the stack has them.
var inUse = findings{"getPublicIp": {"assignedEntityId": "own-balancer"}, "getVolumeAttachments": attachedAs("own-attachment")}

func TestWhatExistsInOracleIsNoResource(t *testing.T) {
	o := runExisting(t, nil, nil)
	for _, kind := range []string{"Vcn", "Subnet", "RouteTable", "SecurityList", "InternetGateway", "LocalPeeringGateway", "Policy", "Volume"} {
		assert.Empty(t, o.named(kind), kind)
	}
	assert.Empty(t, o.named("PublicIp"))
	assert.Equal(t, "ocid1.subnet.oc1..a", o.input("Instance oci-new", "createVnicDetails.subnetId"))
	assert.Equal(t, "ocid1.volume.oc1..minio", o.input("VolumeAttachment oci-new.minio", "volumeId"))
	assert.Equal(t, "ocid1.publicip.oc1..web", o.input("NetworkLoadBalancer oci-a.web", "reservedIps[0].id"))
	assert.Equal(t, []string{"oci-a.web.443.10.1.0.7", "oci-a.web.443.new", "oci-a.web.6443.10.0.0.241"}, o.named("Backend"))
	assert.NotContains(t, o.waitsFor("Backend oci-a.web.443.10.1.0.7"), "Instance oci-new")

	assert.Contains(t, o.waitsFor("Command k3s-new-prepare"), "Command k3s-new-unmount")
	assert.Contains(t, o.waitsFor("Command k3s-new-unmount"), "VolumeAttachment oci-new.minio")

	again := runExisting(t, &o, inUse)
	assert.Empty(t, again.Changed)
}

func TestAGroupCarriesTheRulesInAnExistingSubnet(t *testing.T) {
	o := runExisting(t, nil, nil)
	assert.Equal(t, []string{"oci-a", "oci-a.web"}, o.named("NetworkSecurityGroup"), "nothing is created in b")
	assert.ElementsMatch(t, []string{
		"oci-a.web.443", "oci-a/egress", "oci-a/path-mtu", "oci-a/tcp-22-from-203.0.113.0/24", "oci-a/tcp-6443-from-203.0.113.0/24",
		"oci-a/tcp-80-from-0.0.0.0/0", "oci-a/tcp-443-from-0.0.0.0/0",
		"oci-a/all-from-10.0.0.0/16", "oci-a/all-from-10.1.0.0/16", "oci-a/all-from-10.42.0.0/16", "oci-a/all-from-10.43.0.0/16",
	}, o.named("NetworkSecurityGroupSecurityRule"))
	assert.Equal(t, []any{"oci-a-id"}, o.input("Instance oci-new", "createVnicDetails.nsgIds"))
	assert.Equal(t, []any{"oci-a.web-id", "oci-a-id"}, o.input("NetworkLoadBalancer oci-a.web", "networkSecurityGroupIds"))
	assert.Contains(t, o.waitsFor("Command k3s-new-preflight"), "NetworkSecurityGroupSecurityRule oci-a/tcp-22-from-203.0.113.0/24")
}

func TestExistingNodesAloneGetTheirBalancers(t *testing.T) {
	o := runExisting(t, nil, nil, newNode, "")
	assert.Empty(t, o.named("Instance"))
	assert.Equal(t, []string{"oci-a.web.443.10.1.0.7", "oci-a.web.6443.10.0.0.241"}, o.named("Backend"))
}

func TestWhatCannotWorkInOracleIsRefusedFirst(t *testing.T) {
	const (
		subnet  = "account a: subnetId ocid1.subnet.oc1..a "
		address = "the load balancer web: publicIpId ocid1.publicip.oc1..web "
		volume  = "the data disk minio of new: volumeId ocid1.volume.oc1..minio "
		missing = "is not found; check that it is in the tenancy of account a and in eu-frankfurt-1, and that the account's user may read it"
		domain  = "is in the availability domain x:R-AD-2, and the machine in x:R-AD-1; give the node oci.availabilityDomain: 2"
	)
	for want, given := range map[string]struct {
		findings
		edits []string
	}{
		subnet + missing:  {findings: findings{"getSubnet": nil}},
		address + missing: {findings: findings{"getPublicIp": nil}},
		volume + missing:  {findings: findings{"getVolume": nil}},
		subnet + "has the range 10.9.0.0/24, which the account's cidr 10.0.0.0/16 does not hold; set cidr to the range of the subnet's VCN": {
			findings: findings{"getSubnet": {"cidrBlock": "10.9.0.0/24"}},
		},
		subnet + "has the range 10.0.0.0/15, which the account's cidr": {findings: findings{"getSubnet": {"cidrBlock": "10.0.0.0/15"}}},
		subnet + "is a private subnet, and nodes and load balancers need public addresses; name a public subnet of that VCN": {
			findings: findings{"getSubnet": {"prohibitPublicIpOnVnic": true}},
		},
		subnet + "has no route to an internet gateway, so its public addresses would not answer; add one to table": {
			findings: findings{"getRouteTables": routesVia("0.0.0.0/0", "natgateway", "10.0.0.0/15", "drg")},
		},
		subnet + "has no route to 10.1.0.0/24 of account b; peer the two networks, and add the route to table": {
			findings: findings{"getRouteTables": routesVia("0.0.0.0/0", "internetgateway")},
		},
		"the machine new: subnetId ocid1.subnet.oc1..a " + domain: {findings: findings{"getSubnet": {"availabilityDomain": "x:R-AD-2"}}},
		"the machine new: address 10.0.1.5 is not one that an instance can have in the subnet 10.0.0.0/24; choose another, or remove the address": {
			edits: []string{"new: {", "new: {address: 10.0.1.5, "},
		},
		`the machine new: address 10.0.0.241 is in use by "a-machine"; free it, or choose another`: {
			edits: []string{"10.0.0.241", "10.0.5.5", "new: {", "new: {address: 10.0.0.241, "},
		},
		"the existing machine old: nothing in the subnet of account b has the address 10.1.0.8; correct it, or set offline: true if the machine is gone": {
			edits: []string{"10.1.0.7", "10.1.0.8"},
		},
		address + "is an ephemeral address, which Oracle can neither move nor reserve; name a reserved one": {
			findings: findings{"getPublicIp": {"lifetime": "EPHEMERAL", "assignedEntityId": "an-ip"}},
		},
		address + "(198.51.100.7) is still assigned to an-ip; delete the load balancer that has it, or unassign it from its instance": {
			findings: findings{"getPublicIp": {"assignedEntityId": "an-ip"}},
		},
		volume + domain:                        {findings: findings{"getVolume": {"availabilityDomain": "x:R-AD-2"}}},
		volume + "is TERMINATED; name another": {findings: findings{"getVolume": {"state": "TERMINATED"}}},
		volume + "is still attached to an-instance; unmount it there, and detach it": {findings: findings{"getVolumeAttachments": attachedAs("foreign")}},
	} {
		o := existingOracle(t, nil, given.findings, given.edits...)
		require.ErrorContains(t, o.Run(Run), want)
		assert.False(t, slices.ContainsFunc(o.Names(), func(name string) bool { return strings.HasPrefix(name, "oci:") }), want)
	}
}

// asCreated takes the IDs of the address and the volume out.
var asCreated = []string{volumeKey, "size: 50GiB", addressKey, ""}

func TestItsOwnIDHandsAVolumeOrAnAddressOver(t *testing.T) {
	names := []string{"Volume oci-new.minio", "PublicIp oci-a.web"}
	// The first update has failed, so there are no outputs to tell of a state.
	first := existingOracle(t, nil, nil, asCreated...)
	first.Failing = "k3s-reconcile"
	require.Error(t, first.Run(Run))

	handedOver := runExisting(t, &first, inUse)
	assert.Empty(t, handedOver.Deletes())
	for _, name := range names {
		options := handedOver.resource(name).RegisterRPC
		assert.True(t, options.GetRetainOnDelete(), name)
		assert.False(t, options.GetProtect(), name)
		assert.NotContains(t, handedOver.Changed, handedOver.resource(name).Name)
	}
	assert.Contains(t, handedOver.resource(names[0]).RegisterRPC.GetIgnoreChanges(), "sizeInGbs")
	assert.True(t, handedOver.hasInput("Command k3s-new-unmount", "delete"))

	undone := runExisting(t, &handedOver, inUse, asCreated...)
	assert.Empty(t, undone.Deletes())
	for _, name := range names {
		options := undone.resource(name).RegisterRPC
		assert.False(t, options.GetRetainOnDelete(), name)
		assert.True(t, options.GetProtect(), name)
	}
	assert.False(t, undone.hasInput("Command k3s-new-unmount", "delete"))
}

func TestNothingOfTheStackIsNamedWhereItWouldBeDeleted(t *testing.T) {
	created, named := runExisting(t, nil, nil, asCreated...), runExisting(t, nil, nil)
	for want, given := range map[string]struct {
		last  oracle
		edits []string
	}{
		"is this stack's volume oci-new.minio, which is deleted when that disk goes; give that disk this volumeId in one":  {created, []string{"    new:", "    newer:"}},
		"is this stack's address oci-a.web, which is released when that balancer goes; give that balancer this":            {created, []string{" web:", " www:"}},
		"is still attached as oci-new.minio; remove that disk in one `pulumi up`, and name the volume here in the next":    {named, []string{"    new:", "    newer:"}},
		"is still the address of oci-a.web; remove it from that balancer in one `pulumi up`, and name it here in the next": {named, []string{" web:", " www:"}},
		"address 10.0.0.50 is that of oci-new, which this stack has created and would now terminate; keep the node as provider: oci": {
			named, []string{newNode, "    new: {role: agent, provider: existing, address: 10.0.0.50, publicAddress: 198.51.100.50}\n"},
		},
	} {
		require.ErrorContains(t, existingOracle(t, &given.last, inUse, given.edits...).Run(Run), want)
	}
}

func TestTheStacksOwnSubnetIsRefused(t *testing.T) {
	oneAccount := []string{
		"      b: {", "      # b: {", "    old: {", "    # old: {",
		"provider: existing, address: 10.0.0.241, publicAddress: 198.51.100.41", "oci: {account: a}",
	}
	created := runExisting(t, nil, nil, append(slices.Clone(oneAccount), ", subnetId: ocid1.subnet.oc1..a", "")...)
	require.ErrorContains(t, existingOracle(t, &created, inUse, oneAccount...).Run(Run),
		"is in a network that this stack has created, and would delete once it is no longer the account's own; remove subnetId")
}
