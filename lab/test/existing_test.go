//go:build lab

package test

import (
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	serverSSH  = "ssh admin@192.168.50.11"
	worker1SSH = "ssh admin@192.168.50.21"
	worker2SSH = "ssh admin@192.168.50.22"
	dataDevice = "/dev/disk/by-id/virtio-data"
)

// TestExistingHosts follows a cluster with one server from its first preflight to its reset.
func TestExistingHosts(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/existing.yaml")
	l.boot()
	// Its sshd presents a key other than the default one, which is still in /etc/ssh.
	l.runScript(serverSSH, "host-key.sh")
	l.step("an unfit host stops the update before any change", refuseUnfitHosts)
	l.step("the first up delivers everything", firstUp)
	l.step("a preview says what changes, and no secret", previewEdits)
	l.step("a failure names its cause and no secret", failQuietly)
	l.step("disks and firewall are right after a reboot", surviveReboot)
	l.step("a host with another key gets nothing", refuseOtherHostKey)
	l.step("the SSH key and the API address change in place", changeKeyAndAddress)
	l.step("certificates near their end are renewed", renewCertificates)
	l.step("Argo CD can go and come back", removeArgoCD)
	l.step("the only server comes back from a snapshot", long(rebuildOnlyServer))
	l.step("destroy is the reset", long(destroyAndStartAgain))
}

func refuseUnfitHosts(t *testing.T, l *lab) {
	l.on(worker1SSH, `cp /etc/os-release /root; printf 'ID=fedora\nVERSION_ID=41\nPRETTY_NAME="Fedora Linux 41"\n' >/etc/os-release`)
	assert.Contains(t, l.upFails(), "It runs Fedora Linux 41. Use Debian 12 or 13")
	l.on(worker1SSH, "cat /root/os-release >/etc/os-release")

	// No signature marks this data, and it is at neither end of the disk.
	const checksum = "cksum " + dataDevice
	before := l.on(worker1SSH, "echo ledger | dd of="+dataDevice+" bs=1M seek=100 conv=fsync status=none; "+checksum)
	assert.Contains(t, l.upFails(), "holds data (of no known kind), so it is not formatted")
	assert.Equal(t, before, l.on(worker1SSH, checksum))

	before = l.on(worker1SSH, "echo type=83 | sfdisk -q --no-reread --no-tell-kernel "+dataDevice+"; "+checksum)
	// Hosts that passed the last preflight must be checked again.
	l.on(worker2SSH, "mkdir /var/lib/rancher; mount -t tmpfs -o noexec tmpfs /var/lib/rancher; ip link set eth0 mtu 1400")
	failure := l.upFails()
	assert.Contains(t, failure, "error: keelson: worker-1: cannot be a node", "the error starts with its cause")
	assert.Contains(t, failure, "holds data (dos), so it is not formatted")
	assert.Contains(t, failure, "/var/lib/rancher is mounted noexec")
	assert.Contains(t, failure, "1400 on worker-2; 1500 on server, worker-1")
	l.on(worker2SSH, "umount /var/lib/rancher; ip link set eth0 mtu 1500")
	assert.Equal(t, before, l.on(worker1SSH, checksum))

	for _, host := range []string{serverSSH, worker1SSH, worker2SSH} {
		l.on(host, "test ! -e /var/lib/keelson -a ! -e /etc/rancher -a ! -e /usr/sbin/iptables")
	}
}

