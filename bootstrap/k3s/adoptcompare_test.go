package k3s

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/remote"
	"github.com/keelson/keelson/internal/installation"
	"github.com/keelson/keelson/internal/mocks"
)

// differencesOf returns the refusal of an adoption, or nothing.
func differencesOf(t *testing.T, args Args, cluster runningCluster) string {
	t.Helper()
	args.fillDefaults()
	p, err := newPlan(args, &PreviousState{})
	require.NoError(t, err)
	p.updateRecord()
	running := map[string]*installation.Installation{}
	for _, n := range args.Nodes {
		results, _ := cluster.ask(t.Context(), remote.Question{Subject: n.Name})
		running[n.Name], err = installation.Decode(results[installation.ResultName])
		require.NoError(t, err)
	}
	if err := p.compareRunning(running).refusal(); err != nil {
		return err.Error()
	}
	return ""
}

func TestWhatDiffersIsRefusedByName(t *testing.T) {
	withArguments := func(name, arguments string) func(runningCluster) {
		return func(c runningCluster) { c[name].arguments = arguments }
	}
	withFields := func(name string, fields ...string) func(runningCluster) {
		return func(c runningCluster) { c[name].more = fields }
	}
	for want, c := range map[string]struct {
		running func(runningCluster)
		file    edit
	}{
		"s1: Its token is not k3s.token":                              {file: func(a *Args) { a.Token = "another" }},
		"s1: Its token is not k3s.token. Set":                         {file: func(a *Args) { a.Token = "K10" + strings.Repeat("a", 64) + "::server:" + runningToken }},
		"a1: It has no K3s under systemd to adopt":                    {running: func(c runningCluster) { delete(c, "a1") }},
		"a1: It runs K3s as server, and a role cannot change":         {running: func(c runningCluster) { c["a1"].role = "server" }},
		"a1: It belongs to another cluster than s1":                   {running: func(c runningCluster) { c["a1"].ca = "theirs" }},
		"a1: Its Node is called box, and cannot be renamed":           {running: withArguments("a1", "--node-name box")},
		"a1: Its Node has the address 10.9.9.9. Write 'address: 10.9": {running: func(c runningCluster) { c["a1"].address = "10.9.9.9" }},
		"s1, a1: It runs " + version + ", and k3s.version is v1.37":   {file: upgrade},
		"range 10.52.0.0/16, and k3s.podCidr is 10.42.0.0/16":         {running: withArguments("s1", "--cluster-cidr 10.52.0.0/16")},
		"serviceCidr: 10.53.0.0/16":                                   {running: withArguments("s1", "--service-cidr=10.53.0.0/16")},
		"and Keelson has only IPv4":                                   {running: withArguments("s1", "--cluster-cidr 10.42.0.0/16,fd00::/56")},
		"s1: It runs with datastore-endpoint, from /etc/systemd":      {running: withArguments("s1", "--datastore-endpoint postgres://u:hunter2@db")},
		"a1: It has its data in /var/lib/rancher/k3s":                 {file: onNode("a1", func(n *Node) { n.DataDir = "/data" })},
		"dataDir: /data/k3s":                                          {running: withArguments("a1", "-d /data/k3s")},
		"changes its secrets-encryption, which cannot be done":        {file: set("s1", "secrets-encryption", true)},
		"changes its disable, which would disturb running pods":       {running: withArguments("s1", "--disable servicelb"), file: set("s1", "disable", "servicelb,traefik")},
		"flannel-backend: host-gw":                                    {running: withArguments("s1", "--flannel-backend host-gw"), file: set("s1", "flannel-backend", "vxlan")},
		"has a line ExecStartPre= that K3s's installer would not":     {running: func(c runningCluster) { c["a1"].unitLines = "ExecStartPre=/bin/mount /data" }},
		"so a restart of K3s would end its pods":                      {running: func(c runningCluster) { c["a1"].unitLines = "KillMode=mixed" }},
		"sets K3s's own variables and others in one line":             {running: withFields("a1", "unit-file", "/etc/systemd/system/k3s-agent.service.d/a.conf", "0 Environment=K3S_TOKEN=hunter2 A=b")},
		"s1: Its cluster has two servers":                             {running: func(c runningCluster) { c["s2"] = &runningHost{role: "server"} }},
		"has 300 MiB free, and moving from SQLite to etcd takes 456":  {running: withFields("s1", "fact", "datastore", "sqlite", "fact", "database-mib", "100", "fact", "free-mib", "300")},
		"s1, a1: Its Node cannot be read":                             {running: withFields("s1", "fact", "nodes", "")},
	} {
		args, cluster := adopted(1, 1)
		if c.running != nil {
			c.running(cluster)
		}
		if c.file != nil {
			args = args.edited(c.file)
		}
		refusal := differencesOf(t, args, cluster)
		assert.Contains(t, refusal, want)
		assert.NotContains(t, refusal, "hunter2")
		assert.NotContains(t, refusal, runningToken)
	}
}

