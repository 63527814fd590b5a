//go:build lab

package test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/outputs"
)

// TestCLIOnTheProductionStack uses each command there, then breaks the stack in each way that it is known to, and follows the remedies.
func TestCLIOnTheProductionStack(t *testing.T) {
	takeLane(t)
	l := newLab(t, "Pulumi.prod.yaml")
	l.file.Set("protect", false)
	l.file.Set("argocd.secrets.vault-config-secret", map[string]any{"namespace": "vault", "data": map[string]any{"config.hcl": "canary-vault"}})
	l.openPorts("teleport")
	l.file.Set("nodes.worker-a.dataDisks.minio.backupPolicy", "bronze")
	l.up()
	out := l.outputs()
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	l.serveFromPods(out)
	l.setRootAppStatus(syncedStatus) // The lab has no Argo CD controller.

	l.step("UDP and a PROXY header reach pods, from their sources alone", func(t *testing.T, l *lab) {
		l.checkPorts(t, out.LoadBalancers["teleport"].PublicIP, out.Nodes["worker-a"].PublicIP)
		require.Len(t, l.backupPolicies(), 1)
		l.exportState("prod-ports")
	})
	l.step("a healthy stack passes", func(t *testing.T, l *lab) {
		l.awaitNoFault()
		table := l.exec("keelson", "verify")
		t.Log("\n" + table)
		for _, row := range []string{
			"node +worker-b-2", "network +0213 to 0214", "disk +worker-a/minio", "balancer +teleport/https", "secret +vault/", "app +root",
			"certificate +kubeconfig", "certificate +master", "balancer +teleport/dns", "balancer +teleport/proxied",
		} {
			require.Regexp(t, "(?m)^ok +"+row, table)
		}
	})
	l.step("check --live", func(t *testing.T, l *lab) {
		_, err := l.tryExec("keelson", "check", "--live", "Pulumi.test.yaml")
		require.Regexp(t, `(?s)ok +credentials +oci 0213.*ok +credentials +oci 0214.*FAULT +app +root +cannot read https://git.example.com`, err)
	})
	l.step("kubeconfig", func(_ *testing.T, l *lab) { l.requireKubeconfigs(out) })
	l.step("Ansible pings every node", func(t *testing.T, l *lab) {
		require.Regexp(t, `(?s)(\| SUCCESS.*){4}`, l.ansible("rm ~/.ssh/generated_key\n", "all", "-m", "ping"))
		require.Regexp(t, `hosts \(2\):\s+worker-b-1\s+worker-b-2$`, l.ansible("", "workers_0213", "--list-hosts"))
		require.Contains(t, l.exec("keelson", "inventory", "--host", "worker-a"), `"k3s_master_url": "https://10.0.0.241:6443"`)
	})
	l.step("another program reads the outputs", func(t *testing.T, l *lab) {
		zone := l.shell(`mkdir ../dns && cd ../dns && cp "$1"/examples/dns/Pulumi.yaml . && go build -C "$1" -trimpath -o "$PWD/program" ./examples/dns
			pulumi stack init test >&2
			pulumi up --yes --skip-preview --config cluster=organization/keelson/test --config domain=example.com >&2
			pulumi stack output zone`, checkout)
		require.Equal(t, fmt.Sprintf("ingress.example.com. 300 IN A %s\nteleport.example.com. 300 IN A %s",
			out.LoadBalancers["ingress"].PublicIP, out.LoadBalancers["teleport"].PublicIP), zone)
	})
	l.step("a program of one's own keeps DNS records for the balancers", func(_ *testing.T, l *lab) {
		l.requireDNSRecipe("ingress "+out.LoadBalancers["ingress"].PublicIP, "teleport "+out.LoadBalancers["teleport"].PublicIP)
	})
	l.step("the workflow reports a pull request", func(_ *testing.T, l *lab) { l.requireReport(checkout, out) })

	l.step("faults in the cluster", func(_ *testing.T, l *lab) { l.breakTheCluster(out) })
	l.step("a route drifts", func(t *testing.T, l *lab) {
		l.console("remove-route", "10.1.0.0/16")
		const drifted = "the peering or a route has drifted `pulumi up --refresh`"
		require.Regexp(t, drifted, l.faults()["network 0213 to 0214"])
		l.exec("pulumi", "up", "--refresh", "--yes", "--skip-preview")
		l.awaitNoFault()
	})
	l.step("security lists are tightened", func(t *testing.T, l *lab) {
		l.console("remove-source", "10.1.0.0/16")
		drift, err := l.tryExec("keelson", "drift")
		require.Equal(t, 3, exitCode(t, err), drift)
		require.Contains(t, drift, "- The `SecurityList` `oci-0214` differs in `ingressSecurityRules`")
		l.console("close-port", "6443")
		l.asRoot("worker-a", "iptables -I INPUT -p udp --dport 8472 -j DROP")
		faults := l.faults()
		require.Regexp(t, `a security list .* blocks the API \(6443/tcp\) from worker-b-1 to master.*pulumi up --refresh`, faults["network 0213 to 0214"])
		require.Regexp(t, `blocks the pod network \(8472/udp`, faults["network 0214"])
		require.Regexp(t, "answers on master, but is unreachable from this machine.*oci.adminCidrs", faults["api "+out.APIURL])
		require.NotContains(t, faults, "network 0214 to 0213")
	})
}