func firstUp(t *testing.T, l *lab) {
	l.on(worker1SSH, "mkdir /tmp/old; echo kept >/tmp/old/ledger; wipefs -qa "+dataDevice+"; mkfs.ext4 -qF -d /tmp/old "+dataDevice)
	l.on(serverSSH, "echo CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS=100 >/etc/default/k3s")
	l.on(worker2SSH, `apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qqy install iptables iptables-persistent >/dev/null
iptables -A INPUT -i lo -j ACCEPT; iptables -A INPUT -m state --state ESTABLISHED -j ACCEPT; iptables -A INPUT -p tcp --dport 22 -j ACCEPT
iptables -P INPUT DROP; iptables-save >/etc/iptables/rules.v4`)

	require.NotContains(t, l.printed.String(), nextSteps, "the updates so far have failed")
	var printed string
	processes := l.sampleProcesses(func() { printed = l.up() })
	t.Log("\n" + printed[max(strings.LastIndex(printed, "Diagnostics:"), 0):])
	assert.Regexp(t, `(?s)`+nextSteps+`.*keelson verify --stack test\n.*Open Argo CD.*port-forward`, printed)
	require.Contains(t, processes, "bash -s -- apply")
	for _, progress := range []string{`k3s-server-prepare .*installing packages: .*open-iscsi`, `k3s-worker-1-prepare .*downloading K3s v`, `k3s-server-apply .*starting K3s v`} {
		assert.Regexp(t, progress, l.printed.String())
	}
	l.printed.WriteString(processes)
	l.requireReady("server", "worker-1", "worker-2")

	out := l.outputs()
	assert.Equal(t, "https://192.168.50.11:6443", out.APIURL)
	assert.Equal(t, worker1SSH, out.Nodes["worker-1"].SSHCommand)
	assert.Equal(t, out.ServerToken, l.on(serverSSH, "cat /var/lib/rancher/k3s/server/token"))
	assert.Equal(t, out.AgentToken, l.on(serverSSH, "cat /var/lib/rancher/k3s/server/agent-token"))
	assert.NotContains(t, l.on(worker1SSH, "find /etc/rancher /var/lib/keelson -type f -exec cat {} +"), password(out.ServerToken))
	assert.Equal(t, "kept", l.on(worker1SSH, "cat /mnt/data/ledger"))
	assert.Equal(t, "data ext4", l.on(worker2SSH, "blkid -p -o value -s LABEL -s TYPE "+dataDevice+" | xargs; mountpoint -q /mnt/data"))
	assert.Equal(t, "600", l.on(worker1SSH, "grep -q canary-registry /etc/rancher/k3s/registries.yaml; find /etc/rancher -type f -printf '%m\\n' | sort -u"))

	assert.Equal(t, "node/worker-1\nnode/worker-2", l.kubectl("get", "nodes", "-l", "tier=apps", "-o", "name"))
	assert.Equal(t, "bootstrap web-apps application.yaml",
		l.kubectl("-n", "argocd", "get", "applications", "-o", "jsonpath={.items[*].spec.source.path} {.items[*].spec.source.directory.include}"))
	assert.Equal(t, "canary-minio", l.kubectl("-n", "minio", "get", "secret", "minio-root-password", "-o", "go-template={{.data.rootPassword|base64decode}}"))
	assert.Equal(t, "canary-git", l.kubectl("-n", "argocd", "get", "secret", "-l", "argocd.argoproj.io/secret-type=repository",
		"-o", "go-template={{range .items}}{{.data.password|base64decode}}{{end}}"))
	assert.Regexp(t, `^{"admin.enabled":"false","note":"made-up-\w+"}$`, l.kubectl("-n", "argocd", "get", "configmap", "argocd-cm", "-o", "jsonpath={.data}"))
	assert.Equal(t, "1", l.kubectl("-n", "argocd", "get", "job", "argocd-redis-secret-init", "-o", "jsonpath={.status.succeeded}"))

	printed = l.up()
	assert.Empty(t, changes(printed))
	assert.NotRegexp(t, nextSteps+"|New stack|Settings that change|Caution", printed)
	l.requireSettled()
	l.exportState("existing")

	// The engine finds a step under its former name, and the program reads the firewall's state from it.
	const step = "urn:pulumi:test::keelson::keelson:k3s:Cluster$command:remote:Command::k3s-worker-2-firewall-close"
	l.exec("pulumi", "state", "rename", "--yes", step, "k3s-worker-2-narrow")
	l.requireNoChange()
}

const nextSteps = "The cluster is ready. Next"

// previewEdits applies none of its edits, and undoes them.
func previewEdits(t *testing.T, l *lab) {
	defer l.file.Set("k3s.version", "v1.36.5+k3s1")
	l.file.Set("k3s.version", "v1.36.6+k3s1")
	defer l.file.Set("argocd.repositories.infra.password", "canary-git")
	l.file.Set("argocd.repositories.infra.password", "canary-git-2")
	for path, value := range map[string]any{
		"nodes.worker.taints":    []string{"maintenance:NoExecute"},
		"argocd.apps.root.prune": true,
		"argocd.revision":        "next",
		"argocd.values.global":   map[string]any{"domain": map[string]any{"secure": "unreadable"}, "image": map[string]any{"tag": "v3"}},
		"k3s.serverConfig":       map[string]any{"etcd-s3-secret-key": "canary-s3"},
	} {
		defer l.file.Set(path, nil)
		l.file.Set(path, value)
	}
	plain, comment := l.must("preview", l.save()), l.report()
	t.Log("\n" + plain[max(strings.LastIndex(plain, "Diagnostics:"), 0):] + "\n\n" + comment)
	for _, text := range []string{plain, comment} {
		for _, line := range []string{
			"k3s.version: v1.36.5+k3s1 → v1.36.6+k3s1",
			"argocd.revision: (not set) → next",
			"argocd.repositories.infra.password: changes (value hidden)",
			"argocd.values.global: is added: {domain: [secret], image: {tag: v3}}",
			"k3s.serverConfig.etcd-s3-secret-key: is set (value hidden)",
			"Every agent has a NoExecute taint",
			"starts to prune, and gets another revision",
			"worker-1, worker-2 (one at a time): drain, upgrade and restart K3s",
		} {
			assert.Contains(t, text, line)
		}
		assert.NotRegexp(t, "canary|made-up", text)
	}
	assert.Regexp(t, `(?s)\[!WARNING\].*NoExecute.*### Stack`, comment)
	assert.Equal(t, 1, strings.Count(comment, "v1.36.6"), "the report says nothing twice")
	assert.NotContains(t, l.exec("pulumi", "stack", "export"), "rootApps", "the record of the settings is encrypted")
}

