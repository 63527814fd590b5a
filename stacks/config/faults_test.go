package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each mistake must give exactly one fault.
func TestEachFaultHasLineKeyValueAndRemedy(t *testing.T) {
	const memory, cidr, image, app = "memory: 2GiB", "cidr: 192.168.77.0/24", "image: /images/debian.qcow2", "path: apps"
	for _, c := range [][3]string{
		{memory, "memroy: 2GiB", `12: keelson:nodes.server.memroy: unknown key; did you mean "memory"?`},
		{"role: server", "Role: server", `11: keelson:nodes.server.Role: unknown key; did you mean "role"?`},
		{memory, "data_disks: {}", `12: keelson:nodes.server.data_disks: unknown key; did you mean "dataDisks"?`},
		{"keelson:libvirt", "keelson:libvrit", `4: keelson:libvrit: unknown key; did you mean "libvirt"?`},
		{"keelson:argocd", "kelson:argocd", `kelson:argocd is outside the keelson namespace and would be ignored; write keelson:argocd`},
		{cidr, "mtu: 9000", `8: keelson:libvirt.network.mtu: unknown key; the keys here are bridge, cidr, dns, gateway, name`},
		{"k3s:\n    version", "k3s.version", "2: keelson:[\"k3s.version\"]: is one key with dots in it; indent each part below the last, or give `pulumi config set` the flag --path"},
		{memory, "labels: tier", `12: keelson:nodes.server.labels: is a single value, but takes a section; write its entries as indented "key: value" lines`},
		{memory, "memory: [2GiB]", `12: keelson:nodes.server.memory: is a list, but takes a single value; put it in quotes if it starts with '['`},

		{memory, "memory: 2048", `12: keelson:nodes.server.memory: "2048" has no unit; write 2048MiB or 2048GiB`},
		{memory, "memory: 2GB", `12: keelson:nodes.server.memory: "2GB" could count in 1000s or in 1024s; write 2GiB`},
		{memory, "memory: 1,5GiB", `12: keelson:nodes.server.memory: "1,5GiB" is not a size; write a number and a unit, such as 512MiB, 1.5GiB or 2TiB`},
		{memory, "memory: 1.1GiB", `12: keelson:nodes.server.memory: "1.1GiB" is not a whole number of MiB; write 1127MiB`},
		{memory, "memory: 512MiB", `12: keelson:nodes.server.memory: 512MiB is too small for K3s; use at least 1GiB`},
		{memory, "cpus: 0", `12: keelson:nodes.server.cpus: 0 is out of range; use 1 to 512`},
		{memory, "cpus: 1.5", `12: keelson:nodes.server.cpus: "1.5" is not a whole number; write digits only`},
		{memory, "cpus: 010", `12: keelson:nodes.server.cpus: "8" is what YAML reads 010 as, since a leading zero means octal; write 10`},
		{memory, "labels: {version: 1.10}", `12: keelson:nodes.server.labels.version: YAML reads 1.10 as 1.1; put it in quotes: "1.10"`},
		{memory, "labels: {0214: a}", `12: keelson:nodes.server.labels.140: YAML reads the key 0214 as 140; put it in quotes: "0214"`},
		{memory, "taints: [a=b]", `12: keelson:nodes.server.taints[0]: "a=b" is not a taint; write key=value:Effect or key:Effect, with NoSchedule, PreferNoSchedule or NoExecute`},
		{memory, "mac: 01:00:00:00:00:01", `12: keelson:nodes.server.mac: "01:00:00:00:00:01" is a multicast address; make its first pair even, such as 02 or 52`},
		{"role: server", "role: server.", `11: keelson:nodes.server.role: "server." is not known here; use server or agent or none`},
		{"role: server", "role: ｓｅｒｖｅｒ", `11: keelson:nodes.server.role: holds '\uff53', a typographic, full-width or invisible character; type the value again in plain text`},
		{app, "path: ap\u200dps", `21: keelson:argocd.apps.root.path: holds '\u200d', a typographic, full-width or invisible character; type the value again in plain text`},
		{"role: server", "role:", `11: keelson:nodes.server.role: is missing; write server, agent or none`},

		{"    server:", "    My_Server:", `10: keelson:nodes.My_Server: "My_Server" cannot be a name; use lower-case letters, digits and '-', such as "my-server"`},
		{"count: 2", "count: 2\n      members: {worker-3: {cpus: 1}}", `16: keelson:nodes.worker.members.worker-3: "worker-3" is not in this pool, which has worker-1 to worker-2; rename it or remove it`},
		{"count: 2", "count: 2\n      members:\n        worker-2: {cpus: 0}", `17: keelson:nodes.worker.members.worker-2.cpus: 0 is out of range; use 1 to 512`},
		{"count: 2", "count: 200\n      cpus: 0", `16: keelson:nodes.worker.cpus: 0 is out of range; use 1 to 512`},
		{"77.21", "77.21/24", `16: keelson:nodes.worker.address: "192.168.77.21/24" has a prefix length; write 192.168.77.21 alone`},
		{"77.21", "077.021", `16: keelson:nodes.worker.address: "192.168.077.021" has leading zeros, which some programs read as octal; remove them`},
		{"77.21", "78.21", `16: keelson:nodes.worker.address: 192.168.78.21 is outside the network 192.168.77.0/24; use an address inside it`},
		{"77.21", "77.254", `16: keelson:nodes.worker.address: 192.168.77.255 is the first or last address of 192.168.77.0/24, which no host can have; use one between them`},
		{"77.21", "77.1", `16: keelson:nodes.worker.address: 192.168.77.1 is the network's gateway; use another address`},
		{memory, "dataDisks: {d: {size: 1GiB, mount: /etc/d}}", `12: keelson:nodes.server.dataDisks.d.mount: "/etc/d" belongs to the system or to K3s; use a folder of its own, such as /mnt/data`},
		{memory, "ssh: {port: 2222}", `12: keelson:nodes.server.ssh.port: applies only to an existing host; remove it`},

		{"77.0/24", "77.5/24", `8: keelson:libvirt.network.cidr: "192.168.77.5/24" is an address inside a range; write the range itself: 192.168.77.0/24`},
		{"+k3s1", "+k3s1\n    serviceCidr: 192.168.77.128/25", `9: keelson:libvirt.network.cidr: 192.168.77.0/24 overlaps 192.168.77.128/25 of keelson:k3s.serviceCidr; move one of them`},
		{cidr, "{name: lan, gateway: 192.168.77.1}", `8: keelson:libvirt.network.gateway: comes from the existing network's DHCP server; remove it`},
		{cidr, "{bridge: br0, gateway: 192.168.77.1, " + cidr + "}", `10: keelson:nodes.server.address: is missing; nothing allocates addresses on a bridge: write one, or dhcp, or add a netbox section`},
		{image, "", `4: keelson:libvirt.image: is missing; give the URL or file of a cloud image, or name an imageVolume`},
		{image, image + ".XZ", `6: keelson:libvirt.image: "/images/debian.qcow2.XZ" is an archive or installer; use a cloud image in qcow2 or raw form`},
		{image, image + "\n    imageVolume: base", `6: keelson:libvirt.image: cannot be used beside imageVolume; remove it`},
		{image, image + "\n    imageChecksum: md5:abc", `7: keelson:libvirt.imageChecksum: "md5:abc" is not a checksum; write the 64 hex digits of a SHA-256 or the 128 of a SHA-512`},
		{app, "path: apps/root.yaml", `21: keelson:argocd.apps.root.path: "apps/root.yaml" is a file; write path: apps and file: root.yaml`},
		{app, "path: ../apps", `21: keelson:argocd.apps.root.path: "../apps" is not inside the repository; write a path from its root, with '/' between folders`},
		{"    apps:", "    values: {ha: yes}\n    apps:", `19: keelson:argocd.values.ha: yes is text to Pulumi but a boolean to Helm and K3s; write true or false, or put it in quotes`},
	} {
		_, faults := faultsOf(t, plainStackWith(t, c[0], c[1]))
		assert.Equal(t, []string{c[2]}, faults, c[1])
	}
}

