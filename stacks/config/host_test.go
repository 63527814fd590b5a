package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stackWithHost has a host section on line 2, and further keys of its one node on line 5.
func stackWithHost(host, node string) string {
	return fmt.Sprintf(`config:
  keelson:host: %s
  keelson:k3s: {version: v1.36.5+k3s1}
  keelson:nodes:
    one: {role: server, address: 10.0.0.11, %s}
`, host, node)
}

func TestEachFaultOfAHostSectionIsNamed(t *testing.T) {
	for host, want := range map[string]string{
		`{packages: nfs-common jq}`:           `host.packages[0]: "nfs-common jq" is not a package; write one NAME or NAME=VERSION in each entry`,
		`{packages: [curl-]}`:                 `host.packages[0]: "curl-" is not a package`,
		`{packages: [--purge]}`:               `host.packages[0]: "--purge" is not a package`,
		`{modules: [zfs arc_max=1]}`:          `host.modules[0]: "zfs arc_max=1" is not a module`,
		`{services: [k3s.service]}`:           `host.services[0]: "k3s.service" is started by Keelson`,
		`{run: [" "]}`:                        `host.run[0]: is missing; write a command`,
		`{run: [echo a: b]}`:                  `host.run[0]: is a section, but takes a single value; put it in quotes`,
		`{sysctls: {swappiness: "1"}}`:        `host.sysctls.swappiness: "swappiness" is not a sysctl`,
		`{sysctls: {vm.a//b: "1"}}`:           `"vm.a//b" is not a sysctl`,
		`{sysctls: {vm.a: true}}`:             `host.sysctls["vm.a"]: true is not a value that the kernel takes; write 1 or 0`,
		`{sysctls: {vm.a: 0x10}}`:             `host.sysctls["vm.a"]: YAML reads 0x10 as 16; put it in quotes`,
		`{sysctls: {net.ipv4.ip_forward: 0}}`: `"0" would leave pods without a network`,

		`{files: {etc/motd: {content: a}}}`:                       `"etc/motd" is not the path of a file`,
		`{files: {/etc/motd/: {content: a}}}`:                     `"/etc/motd/" is not the path of a file`,
		`{files: {/etc/../motd: {content: a}}}`:                   `is not in its shortest form; write /motd`,
		`{files: {/proc/sys/vm/a: {content: a}}}`:                 `belongs to the kernel; use host.sysctls`,
		`{files: {/etc/rancher/k3s/config.yaml: {content: a}}}`:   `is managed by Keelson; use k3s.serverConfig`,
		`{files: {/etc/a: {content: a}, /etc/a/b: {content: b}}}`: `/etc/a/b is in /etc/a, which is listed as a file`,
		`{files: {/etc/motd: {mode: "0600"}}}`:                    `host.files["/etc/motd"].content: is missing; give the file's text`,
		`{files: {/etc/motd: {content: a, source: b}}}`:           `.source: "b" is given beside content`,
		`{files: {/etc/motd: {source: absent}}}`:                  `.source: "absent" is not a file (looked for `,
		`{files: {/etc/motd: {source: /dev/zero}}}`:               `.source: "/dev/zero" is not a file`,
		`{files: {/etc/motd: {content: 1.10}}}`:                   `.content: YAML reads this as a number`,
		`{files: {/etc/motd: {content: a, mode: 0600}}}`:          `.mode: YAML reads 0600 as 384; put it in quotes: "0600"`,
		`{files: {/etc/motd: {content: a, mode: u+x}}}`:           `.mode: "u+x" is not a mode`,
		`{files: {/etc/motd: {content: a, owner: a b}}}`:          `.owner: "a b" is not an owner`,
		`{files: {/etc/motd: {content: a, restart: true}}}`:       `.restart[0]: "true" is not a systemd unit`,

		`{proxy: {noProxy: [a]}}`:                               `host.proxy.url: is missing`,
		`{proxy: {url: "proxy:3128"}}`:                          `host.proxy.url: "proxy:3128" is not a URL`,
		`{proxy: {url: "http://proxy"}}`:                        `has no port, and curl and apt assume different ones`,
		`{proxy: {url: "http://proxy:80/wpad.dat"}}`:            `has a path, as a PAC file has`,
		`{proxy: {url: "http://me:canary@proxy:3128"}}`:         `"http://***@proxy:3128" holds a login, which would be stored unencrypted; move it to the keys username and password`,
		`{proxy: {url: "http://proxy:3128", password: canary}}`: `host.proxy.username: is missing`,
		`{proxy: {url: "http://proxy:3128", noProxy: 10.0.*}}`:  `host.proxy.noProxy[0]: "10.0.*" is not a name, a domain, an address or a range`,
	} {
		_, faults := faultsOf(t, stackWithHost(host, ""))
		if assert.Len(t, faults, 1, host) {
			assert.Contains(t, faults[0], want)
			assert.True(t, strings.HasPrefix(faults[0], "2: keelson:host."), faults[0])
			assert.NotContains(t, faults[0], "canary")
		}
	}
}

func TestAFilesNameLeavesRoomForItsTemporaryOne(t *testing.T) {
	withName := func(length int) []string {
		_, faults := faultsOf(t, stackWithHost(`{files: {/etc/`+strings.Repeat("a", length)+`: {content: a}}}`, ""))
		return faults
	}
	assert.Empty(t, withName(200))
	assert.Contains(t, strings.Join(withName(201), "\n"), "is not the path of a file")
}

