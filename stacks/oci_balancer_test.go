package stacks

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOCIReservedAddressIsLeftToItsBalancer(t *testing.T) {
	o := runOracle(t)
	assert.Equal(t, []string{"privateIpId"}, o.resource("PublicIp oci-0214.ingress").RegisterRPC.GetIgnoreChanges())
	assert.Empty(t, o.waitsFor("PublicIp oci-0214.ingress"))
	assert.Contains(t, o.waitsFor("NetworkLoadBalancer oci-0214.ingress"), "PublicIp oci-0214.ingress")
	assert.True(t, o.resource("NetworkLoadBalancer oci-0214.ingress").RegisterRPC.GetDeleteBeforeReplace())
	assert.Equal(t, "private-oci-worker-a:30443", o.input("Backend oci-0213.teleport.443.worker-a", "name"))
}

func TestOCIBalancerTakesOneChangeAtATime(t *testing.T) {
	o := runOracle(t, "      ingress:\n", "      ingress:\n        kubernetesApi: true\n", "port: 443\n      teleport:", "port: 443\n          http: {port: 80}\n      teleport:")
	var parts []string
	for _, kind := range []string{"BackendSet", "Listener", "Backend"} {
		for _, name := range o.named(kind) {
			if strings.Contains(name, "ingress") {
				parts = append(parts, kind+" "+name)
			}
		}
	}
	require.Len(t, parts, 3+3+7)
	for i, a := range parts {
		for _, b := range parts[:i] {
			assert.True(t, slices.Contains(o.waitsFor(a), b) || slices.Contains(o.waitsFor(b), a), "%s and %s may overlap", a, b)
		}
	}
}

func TestOCIInstanceAndBalancerAreNeverReplacedAtOnce(t *testing.T) {
	assert.Subset(t, runOracle(t).waitsFor("Instance oci-worker-b-1"), []string{"NetworkLoadBalancer oci-0213.teleport", "NetworkLoadBalancer oci-0214.ingress"})
}

func TestOCIBalancerInFrontOfTheAPI(t *testing.T) {
	o := runOracle(t, "      ingress:\n", "      ingress:\n        kubernetesApi: true\n")
	assert.Equal(t, []string{"oci-0214.ingress.6443.master"}, slices.DeleteFunc(o.named("Backend"), func(name string) bool { return !strings.Contains(name, "6443") }))
	assert.NotContains(t, o.named("NetworkSecurityGroupSecurityRule"), "oci-0214.ingress.6443", "the API is for adminCidrs only")
	assert.Contains(t, o.input("kubernetes argocd", "kubeconfig"), "https://reserved-oci-0214.ingress:6443")
	assert.Contains(t, o.waitsFor("kubernetes argocd"), "Backend oci-0214.ingress.6443.master")
}

func TestOCIServersAreTheBackendsWithoutAgents(t *testing.T) {
	o := runOracle(t, "count: 2", "count: 1", "role: agent", "role: server")
	assert.Subset(t, o.named("Backend"), []string{"oci-0214.ingress.443.master", "oci-0214.ingress.443.worker-a", "oci-0214.ingress.443.worker-b-1"})
}
