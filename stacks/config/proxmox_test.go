package config

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

const proxmoxTestToken = "keelson@pve!iac=canary-0000"

// proxmoxCase edits a valid stack with one server: each text holds YAML keys that are laid over its own.
type proxmoxCase struct {
	section, node string
	// more holds further top-level keys, and "nodes" further nodes.
	more string
	env  map[string]string
}

func (p proxmoxCase) load(t *testing.T) (*Config, Report) {
	t.Helper()
	tree := func(base, over string) map[string]any {
		var first, second map[string]any
		require.NoError(t, yaml.Unmarshal([]byte("{"+base+"}"), &first))
		require.NoError(t, yaml.Unmarshal([]byte("{"+over+"}"), &second))
		maps.Copy(first, second)
		return first
	}
	sections := tree("k3s: {version: v1.36.5+k3s1}, nodes: {}", p.more)
	sections["proxmox"] = tree(`endpoint: "https://pve.example.com:8006", apiToken: "`+proxmoxTestToken+`", node: pve1, datastore: tank,
		template: {vmId: 9000}, containerTemplate: "local:vztmpl/debian-12.tar.zst",
		network: {bridge: vmbr0, cidr: 192.168.1.0/24, gateway: 192.168.1.1}`, p.section)
	sections["nodes"].(map[string]any)["a"] = tree("role: server, provider: proxmox, address: 192.168.1.10, proxmox: {vmId: 200}", p.node)
	source := Source{Stack: "test", Values: map[string]string{}, SecretKeys: []string{"keelson:proxmox"}, Getenv: func(name string) string { return p.env[name] }}
	for name, section := range sections {
		text, err := json.Marshal(section)
		require.NoError(t, err)
		source.Values["keelson:"+name] = string(text)
	}
	return Load(source)
}

const (
	asProxmoxRoot = `apiToken: null, username: root@pam, password: canary-password, insecure: true`
	aContainer    = `proxmox: {vmId: 200, kind: container}`
)

