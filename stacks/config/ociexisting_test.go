package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inExistingSubnets edits ociStack: both accounts have a subnet, and the server is there already.
var inExistingSubnets = []string{
	"group: {name: Administrators, id: ocid1.group.oc1..a}", "subnetId: ocid1.subnet.oc1..a",
	"profile: SECOND", "profile: SECOND, subnetId: ocid1.subnet.oc1..b",
	"cpus: 1, oci: {account: a}", "provider: existing, address: 10.0.0.9, publicAddress: 198.51.100.9",
}

func TestFaultsOfWhatExistsInOCI(t *testing.T) {
	const disk = "role: agent, dataDisks: {d: {mount: /mnt/d, volumeId: ocid1.volume.oc1..v"
	const peered = "has no effect on existing networks, which their owner has peered; remove it"
	for want, edits := range map[string][]string{
		`oci.accounts.a.subnetId: "ocid1.vcn.oc1..a" is not the right kind of OCID; copy the one that starts with ocid1.subnet. from Oracle's console`: {
			"ocid1.subnet.oc1..a", "ocid1.vcn.oc1..a",
		},
		`oci.loadBalancers.web.publicIpId: "198.51.100.7" is not the right kind of OCID; copy the one that starts with ocid1.publicip. from Oracle's console`: {
			"web: {", "web: {publicIpId: 198.51.100.7, ",
		},
		`nodes.agent.dataDisks.d.volumeId: "ocid1.bootvolume.oc1..v" is not the right kind of OCID; copy the one that starts with ocid1.volume. from Oracle's console`: {
			"role: agent", disk + "}}", "ocid1.volume", "ocid1.bootvolume",
		},
		"oci.accounts.b.subnetId: is missing, and a has one; a peering needs a route in that subnet's table, which Keelson does not change; " +
			"create this account's network and the peering yourself, and give its subnetId": {", subnetId: ocid1.subnet.oc1..b", ""},
		"oci.peering: " + peered:          {"    accounts:", "    peering: {disconnected: true}\n    accounts:"},
		"oci.accounts.b.group: " + peered: {"profile: SECOND", "profile: SECOND, group: {name: A, id: ocid1.group.oc1..a}"},
		"oci.adminCidrs: 57 ranges and 2 publicPorts need 116 rules, and in an existing subnet there is room for 114; merge some ranges": {
			"[203.0.113.0/24]", "[" + strings.Repeat("203.0.113.0/24,", 57) + "]",
		},
		"nodes.agent.dataDisks.d.size: cannot be used beside volumeId, as Keelson never resizes that volume; remove it": {"role: agent", disk + ", size: 60GiB}}"},
		`nodes.server.dataDisks.d.volumeId: "ocid1.volume.oc1..v" cannot be attached to a machine that Keelson has not created; ` +
			"attach it yourself, and give its device instead": {
			"role: server", "role: server, dataDisks: {d: {mount: /mnt/d, device: /dev/disk/by-label/d, volumeId: ocid1.volume.oc1..v}}",
		},
		`oci.accounts.b.subnetId: "ocid1.subnet.oc1..a" is given to both account a and account b; one subnet needs only one account`: {
			"ocid1.subnet.oc1..b", "ocid1.subnet.oc1..a",
		},
		`oci.loadBalancers.web.publicIpId: "ocid1.publicip.oc1..p" is given to both balancer api and balancer web; an address serves one balancer`: {
			"web: {", "api: {account: b, kubernetesApi: true, publicIpId: ocid1.publicip.oc1..p}\n      web: {publicIpId: ocid1.publicip.oc1..p, ",
		},
		`nodes.agent.dataDisks.d.volumeId: "ocid1.volume.oc1..v" is given to both disk d of agent-1 and disk d of agent-2; ` +
			"give each disk its own, in a pool under members": {"role: agent", "count: 2, " + disk + "}}"},
		"nodes.server.address: 10.7.0.9 is in the cidr of no account with a subnetId, and only machines in those networks reach the nodes in Oracle Cloud; " +
			"give its account the subnetId and cidr of that network, or use separate stacks": {"10.0.0.9", "10.7.0.9"},
		"k3s.vip: 10.0.0.7 cannot move between Oracle Cloud's instances, whose network carries no VRRP; remove it, and set kubernetesApi: true on a balancer": {
			"k3s1}", "k3s1, vip: 10.0.0.7}", "    agent: {role: agent, oci: {account: b}}\n", "",
		},
	} {
		t.Run(strings.Fields(want)[0], func(t *testing.T) {
			_, report := loadOCI(t, slices.Concat(inExistingSubnets, edits)...)
			requireOneOCIFinding(t, report.Faults, want)
		})
	}
}

func TestAnExistingNodeNeedsAnExistingSubnet(t *testing.T) {
	_, report := loadOCI(t, inExistingSubnets[4:]...)
	requireOneOCIFinding(t, report.Faults, "nodes.server.address: 10.0.0.9 is in the cidr of no account with a subnetId")
}

func TestAnExistingNodeIsInTheAccountOfItsAddress(t *testing.T) {
	cfg, report := loadOCI(t, append(slices.Clone(inExistingSubnets), "10.0.0.9, publicAddress: 198.51.100.9", "10.1.0.9")...)
	require.NoError(t, report.Err())
	requireOneOCIFinding(t, report.Warnings,
		"nodes.server.address: 10.1.0.9 is private to account b, and SSH goes there; unless you have a VPN into that network, give the node's publicAddress")
	assert.Equal(t, "b", cfg.OCI.AccountOf(cfg.Servers()[0]))
	assert.Len(t, cfg.NodesInOCI(), 2)
}

func TestEncryptedIDsAreNoFault(t *testing.T) {
	cfg, report := loadOCI(t, append(slices.Clone(inExistingSubnets), "ocid1.subnet.oc1..a", "{secure: x}",
		"role: agent", "role: agent, dataDisks: {d: {mount: /mnt/d, volumeId: {secure: y}}}")...)
	require.NoError(t, report.Err())
	require.Empty(t, cfg.OCI.Accounts["a"].SubnetID)
	require.Equal(t, cfg.Nodes, cfg.NodesInOCI(), "the account still counts as one with a subnet")
}
