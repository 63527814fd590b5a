package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPortsAndBackupsOnOracleCloud(t *testing.T) {
	const (
		listener   = "oci:NetworkLoadBalancer/listener:Listener"
		groupRule  = "oci:Core/networkSecurityGroupSecurityRule:NetworkSecurityGroupSecurityRule"
		assignment = "oci:Core/volumeBackupPolicyAssignment:VolumeBackupPolicyAssignment"
	)
	on := func(port int, protocol string, hasHeader bool) object {
		return inputs(object{"port": port, "protocol": protocol, "isPpv2enabled": hasHeader})
	}
	inGroup := func(source, options string) object {
		return inputs(object{"source": source, options: object{"destinationPortRange": object{"min": 7000, "max": 7010}}})
	}
	inList := func(source string, port int) object {
		return object{"source": source, "udpOptions": object{"min": port, "max": port}}
	}
	list := func(rules ...any) object { return inputs(object{"ingressSecurityRules": rules}) }

	stack := preview(t, 1,
		child("update", "oci", "oci:Core/securityList:SecurityList", "-a",
			list(inList("198.51.100.0/24", 1), inList("198.51.100.0/24", 2), inList("10.0.0.0/8", 3)),
			list(inList("0.0.0.0/0", 1), inList("203.0.113.0/24", 2), inList("10.0.0.0/8", 3), inList("10.0.0.0/8", 4))),
		child("replace", "oci", listener, "-a.web.443", on(443, "TCP", false), on(443, "TCP_AND_UDP", true)),
		child("create", "oci", listener, "-a.web.53", object{}, on(53, "UDP", false)),
		child("delete", "oci", listener, "-a.web.80", on(80, "TCP", false)),
		child("delete", "oci", groupRule, "-a.web/tcp-7000-7010-from-198.51.100.0/24", inGroup("198.51.100.0/24", "tcpOptions")),
		child("create", "oci", groupRule, "-b/udp-7000-7010-from-0.0.0.0/0", object{}, inGroup("0.0.0.0/0", "udpOptions")),
		child("create", "oci", assignment, "-x.data"),
		child("replace", "oci", assignment, "-y.data", inputs(object{"policyId": "one"}), inputs(object{"policyId": "two"})),
		child("delete", "oci", assignment, "-z.data"),
	)
	assert.False(t, stack.Loses())
	assert.Equal(t, []string{
		"The network of account `a` admits **everyone** to `1/udp`, in place of 1 range",
		"The network of account `a` admits 1 range to `2/udp`, in place of others",
		"The network of account `a` admits 1 range to `4/udp`, in place of nobody",
		"The balancer `web` goes from `443/tcp` to `443/tcp+udp` with the PROXY protocol, and that port passes nothing meanwhile",
		"The balancer `web` listens on `53/udp`",
		"The balancer `web` **no longer listens** on `80/tcp`",
		"The balancer `web` no longer admits 1 range to `7000-7010/tcp`",
		"The network of account `b` admits **everyone** to `7000-7010/udp`",
		"The data disk `data` of `x` gets a backup policy",
		"The data disk `data` of `y` gets another backup policy",
		"The data disk `data` of `z` is **no longer backed up**; its backups stay until they expire",
	}, stack.assets)
}
