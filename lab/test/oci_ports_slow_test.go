//go:build lab && slow

package test

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestSlowOraclePortsAndBackups edits a running stack in an existing subnet, where a security group has the rules.
func TestSlowOraclePortsAndBackups(t *testing.T) {
	takeLane(t)
	l := newLab(t, "lab/test/testdata/adopt-oci.yaml")
	l.file.Set("nodes.worker.dataDisks.own", map[string]any{"size": "50GiB", "mount": "/mnt/own"})
	before := l.adoptInOracleCloud()
	out := l.outputs()
	balancer, worker := out.LoadBalancers["ingress"].PublicIP, out.Nodes["worker"]
	const listeners, disks, ownPolicy = "oci.loadBalancers.ingress.listeners.", "nodes.worker.dataDisks.", "ocid1.volumebackuppolicy.oc1.ap-seoul-1.own"
	upLeavesNodes := func(t *testing.T, l *lab) string {
		printed := l.up()
		for _, kind := range []string{"Instance", "Volume", "VolumeAttachment", "Command", "NetworkLoadBalancer"} {
			assert.Empty(t, changed(printed, kind), kind)
		}
		return printed
	}

	l.step("ports and backups are added", func(t *testing.T, l *lab) {
		l.openPorts("ingress")
		l.file.Set(disks+"minio.backupPolicy", "bronze")
		l.file.Set(disks+"own.backupPolicy", "gold")
		upLeavesNodes(t, l)
		l.checkPorts(t, balancer, worker.PublicIP)
		assert.Len(t, l.backupPolicies(), 2)
		l.exportState("oci-ports")
		l.requireSettled()
	})
	l.step("an edit that fails halfway is undone", func(t *testing.T, l *lab) {
		l.file.Set(listeners+"proxied.proxyProtocol", nil)
		l.console("fail-next", "listener")
		require.Contains(t, l.upFails(), "work request did not succeed")
		l.file.Set(listeners+"proxied.proxyProtocol", true)
		upLeavesNodes(t, l)
		l.eventually("the listener is back", func() bool { return l.podReceives(asOutsider, balancer) != "" })
		assert.Regexp(t, outsidersHeader, l.podReceives(asOutsider, balancer))
	})
	l.step("protocol, header, sources and policies change", func(t *testing.T, l *lab) {
		l.file.Set(listeners+"proxied.proxyProtocol", nil)
		l.file.Set(listeners+"proxied.sources", []string{operatorRange})
		l.file.Set(listeners+"dns.protocol", "both")
		l.file.Set("oci.publicPorts", []int{})
		l.file.Set(disks+"minio.backupPolicy", ownPolicy)
		l.file.Set(disks+"own.backupPolicy", nil)
		printed := upLeavesNodes(t, l)
		assert.Equal(t, []string{"created oci-main.ingress.53", "deleted oci-main.ingress.53-check-10250"}, changed(printed, "BackendSet"))
		assert.Contains(t, changed(printed, "NetworkSecurityGroupSecurityRule"), "deleted oci-main/tcp-443-from-0.0.0.0/0")

		l.eventually("the header is gone", func() bool { return l.podReceives(asOperator, balancer) == hex.EncodeToString([]byte(greeting)) })
		assert.Empty(t, l.podReceives(asOutsider, balancer))
		for _, protocol := range []string{"udp", "tcp"} {
			l.eventually("port 53 passes "+protocol, func() bool { return l.resolves(asOutsider, protocol, balancer, 53) })
		}
		assert.Equal(t, map[string]string{existingVolume: ownPolicy}, l.backupPolicies())
	})
	l.step("a listener becomes a range", func(t *testing.T, l *lab) {
		l.file.Set(listeners+"dns.protocol", "udp")
		l.file.Set(listeners+"dns.endPort", 54)
		upLeavesNodes(t, l)
		l.eventually("the second port passes datagrams", func() bool { return l.resolves(asOutsider, "udp", balancer, 54) })
		assert.False(t, l.resolves(asOutsider, "tcp", balancer, 53))
		l.exportState("oci-ports-edited")
		l.requireSettled()
	})
	l.step("destroy leaves what was there, and the owner's policy", func(t *testing.T, l *lab) {
		l.destroyUnprotected()
		after := l.cloudObjects()
		assert.Contains(t, after, ownPolicy)
		delete(after, ownPolicy)
		assert.Equal(t, before, after)
	})
}
