package stacks

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/config"
)

const (
	ownListener = "https: {port: 443}"
	nodePorts   = `    publicPorts: [8080]
    ports:
      again: {port: 8080}
      media: {port: 50000, endPort: 50100, protocol: udp}
      dns: {port: 53, protocol: both, sources: [198.51.100.0/24, 198.51.100.0/24]}
    accounts:`
)

func without(all []string, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(others, item) })
}

func TestOCIPortsInASecurityList(t *testing.T) {
	before, after := runOracle(t), runOracle(t, "    accounts:", nodePorts)
	for _, account := range []string{"0213", "0214"} {
		assert.Equal(t, []string{
			`0.0.0.0/0 6 {"max":8080,"min":8080}`, `198.51.100.0/24 6 {"max":53,"min":53}`, `198.51.100.0/24 17 {"max":53,"min":53}`,
			`0.0.0.0/0 17 {"max":50100,"min":50000}`,
		}, without(after.ingress(account), before.ingress(account)))
	}
}

func TestOCIPortsInASecurityGroup(t *testing.T) {
	const kind = "NetworkSecurityGroupSecurityRule"
	before, after := runExisting(t, nil, nil), runExisting(t, nil, nil, "    accounts:", nodePorts)
	assert.ElementsMatch(t, []string{
		"oci-a/tcp-8080-from-0.0.0.0/0", "oci-a/tcp-53-from-198.51.100.0/24", "oci-a/udp-53-from-198.51.100.0/24", "oci-a/udp-50000-50100-from-0.0.0.0/0",
	}, without(after.named(kind), before.named(kind)))
	const media = kind + " oci-a/udp-50000-50100-from-0.0.0.0/0"
	assert.Equal(t, "17", after.input(media, "protocol"))
	assert.Equal(t, map[string]any{"min": 50000.0, "max": 50100.0}, after.input(media, "udpOptions.destinationPortRange"))
}

func TestOCIListenerWithoutTheNewKeysIsAsStored(t *testing.T) {
	o := runOracle(t)
	assert.Equal(t, "tcp-443", o.input("Listener oci-0214.ingress.443", "name"))
	assert.Equal(t, "tcp-443", o.input("BackendSet oci-0214.ingress.443", "name"))
	assert.False(t, o.hasInput("Listener oci-0214.ingress.443", "isPpv2enabled"))
	assert.Equal(t, map[string]any{"protocol": "TCP"}, o.input("BackendSet oci-0214.ingress.443", "healthChecker"))
}

func TestOCIListenerForARangeOfUDP(t *testing.T) {
	o := runExisting(t, nil, nil, ownListener, "game: {port: 7000, endPort: 7001, targetPort: 30000, protocol: udp, sources: [198.51.100.0/24]}")
	assert.Equal(t, []string{"oci-a.web.6443", "oci-a.web.7000", "oci-a.web.7001"}, o.named("Listener"))
	assert.Equal(t, []string{"oci-a.web/udp-7000-7001-from-198.51.100.0/24"},
		slices.DeleteFunc(o.named("NetworkSecurityGroupSecurityRule"), func(name string) bool { return !strings.Contains(name, ".web") }))

	const listener, set, backend = "Listener oci-a.web.7001", "BackendSet oci-a.web.7001-check-10250", "Backend oci-a.web.7001-check-10250.new"
	assert.Equal(t, "UDP", o.input(listener, "protocol"))
	assert.Equal(t, map[string]any{"protocol": "TCP", "port": 10250.0}, o.input(set, "healthChecker"))
	assert.Equal(t, o.input(set, "name"), o.input(listener, "defaultBackendSetName"))
	assert.Equal(t, o.input(set, "name"), o.input(backend, "backendSetName"))
	assert.Equal(t, 30001.0, o.input(backend, "port"))
}

