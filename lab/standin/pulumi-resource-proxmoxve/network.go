package main

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/keelson/keelson/lab/internal/run"
	"github.com/keelson/keelson/lab/internal/world"
)

//go:embed files
var files embed.FS

func addFile(host world.Container, name, path string) error {
	content, err := files.ReadFile("files/" + name)
	return cmp.Or(err, host.AddFile(path, string(content), 0o644))
}

// card is a VM's network device or a container's interface.
type card struct {
	Name       string `json:"name,omitempty"`
	Model      string `json:"model,omitempty"`
	Bridge     string `json:"bridge,omitempty"`
	MACAddress string `json:"macAddress,omitempty"`
	VLANID     int    `json:"vlanId,omitempty"`
	MTU        int    `json:"mtu,omitempty"`
	Firewall   *bool  `json:"firewall,omitempty"`
}

// initialization is what Proxmox VE tells a guest about itself.
type initialization struct {
	DatastoreID string `json:"datastoreId,omitempty"`
	Interface   string `json:"interface,omitempty"`
	Hostname    string `json:"hostname,omitempty"`
	DNS         dns    `json:"dns,omitzero"`
	IPConfigs   []struct {
		IPv4 struct {
			Address string `json:"address,omitempty"`
			Gateway string `json:"gateway,omitempty"`
		} `json:"ipv4"`
	} `json:"ipConfigs,omitempty"`
	UserAccount      *account `json:"userAccount,omitempty"`
	UserDataFileID   string   `json:"userDataFileId,omitempty"`
	VendorDataFileID string   `json:"vendorDataFileId,omitempty"`
}

type dns struct {
	Domain  string   `json:"domain,omitempty"`
	Servers []string `json:"servers,omitempty"`
}

type account struct {
	Username string   `json:"username,omitempty"`
	Password string   `json:"password,omitempty"`
	Keys     []string `json:"keys,omitempty"`
}

func isSet(flag *bool) bool { return flag != nil && *flag }

func unlessOff(flag *bool) bool { return flag == nil || *flag }

// readBack returns cards as Proxmox VE reports them.
func readBack(cards []*card) []*card {
	for _, card := range cards {
		card.MACAddress = strings.ToUpper(card.MACAddress)
	}
	return cards
}

// connect attaches a guest's network cards. A guest that is off loses its pod network's links.
func (c *cluster) connect(ctx context.Context, g *guest, cards []*card) error {
	if len(cards) == 0 || slices.ContainsFunc(cards, func(card *card) bool { return card.MACAddress == "" }) {
		return errors.New("the lab starts only guests that have network cards, each with a MAC")
	}
	var plugs []world.Card
	g.Filtered = nil
	for slot, card := range cards {
		bridge := cmp.Or(card.Bridge, "vmbr0")
		switch limit := c.BridgeMTU(bridge); {
		case limit == 0:
			return fmt.Errorf("bridge '%s' does not exist", bridge)
		case card.MTU > limit:
			return fmt.Errorf("netdev net%d: MTU '%d' is bigger than the bridge MTU '%d'", slot, card.MTU, limit)
		}
		plug := world.Card{MAC: card.MACAddress, Bridge: bridge, VLAN: card.VLANID, MTU: card.MTU}
		if !g.Container && cmp.Or(card.Model, "virtio") != "virtio" {
			plug.MTU = 1500
		}
		plugs = append(plugs, plug)
		if isSet(card.Firewall) {
			g.Filtered = append(g.Filtered, fmt.Sprint("eth", slot))
		}
	}
	if err := cmp.Or(c.Plug(ctx, c.host(*g), plugs), c.enforce(ctx, *g)); err != nil || c.host(*g).Running() {
		return err
	}
	return c.host(*g).DeletePodLinks(ctx)
}

// address writes the network settings for a stopped guest's next start. A card without an IP config gets no address,
// and an IP config without a card has no effect.
func address(ctx context.Context, host world.Container, init initialization, cards int) error {
	const maxCards = 8
	errs := []error{enableService(host, "sysinit", "systemd-networkd"), enableService(host, "network-online", "systemd-networkd-wait-online")}
	for slot := range maxCards {
		name, network := fmt.Sprint("eth", slot), "[Link]\nUnmanaged=yes\n"
		if slot < cards {
			var err error
			network, err = networkSection(init, slot)
			errs = append(errs, err, run.Quietly(ctx, "ip", "-netns", host.Namespace(), "address", "flush", "dev", name))
		}
		errs = append(errs, host.AddFile("/etc/systemd/network/"+name+".network", "[Match]\nName="+name+"\n"+network, 0o644))
	}
	return errors.Join(errs...)
}

func networkSection(init initialization, slot int) (string, error) {
	network := "[Network]\nLinkLocalAddressing=no\nIPv6AcceptRA=no\nDomains=" + init.DNS.Domain + "\n"
	if slot >= len(init.IPConfigs) {
		return network, nil
	}
	config := init.IPConfigs[slot].IPv4
	if config.Address == "dhcp" {
		return network + "DHCP=ipv4\n[DHCPv4]\nClientIdentifier=mac\n", nil
	}
	if _, err := netip.ParsePrefix(config.Address); err != nil {
		return "", fmt.Errorf("ipconfig%d: invalid format - ip: %w", slot, err)
	}
	network += "Address=" + config.Address + "\n"
	if config.Gateway != "" {
		network += "Gateway=" + config.Gateway + "\n"
	}
	return network, nil
}

// enableService makes a systemd target want a service.
func enableService(host world.Container, target, service string) error {
	return host.AddFile(fmt.Sprintf("/etc/systemd/system/%s.target.d/%s.conf", target, service), "[Unit]\nWants="+service+".service\n", 0o644)
}