func TestARefusalHasTheLinesToAdd(t *testing.T) {
	args, cluster := adopted(1, 2)
	args.Registries = "mirrors: {quay.io: {}}"
	cluster["s1"].arguments = "--disable traefik --tls-san k3s.example --tls-san 10.0.0.11 --etcd-s3 --etcd-s3-secret-key hunter2 --debug=false " +
		"--kube-apiserver-arg oidc-client-secret=hunter2 --node-external-ip 192.0.2.1 --node-taint a=b:NoSchedule"
	cluster["s1"].more = []string{"registries", "/registries.yaml", "0 configs: {r.example: {auth: {username: u, password: hunter2}}}"}
	cluster["a1"].arguments = "--kubelet-arg max-pods=50 --node-label zone=a --selinux"
	cluster["a2"].arguments = "--kubelet-arg max-pods=50"
	assert.Equal(t, `keelson: what is running differs from the stack file, and nothing was changed.
These settings would be lost. Add them to the stack file:
  keelson:k3s:
    agentConfig:
      kubelet-arg:
        - max-pods=50
    registries:
      configs:
        r.example:
          auth:
            password: SECRET
            username: SECRET
    serverConfig:
      disable:
        - traefik
      etcd-s3: true
      etcd-s3-secret-key: SECRET
      kube-apiserver-arg:
        - oidc-client-secret=SECRET
    tlsSans:
      - k3s.example
  keelson:nodes:
    a1:
      k3sConfig:
        selinux: true
      labels:
        zone: a
    s1:
      k3sConfig:
        node-external-ip:
          - 192.0.2.1
      taints:
        - a=b:NoSchedule
Set each SECRET to its value on the host, with `+"`pulumi config set --secret --path`.", differencesOf(t, args, cluster))
}

func TestWhatAnAdoptionAccepts(t *testing.T) {
	const dropIn = "/etc/rancher/k3s/config.yaml.d/own.yaml"
	args, cluster := adopted(1, 1)
	cluster["s1"].arguments = "--disable traefik --disable=servicelb --cluster-init --https-listen-port 6443 --write-kubeconfig-mode 644"
	cluster["s1"].unitLines = "KillMode=process\nExecStartPre=-/sbin/modprobe overlay\nEnvironmentFile=-/etc/default/%N"
	cluster["a1"].more = []string{"config-file", dropIn, "0 selinux: true", "registries", "/registries.yaml", "0 mirrors: {docker.io: }"}
	args = args.edited(
		onNode("s1", func(n *Node) {
			n.Settings = map[string]any{"disable": "servicelb,traefik", "write-kubeconfig-mode": 644, "flannel-backend": "vxlan", "kubelet-arg": []any{"new"}}
		}),
		onNode("a1", func(n *Node) { n.Host.Files = []host.File{{Path: dropIn, Content: []byte("selinux: true\n")}} }))
	assert.Empty(t, differencesOf(t, args, cluster))

	args.Nodes[1].Host.Files[0].Content = []byte("debug: true\n")
	assert.Contains(t, differencesOf(t, args, cluster), "selinux: true")
}

func TestARefusedAdoptionStoresAndDialsNothing(t *testing.T) {
	args, cluster := adopted(1, 1)
	cluster["a1"].arguments = "--selinux"
	world := &mocks.World{Outputs: fixedPasswords}
	require.ErrorContains(t, world.Run(program(args)), "selinux: true")
	assert.Empty(t, world.Dialled)
	assert.Empty(t, stateOf(t, world).record.Nodes)
}