// An update of a backend set would send stale backends, and one of a listener could not take the PROXY protocol back.
func TestOCIListenerEditsUpdateNothingInPlace(t *testing.T) {
	var runs []oracle
	for _, keys := range []string{"", "protocol: udp", "protocol: both", "proxyProtocol: true", "healthCheckPort: 80", "protocol: both, proxyProtocol: true, healthCheckPort: 65535"} {
		runs = append(runs, runExisting(t, nil, nil, ownListener, "https: {port: 65535, "+keys+"}"))
	}
	const listener = "Listener oci-a.web.65535"
	for i, a := range runs {
		assert.True(t, a.resource(listener).RegisterRPC.GetDeleteBeforeReplace(), "a port has one listener")
		assert.LessOrEqual(t, len(a.input(listener, "name").(string)), 32)
		assert.False(t, a.hasInput("Listener oci-a.web.6443", "isPpv2enabled"))
		for _, b := range runs[:i] {
			assert.NotEqual(t, a.input(listener, "name"), b.input(listener, "name"))
			for _, set := range without(a.named("BackendSet"), without(a.named("BackendSet"), b.named("BackendSet"))) {
				assert.Equal(t, a.resource("BackendSet "+set).Inputs, b.resource("BackendSet "+set).Inputs)
			}
		}
	}
	assert.Equal(t, true, runs[3].input(listener, "isPpv2enabled"))
	assert.Equal(t, "TCP_AND_UDP", runs[2].input(listener, "protocol"))
}

func TestAListenersKeysAreExported(t *testing.T) {
	for wanted, given := range map[string]config.OCIListener{
		`{"port": 443, "targetPort": 30443}`: {Port: 443, EndPort: new(443), TargetPort: new(30443), Protocol: config.OCITCP},
		`{"port": 53, "endPort": 54, "targetPort": 53, "protocol": "both", "proxyProtocol": true, "healthCheckPort": 80}`: {
			Port: 53, EndPort: new(54), TargetPort: new(53), Protocol: config.OCITCPAndUDP, ProxyProtocol: true, HealthCheckPort: new(80),
		},
	} {
		listener := exportedListener(given)
		for _, form := range []any{listener, listenerOutput(listener)} {
			text, err := json.Marshal(form)
			require.NoError(t, err)
			assert.JSONEq(t, wanted, string(text))
		}
	}
}

const assignment = "VolumeBackupPolicyAssignment oci-new.minio"

func withPolicies(more findings) findings {
	more["getVolumeBackupPolicies"] = map[string]any{"volumeBackupPolicies": []any{
		map[string]any{"id": "gold-id", "displayName": "gold"}, map[string]any{"id": "ocid1.volumebackuppolicy.oc1..own", "displayName": "own"},
	}}
	return more
}

func TestABackupPolicyChangesOnlyItsAssignment(t *testing.T) {
	last := runExisting(t, nil, nil, volumeKey, "size: 50GiB")
	for _, policy := range [][2]string{{"gold", "gold-id"}, {"ocid1.volumebackuppolicy.oc1..own", "ocid1.volumebackuppolicy.oc1..own"}} {
		o := runExisting(t, &last, withPolicies(findings{"getPublicIp": inUse["getPublicIp"]}), volumeKey, "size: 50GiB, backupPolicy: "+policy[0])
		assert.Len(t, o.Changed, 1)
		for _, name := range []string{"Volume oci-new.minio", "VolumeAttachment oci-new.minio"} {
			assert.Equal(t, last.resource(name).Inputs, o.resource(name).Inputs)
		}
		assert.Equal(t, policy[1], o.input(assignment, "policyId"))
		assert.Contains(t, o.waitsFor(assignment), "Volume oci-new.minio")
		last = o
	}
}

func TestABackupPolicyOfAnExistingVolume(t *testing.T) {
	assigned := func(id string) findings {
		return withPolicies(findings{"getVolumeBackupPolicyAssignments": {"volumeBackupPolicyAssignments": []any{map[string]any{"id": id, "policyId": "theirs"}}}})
	}
	gold := []string{volumeKey, volumeKey + ", backupPolicy: gold"}
	first := runExisting(t, nil, withPolicies(findings{}), gold...)
	assert.Equal(t, "ocid1.volume.oc1..minio", first.input(assignment, "assetId"))
	assert.Empty(t, runExisting(t, &first, assigned("own-assignment"), gold...).Changed)
	runExisting(t, nil, assigned("the-owners"))

	for wanted, o := range map[string]oracle{
		"has the backup policy theirs, which this stack has not assigned":         existingOracle(t, nil, assigned("the-owners"), gold...),
		"the data disk minio of new: backupPolicy gold is not found in account a": existingOracle(t, nil, nil, gold...),
		"backupPolicy ocid1.volumebackuppolicy.oc1..typo is not found": existingOracle(t, nil, withPolicies(findings{}),
			volumeKey, volumeKey+", backupPolicy: ocid1.volumebackuppolicy.oc1..typo"),
	} {
		require.ErrorContains(t, o.Run(Run), wanted)
		assert.Empty(t, o.named("NetworkSecurityGroup"), "nothing is created first")
	}
}
