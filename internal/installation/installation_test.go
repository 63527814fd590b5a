package installation

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/internal/shelltest"
	"github.com/keelson/keelson/internal/sorted"
)

const (
	unitFile = "/etc/systemd/system/k3s.service"
	envFile  = unitFile + ".env"
	dropIn   = unitFile + ".d/override.conf"
	config   = "/etc/rancher/k3s/config.yaml"
)

// stubs answer for a host whose files are below $ROOT.
const stubs = `
systemctl() {
  case $3 in
    ActiveState) echo active ;;
    ExecMainStartTimestamp) echo 'Thu 2026-01-01 00:00:00 UTC' ;;
    FragmentPath) echo "$ROOT/etc/systemd/system/$4.service" ;;
    DropInPaths) echo "$ROOT/etc/systemd/system/$4.service.d/"*.conf ;;
    EnvironmentFiles) echo "$ROOT/etc/systemd/system/$4.service.env (ignore_errors=yes)" ;;
  esac
}
k3s() { if [[ $1 == --version ]]; then echo 'k3s version v1.36.5+k3s1 (abc)'; else cat "$ROOT/nodes"; fi; }
ip() { echo 'default via 10.0.0.1 dev eth0 proto dhcp'; }
HOSTNAME=Box READ_NODES=true
`

// readHost runs the script on a host with these files.
func readHost(t *testing.T, files map[string]string) (*Installation, error) {
	t.Helper()
	rooted := strings.NewReplacer("{/etc,/usr/lib}", "$ROOT/etc", "/etc/rancher", "$ROOT/etc/rancher", "/var/lib", "$ROOT/var/lib").Replace(Source)
	parts := []string{rooted, stubs}
	for _, path := range sorted.Keys(files) {
		parts = append(parts, `printf %s `+shell.Quote(files[path])+` | install -D /dev/stdin "$ROOT`+path+`"`)
	}
	return Parse(shelltest.Run(t, append(parts, "echo a login shell prints this", "read_installation")...))
}

func texts(settings Settings) map[string][]string {
	all := map[string][]string{}
	for flag, setting := range settings {
		all[flag] = setting.Texts()
	}
	return all
}

func TestSettingsAreMergedAsK3sDoes(t *testing.T) {
	found, err := readHost(t, map[string]string{
		unitFile: "[Service]\nEnvironment=\"EXTRA=--disable servicelb\" MODE=600\nExecStart=/usr/local/bin/k3s \\\n    server \\\n\t'--disable' \\\n# a comment\n\t'traefik,local-storage' \\\n" +
			"\t'--kubelet-arg' '--eviction-hard=a<1%%,b<2' --secrets-encryption -t '-a b' $EXTRA --write-kubeconfig-mode=${MODE} \\\n\n",
		envFile:                   "K3S_TOKEN='loses'\nK3S_KUBECONFIG_GROUP=two words\n#K3S_DEBUG=true\nK3S_RESOLV_CONF=\"/etc/r.conf\"\nHTTP_PROXY=http://proxy\n",
		config:                    "disable: [replaced]\ntls-san: a.example\nwrite-kubeconfig-mode: '644'\nnode-label: [a=b]\nempty:\n",
		config + ".d/10-a.YML":    "selinux: Off\ndisable: metrics-server\ntls-san+: [b.example]\n",
		config + ".d/20.yaml.bak": "debug: true\n",
	})
	require.NoError(t, err)
	assert.Equal(t, map[string][]string{
		"disable":                {"metrics-server", "traefik", "local-storage", "servicelb"},
		"kubelet-arg":            {"--eviction-hard=a<1%,b<2"},
		"node-label":             {"a=b"},
		"resolv-conf":            {"/etc/r.conf"},
		"secrets-encryption":     {"true"},
		"selinux":                {"false"},
		"tls-san":                {"a.example", "b.example"},
		"token":                  {"-a b"},
		"write-kubeconfig-group": {"two words"},
		"write-kubeconfig-mode":  {"600"},
	}, texts(found.Settings))
	assert.True(t, strings.HasSuffix(found.Settings["resolv-conf"][0].File, envFile))
	assert.True(t, strings.HasSuffix(found.Settings["token"][0].File, unitFile))
	assert.Equal(t, []string{"server", "box", "v1.36.5+k3s1", "eth0", "k3s"},
		[]string{found.Role, found.NodeName, found.Version, found.DefaultInterface, found.Unit.Name})
	assert.EqualValues(t, 1767225600, found.Unit.Started.Unix())
	assert.Nil(t, found.Nodes, "the API has not answered")
}

