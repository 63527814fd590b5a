//go:build lab

package test

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/outputs"
)

// production is the stack of Pulumi.prod.yaml, and what its last `up` exported.
type production struct {
	outputs.Outputs
}

func TestOracleCloud(t *testing.T) {
	takeLane(t)
	l, p := newLab(t, "Pulumi.prod.yaml"), &production{}
	l.file.Set("argocd.secrets.minio-root-password", map[string]any{"namespace": "minio", "data": map[string]any{"rootPassword": "canary-minio"}})
	l.file.Set("argocd.secrets.vault-config-secret", map[string]any{"namespace": "vault", "data": map[string]any{"config.hcl": "canary-vault"}})

	l.step("an up that ran out of capacity is taken up by the next", p.create)
	l.step("the cluster spans both accounts", p.checkCluster)
	l.step("each reserved address reaches the workers of both accounts", func(_ *testing.T, l *lab) {
		p.serve(l, "worker-a", "worker-b-1", "worker-b-2")
		p.requireBackends(l, "worker-a", "worker-b-1", "worker-b-2")
	})
	l.step("outside adminCidrs only a preview works", p.fromOutside)
	l.step("stray credentials reach no other tenancy", p.strayCredentials)
	l.step("a refresh and a newer image change nothing", func(_ *testing.T, l *lab) {
		l.console("publish-image")
		l.requireNoDrift()
		l.requireNoChange()
		p.requireBackends(l, "worker-a", "worker-b-1", "worker-b-2")
	})
	l.step("what is broken by hand or stopped by Oracle is repaired", p.repairDrift)
	l.step("nodes are added, deleted, replaced and resized", p.editNodes)
	l.step("an account moves to another range", p.moveRange)
	l.step("destroy leaves nothing", func(t *testing.T, l *lab) {
		l.exec("pulumi", "state", "unprotect", "--all", "--yes")
		l.exec("pulumi", "destroy", "--yes", "--skip-preview")
		assert.Contains(t, l.exec("cat", l.path("oci", "cloud.json")), `"Objects": {}`)
	})
}

func (p *production) on(l *lab, node, script string) string {
	l.t.Helper()
	return l.on(p.Nodes[node].SSHCommand, script)
}

func (p *production) serve(l *lab, nodes ...string) {
	for _, node := range nodes {
		l.serve(p.Nodes[node].SSHCommand, 443, 30443)
	}
}

func (p *production) requireBackends(l *lab, nodes ...string) {
	l.t.Helper()
	for balancer, port := range map[string]string{"ingress": ":443", "teleport": ":30443"} {
		l.awaitAnswers(p.LoadBalancers[balancer].PublicIP, 443, strings.Fields(strings.Join(nodes, port+" ")+port)...)
	}
}

