package config

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fleetOf returns a stack file with that many agents, each with settings of its own.
func fleetOf(agents int, asMembers bool) string {
	var text strings.Builder
	text.WriteString("config:\n  keelson:k3s: {version: v1.36.5+k3s1}\n  keelson:libvirt: {image: /image, network: {cidr: 172.16.0.0/16}}\n")
	text.WriteString("  keelson:nodes:\n    server: {role: server}\n")
	indent := "    "
	if asMembers {
		fmt.Fprintf(&text, "    worker:\n      count: %d\n      members:\n", agents)
		indent += "    "
	}
	for i := range agents {
		fmt.Fprintf(&text, "%sworker-%d: {role: agent, address: 172.16.%d.%d, labels: {rack: r%[2]d}}\n", indent, i+1, 1+i/256, i%256)
	}
	return text.String()
}

// Allocations stand for work: unlike time, they do not depend on what else the machine is doing.
func TestWorkIsLinearInNodesUpToTheLimit(t *testing.T) {
	for _, asMembers := range []bool{false, true} {
		work := func(nodes int) uint64 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			require.Len(t, configOf(t, fleetOf(nodes-1, asMembers)).Nodes, nodes)
			runtime.ReadMemStats(&after)
			return after.Mallocs - before.Mallocs
		}
		assert.Less(t, work(MaxNodes), 11*work(MaxNodes/10))
	}
}

func TestWhatIsPastALimitIsRefusedAtOnce(t *testing.T) {
	aliases := "a0: &a0 [x]\n"
	for i := range 30 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	large, longKey := strings.Repeat("x", 1_000_000), strings.Repeat("k", 1_000_000)
	withValues := func(values string) string { return plainStack + "    values:\n      " + values }
	withPool := func(setting string) string { return plainStackWith(t, "count: 2", "count: 1999\n      "+setting) }
	asJSON := func(section string) string { return plainStack + "  keelson:ssh: '" + section + "'" }
	for _, c := range [][2]string{
		{withValues("a: &a " + large + "\n      b: [" + strings.Repeat("*a,", 2000) + "]"), "24: with its aliases the file holds over 4MiB of text"},
		{withValues("? " + longKey + "\n      : [" + strings.Repeat("1,", 10_000) + "]"), "too many values are under keys that are too long"},
		{withValues("a: {" + strings.Repeat("b: 1,", 2000) + "}"), "23: this section has the same key several times"},
		{withPool("taints: [" + strings.Repeat("a:NoSchedule,", 20_000) + "]"), "13: keelson:nodes.worker: with these 1999 nodes of 20005 values each"},
		{withPool("k3sConfig: {a: " + large + "}"), "the pools expand to over 500000 values or 16MiB"},
		{asJSON(strings.Repeat(`{"key":`, 9000) + "1" + strings.Repeat("}", 9000)), "keelson:ssh: this is nested over 64 deep"},
		{asJSON(`{"` + longKey + `":[` + strings.Repeat("1,", 10_000) + "1]}"), "keelson:ssh: too many values are under keys that are too long"},
		{plainStackWith(t, "count: 2", "count: 1000000000"), "15: keelson:nodes.worker.count: 1000000000 is out of range; use 0 to 2000"},
		{plainStackWith(t, "count: 2", `count: "9223372036854775808"`), `15: keelson:nodes.worker.count: "9223372036854775808" is too large; write a smaller number`},
		{plainStackWith(t, "count: 2", "count: 2000"), "9: keelson:nodes: 2001 nodes are too many; a stack holds at most 2000"},
		{fleetOf(20_000, false), "5: this section has 20001 entries; use at most 2000"},
		{plainStackWith(t, "count: 2\n      address: 192.168.77.21", "count: 253"), "8: keelson:libvirt.network.cidr: 192.168.77.0/24 has room for 253 of the 254 nodes; use a wider range"},
		{plainStackWith(t, "2GiB", "1025TiB"), `12: keelson:nodes.server.memory: "1025TiB" is too large; the limit is 1024TiB`},
		{aliases, "with its aliases the file holds over 500000 values; use pools (count) for nodes that are alike"},
		{"config: &c {keelson:nodes: *c}", "1: this is nested over 64 deep; check that no alias is inside its own anchor"},
		{plainStack + strings.Repeat("#", int(MaxFileSize)), "is larger than 4MiB; use pools (count) for nodes that are alike"},
	} {
		started := time.Now()
		_, faults := faultsOf(t, c[0])
		require.Len(t, faults, 1, c[1])
		assert.Contains(t, faults[0], c[1])
		assert.Less(t, time.Since(started), 20*time.Second, c[1])
	}
}

func sizeError(t *testing.T, text string) error {
	t.Helper()
	file := filepath.Join(t.TempDir(), "Pulumi.test.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	source, report := ReadSource(file)
	require.NoError(t, report.Err())
	return source.CheckSize().Err()
}

func TestSettingsMustFitIntoPulumisVariable(t *testing.T) {
	withValue := func(value string) string { return plainStack + "    values: {a: " + value + "}\n" }
	encrypted := func(size int) string {
		return "{secure: v1:AAAAAAAAAAAAAAAA:" + base64.StdEncoding.EncodeToString(make([]byte, size+16)) + "}"
	}
	assert.NoError(t, sizeError(t, withValue(strings.Repeat("x", 130_000))))
	assert.NoError(t, sizeError(t, withValue(encrypted(130_000))))
	for _, c := range [][2]string{
		{withValue(strings.Repeat("x", 131_000)), "keelson:argocd: takes 131"},
		{withValue(strings.Repeat("<", 20_000)), "argocd.valuesFile"},
		{withValue(encrypted(131_000)), "argocd.valuesFile"},
		{fleetOf(1999, false), "use pools"},
		{plainStack + "  other:key: " + strings.Repeat("x", 131_000), "other:key: takes"},
	} {
		assert.ErrorContains(t, sizeError(t, c[0]), c[1])
	}
}

func TestErrorListsAHundredFaults(t *testing.T) {
	_, report := Load(engineSource(t, strings.ReplaceAll(fleetOf(150, false), "agent", "agnet"), true))
	lines := strings.Split(report.Err().Error(), "\n")
	assert.Equal(t, []string{"the stack file has 150 faults:", "  and 50 more"}, []string{lines[0], lines[101]})
}
