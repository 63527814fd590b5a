package proxmox

import "slices"

// inheritedInputs returns the inputs to ignore because a clone inherits them from its template. The plugin neither sets nor clears them
// when it clones. It then reads them back as a difference and restarts the VM: once for some inputs, and in every update for others.
func (b *builder) inheritedInputs(guest Guest) []string {
	paths := []string{
		"cpu.affinity", "cpu.architecture", "cpu.limit", "memory.hugepages", "memory.keepHugepages", "memory.shared",
		"disks[0].queues", "watchdog",
	}
	// The plugin reads both of these back once it is given either.
	hasServers, hasDomain := len(b.args.Network.DNS) > 0, b.args.Network.SearchDomain != ""
	switch {
	case hasServers && !hasDomain:
		paths = append(paths, "initialization.dns.domain")
	case hasDomain && !hasServers:
		paths = append(paths, "initialization.dns.servers")
	}

	previous := b.stored.guests[b.childName(guest)]
	// cpu.hotplugged limits how many of its cores the VM uses. An edit of the cores restarts the VM anyway, and then clears that limit.
	if previous.CPU.Cores == 0 || previous.CPU.Cores == guest.CPUs {
		paths = append(paths, "cpu.hotplugged")
	}
	// If the inherited EFI disk differed in its enrolled keys, the plugin would replace it with an empty one.
	if guest.UEFI && previous.EFIDisk != nil {
		paths = append(paths, "efiDisk.preEnrolledKeys")
	}
	// Inherited devices in later slots stay until the guest's own devices are edited. Pulumi cannot ignore just a list's length, so the whole list is ignored.
	if b.isApplied(b.devicesRecord(guest)) && hasExtraDevices(previous.HostPCIs, guest.PCI) {
		paths = append(paths, "hostpcis")
	}
	if b.isApplied(b.devicesRecord(guest)) && hasExtraDevices(previous.usbDevices(), guest.USB) {
		paths = append(paths, "usbs")
	}
	if b.args.Network.differsOnlyInSpareAddresses(guest, previous) {
		paths = append(paths, "initialization.ipConfigs")
	}
	return paths
}

func hasExtraDevices(has, wanted []Device) bool {
	return len(has) > len(wanted) && slices.Equal(has[:len(wanted)], wanted)
}

// differsOnlyInSpareAddresses reports whether the VM has the wanted IP configurations, followed by others for cards that it does not have.
// Those come from the template or from removed interfaces, and the plugin never deletes them.
func (n Network) differsOnlyInSpareAddresses(guest Guest, previous storedGuest) bool {
	configs := previous.Initialization.IPConfigs
	if len(configs) <= 1+len(guest.Interfaces) {
		return false
	}
	for i, card := range guest.Interfaces {
		config := configs[1+i].IPv4
		if config.Address != card.Address.String() || config.Gateway != "" {
			return false
		}
	}
	address, gateway := n.ipConfig(guest)
	return configs[0].IPv4.Address == address && configs[0].IPv4.Gateway == gateway
}
