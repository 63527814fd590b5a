//go:build lab

package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/internal/sorted"
)

// findings runs `keelson verify`, and returns all that is not ok, with its remedy, by "STATUS CHECK SUBJECT".
func (l *lab) findings() map[string]string {
	l.t.Helper()
	printed, err := l.tryExec("keelson", "verify", "--json")
	var answer struct {
		OK     bool
		Checks []check
	}
	require.NoError(l.t, json.Unmarshal([]byte(printed), &answer), err)
	require.NotRegexp(l.t, "canary|K10", printed)
	found, passes := map[string]string{}, true
	for _, result := range answer.Checks {
		if result.Status != "ok" {
			found[fmt.Sprint(result.Status, " ", result.Check, " ", result.Subject)] += result.Detail + " | " + result.Remedy + "\n"
			passes = passes && result.Status == "warning"
		}
	}
	require.Equal(l.t, passes, answer.OK)
	require.Equal(l.t, passes, err == nil)
	return found
}

// requireFindings checks that verify finds these, each matching its pattern, and nothing else.
func (l *lab) requireFindings(wanted map[string]string) {
	l.t.Helper()
	found := l.findings()
	require.Equal(l.t, sorted.Keys(wanted), sorted.Keys(found), "%q", found)
	for key, pattern := range wanted {
		assert.Regexp(l.t, "(?s)"+pattern, found[key], key)
	}
}

// whileServing checks that the web service answers each request during an action, from the pods that it had before.
func (l *lab) whileServing(action func()) {
	l.t.Helper()
	pods := func() string {
		return l.kubectl("get", "pods", "-o", "jsonpath={.items[*].metadata.uid} {.items[*].status.containerStatuses[*].restartCount}")
	}
	requests := func() string { return l.kubectl("logs", "daemonset/client") }
	l.eventually("the service answers", func() bool {
		lines := strings.Split(requests(), "\n")
		return strings.HasPrefix(lines[len(lines)-1], "web-")
	})
	before, earlier := pods(), len(requests())
	action()
	meanwhile := requests()[earlier:]
	assert.Contains(l.t, meanwhile, "web-")
	assert.NotContains(l.t, meanwhile, "FAILED")
	assert.Equal(l.t, before, pods())
}

func newLabThatDrifts(t *testing.T) *lab {
	l := newLab(t, "lab/test/testdata/drift.yaml")
	l.env = []string{realKubelet}
	l.up()
	l.deploy("web.yaml", "deployment/web")
	l.deploy("client.yaml", "daemonset/client")
	return l
}

// TestDrift changes a cluster by hand under a workload, and has host.reapply repair it.
func TestDrift(t *testing.T) {
	takeLane(t)
	l := newLabThatDrifts(t)
	l.step("a clean stack shows nothing", func(t *testing.T, l *lab) {
		assert.Contains(t, l.exec("keelson", "drift"), "Nothing has drifted.")
	})

	byHand := map[string]string{
		"warning keys worker":   `admin has the key SHA256:\S+ \(stranger\), which is not in the stack file`,
		"warning reboot worker": `/run/reboot-required exists.*host.reboot`,
	}
	l.step("each change is named", func(_ *testing.T, l *lab) {
		l.onNode("worker", `sed -i s/max-pods=77/max-pods=78/ /etc/rancher/k3s/config.yaml
			sed -i s/canary-registry/canary-other/ /etc/rancher/k3s/registries.yaml
			ssh-keygen -q -t ed25519 -N '' -C stranger -f /run/key; cat /run/key.pub >>~admin/.ssh/authorized_keys
			touch /run/reboot-required`)
		l.onNode("server", `echo canary-other >/etc/app.conf; chmod 666 /etc/app.conf; chown root: /etc/app.conf
			echo 7 >/proc/sys/net/ipv4/tcp_keepalive_time
			sed -i /colleague/d ~admin/.ssh/authorized_keys
			k3s kubectl patch node server -p '{"metadata": {"labels": {"zone": "b"}, "annotations": {"example.com/owner": null}}, "spec": {"taints": null}}'`)
		l.requireFindings(map[string]string{
			"fault settings worker":    "config.yaml, kubelet-arg has another value.*host.reapply.*registries.yaml differs in configs.192.168.60.5:5000",
			"fault files server":       "/etc/app.conf has different content; the mode 0666, not 0640; the owner 0:0, not admin.*host.reapply",
			"fault sysctls server":     "net.ipv4.tcp_keepalive_time is 7, not 600.*host.reapply",
			"fault keys server":        `admin lacks the key SHA256:\S+ \(colleague keelson\).*host.reapply`,
			"fault labels server":      `zone is "b", not "a".*host.reapply`,
			"fault annotations server": "example.com/owner is missing.*host.reapply",
			"fault taints server":      "slow=yes:PreferNoSchedule is missing.*host.reapply",
			"warning keys worker":      byHand["warning keys worker"],
			"warning reboot worker":    byHand["warning reboot worker"],
		})
	})
	l.step("host.reapply repairs it, and restarts K3s only where its settings had drifted", func(t *testing.T, l *lab) {
		l.file.Set("host.reapply", 1)
		l.whileServing(func() {
			restarted, _ := l.restarts(func() { l.up() })
			assert.Equal(t, []string{"worker"}, restarted)
		})
		l.requireFindings(byHand)
	})
}
