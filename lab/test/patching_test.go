//go:build lab

package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/sorted"
)

// askForReboot is how a Debian package requests a reboot.
const askForReboot = "touch /run/reboot-required; echo sample >>/run/reboot-required.pkgs"

// publishPackage offers the hosts a package with one configuration file, /etc/NAME.conf. The script runs when it is configured.
func (l *lab) publishPackage(name string, version int, script string) {
	l.t.Helper()
	root, archive := l.t.TempDir(), filepath.Join(l.t.TempDir(), name+".deb")
	for path, content := range map[string]string{
		"DEBIAN/control":        fmt.Sprintf("Package: %s\nVersion: %d\nArchitecture: all\nMaintainer: The lab\nDescription: Something to upgrade\n", name, version),
		"DEBIAN/conffiles":      "/etc/" + name + ".conf\n",
		"DEBIAN/postinst":       "#!/bin/bash -e\n" + script + "\n",
		"etc/" + name + ".conf": fmt.Sprintln("version", version),
	} {
		file := filepath.Join(root, path)
		require.NoError(l.t, os.MkdirAll(filepath.Dir(file), 0o755))
		require.NoError(l.t, os.WriteFile(file, []byte(content), 0o755))
	}
	output, err := exec.CommandContext(l.t.Context(), "dpkg-deb", "--root-owner-group", "--build", root, archive).CombinedOutput()
	require.NoError(l.t, err, "%s", output)
	l.must("publish", archive)
}

// installSample gives each node version 1 of the package "sample", as its image might have had it.
func (l *lab) installSample() {
	l.t.Helper()
	l.publishPackage("sample", 1, "")
	l.boot()
	l.onEachNode("apt-get -qq update; apt-get -qqy install sample")
}

const sampleVersion = `dpkg-query -W -f '${Version} ${db:Status-Status}' sample`

// onEachNode returns what a script prints, by node.
func (l *lab) onEachNode(script string) map[string]string {
	l.t.Helper()
	printed := map[string]string{}
	for name, node := range l.outputs().Nodes {
		printed[name] = l.on(node.SSHCommand, script)
	}
	return printed
}

// countBoots asks a host's journal, which outlasts a reboot.
func (l *lab) countBoots(address string) int {
	l.t.Helper()
	return len(strings.Fields(l.hosts("on", address, "journalctl --field _BOOT_ID")))
}

// reboots returns the nodes that have booted during an action, once for each boot.
func (l *lab) reboots(action func()) (nodes []string) {
	l.t.Helper()
	listed, before := l.outputs().Nodes, map[string]int{}
	for name, node := range listed {
		before[name] = l.countBoots(node.PrivateIP)
	}
	action()
	for _, name := range sorted.Keys(listed) {
		nodes = append(nodes, slices.Repeat([]string{name}, l.countBoots(listed[name].PrivateIP)-before[name])...)
	}
	return nodes
}

// TestPatching upgrades a real package under real pods. Only the workers' systems ask for a reboot.
func TestPatching(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/patching.yaml")
	l.env = []string{realKubelet}
	l.file.Set("nodes.server.taints", []string{"node-role.kubernetes.io/control-plane:NoSchedule"})
	l.file.Set("nodes.worker.dataDisks.data", map[string]string{"device": dataDevice, "mount": "/mnt/data"})
	l.file.Set(`k3s.registries.mirrors["images.example.com"].endpoint`, []string{"http://192.168.60.5:5000"})
	machineBefore := machineSettings(t)
	assert.NotRegexp(t, `-(patch|reboot|reapply) `, l.up(), "new nodes have nothing to catch up on")
	l.deploy("web.yaml", "deployment/web")
	l.deploy("ledger.yaml", "daemonset/ledger")
	l.deploy("client.yaml", "daemonset/client")
	l.installSample()
	l.onNode("worker-1", "echo edited >/etc/sample.conf")

	l.publishPackage("sample", 2, "[[ $HOSTNAME == server ]] || { "+askForReboot+"; }")
	l.file.Set("host.patch", "2027-01")
	assert.Regexp(t, `\d\. [^:]*worker-1[^:]*: drain, upgrade packages, reboot if needed`, l.report())
	restarted, atOnce := l.restarts(func() { assert.Equal(t, []string{"worker-1", "worker-2"}, l.reboots(l.upUnderLoad)) })
	assert.Equal(t, []string{"worker-1", "worker-2"}, restarted)
	assert.Equal(t, 1, atOnce)

	l.requireReady("server", "worker-1", "worker-2")
	assert.Equal(t, map[string]string{"server": "2 installed version 2", "worker-1": "2 installed edited", "worker-2": "2 installed version 2"},
		l.onEachNode(sampleVersion+"; echo -n ' '; cat /etc/sample.conf"))
	l.eventually("the ledger's pod runs again", func() bool { return l.onNode("worker-2", "grep -c started /mnt/data/ledger") == "2" })
	assert.Equal(t, "started\nstopped\nstarted", l.onNode("worker-2", "cat /mnt/data/ledger"))
	assert.Equal(t, machineBefore, machineSettings(t))
	l.requireNoChange()
}
