package changes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	onOCI = `
oci:
  region: eu-frankfurt-1
  adminCidrs: [198.51.100.0/24]
  accounts: {a: {tenancyId: ocid1.tenancy.oc1..a, profile: A, cidr: 10.0.0.0/16}}
  ports: {game: {port: 7000, endPort: 7010, protocol: udp}, db: {port: 5432, sources: [198.51.100.0/24]}}
  loadBalancers: {web: {account: a, kubernetesApi: true, listeners: {app: {port: 8443, sources: [198.51.100.0/24]}}}}
nodes: {server: {count: 1, address: null}, worker: {count: 1, address: null}}`
	onProxmox = `
proxmox:
  endpoint: https://pve.example:8006
  apiToken: root@pam!a=00000000-0000-0000-0000-000000000000
  node: pve
  datastore: local-lvm
  template: {vmId: 9000}
  network: {bridge: vmbr0, cidr: 192.168.50.0/24, gateway: 192.168.50.1, firewallGroup: k3s, adminCidrs: [192.168.1.0/24]}
nodes: {server: {proxmox: {vmId: 100}}, worker: {proxmox: {vmId: 200}}}`
	withAddon = "addons: {db: {chart: {source: 'oci://r.example/db', version: 1.0.0}}}"
	withPrune = "argocd: {apps: {root: {prune: true}}}"
	withDisk  = "nodes: {worker: {dataDisks: {osd: {device: /dev/disk/by-id/a, mount: /mnt/a}}}}"
	toRawDisk = "nodes: {worker: {dataDisks: {osd: {device: /dev/disk/by-id/a, mount: null, raw: true}}}}"
)