func TestAllFaultsComeAtOnceInTheOrderOfTheFile(t *testing.T) {
	_, report := Load(engineSource(t, plainStackWith(t, "path: apps", "pth: apps", "count: 2", "count: two", "77.0/24", "77.0"), true))
	assert.EqualError(t, report.Err(), `the stack file has 3 faults:
  Pulumi.test.yaml:8: keelson:libvirt.network.cidr: "192.168.77.0" is not an IPv4 range; write one such as 192.168.1.0/24, or /32 for one address
  Pulumi.test.yaml:15: keelson:nodes.worker.count: "two" is not a whole number; write digits only
  Pulumi.test.yaml:21: keelson:argocd.apps.root.pth: unknown key; did you mean "path"?`)
}

func TestInvalidYAMLGetsTheParsersError(t *testing.T) {
	for _, c := range [][3]string{
		{"config:", "```yaml\nconfig:", "found character that cannot start any token"},
		{"      memory", "<<<<<<< HEAD\n      memory", "line 12: could not find expected ':'"},
		{"      memory", "\tmemory", "line 11: found a tab character that violates indentation"},
		{"role: server", "role:server", "line 12: mapping values are not allowed in this context"},
		{"uri: ", "uri:\u00a0", "line 6: mapping values are not allowed in this context"},
		{"path: apps", "path: apps # caf\xe9s", "invalid trailing UTF-8 octet"},
		{"path: apps", "path: \x1b[0mapps", "control characters are not allowed"},
	} {
		_, faults := faultsOf(t, plainStackWith(t, c[0], c[1]))
		require.Len(t, faults, 1, "%q", c[1])
		assert.Contains(t, faults[0], "Pulumi cannot read this as a stack file: "+c[2]+"; the usual causes are")
	}
}

