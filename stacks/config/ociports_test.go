package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const httpsKey = "oci.loadBalancers.web.listeners.https"

// withKeys adds lines to ociStack's oci section, and gives its listener other keys.
func withKeys(listener string, lines ...string) []string {
	return []string{"{port: 443}", "{" + listener + "}", "    accounts:", "    " + strings.Join(append(lines, "accounts:"), "\n    ")}
}

func withPort(keys string) []string { return withKeys("port: 443", "ports: {p: {"+keys+"}}") }

func withBackups(policy string) []string {
	return []string{"role: agent", "role: agent, dataDisks: {d: {size: 50GiB, mount: /d, backupPolicy: " + policy + "}}"}
}

func manySources(count int) string {
	var sources []string
	for i := range count {
		sources = append(sources, fmt.Sprintf("198.51.100.%d/32", i))
	}
	return "sources: [" + strings.Join(sources, ",") + "]"
}

var existingAgent = append([]string{
	"role: agent, oci: {account: b}", "role: agent, provider: existing, address: 10.1.0.7, publicAddress: 198.51.100.7",
}, inExistingSubnets...)

func TestOCIPortFaults(t *testing.T) {
	const office = "sources: [198.51.100.0/24]"
	for _, test := range []struct {
		start string
		edits []string
	}{
		{"oci.ports.p.port: is missing", withPort("protocol: udp")},
		{"oci.ports.p.port: 70000 is out of range", withPort("port: 70000, endPort: 5")},
		{"oci.ports.p.endPort: 10 is out of range; use 500 to 65535", withPort("port: 500, endPort: 10")},
		{`oci.ports.p.protocol: "sctp" is not known here; use tcp or udp or both`, withPort("port: 22, protocol: sctp")},
		{"oci.ports.p.sources: [] names no range", withPort("port: 500, sources: []")},
		{"oci.ports.p.sources[0]: 0.0.0.0/32 admits nobody", withPort("port: 500, sources: 0.0.0.0/32")},
		{"oci.ports.p.port: 6000-7000/tcp+udp would open 6443, which is for oci.adminCidrs", withPort("port: 6000, endPort: 7000, protocol: both")},
		{"oci.ports.p.port: 22/tcp would open 22", withPort("port: 22, " + office)},
		{"oci.ports.p.sources: [198.51.100.0/24] would not restrict 80/tcp, which oci.publicPorts", withPort("port: 70, endPort: 90, " + office)},
		{"oci.ports: need 188 rules, one for each source and protocol, and beside adminCidrs and publicPorts a security list has room for 187",
			withPort("port: 500, protocol: both, " + manySources(94))},
		{"oci.ports: need 111 rules, one for each source and protocol, and beside adminCidrs and publicPorts an existing subnet has room for 110",
			append(withPort("port: 500, "+manySources(111)), inExistingSubnets...)},

		{httpsKey + ".sources: [198.51.100.0/24] would not restrict 443/tcp, which oci.publicPorts", withKeys("port: 443, " + office)},
		{httpsKey + ".sources: [198.51.100.0/24] would not restrict 53/udp, which oci.ports.p",
			withKeys("port: 53, protocol: both, "+office, "ports: {p: {port: 53, protocol: udp}}")},
		{httpsKey + ".sources: [] names no range", withKeys("port: 8443, sources: []")},
		{httpsKey + ".proxyProtocol: is true with protocol: udp", withKeys("port: 53, protocol: udp, proxyProtocol: true")},
		{httpsKey + ".targetPort: 6443 of the nodes is for oci.adminCidrs only", withKeys("port: 8443, targetPort: 6443, proxyProtocol: true")},
		{httpsKey + ".targetPort: 6443 of the nodes is for oci.adminCidrs only", withKeys("port: 500, endPort: 505, targetPort: 6440")},
		{httpsKey + ".targetPort: 65535 is out of range; use 1 to 65534", withKeys("port: 500, endPort: 501, targetPort: 65535")},
		{httpsKey + ".healthCheckPort: 0 is out of range", withKeys("port: 443, healthCheckPort: 0")},
		{"oci.loadBalancers.web.listeners.kubernetes-api: is the name of the listener that kubernetesApi adds",
			[]string{"https: {port: 443}", "kubernetes-api: {port: 6443, proxyProtocol: true}"}},
		{"oci.loadBalancers.web.listeners.quic.port: 443 is also the port of https; for TCP and UDP on one port, write one listener with protocol: both",
			withKeys("port: 443}, quic: {port: 443, protocol: udp")},
		{"oci.loadBalancers.web.listeners.range.port: 443 is also the port of https; give each", withKeys("port: 443}, range: {port: 440, endPort: 450")},
		{"oci.loadBalancers.web.listeners: 51 listeners are too many", withKeys("port: 500, endPort: 550")},
		{"oci.loadBalancers.web.listeners: need 122 rules", withKeys("port: 500, protocol: both, " + manySources(61))},
		{"oci.loadBalancers.web: would have 1050 backends", append(withKeys("port: 500, endPort: 549"), "role: agent", "role: agent, count: 21")},

		{`nodes.agent.dataDisks.d.backupPolicy: "daily" is not a backup policy; write bronze, silver or gold`, withBackups("daily")},
		{`nodes.agent.dataDisks.d.backupPolicy: "ocid1.volume.oc1..a" is not a backup policy`, withBackups("ocid1.volume.oc1..a")},
		{"nodes.agent.dataDisks.d.backupPolicy: applies only with provider: oci", append(slices.Clone(existingAgent),
			"role: agent", "role: agent, dataDisks: {d: {device: /dev/disk/by-id/d, mount: /d, backupPolicy: gold}}")},
	} {
		t.Run(test.start, func(t *testing.T) {
			_, report := loadOCI(t, test.edits...)
			requireOneOCIFinding(t, report.Faults, test.start)
		})
	}
}