func TestCautions(t *testing.T) {
	const none = ""
	for name, test := range map[string]struct {
		setup         []string
		edit, caution string
	}{
		"NoExecute on all agents":         {nil, "nodes: {worker: {taints: ['a:NoExecute']}}", "Every agent has a NoExecute taint"},
		"NoExecute on one agent":          {nil, "nodes: {worker: {members: {worker-1: {taints: ['a:NoExecute']}}}}", none},
		"NoExecute on the servers":        {nil, "nodes: {server: {taints: ['a:NoExecute']}}", none},
		"NoExecute without agents":        {[]string{"nodes: {worker: null}"}, "nodes: {server: {taints: ['a:NoExecute']}}", "Every node has a NoExecute taint"},
		"a second NoExecute":              {[]string{"nodes: {worker: {taints: ['a:NoExecute']}}"}, "nodes: {worker: {taints: ['a:NoExecute', 'b:NoExecute']}}", "NoExecute"},
		"one NoExecute less":              {[]string{"nodes: {worker: {taints: ['a:NoExecute', 'b:NoExecute']}}"}, "nodes: {worker: {taints: ['a:NoExecute']}}", none},
		"NoSchedule on all agents":        {nil, "nodes: {worker: {taints: ['a:NoSchedule']}}", none},
		"NoSchedule on all nodes":         {nil, "nodes: {worker: {taints: ['a:NoSchedule']}, server: {taints: ['b:NoSchedule']}}", "stays Pending"},
		"all agents at once":              {nil, "k3s: {maxUnavailable: 2}", "at the same time"},
		"all nodes rebuilt":               {nil, "nodes: {worker: {generation: 1}, server: {generation: 1}}", "All nodes are rebuilt"},
		"all agents rebuilt":              {nil, "nodes: {worker: {generation: 1}}", "All agents are rebuilt"},
		"one agent rebuilt":               {nil, "nodes: {worker: {members: {worker-1: {generation: 1}}}}", none},
		"all agents removed":              {nil, "nodes: {worker: null}", "All agents leave"},
		"one server left":                 {nil, "nodes: {server: {count: 1}}", "Fewer than three servers"},
		"protect":                         {nil, "protect: false", "Protection is turned off"},
		"prune":                           {nil, withPrune, `"root" starts to prune: `},
		"prune with another branch":       {nil, "argocd: {revision: next, apps: {root: {prune: true}}}", "starts to prune, and gets another revision:"},
		"another repo and path":           {[]string{withPrune}, "argocd: {repo: 'https://git.example.com/b.git', apps: {root: {path: b}}}", "prunes, and gets another path and repo:"},
		"another branch without prune":    {nil, "argocd: {revision: next}", none},
		"the default branch, written out": {[]string{withPrune}, "argocd: {revision: HEAD}", none},
		"a new app that prunes":           {nil, "argocd: {apps: {b: {path: b, prune: true}}}", none},
		"a root app removed":              {nil, "argocd: {apps: {root: null}}", `The root app "root" is deleted`},
		"anonymous access":                {nil, "argocd: {anonymous: true}", "without logging in"},
		"Argo CD removed":                 {nil, "argocd: null", "Argo CD is uninstalled"},
		"Argo CD handed over":             {nil, "argocd: {managedByGit: true}", "cannot be undone"},
		"Argo CD left to Git":             {[]string{"argocd: {managedByGit: true}"}, "argocd: null", none},
		"an add-on removed":               {[]string{withAddon}, "addons: null", `"db" is uninstalled`},
		"an add-on handed over":           {[]string{withAddon}, "addons: {db: {managedByGit: true}}", "cannot be undone"},
		"an add-on left to Git":           {[]string{withAddon, "addons: {db: {managedByGit: true}}"}, "addons: null", none},
		"Traefik disabled":                {nil, "k3s: {serverConfig: {disable: 'metrics-server,traefik'}}", "K3s uninstalls traefik"},
		"no snapshots":                    {nil, "k3s: {serverConfig: {etcd-disable-snapshots: true}}", "snapshots are turned off"},
		"no uploads":                      {[]string{"k3s: {snapshots: {s3: {bucket: abc, accessKey: a, secretKey: b}}}"}, "k3s: {snapshots: null}", "no longer uploaded"},
		"no network policies":             {nil, "k3s: {serverConfig: {disable-network-policy: true}}", "NetworkPolicies"},
		"an anonymous API":                {nil, "nodes: {server: {k3sConfig: {kube-apiserver-arg: [--anonymous-auth=true]}}}", "without a login"},
		"an unverified registry":          {nil, "k3s: {registries: {configs: {r.example: {tls: {insecure_skip_verify: true}}}}}", "can be forged"},
		"the hosts' firewalls opened":     {[]string{"host: {adminCidrs: [192.168.1.0/24]}"}, "host: null", "host.adminCidrs"},
		"a disk becomes raw":              {[]string{withDisk}, toRawDisk, `"osd" of "worker-1" and 1 other node is raw from now on`},
		"a disk is mounted again":         {[]string{withDisk, toRawDisk}, "nodes: {worker: {dataDisks: {osd: {raw: null, mount: /mnt/a}}}}", "is no longer raw"},
		"a public port":                   {[]string{onOCI}, "oci: {publicPorts: [80, 443, 8080]}", "The nodes in Oracle Cloud open 8080/tcp to everyone."},
		"a port loses its sources":        {[]string{onOCI}, "oci: {ports: {db: {sources: null}}}", "open 5432/tcp to everyone"},
		"half the internet":               {[]string{onOCI}, "oci: {ports: {db: {sources: [0.0.0.0/1]}}}", "open 5432/tcp to everyone"},
		"a range gets TCP":                {[]string{onOCI}, "oci: {ports: {game: {protocol: both}}}", "open 7000-7010/tcp+udp"},
		"a range shrinks":                 {[]string{onOCI}, "oci: {ports: {game: {endPort: 7005}}}", none},
		"another source":                  {[]string{onOCI}, "oci: {ports: {db: {sources: [203.0.113.0/24]}}}", none},
		"a listener loses its sources":    {[]string{onOCI}, "oci: {loadBalancers: {web: {listeners: {app: {sources: null}}}}}", `The load balancer "web" opens 8443/tcp`},
		"SSH opened on Oracle Cloud":      {[]string{onOCI}, "oci: {adminCidrs: [0.0.0.0/0]}", "oci.adminCidrs"},
		"SSH opened on Proxmox VE":        {[]string{onProxmox}, "proxmox: {network: {adminCidrs: null}}", "proxmox.network.adminCidrs"},
		"Proxmox VE's firewall off":       {[]string{onProxmox}, "proxmox: {network: {adminCidrs: null, firewallGroup: null}}", "firewall is turned off"},
		"Proxmox VE unverified":           {[]string{onProxmox}, "proxmox: {insecure: true}", "proxmox.insecure"},
		"Proxmox VE's firewall on": {
			[]string{onProxmox, "proxmox: {network: {adminCidrs: null, firewallGroup: null}}"}, "proxmox: {network: {firewallGroup: k3s}}", none,
		},
	} {
		t.Run(name, func(t *testing.T) {
			edited := load(t, append(test.setup, test.edit)...)
			cautions := load(t, test.setup...).to(edited).Cautions()
			assert.Empty(t, edited.to(edited).Cautions(), "once it is applied")
			if test.caution == none {
				assert.Empty(t, cautions)
				return
			}
			require.Len(t, cautions, 1)
			assert.Contains(t, cautions[0], test.caution)
		})
	}
}
