package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestServersThatDisagreeAreNamedWithEverySetting(t *testing.T) {
	_, report := LoadFile("testdata/hosts/settings.yaml")
	require.Len(t, report.Faults, 3)
	for _, setting := range []string{"serverConfig.cluster-dns", "k3sConfig.secrets-encryption", "k3sConfig.flannel-backend"} {
		assert.ErrorContains(t, report.Err(), setting)
	}
}

func TestSettingsAreCheckedForSpellingTypeAndScope(t *testing.T) {
	const agents = "    agent: {role: agent, count: 2, address: 192.168.50.21, %s}\n"
	for _, c := range []struct{ k3s, servers, agents, wanted string }{
		{k3s: "serverConfig: {debug: true, v: 2, etcd-s3-timeout: 5m, disable: [traefik, my-manifest], bind-address: 0.0.0.0, docker: {secure: abc}}"},
		{k3s: "serverConfig: {secret-encryption: true}", wanted: `fault: is not a K3s setting; did you mean "secrets-encryption"?`},
		{agents: "k3sConfig: {kubelet-args: [a]}", wanted: `fault: is not a K3s setting; did you mean "kubelet-arg"?`},
		{k3s: "agentConfig: {node-labels: a}", wanted: `fault: is not a K3s setting, and "node-label" is managed by Keelson`},
		{k3s: "serverConfig: {of-a-later-release: true}", wanted: "warning: is not a K3s setting that Keelson knows"},
		{k3s: "serverConfig: {debug: enabled}", wanted: "fault: is not a boolean"},
		{k3s: "serverConfig: {etcd-s3-timeout: 300}", wanted: "fault: is not a duration"},
		{k3s: "agentConfig: {lb-server-port: high}", wanted: "fault: is not a whole number"},
		{k3s: "serverConfig: {flannel-backend: wireguard}", wanted: "fault: has a value that K3s does not take; use one of: vxlan, host-gw, wireguard-native"},
		{k3s: "serverConfig: {disable: [treafik]}", wanted: `warning: lists "treafik", which is not a K3s component; did you mean traefik?`},
		{k3s: "serverConfig: {disable: [kube-proxy]}", wanted: "warning: lists kube-proxy, which has no effect here; write disable-kube-proxy: true"},
		{k3s: "agentConfig: {disable: [traefik]}", wanted: "fault: is a server setting"},
		{agents: "members: {agent-2: {k3sConfig: {flannel-backend: none}}}", wanted: "fault: is a server setting"},
		{k3s: "agentConfig: {node-external-ip: 203.0.113.5}", wanted: "warning: is one node's own address, but agent-1 and agent-2 both get it"},
		{servers: "members: {server-2: {k3sConfig: {disable: [traefik]}}}", wanted: "warning: differs between server-2 and server-1"},
		{k3s: "serverConfig: {disable: [traefik, runtimes]}", servers: `members: {server-2: {k3sConfig: {disable: "runtimes,traefik", disable-kube-proxy: false}}}`},
	} {
		_, report := Load(engineSource(t, threeServers(c.k3s, c.servers)+fmt.Sprintf(agents, c.agents), true))
		var found []string
		for kind, findings := range map[string][]Finding{"fault: ": report.Faults, "warning: ": report.Warnings} {
			for _, finding := range findings {
				found = append(found, kind+finding.Message)
			}
		}
		if c.wanted == "" {
			assert.Empty(t, found, c)
		} else if assert.Len(t, found, 1, c) {
			assert.True(t, strings.HasPrefix(found[0], c.wanted), found[0])
		}
	}
}

func TestAServerSettingInAgentConfigIsOnlyAWarningWithoutAgents(t *testing.T) {
	_, report := Load(engineSource(t, threeServers("agentConfig: {disable: [traefik]}", ""), false))
	assert.Equal(t, Report{Warnings: []Finding{{Key: "keelson:k3s.agentConfig.disable",
		Message: "is a server setting, and an agent would not start with it; move it to k3s.serverConfig"}}}, report)
}
