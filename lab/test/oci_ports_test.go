//go:build lab

package test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// The operator comes from the first, and the namespace "outside" from the second.
	operatorRange, outsiderRange = "203.0.113.0/24", "198.18.1.9/32"

	// outsidersHeader starts a PROXY header: the signature, version 2, TCP over IPv4, any length, and 198.18.1.9.
	outsidersHeader = "^0d0a0d0a000d0a515549540a" + "21" + "11" + "...." + "c6120109"
	// greeting has exactly the length that the pod reads.
	greeting = "twenty-eight bytes of a text"
)

// asOperator starts a command line that runs inside oci.adminCidrs.
var asOperator []string

// openPorts gives a balancer a UDP listener for everyone and a PROXY listener for the outsider, and opens a range of the nodes to the operator.
func (l *lab) openPorts(balancer string) {
	listeners := "oci.loadBalancers." + balancer + ".listeners."
	l.file.Set(listeners+"dns", map[string]any{"port": 53, "targetPort": 30053, "protocol": "udp"})
	l.file.Set(listeners+"proxied", map[string]any{"port": 8443, "targetPort": 9000, "proxyProtocol": true, "sources": []string{outsiderRange}})
	l.file.Set("oci.ports.dns", map[string]any{"port": 30050, "endPort": 30053, "protocol": "udp", "sources": []string{operatorRange}})
}

// checkPorts takes the public addresses of that balancer and of a node.
func (l *lab) checkPorts(t *testing.T, balancer, node string) {
	l.deploy("oci-ports.yaml", "daemonset/header")

	l.eventually("CoreDNS answers a datagram to the reserved IP", func() bool { return l.resolves(asOutsider, "udp", balancer, 53) })
	l.eventually("a pod answers on the PROXY listener", func() bool { return l.podReceives(asOutsider, balancer) != "" })
	assert.Regexp(t, outsidersHeader, l.podReceives(asOutsider, balancer))
	assert.Empty(t, l.podReceives(asOperator, balancer), "the operator is not among the listener's sources")

	l.eventually("the node admits the operator's datagram", func() bool { return l.resolves(asOperator, "udp", node, 30053) })
	assert.False(t, l.resolves(asOutsider, "udp", node, 30053), "the outsider is not among the port's sources")
	assert.False(t, l.resolves(asOperator, "udp", node, 30054), "that port is past the range")
	assert.False(t, l.resolves(asOperator, "tcp", node, 30053), "the range is for UDP")
}

// exchange sends some bytes, and returns the first that come back within two seconds.
func (l *lab) exchange(from []string, protocol, address string, port int, request string) string {
	const script = `exec 3<>"/dev/$0"; basenc --base16 -d <<<"$1" >&3; dd bs=4096 count=1 status=none <&3 | basenc --base16 -w 0`
	heard, _ := l.tryExec(slices.Concat(from, []string{
		"timeout", "2", "bash", "-c", script, fmt.Sprintf("%s/%s/%d", protocol, address, port), fmt.Sprintf("%X", request),
	})...)
	answer, _ := hex.DecodeString(heard)
	return string(answer)
}

// resolves asks for the address of the Service "kubernetes", which only the cluster's own CoreDNS knows.
func (l *lab) resolves(from []string, protocol, address string, port int) bool {
	query := "id\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00" + "\x0akubernetes\x07default\x03svc\x07cluster\x05local\x00" + "\x00\x01\x00\x01"
	if protocol == "tcp" {
		query = string([]byte{0, byte(len(query))}) + query
	}
	return strings.HasSuffix(l.exchange(from, protocol, address, port, query), string([]byte{10, 43, 0, 1}))
}

// podReceives returns the first bytes that a pod gets of a connection to port 8443, in hex.
func (l *lab) podReceives(from []string, address string) string {
	return strings.TrimSpace(l.exchange(from, "tcp", address, 8443, greeting))
}

// backupPolicies returns the policy of each volume that has one.
func (l *lab) backupPolicies() map[string]string {
	policies := map[string]string{}
	for _, object := range l.cloudObjects() {
		if object.Kind == "volumeBackupPolicyAssignment" {
			var assignment struct{ AssetID, PolicyID string }
			require.NoError(l.t, json.Unmarshal(object.State, &assignment))
			policies[assignment.AssetID] = assignment.PolicyID
		}
	}
	return policies
}
