package proxmox

import (
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/proxmoxve"
)

// links returns a guest's connections from eth0 on. Only the first has a gateway.
func (n Network) links(guest Guest) []link {
	links := []link{n.link(guest)}
	for _, card := range guest.Interfaces {
		links = append(links, link{
			bridge:   pulumi.String(card.Bridge),
			mac:      pulumi.String(strings.ToUpper(card.MAC)),
			address:  pulumi.String(card.Address.String()),
			vlan:     unlessZero(card.VLAN),
			mtu:      unlessZero(card.MTU),
			firewall: pulumi.Bool(n.filters(card)),
		})
	}
	return links
}

func (n Network) filters(card Interface) bool { return n.Firewall != nil && !card.Unfiltered }

// key is stored, so its format must never change.
func (i Interface) key() string {
	return fmt.Sprintf("%s %s %d %d %s", strings.ToUpper(i.MAC), i.Bridge, i.VLAN, i.MTU, i.Address)
}

func interfaceName(slot int) string { return fmt.Sprint("eth", slot) }

// cardsDigest is a hash of a guest's MTU and extra interfaces. It is 0 for a guest that has neither.
func (n Network) cardsDigest(guest Guest) int {
	var text strings.Builder
	if n.MTU != 0 {
		fmt.Fprintln(&text, n.MTU)
	}
	for _, card := range guest.Interfaces {
		fmt.Fprintln(&text, card.key())
	}
	return digest(text.String())
}

// restartForCards makes the plugin restart a VM whose MTU or extra interfaces have changed. It returns the agent's inputs to ignore.
//
// By itself the plugin only replugs the card, if the VM allows hot-plugging at all. That is not enough: the pods' bridge would keep its old MTU,
// and cloud-init would not configure a card whose address Proxmox VE already had. The plugin has no input that requests a restart,
// but it restarts the VM for any change in the agent block. So this changes the agent's timeout, which never reaches Proxmox VE,
// and which all other updates ignore.
func (b *builder) restartForCards(agent *proxmoxve.VmLegacyAgentArgs, guest Guest) (ignored []string) {
	previous, exists := b.stored.guests[b.childName(guest)]
	if !exists || b.isApplied(b.cardsRecord(guest)) {
		return []string{"agent.timeout"}
	}
	timeout := b.args.DiscoveryTimeout
	if previous.Agent.Timeout == timeout.String() {
		agent.Timeout = pulumi.String((timeout + time.Second).String())
	}
	return nil
}
