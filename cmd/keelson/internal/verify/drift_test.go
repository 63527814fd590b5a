package verify

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	hostsetup "github.com/keelson/keelson/bootstrap/host"
	"github.com/keelson/keelson/bootstrap/k3s"
	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/shelltest"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

const (
	wantedConfig     = "disable: [servicelb, traefik]\nkubelet-arg: [max-pods=200]\nagent-token: canary-agent\n"
	wantedRegistries = "configs: {example.com: {auth: {password: canary-registry}}}\n"
	startArguments   = `["server", "--disable", "traefik", "--disable", "servicelb", "--kubelet-arg", "max-pods=200", "--agent-token", "********",
		"--flannel-iface", "eth0", "--token", "********", "--node-label", "keelson/change=earlier"]`
	environmentFile = "/etc/systemd/system/k3s.service.env"
	unitFile        = "/etc/systemd/system/k3s.service"
)

func publicKey(seed byte, comment string) string {
	key, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(slices.Repeat([]byte{seed}, ed25519.SeedSize)).Public())
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + comment
}

func wantedContents() k3s.Wanted {
	return k3s.Wanted{
		Config: wantedConfig, Registries: wantedRegistries, Token: "canary-token", PicksInterface: true,
		Host: hostsetup.Settings{
			Files:   []hostsetup.File{{Path: "/etc/audit.yaml", Content: []byte("canary-file"), Mode: "0600"}},
			Sysctls: map[string]string{"net.ipv4.tcp_rmem": "4096 87380", "net.ipv4.tcp_fastopen_key": "canary-key"},
		},
		StartFiles: []string{"/etc/audit.yaml"}, AuthorizedKeys: []string{publicKey(1, hostsetup.KeyMark)},
		Labels: map[string]string{"zone": "a"}, Annotations: map[string]string{"owner": "team"}, Taints: []string{"gpu=yes:NoSchedule", "spot:NoExecute"},
	}
}

// disk is what a host has, for its report.
type disk struct {
	unit string
	// files are K3s's, and edited those of them that were written after the last update.
	files  map[string]string
	edited []string
	// lines override the report's others.
	lines []string
}

// cleanDisk has files that an update has written again since K3s started.
func cleanDisk(unit, role string) *disk {
	return &disk{unit: unit, files: map[string]string{
		configFile: wantedConfig, interfaceFile: "flannel-iface: 'eth0'", registriesFile: "# Written by Keelson.\n" + wantedRegistries,
		joinFile: "server: https://10.0.0.1:6443\ntoken: K10" + strings.Repeat("ab", 32) + "::server:canary-token\nnode-label: [keelson/change=later]",
		unitFile: "ExecStart=/usr/local/bin/k3s \\\n " + role + " \\\n", unitFile + ".d/keelson.conf": "[Service]", environmentFile: "",
	}}
}

func (d *disk) report(now time.Time) string {
	started, applied := now.Add(-3*time.Hour).Unix(), now.Add(-2*time.Hour).Unix()
	fields := []string{"unit", d.unit, "active", "started", d.unit, fmt.Sprint(started)}
	for _, path := range sorted.Keys(d.files) {
		kind, modified := "config-file", applied
		switch {
		case path == registriesFile:
			kind = "registries"
		case strings.HasSuffix(path, ".env"):
			kind = "environment-file"
		case strings.HasPrefix(path, unitFile):
			kind = "unit-file"
		}
		if slices.Contains(d.edited, path) {
			modified++
		}
		fields = append(fields, kind, path, fmt.Sprint(modified, " ", d.files[path]))
	}
	fields = append(fields, "fact", "complete", "true", "")
	lines := []string{
		"", "keelson:installation=" + base64.StdEncoding.EncodeToString([]byte(strings.Join(fields, "\x00"))),
		"enabled enabled", fmt.Sprint("applied ", applied), "interface eth0", "reboot none", keysLine(publicKey(1, hostsetup.KeyMark)),
		fmt.Sprintf("file 0 regular %x 600 %d 0:0 0:0", sha256.Sum256([]byte("canary-file")), started),
		"member 10.0.0.1 healthy", "time-zone +0000", fmt.Sprint("snapshot ", now.Add(-time.Minute).Unix(), " etcd-snapshot-a-1"),
	}
	for name, value := range wantedContents().Host.AllSysctls() {
		lines = append(lines, "sysctl "+name+" value "+value+"\t9", "boot-sysctl "+name+"="+strings.ReplaceAll(value, " ", ""))
	}
	return strings.Join(append(lines, d.lines...), "\n") + "\n"
}

