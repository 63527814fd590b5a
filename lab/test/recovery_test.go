//go:build lab

package test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/keelson/keelson/stacks/outputs"
)

// TestRecovery rotates the tokens under a real pod. Then it loses the machine and the state, and a new stack
// brings the pod back from the bucket, with the snapshot that was taken before the rotation.
func TestRecovery(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/recovery.yaml")
	l.env = []string{realKubelet}
	l.up()
	l.deploy("vault.yaml", "deployment/vault")
	first, secret, container := l.outputs(), l.uid("secret", "vault"), l.vaultContainer()

	l.file.Set("k3s.tokenGeneration", 1)
	snapshot := snapshotTakenIn(t, l.up())
	rotated := l.outputs()
	assert.Equal(t, container, l.vaultContainer())
	assert.Equal(t, []string{first.ServerToken}, rotated.FormerServerTokens)
	l.requireOnlyTokens(rotated, first)

	l.must("host", "off", "192.168.50.11")
	l.loseState()
	l.file.Set("nodes.server.address", "192.168.50.12")
	l.file.Set("k3s.token", rotated.FormerServerTokens[0])
	l.file.Set("k3s.restore", snapshot)
	l.up()
	l.requireReady("server")
	assert.Equal(t, secret, l.uid("secret", "vault"))
	l.awaitVault(l.outputs().Nodes["server"].SSHCommand)
	for _, token := range []string{first.ServerToken, first.AgentToken, rotated.ServerToken, rotated.AgentToken, "canary-s3"} {
		assert.NotContains(t, l.printed.String()+l.exec("pulumi", "stack", "export"), password(token))
	}
}

var tookSnapshot = regexp.MustCompile(`took the snapshot (\S+)`)

func snapshotTakenIn(t *testing.T, printed string) string {
	t.Helper()
	require.Regexp(t, tookSnapshot, printed)
	return tookSnapshot.FindStringSubmatch(printed)[1]
}

// loseState leaves an empty stack, and the machines as they are.
func (l *lab) loseState() {
	l.t.Helper()
	l.exec("sh", "-ec", "pulumi stack rm --yes --force --preserve-config; pulumi stack init test")
}

// vaultContainer changes whenever the vault's pod or its container restarts.
func (l *lab) vaultContainer() string {
	l.t.Helper()
	return l.kubectl("get", "pods", "--selector=app=vault", "-o", "jsonpath={.items[0].status.containerStatuses[0].containerID}")
}

const askVault = "curl -fs --max-time 3 http://10.43.0.81/"

func (l *lab) awaitVault(host string) {
	l.t.Helper()
	l.eventually("the vault answers", func() bool {
		answer, _ := l.tryOn(host, askVault)
		return answer == "precious"
	})
}

// requireOnlyTokens checks that each server takes the tokens of the first outputs, and refuses those of the second.
func (l *lab) requireOnlyTokens(valid, revoked outputs.Outputs) {
	l.t.Helper()
	var script strings.Builder
	for _, out := range []outputs.Outputs{valid, revoked} {
		const ask = "curl -sk -o /dev/null -w '%%{http_code} ' -u %s:%s https://127.0.0.1:6443/v1-k3s/%s\n"
		fmt.Fprintf(&script, ask, "server", password(out.ServerToken), "server-bootstrap")
		fmt.Fprintf(&script, ask, "node", password(out.AgentToken), "apiservers")
	}
	for name, node := range l.outputs().Nodes {
		if node.Role == "server" {
			require.Equal(l.t, "200 200 401 401", l.on(node.SSHCommand, script.String()), name)
		}
	}
}
