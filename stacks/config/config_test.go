package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/config/internal/decode"
)

// plainStack is what most tests edit. They name its lines by number.
const plainStack = `config:
  keelson:k3s:
    version: v1.36.5+k3s1
  keelson:libvirt:
    uri: qemu:///system
    image: /images/debian.qcow2
    network:
      cidr: 192.168.77.0/24
  keelson:nodes:
    server:
      role: server
      memory: 2GiB
    worker:
      role: agent
      count: 2
      address: 192.168.77.21
  keelson:argocd:
    repo: https://git.example.com/infra.git
    apps:
      root:
        path: apps
`

// plainStackWith takes pairs of a text and what goes in its place.
func plainStackWith(t *testing.T, edits ...string) string {
	t.Helper()
	text := plainStack
	for i := 0; i < len(edits); i += 2 {
		require.Contains(t, text, edits[i])
		text = strings.Replace(text, edits[i], edits[i+1], 1)
	}
	return text
}

// faultsOf returns the config of a file's text, and its faults as "LINE: KEY: MESSAGE".
func faultsOf(t *testing.T, text string) (*Config, []string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "Pulumi.test.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	cfg, report := LoadFile(file)
	var faults []string
	for _, fault := range report.Faults {
		faults = append(faults, strings.TrimSpace(strings.TrimPrefix(fault.String(), file+":")))
	}
	return cfg, faults
}

func configOf(t *testing.T, text string) *Config {
	t.Helper()
	cfg, faults := faultsOf(t, text)
	require.Empty(t, faults, text)
	return cfg
}

// engineSource is what the program gets of a file's text, which it may or may not find.
func engineSource(t *testing.T, text string, findsFile bool) Source {
	t.Helper()
	file, err := decode.ParseStackFile([]byte(text), sectionNames())
	require.NoError(t, err)
	source := Source{Stack: "test", Values: file.Values}
	if findsFile {
		source.File, source.FileName = []byte(text), "Pulumi.test.yaml"
	}
	return source
}

func TestDefaultsAreFilledIn(t *testing.T) {
	cfg := configOf(t, plainStack)
	assert.Equal(t, "test", cfg.Name)
	assert.True(t, cfg.Protect)
	assert.Equal(t, "default", cfg.Libvirt.Pool)
	assert.Equal(t, "192.168.77.1", cfg.Libvirt.Network.Gateway.String())
	assert.Equal(t, App{Path: "apps", Repo: "https://git.example.com/infra.git", Revision: "HEAD", AutoSync: new(true)}, cfg.ArgoCD.Apps["root"])
	node := cfg.Nodes[2]
	assert.Equal(t, []any{"worker-2", ProviderLibvirt, "192.168.77.22", 2, 2 * GiB, 20 * GiB, "keelson"},
		[]any{node.Name, node.Provider, node.Address.IP.String(), *node.CPUs, *node.Memory, *node.Disk, node.SSH.User})
	// Living machines have this MAC, so its recipe can never change: 52, then the SHA-256 of "test/worker-2".
	assert.Equal(t, MAC("52:9b:b9:bb:52:44"), node.MAC)
}

func TestMembersOverrideTheirPool(t *testing.T) {
	cfg := configOf(t, plainStackWith(t, "count: 2", `count: 3
      mac: "02:00:00:00:00:ff"
      labels: {tier: apps, zone: a}
      taints: [a:NoSchedule]
      members:
        worker-1: {address: 192.168.77.99, labels: {zone: b}, taints: [b:NoExecute], generation: 4}
        worker-2: {absent: true}`))
	require.Len(t, cfg.Nodes, 3)
	describe := func(n Node) []any {
		return []any{n.Name, n.Address.IP.String(), n.MAC, n.Labels, n.Taints, n.Generation}
	}
	assert.Equal(t, []any{"worker-1", "192.168.77.99", MAC("02:00:00:00:00:ff"), map[string]string{"tier": "apps", "zone": "b"}, []Taint{"b:NoExecute"}, 4},
		describe(cfg.Nodes[1]))
	assert.Equal(t, []any{"worker-3", "192.168.77.23", MAC("02:00:00:00:01:01"), map[string]string{"tier": "apps", "zone": "a"}, []Taint{"a:NoSchedule"}, 0},
		describe(cfg.Nodes[2]))
}

func TestStackFilesOfTheProjectAreValid(t *testing.T) {
	for _, pattern := range []string{"../../Pulumi.*.yaml", "../../examples/*.yaml"} {
		files, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, file := range files {
			cfg, report := LoadFile(file)
			require.NoError(t, report.Err())
			assert.NotEmpty(t, cfg.Machines(), file)
			requireDistinctNodes(t, cfg)
		}
	}
}