func TestEachFaultOfANodesOwnKeysIsNamed(t *testing.T) {
	for node, want := range map[string]string{
		`host: {modules: [a b]}`:             `host.modules[0]: "a b" is not a module`,
		`dataDir: k3s`:                       `dataDir: "k3s" cannot be K3s's folder; write an absolute path`,
		`dataDir: /`:                         `dataDir: "/" cannot be K3s's folder`,
		`dataDir: /var/lib`:                  `dataDir: "/var/lib" belongs to the system or to K3s`,
		`dataDir: /tmp/k3s`:                  `dataDir: "/tmp/k3s" belongs to the system or to K3s`,
		`k3sConfig: {data-dir: /mnt/k3s}`:    `k3sConfig.data-dir: is managed by Keelson: use the node's dataDir`,
		`annotations: {a b: c}`:              `annotations["a b"]: "a b" cannot be an annotation's key`,
		`annotations: {keelson/drained: x}`:  `annotations["keelson/drained"]: "keelson/drained" is in a domain that Keelson or K3s keeps`,
		`annotations: {a: {secure: "v1:x"}}`: `annotations.a: is a Pulumi secret`,
		`dataDir: /mnt/k3s, dataDisks: {d: {mount: /mnt/k3s/agent, device: /dev/disk/by-id/d}}`: `dataDir: "/mnt/k3s" has disk "d" mounted inside it`,
	} {
		_, faults := faultsOf(t, stackWithHost("{}", node))
		if assert.Len(t, faults, 1, node) {
			assert.Contains(t, faults[0], "5: keelson:nodes.one."+want)
		}
	}
}

func TestANodesHostSectionAddsToTheStacks(t *testing.T) {
	cfg := configOf(t, stackWithHost(
		`{packages: [jq, zsh], modules: [b, a], sysctls: {vm.a: 1, vm.b: 1}, run: first, files: {/a: {content: all}, /b: {content: ""}},`+
			` proxy: {url: "http://all:1"}}`,
		`dataDir: /var/lib/rancher/k3s/, host: {packages: [jq=1.6-2], modules: [a, c], sysctls: {vm.b: 2}, run: second, files: {/a: {content: " own ’\n", mode: 640}},`+
			` proxy: {url: "http://own:1/", noProxy: "*.Example.com, 10.1.2.3/8"}}`))
	host := cfg.HostOf(cfg.Nodes[0])
	assert.Empty(t, cfg.Nodes[0].DataDir)
	assert.Equal(t, []string{"jq=1.6-2", "zsh"}, host.Packages)
	assert.Equal(t, []string{"b", "a", "c"}, host.Modules)
	assert.Equal(t, map[string]string{"vm.a": "1", "vm.b": "2"}, host.Sysctls)
	assert.Equal(t, []Text{"first", "second"}, host.Run)
	assert.Equal(t, " own ’\n 0640 root", fmt.Sprintf("%s %s %s", host.Files["/a"].Bytes, host.Files["/a"].Mode, host.Files["/a"].Owner))
	assert.Equal(t, "0644", host.Files["/b"].Mode)
	assert.Equal(t, &Proxy{URL: "http://own:1", NoProxy: []string{".example.com", "10.0.0.0/8"}}, host.Proxy)
	assert.Equal(t, []string{" own ’\n"}, cfg.Credentials(host), "others may not read it")
}

func TestASecretFileIsPrivateAndMasked(t *testing.T) {
	const host = `{files: {/key: {content: %s}, /motd: {content: hello}}, run: [%s, date]}`
	source := engineSource(t, stackWithHost(fmt.Sprintf(host, "canary", "login canary"), ""), false)
	source.File = []byte(stackWithHost(fmt.Sprintf(host, `{secure: "v1:a"}`, `{secure: "v1:b"}`), ""))
	cfg, report := Load(source)
	require.NoError(t, report.Err())
	assert.Empty(t, report.Warnings)
	assert.Equal(t, "0600", cfg.Host.Files["/key"].Mode)
	assert.Equal(t, []string{"canary", "login canary"}, cfg.Credentials(cfg.Host))
}

func TestASourceIsCopiedAsItIsUpToTheLimit(t *testing.T) {
	source := filepath.Join(t.TempDir(), "keyring.gpg")
	require.NoError(t, os.WriteFile(source, []byte("\x99\x00\r\n"), 0o600))
	stack := stackWithHost(`{files: {/a: {source: `+source+`}, /b: {source: `+source+`}}}`, "")
	cfg := configOf(t, stack)
	assert.Equal(t, []byte("\x99\x00\r\n"), cfg.Host.Files["/a"].Bytes)
	assert.Equal(t, ProjectFile{Key: `keelson:host.files["/a"].source`, Path: source}, cfg.ProjectFiles[0])

	require.NoError(t, os.Truncate(source, int64(MaxHostBytes)))
	_, faults := faultsOf(t, stack)
	require.Len(t, faults, 1)
	assert.Contains(t, faults[0], "the files and commands of one are over 1MiB")
}

func TestAGuestAgentIsNotInstalledThroughTheProxy(t *testing.T) {
	stack := plainStackWith(t, "cidr: 192.168.77.0/24", "{bridge: br0, cidr: 192.168.77.0/24, gateway: 192.168.77.1}", "memory: 2GiB", "address: dhcp")
	warnings := func(text string) string {
		_, report := Load(engineSource(t, text, true))
		require.NoError(t, report.Err())
		return fmt.Sprint(report.Warnings)
	}
	assert.NotContains(t, warnings(stack), "guest agent")
	assert.Contains(t, warnings(stack+`  keelson:host: {proxy: {url: "http://proxy:3128"}}`), `nodes.server.address: "dhcp" has the VM install its guest agent at first boot`)
}
