package proxmox

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/keelson/keelson/components/machine"
)

const (
	kindField      = "kind"
	diskField      = "diskGiB"
	dnsField       = "dns"
	domainField    = "searchDomain"
	dataDiskPrefix = "dataDisk."

	kindVM        = "vm"
	kindContainer = "container"
)

// Keys returns each guest's keys by its name. It registers nothing.
// The Network key is empty, because the fleet never replaces a bridge, and a guest moves to another bridge in place.
func (a Args) Keys() map[string]machine.Keys {
	a.fillDefaults()
	keys := map[string]machine.Keys{}
	for _, guest := range a.Guests {
		keys[guest.Name] = a.keysOf(guest)
	}
	return keys
}

func (a *Args) keysOf(guest Guest) machine.Keys {
	address, gateway := a.Network.ipConfig(guest)
	keys := machine.Keys{
		Restart: machine.Key{
			"memoryMiB": strconv.Itoa(guest.MemoryMiB),
			"mac":       strings.ToUpper(guest.MAC),
			"bridge":    a.Network.Bridge,
			"vlan":      strconv.Itoa(a.Network.VLAN),
			"address":   address,
			"gateway":   gateway,
			dnsField:    strings.Join(a.Network.nameServers(), " "),
		},
		Replace: machine.Key{
			"provider":   "proxmox",
			"generation": strconv.Itoa(guest.Generation),
			"vmId":       strconv.Itoa(guest.VMID),
			"node":       guest.Node,
		},
	}
	for slot, disk := range guest.DataDisks {
		keys.Replace[dataDiskPrefix+strconv.Itoa(slot)] = fmt.Sprintf("%s %d", disk.Name, disk.GiB)
	}
	if guest.Container != nil {
		a.addContainerKeys(keys, guest)
	} else {
		a.addVMKeys(keys, guest)
	}
	optional := a.optionalKeys(guest)
	maps.Copy(keys.Restart, optional.Restart)
	maps.Copy(keys.Replace, optional.Replace)
	return keys
}

// optionalKeys omits the settings that are not in use. Keys are stored as text, so an empty field would change the text for every guest.
// Tags, the start order and a VM's pool are in no key, because they change while the guest runs.
func (a *Args) optionalKeys(guest Guest) machine.Keys {
	restart, replace := machine.Key{domainField: a.Network.SearchDomain}, machine.Key{}
	if a.Network.MTU != 0 {
		restart["mtu"] = strconv.Itoa(a.Network.MTU)
	}
	for i, card := range guest.Interfaces {
		restart[interfaceName(1+i)] = card.key()
		if guest.Container != nil {
			restart[interfaceName(1+i)+".firewall"] = strconv.FormatBool(a.Network.filters(card))
		}
	}
	if guest.Container != nil {
		replace["pool"] = guest.Pool
	} else {
		restart["machine"], restart["pci"], restart["usb"] = guest.Machine, deviceNames(guest.PCI), deviceNames(guest.USB)
		replace["bios"] = strings.Join(firmware(guest), "")
	}
	isUnused := func(_, value string) bool { return value == "" }
	maps.DeleteFunc(restart, isUnused)
	maps.DeleteFunc(replace, isUnused)
	return machine.Keys{Restart: restart, Replace: replace}
}

// addVMKeys leaves out the system disk's size and the firewall, which change while the VM runs.
func (a *Args) addVMKeys(keys machine.Keys, guest Guest) {
	keys.Replace[kindField] = kindVM

	keys.Restart["cpus"] = strconv.Itoa(guest.CPUs)
	keys.Restart["cpuType"] = a.cpuTypeOf(guest)
	keys.Restart["vga"] = strconv.FormatBool(a.VGA)
	keys.Restart["agent"] = string(a.agentUse(guest))
	keys.Restart["datastore"] = guest.Datastore
	for _, disk := range guest.DataDisks {
		keys.Restart[dataDiskPrefix+disk.Name] = "attached"
	}
}

// addContainerKeys leaves out the CPUs, which change while the container runs.
func (a *Args) addContainerKeys(keys machine.Keys, guest Guest) {
	keys.Replace[kindField] = kindContainer
	keys.Replace["datastore"] = guest.Datastore
	keys.Replace["privileged"] = strconv.FormatBool(guest.Container.Privileged)

	keys.Restart["swapMiB"] = strconv.Itoa(guest.Container.SwapMiB)
	keys.Restart[diskField] = strconv.Itoa(guest.DiskGiB)
	keys.Restart["firewall"] = strconv.FormatBool(a.Network.Firewall != nil)
	for _, disk := range guest.DataDisks {
		keys.Restart[dataDiskPrefix+disk.Name] = disk.Mount
	}
}

// Compare predicts what an edit does to a guest. It covers the edits whose effect depends on their direction, which digests cannot show:
//   - Adding a data disk in a VM's last slot happens while it runs. Removing one from there does not replace the VM.
//   - A container's system disk grows while it runs, but shrinking it replaces the container.
func Compare(last, next machine.Keys, _ string) machine.Edit {
	if next.Replace[kindField] == kindContainer {
		lastGiB, _ := strconv.Atoi(last.Restart[diskField])
		nextGiB, _ := strconv.Atoi(next.Restart[diskField])
		next.Restart = maps.Clone(next.Restart)
		next.Restart[diskField] = last.Restart[diskField]
		edit := next.Since(last)
		edit.Replaces = edit.Replaces || nextGiB < lastGiB
		return edit
	}
	nextRestart := withKeptDNS(next.Restart, last.Restart)
	nextRestart = withSharedDisks(nextRestart, last.Restart)
	nextReplace := withSharedDisks(next.Replace, last.Replace)
	lastReplace := withSharedDisks(last.Replace, next.Replace)
	return machine.Edit{
		Restarts: nextRestart.Digest() != last.Restart.Digest(),
		Replaces: nextReplace.Digest() != lastReplace.Digest(),
	}
}

// withSharedDisks returns a key without the data disks that the other one lacks.
func withSharedDisks(key, other machine.Key) machine.Key {
	key = maps.Clone(key)
	maps.DeleteFunc(key, func(field, _ string) bool { return strings.HasPrefix(field, dataDiskPrefix) && other[field] == "" })
	return key
}

// withKeptDNS fills in the name servers or the search domain that a VM keeps. While one of the two is set,
// removing the other is ignored, and so does not restart the VM.
func withKeptDNS(next, last machine.Key) machine.Key {
	if next[dnsField] == "" && next[domainField] == "" {
		return next
	}
	next = maps.Clone(next)
	next[dnsField], next[domainField] = cmp.Or(next[dnsField], last[dnsField]), cmp.Or(next[domainField], last[domainField])
	return next
}