// sampleProcesses returns the command lines of all that ran in the lab, on any host, during an action.
func (l *lab) sampleProcesses(action func()) string {
	marker, samples := l.dir+"/sampling", make(chan string, 1)
	require.NoError(l.t, os.WriteFile(marker, nil, 0o600))
	defer os.Remove(marker)
	go func() {
		output, _ := l.tryExec("sh", "-c", `while [ -e "$0" ]; do cat /proc/[0-9]*/cmdline 2>/dev/null; sleep 0.05; done | tr '\0' ' '`, marker)
		samples <- output
	}()
	action()
	require.NoError(l.t, os.Remove(marker))
	return <-samples
}

func password(token string) string { return token[strings.LastIndex(token, ":")+1:] }

func failQuietly(t *testing.T, l *lab) {
	// The step quotes the journal. Pulumi masks secrets from the stack file there, but not those that are generated.
	const leak = "/etc/systemd/system/k3s.service.d/leak.conf"
	l.on(serverSSH, `printf '%s\n' '[Service]' 'ExecStartPre=/bin/sh -c "grep -rh -e token: -e password: /etc/rancher/k3s; sleep 1; exit 1"' >`+leak)
	out := l.outputs()
	l.file.Set("k3s.version", "v1.36.6+k3s1")
	assert.Regexp(t, `Nodes, in this order:\s+1\. server, worker-1, worker-2 \(one at a time\): drain, upgrade and restart K3s\n`, l.must("preview", l.save()))
	failure := l.upFails()
	l.on(serverSSH, "rm "+leak)
	assert.Contains(t, failure, "K3s stops right after it starts")
	assert.Regexp(t, `agent-token: "?\[secret\]`, failure)
	assert.Equal(t, out, l.outputs(), "a failed update leaves the last outputs")

	l.file.Set("k3s.serverConfig", map[string]string{"of-a-later-release": "x"})
	assert.Contains(t, l.upFails(), "has no server setting called: of-a-later-release")
	l.file.Set("k3s.serverConfig", nil)
	l.up()
	l.requireReady("server", "worker-1", "worker-2")

	places := map[string]string{
		"logs, errors or process lists": l.printed.String(),
		"the outputs":                   l.exec("pulumi", "stack", "output"),
		"the journal of a worker":       l.on(worker1SSH, "journalctl -o cat"),
	}
	require.NoError(t, filepath.WalkDir(l.path("state"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		places[path] = string(content)
		return err
	}))
	_, adminKey, _ := strings.Cut(out.Kubeconfig, "client-key-data: ")
	secrets := []string{"canary-registry", "canary-git", "canary-minio", "made-up-", password(out.ServerToken), password(out.AgentToken), adminKey[:100]}
	for place, text := range places {
		for _, secret := range secrets {
			assert.False(t, strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret))), "%s is in %s", secret, place)
		}
	}
}

func surviveReboot(t *testing.T, l *lab) {
	l.on(worker2SSH, "echo written >/mnt/data/ledger")
	l.reboot(worker2SSH)
	assert.Equal(t, "written", l.on(worker2SSH, "cat /mnt/data/ledger"))
	rules := l.on(worker2SSH, "iptables -S")
	assert.Contains(t, rules, "-P INPUT DROP")
	assert.Equal(t, 1, strings.Count(rules, "-A INPUT -j keelson-input"))
	assert.Equal(t, 2, strings.Count(rules, "--dports 8472 "), "one for each other node")
}

