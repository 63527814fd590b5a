package libvirt

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/keelson/keelson/components/machine"
)

// Keys returns each guest's keys by its name. It registers nothing.
// The keys omit the pool, name, address, MAC, login and network. The plugin refuses a new pool, and refuses to change
// the others without a new generation, so none of them restarts or replaces a guest by itself.
func (a Args) Keys() map[string]machine.Keys {
	a.fillDefaults()
	keys := map[string]machine.Keys{}
	for _, guest := range a.Guests {
		keys[guest.Name] = a.keysOf(guest)
	}
	return keys
}

func (a Args) keysOf(guest Guest) machine.Keys {
	restart := machine.Key{
		"cpus":        strconv.Itoa(guest.CPUs),
		"memoryBytes": strconv.Itoa(guest.MemoryBytes),
		"diskBytes":   strconv.Itoa(guest.DiskBytes),
		"graphics":    a.Graphics,
	}
	// The guest is shut down to attach or detach a data disk, but not to grow one.
	for _, disk := range guest.DataDisks {
		restart["dataDisk."+disk.Name] = "attached"
	}
	return machine.Keys{
		Restart: restart,
		Replace: machine.Key{"provider": "libvirt", "generation": strconv.Itoa(guest.Generation)},
		Network: a.Network.key(),
	}
}

// key identifies the network, to detect a move that cuts a guest off from the others. All bridges share one key,
// because a router may connect them. A NAT network cannot be reached from any other.
func (n Network) key() machine.Key {
	switch {
	case n.Bridge != "":
		return machine.Key{"kind": "bridge"}
	case n.Name != "":
		return machine.Key{"kind": "existing", "name": n.Name}
	default:
		return machine.Key{"kind": "own"}
	}
}

// shapeOf returns the guest's Machine.Shape. That is stored, so its format must never change.
func (a Args) shapeOf(guest Guest) string {
	var disks []string
	for _, disk := range guest.DataDisks {
		disks = append(disks, fmt.Sprintf("{%s %d %s}", disk.Name, disk.Bytes, disk.Mount))
	}
	return fmt.Sprintf("%d %d %d [%s]%s", guest.CPUs, guest.MemoryBytes, guest.DiskBytes, strings.Join(disks, " "), a.Graphics)
}