func keysLine(keys ...string) string {
	return "authorized-keys read " + base64.StdEncoding.EncodeToString([]byte(strings.Join(keys, "\n")))
}

func notOK(results checklist.List) (found []string) {
	for _, r := range results {
		if r.Status != checklist.OK {
			found = append(found, fmt.Sprintf("%s %s %s: %s | %s", r.Status, r.Check, r.Subject, r.Detail, r.Remedy))
		}
	}
	return found
}

// TestDrift changes the server a, and wants exactly one finding, which holds no secret.
func TestDrift(t *testing.T) {
	const reapplyRemedy, manualRemedy, restart = ` \| Change host.reapply`, ` \| host.reapply leaves that file alone`, ` \| Run .*systemctl restart k3s` + "`"
	type damage func(*observations, *disk)
	write := func(path, content string) damage { return func(_ *observations, d *disk) { d.files[path] = content } }
	remove := func(path string) damage { return func(_ *observations, d *disk) { delete(d.files, path) } }
	touch := func(path string) damage { return func(_ *observations, d *disk) { d.edited = []string{path} } }
	say := func(line string) damage { return func(_ *observations, d *disk) { d.lines = append(d.lines, line) } }
	onNode := func(change func(*kubeNode)) damage {
		return func(o *observations, _ *disk) {
			node := o.api.nodes["a"]
			change(&node)
			o.api.nodes["a"] = node
		}
	}
	want := func(change func(*k3s.Wanted)) damage {
		return func(o *observations, _ *disk) {
			wanted := o.desired["a"]
			change(&wanted)
			o.desired["a"] = wanted
		}
	}
	fileLine := fmt.Sprintf("file 0 regular %x ", sha256.Sum256([]byte("canary-file")))
	ours := publicKey(1, hostsetup.KeyMark)
	for pattern, change := range map[string]damage{
		"^fault settings a: in " + configFile + ", agent-token has another value, debug is not in the stack file, kubelet-arg is missing" + reapplyRemedy: write(
			configFile, "disable: [traefik, servicelb]\nagent-token: canary-other\ndebug: true"),
		"config.yaml is missing" + reapplyRemedy:                                 remove(configFile),
		"cannot be read: .*config.yaml is not a valid YAML mapping":              write(configFile, "canary: ["),
		"10-keelson-host.yaml, flannel-iface has another value" + reapplyRemedy:  write(interfaceFile, "flannel-iface: eth1"),
		"20-keelson-join.yaml, token has another value" + reapplyRemedy:          write(joinFile, "token: canary-old"),
		"20-keelson-join.yaml, etcd-s3 is not in the stack file" + reapplyRemedy: write(joinFile, "token: canary-token\netcd-s3: false"),
		"20-keelson-join.yaml, etcd-s3 is missing":                               want(func(w *k3s.Wanted) { w.Overrides = "etcd-s3: false" }),
		"20-keelson-join.yaml is missing.*sudo touch":                            remove(joinFile),
		"a rotation of the tokens is unfinished":                                 write(rotationFile, "token: canary-new"),
		"registries.yaml differs in configs.example.com" + reapplyRemedy:         write(registriesFile, "configs: {example.com: {auth: {password: canary-x}}}"),
		"registries.yaml is missing" + reapplyRemedy:                             remove(registriesFile),
		"registries.yaml is not as Keelson wrote it":                             write(registriesFile, "canary"),
		"registries.yaml differs in configs.example.com":                         want(func(w *k3s.Wanted) { w.Registries = "" }),
		"own.yml sets kubelet-arg, .*" + manualRemedy:                            write(dropInFolder+"/own.yml", "kubelet-arg+: [canary=1]\ndisable: traefik,servicelb"),
		"own.yaml sets disable, .*" + manualRemedy:                               write(dropInFolder+"/own.yaml", "disable: []"),
		"k3s.service sets datastore-endpoint, .*" + manualRemedy:                 write(unitFile, "ExecStart=/usr/local/bin/k3s server --datastore-endpoint=canary"),
		"k3s.service.env sets write-kubeconfig-mode, .*" + manualRemedy:          write(environmentFile, "K3S_KUBECONFIG_MODE=644"),
		"^warning settings a: .*k3s.service.env gives K3s HTTP_PROXY, which":     write(environmentFile, "HTTP_PROXY=http://a:canary@proxy"),
		"differs from host.proxy in HTTP_PROXY, .*no_proxy" + reapplyRemedy: want(func(w *k3s.Wanted) {
			w.Proxy = &hostsetup.Proxy{URL: url.URL{Scheme: "http", Host: "canary"}, Bypass: []string{"localhost"}}
		}),
		"K3s has a proxy that is no longer in the stack file":                  write(proxyFile, "https_proxy=canary"),
		"lacks its drop-in keelson.conf.*" + reapplyRemedy:                     remove(unitFile + ".d/keelson.conf"),
		"the unit k3s is not enabled.*" + reapplyRemedy:                        say("enabled disabled"),
		"config.yaml changed after K3s started.*" + reapplyRemedy:              touch(configFile),
		"k3s.service.env changed after K3s started.*" + restart:                touch(environmentFile),
		"/etc/audit.yaml changed after K3s started.*" + reapplyRemedy:          say(fileLine + "600 4000000000 0:0 0:0"),
		"^skipped settings a: its files are right, but its Node does not show": onNode(func(n *kubeNode) { delete(n.Metadata.Annotations, argumentsAnnotation) }),
		"K3s was started with a different kubelet-arg" + restart: onNode(func(n *kubeNode) {
			n.Metadata.Annotations[argumentsAnnotation] = strings.Replace(startArguments, "200", "canary", 1)
		}),
		"/etc/audit.yaml has different content" + reapplyRemedy:     say("file 0 regular 00 600 1 0:0 0:0"),
		"has the mode 0644, not 0600; the owner 7:0, not root":      say(fileLine + "644 1 7:0 0:0"),
		"/etc/audit.yaml is missing" + reapplyRemedy:                say("file 0 missing"),
		"/etc/audit.yaml is not a regular file . Move it away":      say("file 0 other"),
		"^skipped files a: /etc/audit.yaml cannot be read":          say("file 0"),
		"net.ipv4.ip_forward is 0, not 1" + reapplyRemedy:           say("sysctl net.ipv4.ip_forward value 0"),
		"net.ipv4.tcp_fastopen_key has another value":               say("sysctl net.ipv4.tcp_fastopen_key value canary-other"),
		"the kernel has no net.ipv4.tcp_rmem":                       say("sysctl net.ipv4.tcp_rmem missing"),
		"^skipped sysctls a: vm.new cannot be read":                 want(func(w *k3s.Wanted) { w.Host.Sysctls["vm.new"] = "1" }),
		"^fault keys a: .* lacks the key SHA256:.*" + reapplyRemedy: say(keysLine(`command="true" ` + ours)),
		"^fault keys a: .*has Keelson's mark.*" + reapplyRemedy:     say(keysLine(ours, publicKey(2, hostsetup.KeyMark))),
		`^warning keys a: .*\(eve\), which is not in the stack`:     say(keysLine("# a note", publicKey(1, " the same"), ours, publicKey(2, " eve"))),
		`^warning reboot a: is pending: a kernel \| .*host.reboot`:  say("reboot pending a kernel"),
		"^skipped reboot a": say("reboot"),
		`labels a: zone is "b", not "a"` + reapplyRemedy:                 onNode(func(n *kubeNode) { n.Metadata.Labels["zone"] = "b" }),
		"labels a: keelson/life is missing":                              onNode(func(n *kubeNode) { delete(n.Metadata.Labels, installationLabel) }),
		"labels a: zone is no longer in the stack file":                  want(func(w *k3s.Wanted) { w.Labels = nil }),
		"annotations a: owner is missing" + reapplyRemedy:                onNode(func(n *kubeNode) { delete(n.Metadata.Annotations, "owner") }),
		"^fault taints a: gpu=yes:NoSchedule is missing" + reapplyRemedy: onNode(func(n *kubeNode) { n.Spec.Taints[0].Value = "no" }),
		"^fault taints a: spot:NoExecute is no longer in the stack file": want(func(w *k3s.Wanted) { w.Taints = w.Taints[:1] }),
		"^warning taints a: own:NoSchedule is not in the stack": onNode(func(n *kubeNode) {
			n.Spec.Taints = append(n.Spec.Taints, taint{"own", "", "NoSchedule"}, taint{"node.kubernetes.io/unschedulable", "", "NoSchedule"})
		}),
		"^fault etcd a: is a learner":                        say("member 10.0.0.1 learner"),
		"^fault etcd a: is a member, but not healthy":        say("member 10.0.0.1 unhealthy"),
		"^fault etcd a: is not a member":                     say("member 10.0.0.1"),
		"^fault etcd 10.0.0.9: is a member but not a server": say("member 10.0.0.9 unhealthy"),
		"First remove `offline` from the node. Change host.reapply": func(o *observations, d *disk) {
			o.cfg.Nodes[0].Offline = true
			delete(d.files, configFile)
		},
	} {
		t.Run(pattern, func(t *testing.T) {
			o, d := healthy(), cleanDisk("k3s", "server")
			change(o, d)
			h := o.hosts["a"]
			h.hostConfig = parseHostConfig(d.report(o.now))
			o.hosts["a"] = h
			found := slices.DeleteFunc(notOK(o.checkAll()), func(line string) bool {
				return h.k3sErr != nil && strings.HasPrefix(line, "skipped snapshot") // It needs K3s's start.
			})
			require.Len(t, found, 1)
			assert.Regexp(t, pattern, found[0])
			assert.NotContains(t, found[0], "canary")
		})
	}
}

