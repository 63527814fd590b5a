package proxmox

import "slices"

// inherited returns the inputs to ignore, as a clone has them from its template. The plugin neither sets nor clears them when it
// clones, and then reads them back as a difference, for which it restarts the VM: once for some, and at every update for the others.
func (b *builder) inherited(guest Guest) []string {
	paths := []string{
		"cpu.affinity", "cpu.architecture", "cpu.limit", "memory.hugepages", "memory.keepHugepages", "memory.shared",
		"disks[0].queues", "watchdog",
	}
	// The plugin reads both of these back once it is given either.
	switch hasServers, hasDomain := len(b.args.Network.DNS) > 0, b.args.Network.SearchDomain != ""; {
	case hasServers && !hasDomain:
		paths = append(paths, "initialization.dns.domain")
	case hasDomain && !hasServers:
		paths = append(paths, "initialization.dns.servers")
	}

	was := b.stored.guests[b.childName(guest)]
	// This is how many of its cores the VM uses. An edit of the cores restarts it anyway, and clears that limit.
	if was.CPU.Cores == 0 || was.CPU.Cores == guest.CPUs {
		paths = append(paths, "cpu.hotplugged")
	}
	// For a difference in the keys of the template's EFI disk, the plugin would give the VM an empty one.
	if guest.UEFI && was.EFIDisk != nil {
		paths = append(paths, "efiDisk.preEnrolledKeys")
	}
	// The template's devices in further slots stay until the guest's own are edited. A list's length is ignored only with the whole list.
	if b.isApplied(b.devicesRecord(guest)) && hasMoreAfter(was.HostPCIs, guest.PCI) {
		paths = append(paths, "hostpcis")
	}
	if b.isApplied(b.devicesRecord(guest)) && hasMoreAfter(was.usbDevices(), guest.USB) {
		paths = append(paths, "usbs")
	}
	if b.args.Network.differsOnlyInSpareAddresses(guest, was) {
		paths = append(paths, "initialization.ipConfigs")
	}
	return paths
}

func hasMoreAfter(has, wanted []Device) bool {
	return len(has) > len(wanted) && slices.Equal(has[:len(wanted)], wanted)
}

// differsOnlyInSpareAddresses looks for the addresses of cards that are gone, which stay. They are the template's, or the stack file's own.
func (n Network) differsOnlyInSpareAddresses(guest Guest, was storedGuest) bool {
	configs := was.Initialization.IPConfigs
	if len(configs) <= 1+len(guest.Interfaces) {
		return false
	}
	for i, card := range guest.Interfaces {
		if its := configs[1+i].IPv4; its.Address != card.Address.String() || its.Gateway != "" {
			return false
		}
	}
	address, gateway := n.ipConfig(guest)
	return configs[0].IPv4.Address == address && configs[0].IPv4.Gateway == gateway
}
