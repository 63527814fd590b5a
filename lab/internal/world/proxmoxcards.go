package world

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
)

const (
	ethernetMTU = 1500
	maxCards    = 8
)

// Card is a guest's network card.
type Card struct {
	MAC, Bridge string
	// VLAN is 0 for none. MTU is 0 for the bridge's MTU.
	VLAN, MTU int
}

// BridgeMTU returns 0 for a bridge that the cluster lacks.
func (c ProxmoxCluster) BridgeMTU(name string) int {
	if name == "vmbr0" {
		return cmp.Or(c.Bridges[name], ethernetMTU)
	}
	return c.Bridges[name]
}

func cardPort(guest Container, slot int) string {
	if slot == 0 {
		return interfaceName("to", guest.Namespace())
	}
	return interfaceName(fmt.Sprint("to", slot), guest.Namespace())
}

// Plug gives a guest these cards, from eth0 on, and no others. Only the cluster's bridge and VLAN have a router.
func (c ProxmoxCluster) Plug(ctx context.Context, guest Container, cards []Card) error {
	if !run.Exists("/run/netns/" + guest.Namespace()) {
		if err := cmp.Or(ip(ctx, "", "netns add "+guest.Namespace()), ip(ctx, guest.Namespace(), "link set lo up")); err != nil {
			return err
		}
	}
	for slot, card := range cards {
		if err := c.plugCard(ctx, guest, slot, card); err != nil {
			return err
		}
	}
	return guest.Unplug(ctx, len(cards))
}

func (c ProxmoxCluster) plugCard(ctx context.Context, guest Container, slot int, card Card) error {
	var outside []string
	port, name, master := cardPort(guest, slot), fmt.Sprint("eth", slot), c.lan().bridge()
	if card.Bridge != c.Bridge || card.VLAN != c.VLAN {
		master = interfaceName("br", fmt.Sprint(card.Bridge, ".", card.VLAN))
		// Ignore the error: another guest may have just created the bridge. If it really is missing, adding the port fails below.
		_ = ip(ctx, "", "link add "+master+" up type bridge")
	}
	if !hasInterface(port) {
		outside = append(outside, fmt.Sprintf("link add %s up type veth peer %s netns %s", port, name, guest.Namespace()))
	}
	outside = append(outside, fmt.Sprintf("link set %s mtu %d master %s", port, c.BridgeMTU(card.Bridge), master))
	if err := ip(ctx, "", outside...); err != nil {
		return err
	}
	return ip(ctx, guest.Namespace(), fmt.Sprintf("link set %s address %s mtu %d", name, card.MAC, cmp.Or(card.MTU, c.BridgeMTU(card.Bridge))))
}

// Unplug removes a guest's cards from that slot on.
func (c Container) Unplug(ctx context.Context, first int) error {
	for slot := first; slot < maxCards; slot++ {
		if port := cardPort(c, slot); hasInterface(port) {
			if err := ip(ctx, "", "link delete "+port); err != nil {
				return err
			}
		}
	}
	return nil
}

// DeletePodLinks deletes a guest's bridge and VXLAN links, as a real power-off does. They would otherwise keep an outdated MTU.
func (c Container) DeletePodLinks(ctx context.Context) error {
	var lines []string
	for _, kind := range []string{"bridge", "vxlan"} {
		links, err := run.Output(exec.CommandContext(ctx, "ip", "-netns", c.Namespace(), "-brief", "link", "show", "type", kind))
		if err != nil {
			return err
		}
		for line := range strings.Lines(links) {
			name, _, _ := strings.Cut(line, " ")
			lines = append(lines, "link delete "+name)
		}
	}
	return ip(ctx, c.Namespace(), lines...)
}