func TestWhatTheHostSectionWritesIsNoForeignSetting(t *testing.T) {
	o, d := healthy(), cleanDisk("k3s", "server")
	wanted := o.desired["a"]
	for path, content := range map[string]string{dropInFolder + "/own.yaml": "disable+: traefik", environmentFile: "K3S_DEBUG=true\nGOGC=50"} {
		d.files[path] = content
		wanted.Host.Files = append(wanted.Host.Files, hostsetup.File{Path: path})
	}
	o.desired["a"] = wanted
	o.hosts["a"] = parseHost(d.report(o.now))
	assert.Empty(t, notOK(o.checkSettings()))
}

func TestADropInWithoutSettingsMayBeWrittenLater(t *testing.T) {
	for content, findings := range map[string]int{"After=ufw.service\nExecStartPre=/bin/true": 0, "EnvironmentFile=-/etc/none": 1} {
		o, d := healthy(), cleanDisk("k3s", "server")
		d.edited = []string{unitFile + ".d/later.conf"}
		d.files[d.edited[0]] = content
		o.hosts["a"] = parseHost(d.report(o.now))
		assert.Len(t, notOK(o.checkSettings()), findings, content)
	}
}

func TestAStackFileWithoutKeysAllowsForTheOperatorsOwn(t *testing.T) {
	for keys, warnings := range map[string]int{keysLine(publicKey(1, "")): 0, keysLine(publicKey(1, ""), publicKey(2, "")): 2} {
		o := healthy()
		o.desired["a"], o.hosts["a"] = k3s.Wanted{}, parseHost(keys)
		assert.Len(t, notOK(o.checkKeys()), warnings)
	}
}

