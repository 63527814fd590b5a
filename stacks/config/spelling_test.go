package config

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOrdinarySpellingsGiveTheCleanResult(t *testing.T) {
	const memory, image = "memory: 2GiB", "image: /images/debian.qcow2"
	checksum := strings.Repeat("ab", 32)
	for _, c := range []struct {
		at, clean string
		others    []string
	}{
		{memory, "memory: 1536MiB", []string{"memory: 1.5GiB", "memory: 1.5 Gi", "memory: 1536mib", `memory: " 1536Mi "`, "memory: 1536MiB # enough"}},
		{memory, "", []string{"memory:", "memory: ~", "cpus: 2", `cpus: "2"`, "cpus: 2.0", "provider: Libvirt"}},
		{memory, `mac: "52:54:00:0a:0b:0c"`, []string{"mac: 52:54:00:0A:0B:0C", "mac: 52-54-00-0a-0b-0c", "mac: 5254.000a.0b0c"}},
		{memory, "address: dhcp", []string{"address: DHCP"}},
		{memory, "taints: [a:NoSchedule]", []string{"taints: a:NoSchedule", "taints: [a=:noschedule]"}},
		{memory, `labels: {gpu: "true", rack: "12"}`, []string{"labels: {gpu: true, rack: 12}"}},
		{"role: server", "role: server", []string{"role: Server", "role: master", "role: control-plane", "<<: {role: server}", "role: >\n        server"}},
		{"role: agent", "role: agent", []string{"role: worker", "role: 'agent'"}},
		{"config:", "config:\n  keelson:protect: false", []string{"config:\n  keelson:protect: \"false\"", "config:\n  protect: No", "config:\n  keelson:protect: OFF"}},
		{"k3s:\n    version: v1.36.5+k3s1", "k3s: {version: v1.36.5+k3s1}", []string{`k3s: '{"version": "v1.36.5+k3s1"}'`, "k3s: {version: 1.36.5-k3s1}"}},
		{image, image + "\n    arch: aarch64", []string{image + "\n    arch: ARM64"}},
		{image, image, []string{"image: file:///images/debian.qcow2", image + "\n    graphics: none", image + "\n    graphics: false"}},
		{image, image + "\n    imageChecksum: " + checksum, []string{
			image + "\n    imageChecksum: SHA256:" + strings.ToUpper(checksum), image + "\n    imageChecksum: " + checksum + "  debian.qcow2",
		}},
		{"path: apps", "path: apps", []string{"path: ./apps/", "path: /apps"}},
	} {
		clean := configOf(t, plainStackWith(t, c.at, c.clean))
		for _, other := range c.others {
			cfg := configOf(t, plainStackWith(t, c.at, other))
			cfg.Pools = clean.Pools // They are as written; the nodes are the result.
			assert.Equal(t, clean, cfg, other)
		}
	}
}

func TestWaysToSaveAFileGiveTheCleanResult(t *testing.T) {
	inUTF16, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+plainStack)))
	require.NoError(t, err)
	clean := configOf(t, plainStack)
	for _, text := range []string{
		"\ufeff" + plainStack,
		string(inUTF16),
		strings.ReplaceAll(plainStack, "\n", "\r\n"),
		strings.ReplaceAll(plainStack, "\n", "\r"),
		strings.ReplaceAll(plainStack, "\n", "  \n\n"),
		strings.TrimSpace(plainStack),
		"---\n" + plainStack + "---\n# The end.\n",
		"# Voilà\u00a0: “dev”\nencryptionsalt: v1:abc\n" + plainStack + "  pulumi:tags: {team: a}\n",
	} {
		assert.Equal(t, clean, configOf(t, text), "%q", text)
	}
}

func TestTextInAnyScriptIsKept(t *testing.T) {
	for _, folder := range []string{"Fürî Tiç", "菊冻", "👩‍🔧", "می\u200cخواهم"} {
		assert.Equal(t, folder, configOf(t, plainStackWith(t, "path: apps", "path: "+folder)).ArgoCD.Apps["root"].Path)
	}
}

func TestSecretPrintsAsAPlaceholder(t *testing.T) {
	held := SSH{PrivateKey: "hunter2"}
	assert.NotContains(t, fmt.Sprintf("%v %+[1]v %#[1]v %s %[2]q", held, held.PrivateKey), "hunter2")
}