func TestProxmoxRefuses(t *testing.T) {
	for _, test := range []struct {
		proxmoxCase
		key, says string
	}{
		{proxmoxCase{section: "endpoint: null"}, "proxmox.endpoint", "PROXMOX_VE_ENDPOINT"},
		{proxmoxCase{section: `endpoint: "http://pve:8006"`}, "proxmox.endpoint", "https://"},
		{proxmoxCase{section: `endpoint: "https://pve:8006/proxmox"`}, "proxmox.endpoint", "write https://pve:8006"},
		{proxmoxCase{section: "apiToken: null"}, "proxmox.apiToken", "is missing"},
		{proxmoxCase{section: "apiToken: canary-only-the-secret"}, "proxmox.apiToken", "USER@REALM!ID=SECRET"},
		{proxmoxCase{section: "apiToken: null", env: map[string]string{"PROXMOX_VE_API_TOKEN": "canary"}}, "proxmox.apiToken", "PROXMOX_VE_API_TOKEN"},
		{proxmoxCase{section: "password: canary"}, "proxmox", "remove one of the two logins"},
		{proxmoxCase{section: "apiToken: null, password: canary"}, "proxmox.username", "is missing"},
		{proxmoxCase{section: "apiToken: null, username: root@pam"}, "proxmox.password", "PROXMOX_VE_PASSWORD"},
		{proxmoxCase{section: `apiToken: null, username: "root@pam!canary", password: canary`}, "proxmox.username", "USER@REALM"},
		{proxmoxCase{section: "datastore: null"}, "proxmox.datastore", "is missing"},
		{proxmoxCase{section: `datastore: "tank:32"`}, "proxmox.datastore", "a storage"},
		{proxmoxCase{section: "node: pve1.example.com"}, "proxmox.node", "such as pve1"},
		{proxmoxCase{section: `cpuType: "host,flags=+aes"`}, "proxmox.cpuType", "without flags"},
		{proxmoxCase{section: "guestPassword: abc"}, "proxmox.guestPassword", "at least 5"},
		{proxmoxCase{section: "template: null"}, "proxmox.template", "is missing"},
		{proxmoxCase{section: "template: {linked: true}"}, "proxmox.template.vmId", "is missing"},
		{proxmoxCase{section: "template: {vmId: 200}"}, "nodes.a.proxmox.vmId", "the template's vmId"},
		{proxmoxCase{section: `template: {vmId: 9000, image: "https://x.example/a.qcow2.xz?b"}`}, "proxmox.template.image", "cannot import"},
		{proxmoxCase{section: `template: {vmId: 9000, image: a.qcow2}`}, "proxmox.template.image", "not a URL"},
		{proxmoxCase{section: `template: {vmId: 9000, image: "https://x.example/a.img", imageChecksum: abc}`}, "proxmox.template.imageChecksum", "64 hex digits"},
		{proxmoxCase{section: `template: {vmId: 9000, image: "https://x.example/a.img", disk: 32GiB}`}, "nodes.a.disk", "at least 32GiB"},
		{proxmoxCase{section: "template: {vmId: 9000, linked: true}", node: "proxmox: {vmId: 200, datastore: other}"}, "nodes.a.proxmox.datastore", "linked clone"},
		{proxmoxCase{section: "containerTemplate: debian-12.tar.zst"}, "proxmox.containerTemplate", "pveam list"},
		{proxmoxCase{section: "network: {bridge: vmbr0, cidr: 192.168.1.0/24}"}, "proxmox.network.gateway", "dhcp: true"},
		{proxmoxCase{section: "network: {bridge: vmbr0, dhcp: true, vlan: 5000}"}, "proxmox.network.vlan", "1 to 4094"},
		{proxmoxCase{section: "network: {bridge: vmbr0, dhcp: true, firewallGroup: g}"}, "proxmox.network.cidr", "firewall"},
		{proxmoxCase{section: "network: {bridge: vmbr0, dhcp: true, adminCidrs: [10.0.0.0/8]}"}, "proxmox.network.adminCidrs", "firewallGroup"},
		{proxmoxCase{node: "address: null"}, "nodes.a.address", "allocates none"},
		{proxmoxCase{node: "address: 192.168.2.10"}, "nodes.a.address", "outside the network"},
		{proxmoxCase{node: "address: dhcp"}, "proxmox.ssh", "template.guestAgent"},
		{proxmoxCase{section: "ssh: {user: root}", node: "address: dhcp, proxmox: {vmId: 200, node: pve2}"}, "proxmox.ssh.hosts.pve2.address", "needs SSH"},
		{proxmoxCase{node: "disk: 10.5GiB"}, "nodes.a.disk", "write 11GiB"},
		{proxmoxCase{node: "dataDisks: {d: {size: 100MiB, mount: /mnt/d}}"}, "nodes.a.dataDisks.d.size", "write 1GiB"},
		{proxmoxCase{node: "proxmox: {vmId: 200, privileged: true}"}, "nodes.a.proxmox.privileged", "only to a container"},
		{proxmoxCase{node: aContainer}, "proxmox", "only root@pam's password"},
		{proxmoxCase{section: `apiToken: "root@pam!iac=canary"`, node: aContainer}, "proxmox", "only root@pam's password"},
		{proxmoxCase{section: asProxmoxRoot, node: aContainer + ", address: dhcp"}, "nodes.a.address", "cannot find a container"},
		{proxmoxCase{section: asProxmoxRoot, node: aContainer + ", ssh: {user: ops}"}, "nodes.a.ssh.user", "only login is root"},
		{proxmoxCase{more: "libvirt: {image: a.qcow2}, nodes: {b: {role: agent, provider: libvirt}}"}, "nodes", "behind NAT"},
		{proxmoxCase{more: "libvirt: {image: a.qcow2, network: {cidr: 10.9.0.0/24}}, nodes: {b: {role: agent, provider: libvirt}}"}, "nodes", "behind NAT"},
		{proxmoxCase{
			section: "network: {bridge: vmbr0, cidr: 192.168.1.0/24, dhcp: true, firewallGroup: g}",
			more:    "libvirt: {image: a.qcow2, network: {bridge: br0}}, nodes: {b: {role: agent, provider: libvirt, address: dhcp}}",
		}, "libvirt.network.cidr", "firewall"},
	} {
		t.Run(test.key+" "+test.says, func(t *testing.T) {
			_, report := test.load(t)
			require.Len(t, report.Faults, 1, "%v", report.Faults)
			assert.Equal(t, "keelson:"+test.key, report.Faults[0].Key)
			assert.Contains(t, report.Faults[0].Message, test.says)
			assert.NotContains(t, report.Err().Error(), "canary")
		})
	}
}