func TestAnAdoptedClusterMayHaveUnlistedNodes(t *testing.T) {
	checked := func(adopt bool, life, member string) []string {
		o, stranger := healthy(), kubeNodeAt("10.0.0.9", version, "True")
		o.cfg.Nodes[0].Adopt = adopt
		stranger.Metadata.Labels[installationLabel] = life
		o.api.nodes["x"] = stranger
		o.hosts["a"].members["10.0.0.9"] = memberState(member)
		return notOK(o.checkAll())
	}
	assert.Empty(t, checked(true, "", "healthy"))
	assert.Regexp(t, `^\[fault etcd 10.0.0.9: is the member of the unlisted server x, and is not a healthy voter`, checked(true, "", "unhealthy"))
	assert.Len(t, checked(true, "ours", "healthy"), 2)
	assert.Len(t, checked(false, "", "healthy"), 2)
}

func TestEachCheckOfANodeThatWasNotReachedIsSkipped(t *testing.T) {
	o := healthy()
	o.cutOff("b", os.ErrDeadlineExceeded)
	o.cutOff("a", os.ErrDeadlineExceeded)
	passed := map[string]bool{}
	for _, r := range o.checkAll() {
		if r.Status == checklist.OK && r.Subject != "c" && r.Subject != "c/data" && r.Subject != "kubeconfig" {
			passed[r.Check] = true
		}
	}
	assert.Equal(t, []string{"annotations", "api", "app", "balancer", "labels", "node", "outputs", "secret", "taints"}, sorted.Keys(passed),
		"only what needs no login")
	assert.False(t, checklist.List{checklist.Of("a", "b").Skip("why")}.Passes())
}

