package discover

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/installation"
)

const version = "v1.36.5+k3s1"

var direct = Login{User: "admin", Host: "10.0.0.1", Port: 22}

// listed returns a Node that K3s has started with these arguments, the first of which is its role.
func listed(name, address, arguments string) installation.Node {
	words := strings.Fields(arguments)
	shown, _ := json.Marshal(words)
	return installation.Node{
		Name: name, Version: version, IsServer: words[0] == "server", IsReady: true, Addresses: []netip.Addr{netip.MustParseAddr(address)},
		Annotations: map[string]string{"k3s.io/node-args": string(shown), "k3s.io/node-env": "{}"},
	}
}

// cluster is read through the server "one", which runs with these flags.
func cluster(flags string, others ...installation.Node) *installation.Installation {
	one := listed("one", "10.0.0.1", "server "+flags)
	return &installation.Installation{
		Unit: installation.Unit{Name: "k3s"}, Role: "server", Version: version, NodeName: "one", Datastore: installation.Etcd,
		ServerToken: "canary", Settings: one.Settings(), Nodes: append(others, one),
	}
}

func describe(t *testing.T, found *installation.Installation, login Login) *Cluster {
	t.Helper()
	c, err := Describe(found, login)
	require.NoError(t, err)
	report, err := c.Check("test")
	require.NoError(t, err)
	require.NoError(t, report.Err(), c.Text())
	require.NotContains(t, c.Text()+strings.Join(c.Notes, ""), "canary")
	return c
}

func TestEverySettingGetsItsPlace(t *testing.T) {
	const common = `--cluster-cidr 10.52.0.0/16 --disable traefik,servicelb --write-kubeconfig-mode 0644 --etcd-snapshot-retention 9
		--etcd-s3 --etcd-s3-insecure --etcd-s3-endpoint store:9000 --etcd-s3-bucket b --etcd-s3-folder f `
	worker := listed("worker", "10.0.0.9", "agent --kubelet-arg max-pods=77 --node-label tier=1.10 --node-taint gpu:NoSchedule --data-dir /mnt/k3s/")
	worker.Annotations["k3s.io/node-env"] = `{"K3S_URL": "https://10.0.0.1:6443", "K3S_TOKEN": "********", "K3S_RESOLV_CONF": "/etc/dns"}`
	found := cluster(common+`--cluster-init --token canary --tls-san api.example.com --etcd-s3-access-key canary --etcd-s3-secret-key canary
		--kube-apiserver-arg v=2 --kube-apiserver-arg oidc-client-secret=canary --node-external-ip 198.51.100.1`,
		worker,
		listed("three", "10.0.0.3", "server "+common+"--server https://10.0.0.1:6443 --tls-san 10.0.0.100"),
		listed("two", "10.0.0.2", "server "+common+"--etcd-s3-access-key ******** --etcd-s3-secret-key ********"))
	found.Registries.Content = `
mirrors: {"*": , docker.io: {endpoint: ["https://cache:5000"], rewrite: {"^a/(.*)": "b/$1"}}}
configs: {"cache:5000": {auth: {username: 007, password: canary}, tls: {insecure_skip_verify: true}}}`

	c := describe(t, found, direct)
	assert.YAMLEq(t, `
config:
  keelson:ssh: {user: admin}
  keelson:k3s:
    version: v1.36.5+k3s1
    token: {secure: encrypted}
    podCidr: 10.52.0.0/16
    tlsSans: [10.0.0.100, api.example.com]
    registries:
      mirrors: {"*": {}, docker.io: {endpoint: ["https://cache:5000"], rewrite: {"^a/(.*)": "b/$1"}}}
      configs: {"cache:5000": {auth: {username: "007", password: {secure: encrypted}}, tls: {insecure_skip_verify: true}}}
    snapshots:
      retention: 9
      s3: {endpoint: "http://store:9000", bucket: b, folder: f, accessKey: {secure: encrypted}, secretKey: {secure: encrypted}}
    serverConfig: {disable: [traefik, servicelb], write-kubeconfig-mode: "0644"}
    agentConfig: {kubelet-arg: [max-pods=77], resolv-conf: /etc/dns}
  keelson:nodes:
    one:
      {role: server, address: 10.0.0.1, adopt: true, k3sConfig: {node-external-ip: 198.51.100.1, kube-apiserver-arg: [v=2, {secure: encrypted}]}}
    two: {role: server, address: 10.0.0.2, adopt: true}
    three: {role: server, address: 10.0.0.3, adopt: true}
    worker: {role: agent, address: 10.0.0.9, adopt: true, dataDir: /mnt/k3s, labels: {tier: "1.10"}, taints: ["gpu:NoSchedule"]}
`, c.Text())
	assert.Len(t, c.Notes, 1)
}

