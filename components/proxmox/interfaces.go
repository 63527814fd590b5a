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

// key is stored, so its text never changes.
func (i Interface) key() string {
	return fmt.Sprintf("%s %s %d %d %s", strings.ToUpper(i.MAC), i.Bridge, i.VLAN, i.MTU, i.Address)
}

func interfaceName(slot int) string { return fmt.Sprint("eth", slot) }

// cardsDigest stands for a guest's MTU and further cards, and is 0 for one that has neither.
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

// restartForCards has the plugin restart a VM whose MTU or further cards are edited. It returns the agent's inputs to ignore.
//
// Left alone, the plugin only plugs such a card in anew, if the VM allows that at all: the pods' bridge would keep its MTU, and cloud-init
// would not set up a card whose address Proxmox VE still had. The plugin has no input that asks for a restart, but makes one for any edit
// of the agent's block. Its timeout never reaches Proxmox VE, and is ignored in all other updates.
func (b *builder) restartForCards(agent *proxmoxve.VmLegacyAgentArgs, guest Guest) (ignored []string) {
	was, exists := b.stored.guests[b.childName(guest)]
	if !exists || b.isApplied(b.cardsRecord(guest)) {
		return []string{"agent.timeout"}
	}
	if timeout := b.args.DiscoveryTimeout; was.Agent.Timeout == timeout.String() {
		agent.Timeout = pulumi.String((timeout + time.Second).String())
	}
	return nil
}
