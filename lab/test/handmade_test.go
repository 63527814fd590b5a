//go:build lab

package test

import (
	"fmt"
	"strings"

	"github.com/keelson/keelson/internal/shell"
	"github.com/keelson/keelson/lab/internal/tools"
)

// These helpers make clusters as people do without Keelson. A host is given as "ssh USER@ADDRESS".

const k3sReleases = "http://" + tools.MirrorAddress + "/k3s"

// bootUnlisted boots the stack file's hosts, and one more that the file does not list. The name is its host name.
func (l *lab) bootUnlisted(name, address string) {
	l.t.Helper()
	l.file.Set("nodes."+name, map[string]any{"role": "agent", "provider": "existing", "address": address})
	l.boot()
	l.file.Set("nodes."+name, nil)
}

// installByHand pipes K3s's installer into a shell, for the stack file's version. Variables and arguments are shell text,
// such as "K3S_TOKEN=secret" and "server --cluster-init". It returns once K3s has told systemd that it runs.
func (l *lab) installByHand(host, variables, arguments string) {
	l.t.Helper()
	// The real K3s bundles iptables, and the stand-in does not.
	l.on(host, "command -v iptables || { apt-get -qq update; apt-get -qqy install --no-install-recommends iptables; }")
	l.on(host, fmt.Sprintf("set -o pipefail; curl -sfL %[1]s/%[2]s/install.sh | INSTALL_K3S_ARTIFACT_URL=%[1]s INSTALL_K3S_VERSION=%[2]s %[3]s timeout 8m sh -s - %[4]s",
		k3sReleases, l.file.Get("k3s.version"), variables, arguments))
}

// serverToken returns the token that K3s's manual tells people to give their agents.
func (l *lab) serverToken(server string) string {
	l.t.Helper()
	return l.on(server, "cat /var/lib/rancher/k3s/server/node-token")
}

// joinByHand installs an agent with the server's own token.
func (l *lab) joinByHand(host, server, arguments string) { //nolint:unparam // Each test chooses its own server.
	l.t.Helper()
	l.installByHand(host, fmt.Sprintf("K3S_URL=https://%s:6443 K3S_TOKEN=%s", addressOf(server), shell.Quote(l.serverToken(server))), arguments)
}

// useKubeconfigOf points the operator's kubectl at a server, and waits until exactly these nodes, in order of name, are Ready.
func (l *lab) useKubeconfigOf(server string, nodes ...string) {
	l.t.Helper()
	kubeconfig := strings.Replace(l.on(server, "cat /etc/rancher/k3s/k3s.yaml"), "127.0.0.1", addressOf(server), 1)
	l.exec("sh", "-c", `umask 077; printf '%s\n' "$0" >"$KUBECONFIG"`, kubeconfig)
	l.eventually("the nodes are Ready", func() bool {
		listing, _ := l.tryExec("kubectl", "get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}`)
		return listing == strings.Join(nodes, "=True ")+"=True"
	})
}

func addressOf(host string) string { return host[strings.LastIndex(host, "@")+1:] }
