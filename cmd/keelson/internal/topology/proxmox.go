package topology

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/keelson/keelson/stacks/config"
)

// dotted joins the parts that are not empty.
func dotted(parts ...string) string { return strings.Join(withoutEmpty(parts), " · ") }

func withoutEmpty(texts []string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// named returns nothing for a value that is not set.
func named[T comparable](name string, value T) string {
	var unset T
	if value == unset {
		return ""
	}
	return fmt.Sprint(name, " ", value)
}

func proxmoxTitle(network config.ProxmoxNetwork) string {
	return dotted(withRange("Proxmox VE · bridge "+network.Bridge, network.CIDR), named("MTU", network.MTU), network.SearchDomain)
}

// describeProxmox returns lines for what a guest has beyond the section's defaults.
func describeProxmox(guest *config.ProxmoxNode) []string {
	var template, order string
	if guest.Template != nil {
		template = fmt.Sprint("template ", *guest.Template.VMID)
	}
	if guest.Startup != nil {
		order = fmt.Sprint("start order ", *guest.Startup.Order)
	}
	var devices []string
	for _, device := range guest.PCIDevices() {
		devices = append(devices, named("PCI", device))
	}
	for _, device := range guest.USBDevices() {
		devices = append(devices, named("USB", device))
	}
	lines := []string{dotted(template, named("CPU type", guest.CPUType), guest.Machine, string(guest.BIOS)), dotted(devices...)}
	for _, card := range guest.InterfaceList() {
		address := netip.PrefixFrom(card.Address, card.CIDR.Bits())
		lines = append(lines, dotted(named(card.Name, address), card.Bridge, named("VLAN", card.VLAN), named("MTU", card.MTU)))
	}
	return withoutEmpty(append(lines, dotted(named("pool", guest.Pool), named("tags", strings.Join(guest.TagList(), ", ")), order)))
}
