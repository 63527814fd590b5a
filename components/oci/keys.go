package oci

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/components/machine"
)

const (
	addressField   = "address"
	dataDiskPrefix = "dataDisk."
)

// Keys returns each instance's keys by its name. It registers nothing, and logs in nowhere.
func (a Args) Keys() map[string]machine.Keys {
	keys := map[string]machine.Keys{}
	for _, instance := range a.Instances {
		instance.fillDefaults()
		keys[instance.Name] = a.keysOf(instance)
	}
	return keys
}

func (a Args) keysOf(instance Instance) machine.Keys {
	network := machine.Key{"region": a.Region, "account": instance.Account}
	if i := slices.IndexFunc(a.Accounts, func(account Account) bool { return account.Name == instance.Account }); i >= 0 {
		network["tenancy"] = a.Accounts[i].TenancyID
		// With an existing subnet, the CIDR only affects the security rules, so changing it replaces nothing.
		if subnet := a.Accounts[i].SubnetID; subnet != "" {
			network["subnet"] = subnet
		} else {
			network["cidr"] = a.Accounts[i].CIDR.String()
		}
	}

	// An instance cannot leave its subnet or its availability domain, whose name follows from region and tenancy.
	replace := machine.Key{
		"provider":           "oci",
		"generation":         strconv.Itoa(instance.Generation),
		"availabilityDomain": strconv.Itoa(instance.AvailabilityDomain),
	}
	maps.Copy(replace, network)
	if instance.Address.IsValid() {
		replace[addressField] = instance.Address.String()
	}

	// The boot volume and the data disks grow while the instance runs.
	restart := machine.Key{"shape": instance.Shape}
	if instance.isFlexible() {
		restart["ocpus"] = strconv.Itoa(instance.OCPUs)
		restart["memoryGiB"] = strconv.Itoa(instance.MemoryGiB)
	}
	for _, disk := range instance.DataDisks {
		restart[dataDiskPrefix+disk.Name] = strings.TrimSpace(disk.Device + " " + disk.VolumeID)
	}
	return machine.Keys{Restart: restart, Replace: replace, Network: network}
}

// Compare predicts what an edit does to an instance, given its last keys and its last private address.
// Two edits change a key but leave the instance running: attaching a data disk, and adding or removing
// an explicit address that equals the one that the instance has.
func Compare(last, next machine.Keys, lastAddress string) machine.Edit {
	before, after := machine.Key{}, machine.Key{}
	maps.Copy(before, last.Replace)
	maps.Copy(after, next.Replace)
	before[addressField] = cmp.Or(before[addressField], lastAddress)
	after[addressField] = cmp.Or(after[addressField], before[addressField])

	hardware := maps.Clone(next.Restart)
	maps.DeleteFunc(hardware, func(field, _ string) bool {
		return strings.HasPrefix(field, dataDiskPrefix) && last.Restart[field] == ""
	})
	// The two accounts' networks are peered, so a move to the other one isolates nothing.
	staysInAccount := next.Network["account"] == last.Network["account"]
	return machine.Edit{
		Restarts: hardware.Digest() != last.Restart.Digest(),
		Replaces: after.Digest() != before.Digest(),
		Isolates: next.Since(last).Isolates && (staysInAccount || next.Network["region"] != last.Network["region"]),
	}
}

// machineShape returns the instance's Machine.Shape. That is stored, so its format must never change.
func (i Instance) machineShape() string {
	var disks []string
	for _, disk := range i.DataDisks {
		disks = append(disks, fmt.Sprintf("{{%s %s %s} %d}%s", disk.Name, disk.Device, disk.Mount, disk.GiB, disk.VolumeID))
	}
	return fmt.Sprintf("%s %d %d %d [%s] %s %s %s\n%s",
		i.Shape, i.OCPUs, i.MemoryGiB, i.DiskGiB, strings.Join(disks, " "), i.Account, i.domain, i.Address, i.account.SubnetID)
}
