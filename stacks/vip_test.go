package stacks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFormerVIPOutlastsWhatUsesTheKubeconfig(t *testing.T) {
	world := worldOf(t, "../examples/virtual-ip.yaml")
	require.NoError(t, world.Run(Run))
	waitsFor := strings.Join(world.Resources["command:remote:Command k3s-server-2-vip-release"].RegisterRPC.GetDependencies(), " ")
	for _, kind := range []string{"pulumi:providers:kubernetes", "kubernetes:helm.sh/v3:Release", "kubernetes:argoproj.io/v1alpha1:Application"} {
		assert.Contains(t, waitsFor, kind)
	}
	assert.Contains(t, world.Input("pulumi:providers:kubernetes argocd", "kubeconfig"), "https://192.168.50.9:6443")
}

func TestProxmoxFirewallAdmitsTheVIPOnServersOnly(t *testing.T) {
	w := runProxmox(t, "proxmox-vms", "    version:", "    vip: 192.168.20.9\n    version:")
	requireInputs(t, w, pveRules+"-k3s-master", `{
		"rules[5].type": "in", "rules[5].proto": "vrrp", "rules[5].source": "192.168.20.0/24", "rules[5].dest": "224.0.0.0/24", "rules[5].dport": null,
		"rules[6].type": "out", "rules[6].proto": "vrrp", "rules[6].dest": "224.0.0.0/24",
		"rules[7]": {"securityGroup": "isolated_svc"}}`)
	requireInputs(t, w, pveOptions+"-k3s-master", `{"ipfilter": false}`)
	requireInputs(t, w, pveRules+"-k3s-worker-1", `{"rules[5]": {"securityGroup": "isolated_svc"}}`)
	requireInputs(t, w, pveOptions+"-k3s-worker-1", `{"ipfilter": null}`)
}
