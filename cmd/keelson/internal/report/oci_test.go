package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPortsAndBackupsOnOracleCloud(t *testing.T) {
	const (
		listener   = "oci:NetworkLoadBalancer/listener:Listener"
		assignment = "oci:Core/volumeBackupPolicyAssignment:VolumeBackupPolicyAssignment"
	)
	on := func(port int, protocol string, hasHeader bool) object {
		return inputs(object{"port": port, "protocol": protocol, "isPpv2enabled": hasHeader})
	}

	stack := preview(t, 1,
		child("replace", "oci", listener, "-a.web.443", on(443, "TCP", false), on(443, "TCP_AND_UDP", true)),
		child("create", "oci", listener, "-a.web.53", object{}, on(53, "UDP", false)),
		child("delete", "oci", listener, "-a.web.80", on(80, "TCP", false)),
		child("create", "oci", assignment, "-x.data"),
		child("replace", "oci", assignment, "-y.data", inputs(object{"policyId": "one"}), inputs(object{"policyId": "two"})),
		child("delete", "oci", assignment, "-z.data"),
	)
	assert.False(t, stack.Loses())
	assert.Equal(t, []string{
		"The balancer `web` goes from `443/tcp` to `443/tcp+udp` with the PROXY protocol, and that port passes nothing meanwhile",
		"The balancer `web` listens on `53/udp`",
		"The balancer `web` **no longer listens** on `80/tcp`",
		"The data disk `data` of `x` gets a backup policy",
		"The data disk `data` of `y` gets another backup policy",
		"The data disk `data` of `z` is **no longer backed up**; its backups stay until they expire",
	}, stack.assets)
}