func TestFaultsOfTheText(t *testing.T) {
	const noBreakSpace = "this line has a no-break space where YAML needs a plain one, as in text copied from a web page; type the spaces again"
	const curlyQuotation = "this starts with a typographic quote, which YAML keeps as part of the text; type a straight one"
	const ignored = `Pulumi ignores all that follows a "---" or "..." line, or that is indented less than the first; make the file one document`
	for _, c := range [][3]string{
		{plainStack, "", `there are no settings; under "config:", write at least keelson:k3s and keelson:nodes`},
		{"version: ", "version:\u00a0", "3: " + noBreakSpace},
		{"    apps:", "    values:\n      server:\n        replicas:\u00a02\n    apps:", "21: " + noBreakSpace},
		{"path: apps", "path: “apps”", "21: " + curlyQuotation},
		{"  keelson:argocd", "keelson:argocd", `17: Pulumi ignores "keelson:argocd" here; settings go under a top-level "config:", indented`},
		{"config:", "Config:", `1: Pulumi ignores "Config" here; settings go under a top-level "config:", indented`},
		{"  keelson:argocd", "---\nconfig:\n  keelson:argocd", "17: " + ignored},
		{"    worker:", "    server:", `Pulumi cannot read this as a stack file: line 13: mapping key "server" already defined at line 10`},
	} {
		_, faults := faultsOf(t, plainStackWith(t, c[0], c[1]))
		assert.Equal(t, []string{c[2]}, faults, "%q", c[1])
	}
}

// Without this the program would take the section for removed, and delete what it made.
func TestProgramRefusesASectionThatPulumiDrops(t *testing.T) {
	text := plainStackWith(t, "  keelson:argocd", "keelson:argocd")
	source := engineSource(t, text, true)
	_, report := Load(source)
	assert.ErrorContains(t, report.Err(), `Pulumi.test.yaml:17: Pulumi ignores "keelson:argocd" here`)

	source.Values = engineSource(t, plainStackWith(t, "count: 2", "count: 3"), false).Values
	_, report = Load(source)
	assert.NoError(t, report.Err(), "the values came from another file")
}

// Pulumi keeps either duplicate by chance, so the program's values may differ from those that it reads from the file.
func TestDuplicateKeysAreRefusedWhicheverPulumiKeeps(t *testing.T) {
	const again = ", and Pulumi keeps only one; merge them, or rename one"
	for _, c := range [][3]string{
		{"  keelson:argocd", "  nodes: {}\n  keelson:argocd", `17: "nodes" duplicates the key of line 9` + again},
		{"  keelson:argocd", "  keelson:config:nodes: {}\n  keelson:argocd", `17: "keelson:config:nodes" duplicates the key of line 9` + again},
		{"memory: 2GiB", "labels: {140: a, 0214: b}", `12: "0214" duplicates the key of line 12` + again},
	} {
		source := engineSource(t, plainStackWith(t, c[0], c[1]), true)
		for _, source.Values = range []map[string]string{source.Values, engineSource(t, plainStackWith(t, "count: 2", "count: 3"), false).Values} {
			_, report := Load(source)
			assert.EqualError(t, report.Err(), "the stack file has 1 fault:\n  Pulumi.test.yaml:"+c[2])
		}
	}
}

func TestNumberIsNotTakenForTextWhereTheFileCannotBeSeen(t *testing.T) {
	_, report := Load(engineSource(t, plainStackWith(t, "path: apps", "{path: apps, revision: 1.10}"), false))
	assert.Equal(t, []Finding{{Key: "keelson:argocd.apps.root.revision",
		Message: "1.1 arrived as a number or date, which may not be how it was typed; put it in quotes"}}, report.Faults)
}
