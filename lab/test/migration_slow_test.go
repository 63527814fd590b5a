//go:build lab && slow

package test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// migration holds the outputs of testdata/terraform, and what must not change on the way to Keelson.
type migration struct {
	Subnets  struct{ Value map[string]string }
	Machines struct {
		Value map[string]struct{ Address, PublicAddress, VolumeID string }
	}
	Addresses struct {
		Value map[string]struct{ ID, IP string }
	}

	tofu, clusterUID string
}

// TestSlowMigration follows docs/migration.md, with the real OpenTofu and Oracle's provider. Keep the two in step.
func TestSlowMigration(t *testing.T) {
	takeLane(t)
	l, m := newLab(t, "Pulumi.prod.yaml"), &migration{tofu: needTool(t, "tofu")}
	l.env = []string{"KEELSON_LAB_KUBELET=real"}

	l.step("Terraform builds the machines", m.build)
	l.step("K3s is installed by hand", m.bootstrap)
	l.step("1 Terraform forgets the addresses and volumes", m.forget)
	l.step("2 the cluster is adopted, and no request fails", m.adopt)
	l.step("3 a balancer moves, and moves back", m.moveAndReturn)
	l.step("3 both balancers move", func(_ *testing.T, l *lab) {
		m.moveBalancer(l, "teleport")
		m.moveBalancer(l, "ingress")
	})
	l.step("4 a created worker takes over a volume", m.replaceWorker)
	l.step("5 Terraform keeps only the networks, as it made them", m.retire)
	l.step("destroy leaves subnets, addresses, volumes and the cluster", m.destroy)
}

func (m *migration) terraform(l *lab, args ...string) string {
	l.t.Helper()
	return l.exec(append([]string{"env", "CHECKPOINT_DISABLE=1", m.tofu, "-chdir=" + l.path("terraform")}, args...)...)
}

// apply makes one change at a time, as this release of the provider does not serialise the changes to a balancer.
func (m *migration) apply(l *lab, args ...string) {
	l.t.Helper()
	m.terraform(l, append([]string{"apply", "-auto-approve", "-no-color", "-parallelism=1"}, args...)...)
}

func (m *migration) ssh(node string) string {
	return "ssh ubuntu@" + m.Machines.Value[node].PublicAddress
}

func (m *migration) build(t *testing.T, l *lab) {
	// This opens the two tenancies, and lets them peer.
	l.file.Set("oci.peering.policiesExist", true)
	l.file.Set("k3s.registries", nil)
	l.file.Set("argocd", nil)
	l.boot()

	source, err := filepath.Abs("testdata/terraform")
	require.NoError(t, err)
	l.exec("cp", "-r", source, l.path("terraform"))
	provider := l.exec("bash", "-c", "compgen -c terraform-provider-oci_ | head -n 1 | xargs which")
	plugins, _, _ := strings.Cut(provider, "/registry.terraform.io/")
	m.terraform(l, "init", "-no-color", "-plugin-dir="+plugins)
	m.apply(l)
	require.NoError(t, json.Unmarshal([]byte(m.terraform(l, "output", "-json")), m))
}

// bootstrap does what the setup's playbooks do.
func (m *migration) bootstrap(_ *testing.T, l *lab) {
	for node, machine := range m.Machines.Value {
		l.eventually(node+" has booted", func() bool {
			_, err := l.tryOn(m.ssh(node), "cloud-init status --wait")
			return err == nil
		})
		l.on(m.ssh(node), "iptables -F; netfilter-persistent save; apt-get install -qy curl e2fsprogs open-iscsi")
		if machine.VolumeID != "" {
			l.on(m.ssh(node), `mkfs.ext4 -q -L "minio-$HOSTNAME" /dev/oracleoci/oraclevdb; mkdir /mnt/minio-data
				echo "LABEL=minio-$HOSTNAME /mnt/minio-data ext4 defaults,nofail 0 2" >>/etc/fstab
				mount /dev/oracleoci/oraclevdb /mnt/minio-data; echo "stored-on-$HOSTNAME" >/mnt/minio-data/object`)
		}
	}
	master := m.ssh("master")
	l.installByHand(master, "", "server --tls-san "+addressOf(master))
	for _, worker := range []string{"worker-a", "worker-b"} {
		l.installByHand(m.ssh(worker), "K3S_URL=https://10.0.0.241:6443 K3S_TOKEN="+l.serverToken(master), "")
	}
	l.useKubeconfigOf(master, "master", "worker-a", "worker-b")
	l.deploy("objects.yaml", "daemonset/objects")
	l.apply("own-argocd.yaml")
	l.exec("kubectl", "wait", "--for=condition=Available", "--timeout=5m", "--namespace=argocd", "deployment/argocd-server")
	m.clusterUID = l.uid("namespace", "kube-system")
	m.awaitObjects(l, "ingress")
	m.awaitObjects(l, "teleport")
}

