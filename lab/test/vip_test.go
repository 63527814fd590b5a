//go:build lab

package test

import (
	_ "embed"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/sorted"
)

//go:embed testdata/vipwatch.sh
var vipWatchScript string

// These allow for a busy machine. A planned move must be quicker than the three seconds after which VRRP gives up on a holder.
const (
	longestPlannedGap = 2500 * time.Millisecond
	longestFailover   = 30 * time.Second
)

// vipHolders returns the nodes that hold an address. It does not ask the nodes in leftOut.
func (l *lab) vipHolders(address string, leftOut ...string) []string {
	l.t.Helper()
	return slices.DeleteFunc(sorted.Keys(l.outputs().Nodes), func(name string) bool {
		return slices.Contains(leftOut, name) || l.onNode(name, "ip -4 -o address show to "+address+"/32") == ""
	})
}

func (l *lab) vipHolder(leftOut ...string) string {
	l.t.Helper()
	holders := l.vipHolders(l.outputs().VIP, leftOut...)
	require.Len(l.t, holders, 1)
	return holders[0]
}

func (l *lab) isReadyAt(address string) bool {
	_, err := l.tryExec("kubectl", "--server=https://"+address+":6443", "--request-timeout=3s", "get", "--raw", "/readyz")
	return err == nil
}

// vipGaps returns the longest times during an action in which the virtual IP took no connection, and in which the API was not ready there.
// The second includes etcd's election.
func (l *lab) vipGaps(action func()) (address, api time.Duration) {
	l.t.Helper()
	vip, marker, samples := l.outputs().VIP, l.dir+"/watching-vip", make(chan string, 1)
	require.NoError(l.t, os.WriteFile(marker, nil, 0o600))
	defer os.Remove(marker)
	go func() {
		output, _ := l.tryExec("bash", "-c", vipWatchScript, "vipwatch.sh", marker, vip)
		samples <- output
	}()
	const margin = 3 * time.Second
	time.Sleep(margin)
	start := time.Now()
	action()
	l.eventually("the API is ready at "+vip, func() bool { return l.isReadyAt(vip) })
	time.Sleep(margin)
	end := time.Now()
	require.NoError(l.t, os.Remove(marker))

	last, longest := map[string]time.Time{"up": start, "ready": start}, map[string]time.Duration{}
	note := func(kind string, at time.Time) {
		if at.After(start) {
			longest[kind], last[kind] = max(longest[kind], at.Sub(last[kind])), at
		}
	}
	for line := range strings.Lines(<-samples) {
		var kind string
		var micros int64
		_, err := fmt.Sscan(line, &kind, &micros)
		require.NoError(l.t, err, line)
		note(kind, time.UnixMicro(micros))
	}
	note("up", end)
	note("ready", end)
	l.t.Logf("longest gap: %s for the address, %s for the API", longest["up"].Round(10*time.Millisecond), longest["ready"].Round(10*time.Millisecond))
	return longest["up"], longest["ready"]
}

// powerOffVIPHolder leaves all servers running again when it returns.
func powerOffVIPHolder(t *testing.T, l *lab) {
	out := l.outputs()
	require.Contains(t, l.kubectl("config", "view", "-o", "jsonpath={.clusters[*].cluster.server}"), "https://"+out.VIP+":6443")
	holder := l.vipHolder()
	_, gap := l.vipGaps(func() { l.must("host", "off", out.Nodes[holder].PrivateIP) })
	assert.Less(t, gap, longestFailover)
	l.kubectl("create", "configmap", "without-"+holder)
	successor := l.vipHolder(holder)

	l.must("host", "on", out.Nodes[holder].PrivateIP)
	l.eventually("the former holder is a backup", func() bool {
		_, err := l.tryOn(out.Nodes[holder].SSHCommand, "journalctl -b -u keelson-vip-"+out.VIP+" | grep -q 'Entering BACKUP STATE'")
		return err == nil
	})
	l.kubectl("wait", "--timeout=3m", "--for=condition=Ready", "node/"+holder)
	assert.Equal(t, successor, l.vipHolder(), "a server that comes back takes the address from nobody")
	assert.Equal(t, out.Nodes[holder].PrivateIP, l.kubectl("get", "node", holder, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`))
}

func restartVIPHolder(t *testing.T, l *lab) {
	holder := l.vipHolder()
	l.file.Set("nodes.server.members."+holder+".k3sConfig.debug", true)
	restarted, _ := l.restarts(func() {
		gap, _ := l.vipGaps(func() { l.up() })
		assert.Less(t, gap, longestPlannedGap)
	})
	assert.Equal(t, []string{holder}, restarted)
	assert.NotEqual(t, holder, l.vipHolder())
}

// requireHandedOver checks that a host last lost the address because another server took it over, and not because keepalived stopped.
func (l *lab) requireHandedOver(sshCommand, vip string) {
	l.t.Helper()
	lastMove := l.on(sshCommand, "journalctl -o cat -u keelson-vip-"+vip+" | grep -E 'Entering MASTER|Master received advert' | tail -n 1")
	require.Contains(l.t, lastMove, "with higher priority")
}

// removeVIPHolder puts a fourth server of the pool in the holder's place.
func removeVIPHolder(t *testing.T, l *lab) {
	before, holder := l.outputs(), l.vipHolder()
	l.file.Set("nodes.server.count", 4)
	l.file.Set("nodes.server.members."+holder, map[string]any{"absent": true})
	restarted, _ := l.restarts(func() {
		gap, _ := l.vipGaps(func() { l.up() })
		assert.Less(t, gap, longestPlannedGap)
	})
	assert.Equal(t, []string{"server-4"}, restarted)
	l.vipHolder()
	l.requireHandedOver(before.Nodes[holder].SSHCommand, before.VIP)
	l.requireNoVIPFiles(before.Nodes[holder].SSHCommand)
}

func (l *lab) requireNoVIPFiles(sshCommand string) {
	l.t.Helper()
	require.Empty(l.t, l.on(sshCommand, `find /etc /run -maxdepth 5 -name '*keelson-vip*'; pgrep -af 'keepalived.*/[k]eelson/' || true`))
}
