package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANodesOwnTemplateDecidesWhetherItInstallsTheGuestAgent(t *testing.T) {
	for _, hasAgent := range []bool{false, true} {
		cfg := &Config{Proxmox: &Proxmox{Template: &ProxmoxTemplate{GuestAgent: !hasAgent}}}
		var node Node
		node.Provider, node.Address.DHCP, node.Proxmox = ProviderProxmox, true, &ProxmoxNode{}
		assert.Equal(t, hasAgent, cfg.installsGuestAgent(node), "the section's template")
		node.Proxmox.Template = &ProxmoxTemplate{GuestAgent: hasAgent}
		assert.Equal(t, !hasAgent, cfg.installsGuestAgent(node), "its own")
	}
}