func refuseOtherHostKey(t *testing.T, l *lab) {
	const key = "/etc/ssh/ssh_host_ed25519_key"
	l.on(worker2SSH, "mv "+key+"* /root; ssh-keygen -q -t ed25519 -N '' -f "+key+"; systemctl restart ssh")
	l.file.Set(`nodes.worker.members["worker-2"].k3sConfig.debug`, true)
	assert.Contains(t, l.upFails(), "host key mismatch")
	assert.NotContains(t, l.on(worker2SSH, "cat /etc/rancher/k3s/config.yaml; mv /root/ssh_host_* /etc/ssh; systemctl restart ssh"), "debug")
	l.file.Set("nodes.worker.members", nil)
}

func changeKeyAndAddress(t *testing.T, l *lab) {
	newKey := func(name string) (private, public string) {
		l.exec("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", name)
		return l.exec("cat", name) + "\n", l.exec("cat", name+".pub")
	}
	rotateTo := func(private, public string) {
		l.file.Set("ssh.publicKeys", []string{public})
		l.up()
		l.file.Set("ssh.publicKeys", nil)
		l.file.Set("ssh.privateKey", private)
		l.up()
	}
	firstPrivate, firstPublic := newKey("first")
	secondPrivate, secondPublic := newKey("second")
	restarted, _ := l.restarts(func() {
		rotateTo(firstPrivate, firstPublic)
		rotateTo(secondPrivate, secondPublic)
	})
	assert.Empty(t, restarted)
	keys := l.on(worker1SSH, "cat ~admin/.ssh/authorized_keys")
	assert.Contains(t, keys, secondPublic)
	assert.NotContains(t, keys, firstPublic)

	app := l.uid("-n", "argocd", "application", "root")
	l.file.Set("k3s.apiHost", "api.example.com")
	plan := l.must("preview", l.save())
	assert.NotRegexp(t, `kubernetes.* (replace|delete|create)`, plan)
	restarted, _ = l.restarts(func() { assert.NotRegexp(t, `(Release|Secret|Application|Namespace) `, changes(l.up())) })
	assert.Equal(t, []string{"server"}, restarted)
	assert.Equal(t, "https://api.example.com:6443", l.outputs().APIURL)
	assert.Equal(t, app, l.uid("-n", "argocd", "application", "root"))
	l.requireNoChange()
}

func destroyAndStartAgain(t *testing.T, l *lab) {
	// Nothing in the cluster is asked to delete anything, so it does not matter that the API is down.
	l.must("host", "off", "192.168.50.11")
	_, err := l.tryExec("pulumi", "destroy", "--yes", "--skip-preview", "--continue-on-error")
	require.ErrorContains(t, err, "192.168.50.11:22")
	l.shell("pulumi stack rm --force --preserve-config --yes && pulumi stack init test")
	for _, host := range []string{worker1SSH, worker2SSH} {
		l.on(host, "test ! -e /usr/local/bin/k3s -a ! -e /etc/rancher/node -a ! -e /var/lib/keelson; test -s /mnt/data/ledger")
	}

	l.must("host", "on", "192.168.50.11")
	l.file.Set("k3s.restore", nil)
	l.file.Set("argocd", nil)
	assert.Contains(t, l.upFails(), "It has a K3s that this stack did not install")
	l.on(serverSSH, "k3s-uninstall.sh 2>/dev/null")
	l.up()
	l.requireReady("control", "worker-1", "worker-2")
	assert.Equal(t, "kept", l.on(worker1SSH, "cat /mnt/data/ledger"))
	assert.Empty(t, l.kubectl("get", "namespace", "argocd", "--ignore-not-found"))
}

func TestThreeServersFoundOneCluster(t *testing.T) {
	takeLane(t)
	l := newLab(t, "examples/existing-ha.yaml")
	l.up()
	l.requireServers("server-1", "server-2", "server-3")
	l.requireNoChange()
	l.exportState("existing-ha")
}

func TestBastion(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/existing.yaml")
	l.file.Set("nodes.worker.count", 1)
	l.file.Set("ssh.bastion", map[string]any{"host": "jump.example.com", "user": "guest", "port": 2222})
	l.file.Set("k3s.proxyUrl", "socks5://127.0.0.1:1080")
	l.up()
	l.requireReady("server", "worker-1")
	assert.Equal(t, "ssh -J guest@jump.example.com:2222 admin@192.168.50.21", l.outputs().Nodes["worker-1"].SSHCommand)
	assert.Equal(t, "worker-1", l.onNode("worker-1", "hostname"))
	_, err := l.tryExec("ssh", "-o", "ConnectTimeout=2", "admin@192.168.50.21", "true")
	assert.ErrorContains(t, err, "timed out", "the nodes are closed to the operator")
}
