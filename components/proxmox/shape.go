package proxmox

import (
	"fmt"
	"strings"
)

// These functions build Machine.Shape. That is stored, so the formats must never change, not even their missing spaces.

func (a *Args) vmShape(guest Guest) string {
	return fmt.Sprintf("%d %d%s%s%t %t %t%s %d%s%s",
		guest.CPUs, guest.MemoryMiB, guest.Datastore, a.cpuTypeOf(guest), a.VGA, a.templateOf(guest).GuestAgent,
		guest.hasAddress(), a.Network.addressShape(guest), guest.VMID, guest.Node, dataDisksShape(guest)) + a.hardwareShape(guest)
}

func (a *Args) containerShape(guest Guest) string {
	return fmt.Sprintf("%d %d %d %s%s%s%d %t%s %d%s%s%t",
		guest.MemoryMiB, guest.Container.SwapMiB, guest.DiskGiB, dataDisksShape(guest), guest.MAC,
		a.Network.Bridge, a.Network.VLAN, a.Network.Firewall != nil, a.Network.addressShape(guest),
		guest.VMID, guest.Node, guest.Datastore, guest.Container.Privileged) + a.hardwareShape(guest)
}

// hardwareShape is empty for a guest with none of the optional settings.
func (a *Args) hardwareShape(guest Guest) string {
	keys := a.optionalKeys(guest)
	return keys.Restart.Digest() + keys.Replace.Digest()
}

func (n Network) addressShape(guest Guest) string {
	address, gateway := n.ipConfig(guest)
	if gateway == "" {
		gateway = "<nil> "
	}
	return fmt.Sprintf("%s%s[%s]", address, gateway, strings.Join(n.nameServers(), " "))
}

func dataDisksShape(guest Guest) string {
	var disks []string
	for _, disk := range guest.DataDisks {
		disks = append(disks, fmt.Sprintf("{%s %d %s}", disk.Name, disk.GiB, disk.Mount))
	}
	return "[" + strings.Join(disks, " ") + "]"
}