func TestProxmoxWarns(t *testing.T) {
	for key, test := range map[string]proxmoxCase{
		"nodes.a.proxmox.privileged":     {section: asProxmoxRoot, node: "proxmox: {vmId: 200, kind: lxc, privileged: true}"},
		"proxmox.ssh.hosts.pve1.hostKey": {section: strings.Replace(asProxmoxRoot, "true", "false", 1), node: aContainer},
		"nodes.a.ssh.user":               {more: "ssh: {user: admin}"},
		"proxmox.template.linked":        {section: "template: {vmId: 9000, linked: true, node: pve2}"},
		"nodes.b.address":                {more: "nodes: {b: {role: agent, provider: existing, address: 10.5.0.2, publicAddress: 203.0.113.9}}"},
		"libvirt.network.name":           {more: "libvirt: {image: a.qcow2, network: {name: routed}}, nodes: {b: {role: agent, provider: libvirt}}"},
	} {
		t.Run(key, func(t *testing.T) {
			_, report := test.load(t)
			require.NoError(t, report.Err())
			require.Len(t, report.Warnings, 1, "%v", report.Warnings)
			assert.Equal(t, "keelson:"+key, report.Warnings[0].Key)
		})
	}
}

func TestProxmoxEndpointSpellings(t *testing.T) {
	for _, path := range []string{"", "/", "/api2/json", "/api2/json/", "/#v1:0:18"} {
		cfg, report := proxmoxCase{section: `endpoint: "https://pve:8006` + path + `"`}.load(t)
		require.NoError(t, report.Err())
		assert.Equal(t, "https://pve:8006/", cfg.Proxmox.Endpoint)
	}
}

func TestProxmoxLoginFromTheEnvironment(t *testing.T) {
	env := map[string]string{
		"PROXMOX_VE_ENDPOINT": "https://env:8006", "PROXMOX_VE_INSECURE": "true",
		"PROXMOX_VE_API_TOKEN": "env@pve!a=b", "PROXMOX_VE_USERNAME": "root@pam", "PROXMOX_VE_PASSWORD": "of-env",
	}
	load := func(section string) *Proxmox {
		cfg, report := proxmoxCase{section: section, env: env}.load(t)
		require.NoError(t, report.Err())
		return cfg.Proxmox
	}

	p := load("endpoint: null, apiToken: null")
	assert.Equal(t, []any{"https://env:8006/", true, Secret("env@pve!a=b"), "", true}, []any{p.Endpoint, p.Insecure, p.APIToken, p.Username, p.CredentialInEnv})
	assert.Nil(t, p.SSH, "a token is no way into a host")

	p = load("")
	assert.Equal(t, []any{Secret(proxmoxTestToken), false}, []any{p.APIToken, p.CredentialInEnv})

	p = load("apiToken: null, username: root@pam")
	assert.Equal(t, []any{Secret(""), Secret("of-env"), true}, []any{p.APIToken, p.Password, p.CredentialInEnv}, "the file has chosen a password")
	assert.Equal(t, Secret("of-env"), p.SSH.Password)
	assert.Equal(t, map[string]ProxmoxHost{"pve1": {Address: "pve.example.com"}}, p.SSH.Hosts)

	assert.Empty(t, load("apiToken: null, username: root@pam, ssh: {user: ops}").SSH.Password, "root's password is for root alone")
}

func TestProxmoxMixesThatCanReachEachOther(t *testing.T) {
	cfg, report := proxmoxCase{section: asProxmoxRoot, more: `
		ssh: {user: ops},
		libvirt: {image: a.qcow2, network: {bridge: br0, cidr: 192.168.1.0/24, gateway: 192.168.1.1}},
		nodes: {
			b: {role: agent, provider: libvirt, address: 192.168.1.20},
			c: {role: agent, provider: existing, address: 192.168.2.30},
			d: {role: agent, provider: proxmox, address: 192.168.1.40, proxmox: {vmId: 201, kind: container}}}`}.load(t)
	require.NoError(t, report.Err())
	assert.Empty(t, report.Warnings)
	assert.Equal(t, []string{"ops", "root"}, []string{cfg.Nodes[0].SSH.User, cfg.Nodes[3].SSH.User})
}