func TestOCIPortWarnings(t *testing.T) {
	for start, edits := range map[string][]string{
		"oci.publicPorts[0]: opens 2379/tcp of the nodes to everyone: that is etcd, which holds every Secret":  withKeys("port: 443", "publicPorts: [2379]"),
		"oci.ports.p: opens 10250/tcp of the nodes to everyone: that is the kubelet, whose API runs commands":  withPort("port: 10000, endPort: 11000"),
		"oci.ports.p: opens 8472/udp of the nodes to everyone: that is the overlay's VXLAN, which has no auth": withPort("port: 8472, protocol: both"),
		"oci.ports.p: opens 51820-51821/udp of the nodes to everyone: that is the overlay's WireGuard": withPort(
			"port: 50000, endPort: 60000, protocol: udp, sources: [0.0.0.0/1, 128.0.0.0/1]"),
		httpsKey + ": opens 10250/tcp of the nodes to everyone: that is the kubelet": withKeys("port: 443, targetPort: 10250"),

		httpsKey + ".proxyProtocol: anyone can send a node a PROXY header with a false address": withKeys("port: 443, proxyProtocol: true"),
		httpsKey + ".sources: can be bypassed, as oci.publicPorts":                              withKeys("port: 8443, targetPort: 443, sources: 198.51.100.0/24"),
		httpsKey + ".sources: oci.ports.p also opens 8443/tcp of the balancer to [198.51.0.0/16]": withKeys(
			"port: 8443, sources: 198.51.100.0/24", "ports: {p: {port: 8443, sources: 198.51.0.0/16}}"),
		httpsKey + ": checks the nodes' health on port 10250, so the existing node agent": append(withKeys("port: 53, protocol: udp"), existingAgent...),

		"oci.accounts.b: exceeds the tenancy's Always Free allowance, with 17 volume backups (allowed: 5)": withBackups("Bronze"),
	} {
		t.Run(start, func(t *testing.T) {
			_, report := loadOCI(t, edits...)
			require.NoError(t, report.Err())
			requireOneOCIFinding(t, report.Warnings, start)
		})
	}
}

func TestOCIPortsPassQuietly(t *testing.T) {
	for name, edits := range map[string][]string{
		"the kubelet for a monitor":        withPort("port: 10250, sources: 198.51.100.7/32"),
		"etcd's and SSH's numbers, on UDP": withPort("port: 1, endPort: 8000, protocol: UDP"),
		"a full security list":             withPort("port: 500, " + manySources(187)),
		"sources beside a TCP port":        withKeys("port: 443, protocol: udp, sources: 198.51.100.0/24"),
		"PROXY through the balancer alone": withKeys("port: 443, protocol: both, proxyProtocol: true", "publicPorts: []"),
		"a narrower rule on the nodes":     withKeys("port: 8443, sources: 198.51.0.0/16", "ports: {p: {port: 8443, sources: 198.51.100.0/24}}"),
		"encrypted values": withKeys("port: 443, sources: [{secure: x}], endPort: {secure: y}",
			"ports: {p: {port: 10250, sources: {secure: x}}, q: {port: 22, protocol: {secure: x}}}"),
		"an existing node's own health port": append(withKeys("port: 53, protocol: udp, healthCheckPort: 30053"), existingAgent...),
		"a policy of one's own":              withBackups("ocid1.volumebackuppolicy.oc1.ap-seoul-1.own"),
		"a raised allowance":                 append(withBackups("gold"), "SECOND", "SECOND, allowance: {backups: 28}"),
	} {
		_, report := loadOCI(t, edits...)
		assert.Equal(t, Report{}, report, name)
	}
}