// fetchObject prints the object behind the address $0.
const fetchObject = `exec 3<>"/dev/tcp/$0/443"; printf 'GET /object HTTP/1.0\r\n\r\n' >&3; tail -n 1 <&3`

// awaitObjects waits until a reserved IP has served the file on each worker's volume.
func (m *migration) awaitObjects(l *lab, balancer string) {
	l.t.Helper()
	l.eventually(balancer+" serves both volumes", func() bool {
		heard, _ := l.tryExec(append(asOutsider, "bash", "-c", `for _ in {1..10}; do timeout 5 bash -c "$0" "$1" || break; done`,
			fetchObject, m.Addresses.Value[balancer].IP)...)
		return strings.Contains(heard, "stored-on-worker-a") && strings.Contains(heard, "stored-on-worker-b")
	})
}

// failuresDuring asks a balancer from the internet twice a second during an action, and counts the requests that fail.
func (m *migration) failuresDuring(l *lab, balancer string, action func()) int {
	l.t.Helper()
	const loop = `until [[ -e $2 ]]; do timeout 5 bash -c "$0" "$1" 2>/dev/null | grep stored-on || echo FAILED; sleep 0.5; done; rm "$2"`
	ctx, cancel := context.WithTimeout(l.t.Context(), commandTimeout)
	defer cancel()
	var heard strings.Builder
	stop := l.path("stop-asking")
	client := l.command(ctx, slices.Concat([]string{"exec", "--"}, asOutsider, []string{"bash", "-c", loop, fetchObject, m.Addresses.Value[balancer].IP, stop})...)
	client.Stdout = &heard
	require.NoError(l.t, client.Start())
	started := time.Now()
	action()
	l.exec("touch", stop)
	require.NoError(l.t, client.Wait())

	answered, failed := strings.Count(heard.String(), "stored-on"), strings.Count(heard.String(), "FAILED")
	l.t.Logf("%s: %d requests answered and %d failed in %s", balancer, answered, failed, time.Since(started).Round(time.Second))
	require.Positive(l.t, answered)
	return failed
}

func (m *migration) forget(_ *testing.T, l *lab) {
	m.terraform(l, "state", "rm", "module.ingress.oci_core_public_ip.this", "module.teleport.oci_core_public_ip.this",
		"module.worker-a.oci_core_volume.minio", "module.worker-b.oci_core_volume.minio")
}

func (m *migration) adopt(t *testing.T, l *lab) {
	l.file.Set("ssh.user", "ubuntu")
	l.file.Set("k3s.token", l.serverToken(m.ssh("master")))
	l.file.Set("k3s.tlsSans", []string{addressOf(m.ssh("master"))})
	for _, key := range []string{"nodes", "oci.loadBalancers", "oci.peering", `oci.accounts["0214"].group`} {
		l.file.Set(key, nil)
	}
	for account, subnet := range m.Subnets.Value {
		l.file.Set(fmt.Sprintf("oci.accounts[%q].subnetId", account), subnet)
	}
	for node, machine := range m.Machines.Value {
		l.file.Set("nodes."+node, map[string]any{
			"role": "agent", "provider": "existing", "adopt": true, "address": machine.Address, "publicAddress": machine.PublicAddress,
		})
	}
	l.file.Set("nodes.master.role", "server")

	containers := func() string {
		return l.kubectl("get", "pods", "-A", "-o", "jsonpath={.items[*].status.containerStatuses[*].containerID}")
	}
	pods, cloud := containers(), l.cloudObjects()
	assert.Zero(t, m.failuresDuring(l, "ingress", func() { l.up() }))
	l.requireReady("master", "worker-a", "worker-b")
	assert.Equal(t, m.clusterUID, l.uid("namespace", "kube-system"))
	assert.Equal(t, pods, containers())
	assert.Equal(t, cloud, l.cloudObjects())
}