// changed lists what an `up` did to one type of resource, as "VERB NAME".
func changed(printed, kind string) (list []string) {
	for _, change := range changes(printed) {
		if verb, name, ok := strings.Cut(change, " "+kind+" "); ok {
			list = append(list, verb+" "+name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(list)))
}

func ociURN(token, name string) string {
	return "urn:pulumi:test::keelson::keelson:oci:Fleet$oci:" + token + "::" + name
}

func (p *production) create(t *testing.T, l *lab) {
	l.boot()
	l.console("capacity", "2")
	failed := l.upFails()
	require.Contains(t, failed, "Out of host capacity")
	l.console("capacity")
	kept := changed(failed, "Instance")
	require.NotEmpty(t, kept)
	assert.Equal(t, []string{"created oci-master", "created oci-worker-a", "created oci-worker-b-1", "created oci-worker-b-2"},
		slices.Sorted(slices.Values(append(kept, changed(l.up(), "Instance")...))))
	p.Outputs = l.outputs()
	assert.NotContains(t, l.exportState("prod")+l.printed.String(), "canary")
}

func (p *production) checkCluster(t *testing.T, l *lab) {
	l.requireReady("master", "worker-a", "worker-b-1", "worker-b-2")
	assert.Equal(t, "https://10.0.0.241:6443", p.PrivateAPIURL)
	for node, account := range map[string]string{"worker-a": "0214", "worker-b-1": "0213", "worker-b-2": "0213"} {
		assert.Equal(t, account, p.Nodes[node].Account)
		assert.Equal(t, "ext4", p.on(l, node, "findmnt -no FSTYPE /mnt/minio-data; hostname >/mnt/minio-data/owner; sync -f /mnt/minio-data"))
	}
	assert.Contains(t, l.kubectl("get", "secret", "-n", "minio", "minio-root-password", "-o", "json"), base64.StdEncoding.EncodeToString([]byte("canary-minio")))
	assert.Contains(t, l.kubectl("get", "secret", "-n", "vault", "vault-config-secret", "-o", "json"), base64.StdEncoding.EncodeToString([]byte("canary-vault")))
	assert.Equal(t, "bootstrap", l.kubectl("get", "application", "-n", "argocd", "root", "-o", "jsonpath={.spec.source.path}"))
	assert.Equal(t, "keelson", p.on(l, "master", "ls /home"))
	p.on(l, "worker-a", "command -v iptables; command -v iscsiadm")
	assert.NotContains(t, p.on(l, "master", "cat /etc/rancher/k3s/config.yaml"), "traefik", "the bundled Traefik is not disabled")
	p.checkFirewall(t, l, "master")
}

// checkFirewall reads the rules, live and saved.
func (p *production) checkFirewall(t *testing.T, l *lab, node string) {
	rules := p.on(l, node, "iptables-save; cat /etc/iptables/rules.v4")
	assert.NotContains(t, rules, "icmp-host-prohibited")
	assert.Equal(t, 2, strings.Count(rules, "-A OUTPUT -d 169.254.0.0/16 -j InstanceServices"))
	assert.Equal(t, 1, strings.Count(rules, "-A FORWARD -d 169.254.0.0/16 -p tcp -m tcp ! --dport 53"))
}

func (p *production) fromOutside(t *testing.T, l *lab) {
	master := p.Nodes["master"].PublicIP
	for _, port := range []int{22, 6443} {
		l.exec("sh", "-c", connects(master, port))
		_, err := l.tryExec(append(asOutsider, "sh", "-c", connects(master, port))...)
		require.ErrorContains(t, err, "exit status 124", "port %d", port)
	}
	l.exec(append(asOutsider, "env", "PULUMI_K8S_CLIENT_TIMEOUT=2", "pulumi", "preview", "--expect-no-changes", "--diff")...)
}

func (p *production) strayCredentials(t *testing.T, l *lab) {
	const profiles = `"$HOME/.oci/config"`
	// With these, and no tenancy of its own, the second account's provider would log in to the first.
	_, err := l.tryExec("sh", "-c", `eval "$(sed -n '/DEFAULT/,/^$/ { /=/p }' `+profiles+`)"
		OCI_TENANCY_OCID=$tenancy TF_VAR_user_ocid=$user TF_VAR_fingerprint=$fingerprint OCI_PRIVATE_KEY_PATH=$key_file pulumi preview`)
	require.ErrorContains(t, err, "cannot log in to account 0213; the environment overrides the profile SECOND, so unset TF_VAR_user_ocid")

	// With either of these, the second account's provider signs as the first tenancy.
	for advice, edit := range map[string]string{
		"has no user": `/SECOND/,/^$/ { /=/d }`,
		`is for the tenancy \S+0214, not \S+0213`: `s/SECOND/THIRD/; s/DEFAULT/SECOND/`,
	} {
		l.exec("sh", "-c", `sed -i.whole "$0" `+profiles, edit)
		_, err = l.tryExec("pulumi", "preview")
		require.Regexp(t, `cannot log in to account 0213; \[SECOND\] in \S+ `+advice, err)
		l.exec("sh", "-c", "mv "+profiles+".whole "+profiles)
	}
}

func (p *production) repairDrift(t *testing.T, l *lab) {
	l.console("remove-route", "10.1.0.0/16")
	_, err := l.tryOn(p.Nodes["worker-b-1"].SSHCommand, connects("10.0.0.241", 6443))
	require.ErrorContains(t, err, "exit status 124")
	l.console("close-port", "443")
	l.console("detach-ip", p.LoadBalancers["teleport"].PublicIP)
	assert.Empty(t, l.answers(p.LoadBalancers["ingress"].PublicIP, 443))
	l.console("stop", "keelson-test-worker-b-2")
	_, err = l.tryExec("sh", "-c", connects(p.Nodes["worker-b-2"].PublicIP, 22))
	require.ErrorContains(t, err, "exit status 124")

	// The first attempt leaves in the state a backend that Oracle has failed to create.
	l.console("fail-next", "backend")
	l.refreshOracle()
	printed, err := l.tryExec("pulumi", "up", "--yes", "--skip-preview", "--replace", "**:NetworkLoadBalancer::oci-0213.teleport")
	require.ErrorContains(t, err, "work request did not succeed")
	require.Contains(t, l.exec("pulumi", "stack", "export"), `"initErrors"`)
	l.refreshOracle()
	printed += l.exec("pulumi", "up", "--yes", "--skip-preview")

	assert.Equal(t, []string{"updated oci-0214"}, changed(printed, "RouteTable"))
	assert.Equal(t, []string{"updated oci-worker-b-2"}, changed(printed, "Instance"))
	for _, kind := range []string{"PublicIp", "Command"} {
		assert.Empty(t, changed(printed, kind))
	}
	p.on(l, "worker-b-1", connects("10.0.0.241", 6443))
	l.eventually("the stopped node runs K3s again", func() bool {
		_, err := l.tryOn(p.Nodes["worker-b-2"].SSHCommand, "systemctl is-active k3s-agent; mountpoint /mnt/minio-data")
		return err == nil
	})
	p.serve(l, "worker-b-2")
	p.requireBackends(l, "worker-a", "worker-b-1", "worker-b-2")
}

func (p *production) editNodes(t *testing.T, l *lab) {
	l.file.Set("nodes.worker-c", map[string]any{"role": "agent", "oci": map[string]any{"account": "0214"}})
	l.file.Set("nodes.worker-b.count", 1)
	l.file.Set("nodes.worker-b.generation", 1)
	l.file.Set("nodes.worker-a.memory", "4GiB")
	l.file.Set("nodes.worker-a.dataDisks.minio.size", "55GiB")
	// None of these edits may replace a machine or an address.
	l.file.Set("name", "renamed")
	l.file.Set("ssh.publicKeys", []string{"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBtbkDOaEOpV1MA1TRVqGDKr5brudHQEi2UovxbBXty9"})
	l.file.Set("oci.loadBalancers.ingress.kubernetesApi", true)
	l.file.Set(`oci.accounts["0213"].profile`, nil)
	l.file.Set(`oci.accounts["0213"].apiKey`, map[string]any{"userId": "ocid1.user.oc1..ci", "privateKey": map[string]any{"secure": "x"}})

	_, err := l.try("preview", l.save())
	require.ErrorContains(t, err, `oci-worker-b-2.minio" cannot be deleted`)
	assert.ErrorContains(t, err, "with 4 A1 OCPUs (allowed: 2), 205GiB of volumes (allowed: 200GiB)")
	assert.ErrorContains(t, err, "worker-b-1 is terminated before its replacement is launched")
	assert.NotContains(t, err.Error(), "worker-a is terminated")

	l.exec("pulumi", "state", "unprotect", "--yes", ociURN("Core/volume:Volume", "oci-worker-b-2.minio"))
	const thisBoot = "cat /proc/sys/kernel/random/boot_id"
	boot, printed := p.on(l, "worker-a", thisBoot), l.up()
	assert.Subset(t, []string{
		"created oci-worker-c", "deleted oci-worker-b-2", "updated oci-master", "updated oci-worker-a",
		"created oci-worker-b-1", "deleted oci-worker-b-1", "replaced oci-worker-b-1",
	}, changed(printed, "Instance"))
	assert.Contains(t, changed(printed, "Instance"), "replaced oci-worker-b-1")
	assert.Subset(t, changed(printed, "Backend"), []string{"deleted oci-0214.ingress.443.worker-b-2", "deleted oci-0213.teleport.443.worker-b-2"})

	p.reloadOutputs(t, l)
	assert.Equal(t, "https://"+p.LoadBalancers["ingress"].PublicIP+":6443", p.APIURL)
	l.requireReady("master", "worker-a", "worker-b-1", "worker-c")
	_, err = l.tryExec(append(asOutsider, "sh", "-c", connects(p.LoadBalancers["ingress"].PublicIP, 6443))...)
	require.ErrorContains(t, err, "exit status 124")

	assert.NotEqual(t, boot, p.on(l, "worker-a", thisBoot))
	p.checkFirewall(t, l, "worker-a")
	assert.Equal(t, "110M", p.on(l, "worker-a", dataDeviceSize("/mnt/minio-data")), "in the lab a GiB is 2 MiB")
	for _, node := range []string{"worker-a", "worker-b-1"} {
		assert.Equal(t, node, p.on(l, node, "cat /mnt/minio-data/owner"))
	}
	p.serve(l, "worker-a", "worker-b-1", "worker-c")
	p.requireBackends(l, "worker-a", "worker-b-1", "worker-c")

	state := l.exportState("prod-edited")
	assert.NotContains(t, state, "PRIVATE KEY")
	images := bootImages(t, state)
	assert.Equal(t, images["oci-worker-c"], images["oci-worker-b-1"], "a replacement takes the newest image")
	assert.NotEqual(t, images["oci-worker-c"], images["oci-master"], "a living machine keeps its own")
}

// reloadOutputs reads the outputs again, and checks that no reserved IP has changed.
func (p *production) reloadOutputs(t *testing.T, l *lab) {
	before := p.LoadBalancers
	p.Outputs = l.outputs()
	for name, balancer := range before {
		assert.Equal(t, balancer.PublicIP, p.LoadBalancers[name].PublicIP)
	}
}

func bootImages(t *testing.T, state string) map[string]string {
	var export struct {
		Deployment struct {
			Resources []struct {
				URN, Type string
				Outputs   struct{ SourceDetails struct{ SourceID string } }
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(state), &export))
	images := map[string]string{}
	for _, resource := range export.Deployment.Resources {
		if strings.HasSuffix(resource.Type, ":Instance") {
			images[resource.URN[strings.LastIndex(resource.URN, ":")+1:]] = resource.Outputs.SourceDetails.SourceID
		}
	}
	return images
}

func (p *production) moveRange(t *testing.T, l *lab) {
	l.file.Set(`oci.accounts["0213"].cidr`, "10.2.0.0/24")
	printed := l.up()
	assert.Subset(t, changed(printed, "LocalPeeringGateway"), []string{"replaced oci-0213", "replaced oci-0214"})
	assert.Empty(t, changed(printed, "Volume"))

	p.reloadOutputs(t, l)
	assert.Regexp(t, `^10\.2\.0\.`, p.Nodes["worker-b-1"].PrivateIP)
	l.requireReady("master", "worker-a", "worker-b-1", "worker-c")
	assert.Equal(t, "worker-b-1", p.on(l, "worker-b-1", "cat /mnt/minio-data/owner"))
	p.serve(l, "worker-b-1")
	p.requireBackends(l, "worker-a", "worker-b-1", "worker-c")
	l.requireSettled()
}
