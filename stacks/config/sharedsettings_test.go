package config

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// threeServers takes further keys of k3s, on line 2, and of the pool, on line 4.
func threeServers(k3s, pool string) string {
	return fmt.Sprintf("config:\n  keelson:k3s: {version: v1.36.5+k3s1, %s}\n  keelson:nodes:\n"+
		"    server: {role: server, count: 3, address: 192.168.50.11, %s}\n", k3s, pool)
}

func TestSettingsThatNoClusterCanRunAreRefused(t *testing.T) {
	const shared = ", and K3s needs it the same on all servers; set it in k3s.serverConfig alone"
	for _, c := range [][3]string{
		{"", "offline: true", "4: keelson:nodes.server.offline: is true, and so every server is offline; remove that key; " +
			"to rebuild from a snapshot, raise generation and set k3s.restore"},
		{"", "members: {server-1: {k3sConfig: {secrets-encryption: true}}}",
			`4: keelson:nodes.server.members.server-1.k3sConfig.secrets-encryption: is "true" on server-1 but "false" on server-2` + shared},
		{"serverConfig: {flannel-backend: host-gw}", "members: {server-3: {k3sConfig: {flannel-backend: vxlan}}}",
			`4: keelson:nodes.server.members.server-3.k3sConfig.flannel-backend: is "vxlan" on server-3 but "host-gw" on server-1` + shared},
		{"", `members: {server-2: {k3sConfig: {disable: "traefik,servicelb"}}}`,
			"4: keelson:nodes.server.members.server-2.k3sConfig.disable: disables servicelb on only one of server-2 and server-1, " +
				"and K3s needs it the same on all servers; list it for all of them, or for none"},
		{"serviceCidr: 10.96.0.0/16, serverConfig: {cluster-dns: 10.43.0.10}", "",
			`2: keelson:k3s.serverConfig.cluster-dns: "10.43.0.10" is not an address in the service range 10.96.0.0/16, ` +
				"so CoreDNS cannot have it; use one such as 10.96.0.10, or remove the key"},
	} {
		_, faults := faultsOf(t, threeServers(c[0], c[1]))
		assert.Equal(t, []string{c[2]}, faults)
	}
}

func TestSettingsThatLeaveServersAlikeAreValid(t *testing.T) {
	for _, c := range [][2]string{
		{"", "members: {server-1: {offline: true}}"},
		{"serverConfig: {flannel-backend: vxlan}", "k3sConfig: {flannel-backend: host-gw, secrets-encryption: true}"},
		{"", "members: {server-1: {k3sConfig: {flannel-backend: vxlan, secrets-encryption: false, cluster-dns: 10.43.0.10, disable: [traefik]}}}"},
		{"serverConfig: {secrets-encryption: true}", `members: {server-2: {k3sConfig: {--secrets-encryption: "true"}}}`},
		{"serverConfig: {cluster-dns: 169.254.20.10, disable: [coredns]}", ""},
		{"serverConfig: {cluster-dns: {secure: abc}}", ""},
		{"serverConfig: {cluster-domain: {secure: abc}}", "members: {server-2: {k3sConfig: {cluster-domain: example.internal}}}"},
	} {
		assert.Len(t, configOf(t, threeServers(c[0], c[1])).Servers(), 3, c)
	}
}

func TestABucketWithoutAFolderGetsAWarning(t *testing.T) {
	warnings := func(keys string) (found []string) {
		_, report := Load(engineSource(t, threeServers("snapshots: {s3: {bucket: b, accessKey: id, secretKey: key, "+keys+"}}", ""), true))
		require.NoError(t, report.Err())
		for _, warning := range report.Warnings {
			if warning.Key == "keelson:k3s.snapshots.s3.folder" {
				found = append(found, warning.Message)
			}
		}
		return found
	}
	assert.Equal(t, []string{"is not set, and two stacks with one bucket prune each other's snapshots; give each stack a folder of its own"}, warnings(""))
	assert.Empty(t, warnings("folder: prod"))
}

func TestADerivedMACIsMarked(t *testing.T) {
	cfg := configOf(t, plainStackWith(t, "memory: 2GiB", `mac: "02:00:00:00:00:01"`))
	assert.False(t, cfg.Nodes[0].MACIsDerived)
	assert.True(t, cfg.Nodes[1].MACIsDerived)
}
