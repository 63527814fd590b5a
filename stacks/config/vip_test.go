package config

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	vipOnHosts = `keelson:host: {proxy: {url: "http://192.168.1.2:3128"}}
  keelson:nodes:
    server: {role: server, count: 4, address: 192.168.1.11, members: {server-2: {absent: true}}}
    agent: {role: agent, address: 192.168.7.21}`
	vipOnProxmox = `keelson:proxmox:
    {endpoint: "https://192.168.1.3:8006", apiToken: "a@pve!b=00000000-0000-4000-8000-00000000c0de", node: pve1, datastore: a, template: {vmId: 9000},
    network: {bridge: vmbr0, cidr: 192.168.1.0/24, gateway: 192.168.1.1, dns: [192.168.1.53]}}
  keelson:nodes:
    server: {role: server, address: 192.168.1.11, proxmox: {vmId: 200}}`
	vipOnLibvirt = `keelson:libvirt: {image: "https://example.com/a.qcow2", network: {cidr: 192.168.1.0/24}}
  keelson:nodes:
    server: {role: server, count: 3}`
	vipOnOracle = `keelson:oci:
    {region: ap-seoul-1, adminCidrs: [203.0.113.0/24], accounts: {main: {tenancyId: ocid1.tenancy.oc1..aaaaaaaaexample0214, cidr: 10.0.0.0/16}}}
  keelson:nodes:
    server: {role: server, cpus: 1, memory: 6GiB}`
)

func stackWithVIP(vip, rest string) string {
	return fmt.Sprintf("config:\n  keelson:k3s: {version: v1.36.5+k3s1, vip: %s}\n  %s\n", vip, rest)
}

func TestAVIPIsRefusedWhereTheFileShowsThatItCannotWork(t *testing.T) {
	for _, test := range []struct{ vip, rest, want string }{
		{"192.168.1.9", vipOnHosts, ""},
		{"192.168.2.9", vipOnHosts, ""},
		{"192.168.1.9/24", vipOnHosts, "has a prefix length; write 192.168.1.9 alone"},
		{"api.example.com", vipOnHosts, "is not an IPv4 address"},
		{"192.168.1.13", vipOnHosts, "192.168.1.13 is the address of server-3; use a free address"},
		{"192.168.1.12", vipOnHosts, "192.168.1.12 is among the addresses of the pool server"},
		{"192.168.7.21", vipOnHosts, "is the address of agent"},
		{"192.168.1.2", vipOnHosts, "is the address of the proxy"},
		{"10.43.0.9", vipOnHosts, "10.43.0.9 is in 10.43.0.0/16 of keelson:k3s.serviceCidr"},
		{"172.16.0.9", vipOnHosts, "172.16.0.9 cannot be in the subnet of the server server-1 at 192.168.1.11"},
		{"192.168.1.9", vipOnProxmox, ""},
		{"192.168.1.1", vipOnProxmox, "is the network's gateway"},
		{"192.168.1.3", vipOnProxmox, "is the address of the Proxmox host"},
		{"192.168.1.53", vipOnProxmox, "is the address of a name server"},
		{"192.168.1.255", vipOnProxmox, "is the first or last address of 192.168.1.0/24"},
		{"192.168.2.9", vipOnProxmox, "192.168.2.9 is outside 192.168.1.0/24, the subnet of the server server"},
		{"192.168.1.250", vipOnLibvirt, ""},
		{"192.168.1.1", vipOnLibvirt, "is the network's gateway"},
		{"192.168.1.5", vipOnLibvirt, "192.168.1.5 may go to a node"},
		{"10.0.0.9", vipOnOracle, "cannot move between Oracle Cloud's instances"},
	} {
		_, faults := faultsOf(t, stackWithVIP(test.vip, test.rest))
		if test.want == "" {
			assert.Empty(t, faults, test.vip)
		} else if assert.Len(t, faults, 1, test.want) {
			assert.Contains(t, faults[0], "2: keelson:k3s.vip: ")
			assert.Contains(t, faults[0], test.want)
		}
	}
}

func TestAVIPNeedsARouteFromTheOperator(t *testing.T) {
	const public = "keelson:nodes: {server: {role: server, address: 192.168.1.11, publicAddress: 203.0.113.7}}"
	warningsOf := func(text string) string {
		file := filepath.Join(t.TempDir(), "Pulumi.test.yaml")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		_, report := LoadFile(file)
		require.NoError(t, report.Err())
		return fmt.Sprint(report.Warnings)
	}
	assert.Contains(t, warningsOf(stackWithVIP("192.168.1.9", public)), "192.168.1.9 goes into the kubeconfig, but server is reached at 203.0.113.7")
	assert.NotContains(t, warningsOf(stackWithVIP("192.168.1.9, apiHost: api.example.com", public)), "kubeconfig")

	_, faults := faultsOf(t, stackWithVIP("192.168.1.9", public+`
  keelson:ssh: {bastion: {host: jump}}
  keelson:argocd: {repo: "https://git.example.com/a.git", apps: {root: {path: a}}}`))
	assert.Contains(t, fmt.Sprint(faults), "cannot be reached through ssh.bastion")
}
