//go:build lab

package test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// console changes the lab's Oracle Cloud by hand, behind Pulumi's back:
// "detach-ip", ADDRESS; "remove-route", RANGE; "close-port", PORT; "remove-source", RANGE; and so on.
// `oracle-cloud console` lists the actions.
func (l *lab) console(args ...string) {
	l.t.Helper()
	l.exec(append([]string{"oracle-cloud", "console"}, args...)...)
}

// refreshOracle reads Oracle's resources alone, as the manual advises: a whole refresh fails while the cluster is down.
func (l *lab) refreshOracle() {
	l.t.Helper()
	l.exec("pulumi", "refresh", "--yes", "--skip-preview", "--target", "**:oci:**")
}

// asOutsider starts a command line that runs on the internet, but not in oci.adminCidrs.
var asOutsider = []string{"ip", "netns", "exec", "outside"}

// serve has a node answer on some ports with "NAME:PORT", until it restarts. It stands for an ingress controller.
func (l *lab) serve(sshCommand string, ports ...int) {
	l.t.Helper()
	var script strings.Builder
	for _, port := range ports {
		fmt.Fprintf(&script, "systemd-run -q --socket-property=ListenStream=0.0.0.0:%d --socket-property=Accept=no --unit=serve-%[1]d "+
			`python3 -Sc 'import socket
s = socket.socket(fileno=3); s.setblocking(True)
while True:
    with s.accept()[0] as c:
        try: c.sendall(f"{socket.gethostname()}:%[1]d".encode())
        except OSError: pass'`+"\n", port)
	}
	l.on(sshCommand, script.String())
}

// answers connects to an address ten times from outside oci.adminCidrs, and returns the distinct responses.
func (l *lab) answers(address string, port int) []string {
	const script = `for _ in {1..10}; do timeout 3 bash -c 'cat <"/dev/tcp/$0/$1"' "$0" "$1" || break; echo; done`
	heard := l.exec(append(asOutsider, "bash", "-c", script, address, fmt.Sprint(port))...)
	return slices.Compact(slices.Sorted(slices.Values(strings.Fields(heard))))
}

// awaitAnswers waits for a balancer's health checks to settle on exactly these backends, in order of name.
func (l *lab) awaitAnswers(address string, port int, expected ...string) {
	l.t.Helper()
	var heard []string
	for range 30 {
		if heard = l.answers(address, port); slices.Equal(heard, expected) {
			return
		}
		l.exec("sleep", "1")
	}
	require.Equal(l.t, expected, heard, "the answers at %s:%d", address, port)
}

// connects returns a command that succeeds if a port takes a connection.
func connects(address string, port int) string {
	return fmt.Sprintf("timeout 3 bash -c ': <>/dev/tcp/%s/%d'", address, port)
}