func TestNotesSayWhatTheFileLacks(t *testing.T) {
	silent, behind := listed("silent", "10.0.0.7", "agent"), listed("behind", "10.0.0.8", "agent --server https://lb.example.com:6443 --vpn-auth ********")
	silent.Annotations = map[string]string{"flannel.alpha.coreos.com/public-ip": "192.168.1.7"}
	behind.Version, behind.IsReady = "v1.35.1+k3s1", false
	found := cluster("--https-listen-port 7443", silent, behind)
	found.Datastore = installation.SQLite
	found.Registries = installation.File{Path: "registries.yaml", Content: "auths: {a: {password: canary}}"}

	c := describe(t, found, Login{User: "root", Host: "198.51.100.1", Port: 22, HasOtherProxy: true})
	assert.Contains(t, c.Text(), "publicAddress: 198.51.100.1")
	assert.NotContains(t, c.Text(), "registries")
	starts := []string{
		"Only one was read.", "one runs on SQLite.", "The Node silent does not show its settings.", "behind is not Ready.", "behind runs v1.35.1+k3s1,",
		"Your ssh reaches one through a command", "Nodes join through lb.example.com,", "registries.yaml has more than k3s.registries takes",
		"The pod network of silent uses 192.168.1.7,", "You reached one at 198.51.100.1,", "one sets https-listen-port,",
		"The Node behind hides its vpn-auth. Set it with `pulumi config set --secret --path 'keelson:nodes[\"behind\"].k3sConfig.vpn-auth'`.",
	}
	require.Len(t, c.Notes, len(starts), strings.Join(c.Notes, "\n"))
	for i, start := range starts {
		assert.True(t, strings.HasPrefix(c.Notes[i], start), c.Notes[i])
	}
}

func TestAFormerStacksClusterKeepsItsLabels(t *testing.T) {
	found := cluster("--node-label keelson/life=1 --node-taint gpu:NoSchedule")
	found.Owner = "former"
	found.Nodes[0].Annotations = map[string]string{"keelson/labels": "tier=apps", "keelson/taints": "gpu:NoSchedule"}

	c := describe(t, found, direct)
	assert.Contains(t, c.Text(), "      labels:\n        tier: apps\n      taints:\n        - gpu:NoSchedule\n")
	assert.NotContains(t, c.Text(), "keelson/")
	require.Len(t, c.Notes, 1)
	assert.Contains(t, c.Notes[0], "A Keelson stack manages one, or once did.")
}

func TestWhatNoFileCanAdoptIsRefused(t *testing.T) {
	type found = installation.Installation
	for message, change := range map[string]func(*found){
		"that host has no K3s service; give --from one of the cluster's servers": func(f *found) { *f = found{} },
		"that host is an agent; give --from one of the cluster's servers, which it reaches at lb": func(f *found) {
			f.Role, f.Settings = "agent", cluster("--server https://lb:6443").Settings
		},
		"the cluster has an external datastore, and Keelson runs only embedded etcd; it cannot be adopted": func(f *found) {
			f.Datastore, f.Settings = "", cluster("--datastore-endpoint postgres://a:canary@db").Settings
		},
		"the cluster uses IPv6, and Keelson runs only IPv4 clusters; it cannot be adopted": func(f *found) {
			f.Settings = cluster("--cluster-cidr 10.42.0.0/16,fd00::/56").Settings
		},
		"the API of that server does not answer; see `journalctl -u k3s` there, or give --from another server": func(f *found) { f.Nodes = nil },
		"the server two has no Node in the cluster, and Keelson runs a kubelet on every server; " +
			"start K3s there without disable-agent, and use a taint instead": func(f *found) { f.NodeName = "two" },
	} {
		f := cluster("")
		change(f)
		_, err := Describe(f, direct)
		assert.EqualError(t, err, message)
	}
}