// asRoot runs a script on a node, by way of `keelson ssh`.
func (l *lab) asRoot(node, script string) {
	l.t.Helper()
	l.shell(`printf '%s\n' "$2" | keelson ssh "$1" sudo bash -e`, node, script)
}

func (l *lab) awaitNoFault() {
	l.t.Helper()
	l.eventually("verify finds no fault", func() bool {
		faults := l.faults()
		if len(faults) > 0 {
			l.t.Logf("still there: %q", faults)
		}
		return len(faults) == 0
	})
}

func (l *lab) setRootAppStatus(status string) {
	l.t.Helper()
	l.kubectl("patch", "application", "root", "--namespace=argocd", "--type=merge", "--patch", `{"status": `+status+`}`)
}

const syncedStatus = `{"sync": {"status": "Synced"}, "conditions": null}`

func (l *lab) requireKubeconfigs(out outputs.Outputs) {
	const server = ` config view --minify --output='jsonpath={.current-context} {.clusters[0].cluster.server} '` + "\n"
	require.Equal(l.t, fmt.Sprintf("test %s test %s 600 600 k3s-public.yaml\nnode/master", out.APIURL, out.PrivateAPIURL),
		l.shell(`eval "$(keelson kubeconfig)"; cd ~/.kube/keelson/test
			kubectl`+server+`kubectl --kubeconfig k3s-private.yaml`+server+`stat --printf '%a ' k3s-*.yaml
			readlink config; kubectl get node master --output=name`))
	require.Equal(l.t, "work\nnode/master", l.shell(`unset KUBECONFIG
		{ kubectl config set-cluster work --server=https://work.invalid; kubectl config set-context work --cluster=work; kubectl config use-context work
		  keelson kubeconfig --merge; keelson kubeconfig --merge; } >&2
		kubectl config current-context; kubectl --context test get node master --output=name`))
}

// edited runs a script while the stack file has some edits, each given as KEY=VALUE.
func (l *lab) edited(body func(), edits ...string) {
	l.t.Helper()
	l.shell(`cp Pulumi.test.yaml unedited; for edit; do pulumi config set --plaintext --path "${edit%%=*}" "${edit#*=}"; done`, edits...)
	body()
	l.exec("mv", "unedited", "Pulumi.test.yaml")
}