func TestRemediesFitTheProvider(t *testing.T) {
	for provider, wanted := range map[config.Provider][3]string{
		config.ProviderExisting: {"Start the machine", "Check the routes", "Check that its device is attached"},
		config.ProviderOCI:      {"'**:oci:**'", "oci.adminCidrs", "`pulumi up --refresh` attaches it"},
		config.ProviderLibvirt:  {"'**:libvirt:**'", "Check the routes", "`pulumi up --refresh` attaches it"},
		config.ProviderProxmox:  {"'**:proxmox:**'", "proxmox.network.adminCidrs", "pct reboot"},
	} {
		o := healthy()
		exported := o.out.Nodes["b"]
		exported.Provider = string(provider)
		o.out.Nodes["b"] = exported
		o.cfg.Nodes[1].Provider, o.cfg.Nodes[1].Proxmox = provider, &config.ProxmoxNode{Kind: config.GuestContainer}
		o.cfg.Proxmox = &config.Proxmox{Network: config.ProxmoxNetwork{FirewallGroup: "k3s"}}
		for i, remedy := range []string{o.deadMachineRemedy("b"), o.accessRemedy("b"), o.unmountedRemedy(o.cfg.Nodes[1])} {
			assert.Contains(t, remedy, wanted[i])
			if provider == config.ProviderExisting {
				assert.NotContains(t, remedy, "refresh", "Pulumi knows nothing of such a machine")
			}
		}
	}
}

func TestSysctlsAreComparedAsTheKernelReadsThem(t *testing.T) {
	for pair, isSame := range map[[2]string]bool{
		{"3", "3 4 1 7"}: true, {"0x10", "16"}: true, {"30000-30002,80,30003", "80,30000-30003"}: true, {"-1", "-1"}: true, {"bbr", "bbr"}: true,
		{"3 4", "3"}: false, {"-1", "1"}: false, {"bbr", "cubic"}: false, {"80", "80-81"}: false, {"1", ""}: false,
	} {
		assert.Equal(t, isSame, isSameSysctl(pair[0], pair[1]), pair)
	}
}

func TestAHostReportsItsFiles(t *testing.T) {
	me, err := user.Current()
	require.NoError(t, err)
	dir := t.TempDir()
	file, link := filepath.Join(dir, "a file"), filepath.Join(dir, "link")
	require.NoError(t, os.WriteFile(file, []byte("text"), 0o600))
	require.NoError(t, os.Symlink(file, link))
	script := "set +e\n" + driftScript + call("host_sysctl", "a.b", file) + call("host_sysctl", "c.d", dir+"/none")
	for i, entry := range [][2]string{{file, me.Username}, {file, "12:34"}, {file, "12"}, {link, "root"}, {dir, "root"}, {dir + "/none", "root"}} {
		script += call("host_file", fmt.Sprint(i), entry[0], entry[1])
	}
	found := parseHostConfig(shelltest.Run(t, script))
	assert.Empty(t, found.files[0].differences(hostsetup.File{Content: []byte("text"), Mode: "0600", Owner: me.Username}))
	assert.Equal(t, []string{"12:34", "12:0"}, []string{found.files[1].wantedOwner, found.files[2].wantedOwner})
	assert.Equal(t, []string{"link", "other", "missing"}, []string{found.files[3].kind, found.files[4].kind, found.files[5].kind})
	assert.True(t, maps.Equal(map[string]sysctl{"a.b": {"value", "text"}, "c.d": {kind: "missing"}}, found.sysctls), found.sysctls)
}