// The first line of each file lists what its faults must name.
func TestRefusedStackFiles(t *testing.T) {
	files, err := filepath.Glob("testdata/refused/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		cfg, faults := faultsOf(t, string(content))
		assert.Nil(t, cfg, file)
		first, _, _ := strings.Cut(strings.TrimPrefix(string(content), "# must name: "), "\n")
		for word := range strings.SplitSeq(first, " | ") {
			assert.Contains(t, strings.Join(faults, "\n"), word, file)
		}
		for _, fault := range faults {
			assert.Regexp(t, `^\d+: keelson:`, fault, file)
			assert.NotContains(t, fault, "canary", file)
		}
	}
}

func TestLibvirtURIComesFromTheEnvironmentOnlyByDefault(t *testing.T) {
	t.Setenv("LIBVIRT_DEFAULT_URI", "qemu:///session")
	assert.Equal(t, "qemu:///system", configOf(t, plainStack).Libvirt.URI)
	_, faults := faultsOf(t, plainStackWith(t, "uri: qemu:///system", ""))
	assert.Equal(t, []string{`4: keelson:libvirt.uri: "qemu:///session" (from LIBVIRT_DEFAULT_URI) is not supported; ` +
		"write qemu:///system or qemu+ssh://[user@]host[:port]/system"}, faults)
}

func TestRemoteNetworkThatMayBeNATGetsAWarning(t *testing.T) {
	_, report := Load(engineSource(t, plainStackWith(t, "qemu:///", "qemu+ssh://hv/", "cidr: 192.168.77.0/24", "name: lan"), false))
	assert.Equal(t, Report{Warnings: []Finding{{Key: "keelson:argocd",
		Message: `needs a route from here into the remote hypervisor's network "lan"; if that is behind NAT, set k3s.proxyUrl`}}}, report)
}

func TestNullAmongTheChartsValuesGetsAWarning(t *testing.T) {
	_, report := Load(engineSource(t, plainStackWith(t, "    apps:", "    values: {dex: {image: null, enabled: false}}\n    apps:"), false))
	require.Len(t, report.Warnings, 1)
	assert.Contains(t, report.Warnings[0].String(), "keelson:argocd.values.dex.image: is null")
}

func TestCredentialInTheClearGetsAWarning(t *testing.T) {
	const secrets = "    secrets: {db: {namespace: default, data: {a.b: hunter2, sealed: {secure: v1:abc}}}}\n    apps:"
	cfg, report := Load(engineSource(t, plainStackWith(t, "    apps:", secrets), true))
	assert.Equal(t, Report{Warnings: []Finding{{File: "Pulumi.test.yaml", Line: 19, Key: `keelson:argocd.secrets.db.data["a.b"]`,
		Message: `this credential is not encrypted; encrypt it with: pulumi config set --secret --path 'keelson:argocd.secrets.db.data["a.b"]'`}}}, report)
	assert.Equal(t, "hunter2", string(cfg.ArgoCD.Secrets["db"].Data["a.b"]))
}

func TestNoFaultShowsACredential(t *testing.T) {
	for _, line := range []string{
		"keelson:ssh: hunter2",
		"keelson:ssh: {privateKey: hunter2}",
		"keelson:ssh: {privatekey: hunter2}",
		"keelson:ssh: {privateKey: [hunter2]}",
		"keelson:ssh: {privateKey: “hunter2”}",
		"keelson:ssh: {privateKey: *hunter2}",
		"keelson:ssh: {privateKey: {{ hunter2 }}}",
		"keelson:ssh: {privateKey: {[hunter2]: a}}",
		`keelson:ssh: {privateKey: !!int "a\nhunter2"}`,
		"keelson:ssh: {privateKey: !!int hunter2}",
		"keelson:ssh: {publicKeys: hunter2}",
		"keelson:ssh: {bastion: {host: 'ops:hunter2@gate'}}",
	} {
		_, faults := faultsOf(t, plainStack+"  "+line)
		require.NotEmpty(t, faults, line)
		assert.NotContains(t, strings.Join(faults, "\n"), "hunter2")
	}
	for _, edit := range [][]string{
		{"https://git", "https://ops:hunter2@git"},
		{"https://git", "https://hunter2@git"},
		{"https://git", "htps:/ops:hunter2@git"},
		{"qemu:///", "qemu+ssh://ops:hunter2@hv/"},
		{"/images/debian.qcow2", "https://ops:hunter2@example.com/debian.qcow2.xz"},
		{"/images/debian.qcow2", "ops:hunter2@example.com/debian.qcow2.xz"},
	} {
		_, faults := faultsOf(t, plainStackWith(t, edit...))
		require.NotEmpty(t, faults, edit)
		assert.NotContains(t, strings.Join(faults, "\n"), "hunter2")
	}
}