func (l *lab) requireReport(checkout string, out outputs.Outputs) {
	preview := func(allowLoss bool) (int, string) {
		_, err := l.tryExec("env", fmt.Sprint("ALLOW_LOSS=", allowLoss), checkout+"/.github/scripts/preview.sh", "comment.md")
		return exitCode(l.t, err), l.exec("cat", "comment.md")
	}
	l.exec(checkout + "/.github/scripts/check.sh")
	l.edited(func() {
		status, comment := preview(false)
		l.t.Log("\n" + comment)
		require.Equal(l.t, 3, status)
		for _, line := range []string{
			"the data disk `minio` of `worker-b-2` is deleted", "the public address `" + out.Nodes["worker-b-2"].PublicIP + "` goes",
			"`worker-b-2` is **destroyed**", "`worker-a` changes: memory 6GiB → 5GiB", "worker-a: drain, reboot\n",
			"`worker-b-1` is **replaced**", "master: restart K3s",
			"nodes.worker-a.memory: 6GiB → 5GiB", "The secret `vault/vault-config-secret` changes",
		} {
			require.Contains(l.t, comment, line)
		}
		require.NotContains(l.t, comment, "canary")
		status, _ = preview(true)
		require.Zero(l.t, status)
	}, "keelson:nodes.worker-b.count=1", "keelson:nodes.worker-b.generation=1", "keelson:nodes.worker-a.memory=5GiB",
		"keelson:k3s.tlsSans[0]=api.example.com", "keelson:argocd.secrets.vault-config-secret.data.extra=canary-in-the-clear")
	l.edited(func() {
		status, comment := preview(true)
		require.Equal(l.t, 1, status)
		require.Regexp(l.t, "(?s)The preview failed.*````text\n.*```@team.*\n````", comment)
	}, "keelson:nodes.master.role=```@team")
}

func (l *lab) breakTheCluster(out outputs.Outputs) {
	const joinFile = "/etc/rancher/k3s/config.yaml.d/20-keelson-join.yaml"
	l.console("detach-ip", out.LoadBalancers["ingress"].PublicIP)
	l.asRoot("worker-a", "umount /mnt/minio-data")
	l.asRoot("worker-b-1", "systemctl stop k3s-agent; sed -i s/10.0.0.241/10.0.0.242/ "+joinFile)
	l.kubectl("delete", "node", "worker-b-1")
	l.shell(`echo '{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "stray"}}' | kubectl create -f -`)
	l.kubectl("delete", "secret", "vault-config-secret", "--namespace=vault")
	l.setRootAppStatus(`{"sync": {"status": "Unknown"}, "conditions": [{"type": "ComparisonError", "message": "Failed to load target state: ` +
		`failed to generate manifest for source 1 of 1: rpc error: code = Unknown desc = bootstrap: app path does not exist"}]}`)
	l.edited(func() {
		l.requireFaults(map[string]string{
			"balancer ingress/https":           `the reserved IP has detached.*pulumi up --replace .*::oci-0214.ingress`,
			"disk worker-a/minio":              "no data disk is mounted at /mnt/minio-data.*host.reapply",
			"join worker-b-1":                  "wrong server address: https://10.0.0.242:6443.*host.reapply",
			"node worker-b-1":                  `missing from the cluster \(k3s-agent is inactive\).*restart`,
			"node stray":                       "is in the cluster, but not in the stack.*kubectl delete node",
			"secret vault/vault-config-secret": "is missing.*pulumi up --refresh",
			"app root":                         "its path is not in the repository.*bootstrap: app path does not exist.*keelson check --live",
			"outputs worker-b-3":               "stale outputs: this node is in the stack file, but not in the outputs Run `pulumi up`",
		})
	}, "keelson:nodes.worker-b.count=3")

	l.asRoot("worker-a", "systemctl start /mnt/minio-data")
	l.asRoot("worker-b-1", "sed -i s/10.0.0.242/10.0.0.241/ "+joinFile+"; systemctl restart k3s-agent")
	l.kubectl("delete", "node", "stray")
	l.setRootAppStatus(syncedStatus)
	l.exec("pulumi", "up", "--refresh", "--yes", "--skip-preview", "--replace", "**:NetworkLoadBalancer::oci-0214.ingress")
	l.awaitNoFault()
	require.Equal(l.t, out.LoadBalancers, l.outputs().LoadBalancers)
}