// moveBalancer moves one load balancer to Keelson, while the other keeps serving.
func (m *migration) moveBalancer(l *lab, name string) {
	l.t.Helper()
	account, port, other := "0214", 443, "teleport"
	if name == "teleport" {
		account, port, other = "0213", 30443, "ingress"
	}
	address := m.Addresses.Value[name]
	l.file.Set("oci.loadBalancers."+name, map[string]any{
		"account": account, "publicIpId": address.ID, "listeners": map[string]any{"https": map[string]any{"port": 443, "targetPort": port}},
	})
	_, err := l.try("preview", l.save())
	require.ErrorContains(l.t, err, fmt.Sprintf("the load balancer %s: publicIpId %s (%s) is still assigned", name, address.ID, address.IP))

	assert.Zero(l.t, m.failuresDuring(l, other, func() {
		m.apply(l, "-destroy", "-target=module."+name+".oci_network_load_balancer_network_load_balancer.this")
		assert.Empty(l.t, changed(l.up(), "Command"))
		m.awaitObjects(l, name)
	}))
	assert.Equal(l.t, address.IP, l.outputs().LoadBalancers[name].PublicIP)
}

func (m *migration) moveAndReturn(_ *testing.T, l *lab) {
	const address = "module.teleport.oci_core_public_ip.this"
	m.moveBalancer(l, "teleport")
	l.file.Set("oci.loadBalancers", nil)
	l.up()
	m.terraform(l, "import", "-no-color", address, m.Addresses.Value["teleport"].ID)
	m.apply(l, "-target=module.teleport")
	m.awaitObjects(l, "teleport")
	m.terraform(l, "state", "rm", address)
}

func (m *migration) replaceWorker(t *testing.T, l *lab) {
	old := m.Machines.Value["worker-b"]
	l.file.Set("nodes.worker-b.uninstall", true)
	l.up()
	l.file.Set("nodes.worker-b", nil)
	m.failuresDuring(l, "ingress", func() { l.up() })
	l.requireReady("master", "worker-a")

	l.file.Set("nodes.worker-b", map[string]any{
		"role": "agent", "cpus": 1, "memory": "6GiB", "oci": map[string]any{"account": "0213"},
		"dataDisks": map[string]any{"minio": map[string]any{"volumeId": old.VolumeID, "mount": "/mnt/minio-data"}},
	})
	_, err := l.try("preview", l.save())
	require.ErrorContains(t, err, "the data disk minio of worker-b: volumeId "+old.VolumeID+" is still attached to ocid1.instance.")
	l.on(m.ssh("worker-b"), "umount /mnt/minio-data")
	m.apply(l, "-destroy", "-target=module.worker-b.oci_core_instance.this")
	l.up()
	l.requireReady("master", "worker-a", "worker-b")
	m.awaitObjects(l, "ingress")
	m.awaitObjects(l, "teleport")
}

func (m *migration) retire(t *testing.T, l *lab) {
	m.terraform(l, "state", "rm", "module.master", "module.worker-a")
	l.exec("rm", l.path("terraform", "cluster.tf"))
	assert.Contains(t, m.terraform(l, "apply", "-auto-approve", "-no-color"), "0 added, 0 changed, 0 destroyed")

	l.awaitNoFault()
	l.requireSettled()
	var inventory struct {
		A struct{ Hosts []string } `json:"workers_0214"`
		B struct{ Hosts []string } `json:"workers_0213"`
	}
	require.NoError(t, json.Unmarshal([]byte(l.exec("keelson", "inventory", "--list")), &inventory))
	assert.Equal(t, []string{"worker-a", "worker-b"}, append(inventory.A.Hosts, inventory.B.Hosts...))
	l.exportState("migration")
}

func (m *migration) destroy(t *testing.T, l *lab) {
	l.destroyUnprotected()
	left, kept := l.cloudObjects(), slices.Collect(maps.Values(m.Subnets.Value))
	for _, name := range []string{"ingress", "teleport"} {
		kept = append(kept, m.Addresses.Value[name].ID)
	}
	kept = append(kept, m.Machines.Value["worker-a"].VolumeID, m.Machines.Value["worker-b"].VolumeID)
	assert.Subset(t, slices.Collect(maps.Keys(left)), kept)
	for id, object := range left {
		assert.NotContains(t, []string{"networkLoadBalancer", "networkSecurityGroup"}, object.Kind, id)
	}
	assert.Equal(t, "stored-on-worker-b", l.readVolume(m.Machines.Value["worker-b"].VolumeID))

	assert.Equal(t, m.clusterUID, l.uid("namespace", "kube-system"))
	assert.Equal(t, "stored-on-worker-a", l.exec("bash", "-c", fetchObject, m.Machines.Value["worker-a"].PublicAddress))
	l.uid("--namespace=argocd", "deployment/argocd-server")
}