func TestADropInReplacesTheCommand(t *testing.T) {
	found, err := readHost(t, map[string]string{
		unitFile: "[Service]\nExecStart=/usr/local/bin/k3s server --debug\n",
		dropIn:   "[Service]\nExecStart=\nExecStart=/usr/local/bin/k3s agent --node-name Worker\n",
		envFile:  "K3S_URL=https://10.0.0.1:6443\nK3S_KUBECONFIG_MODE=644\n",
	})
	require.NoError(t, err)
	assert.Equal(t, map[string][]string{"node-name": {"Worker"}, "server": {"https://10.0.0.1:6443"}}, texts(found.Settings))
	assert.Equal(t, []string{"agent", "worker"}, []string{found.Role, found.NodeName})
}

func TestAServersDataAndNodes(t *testing.T) {
	files := map[string]string{
		unitFile:                                "[Service]\nExecStart=/usr/local/bin/k3s server\n",
		DefaultDataDir + "/server/db/state.db":  "rows",
		DefaultDataDir + "/server/db/etcd/name": "box-1",
		DefaultDataDir + "/server/token":        "K10::server:s\n",
		"/etc/rancher/node/password":            "p\n",
		"/nodes": `{"items": [{"metadata": {"name": "box", "labels": {"node-role.kubernetes.io/control-plane": "true"}}, "status": {"nodeInfo": {"kubeletVersion": "v1"},
			"addresses": [{"type": "ExternalIP", "address": "192.0.2.1"}, {"type": "InternalIP", "address": "10.0.0.5"}], "conditions": [{"type": "Ready", "status": "True"}]}}]}`,
	}
	found, err := readHost(t, files)
	require.NoError(t, err)
	assert.Equal(t, []any{SQLite, 1, "K10::server:s", "p"}, []any{found.Datastore, found.DatabaseMiB, found.ServerToken, found.NodePassword})
	require.Len(t, found.Nodes, 1)
	node := found.Nodes[0]
	assert.Equal(t, []any{"box", "v1", true, true, "10.0.0.5"}, []any{node.Name, node.Version, node.IsServer, node.IsReady, node.Addresses[0].String()})

	files[DefaultDataDir+"/server/db/etcd/member/wal/0.wal"] = ""
	found, err = readHost(t, files)
	require.NoError(t, err)
	assert.Equal(t, Etcd, found.Datastore)
}

func TestWhatCannotBeRead(t *testing.T) {
	found, err := readHost(t, nil)
	require.NoError(t, err)
	assert.Empty(t, found.Unit.Name)

	_, err = readHost(t, map[string]string{config: "hunter2"})
	require.ErrorContains(t, err, "config.yaml is not a valid YAML mapping")
	assert.NotContains(t, err.Error(), "hunter2")

	_, err = Parse("sudo: a password is required")
	assert.EqualError(t, err, "its report of K3s is missing or was cut short")
}

func TestReadFollowsTheDataDir(t *testing.T) {
	var asked []string
	_, err := Read(func(dataDir string) (*Installation, error) {
		if asked = append(asked, dataDir); dataDir != "" {
			return nil, errors.New("asked again")
		}
		return &Installation{dataDir: DefaultDataDir, Settings: Settings{"data-dir": {{Text: "/data/k3s/"}}}}, nil
	})
	require.EqualError(t, err, "asked again")
	assert.Equal(t, []string{"", "/data/k3s"}, asked)
}
