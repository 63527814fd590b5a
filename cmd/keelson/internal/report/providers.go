package report

import (
	"maps"

	"github.com/keelson/keelson/stacks/config"
)

// providerKinds holds the resource types of each provider.
var providerKinds = map[config.Provider]map[string]kind{
	config.ProviderExisting: nil,
	config.ProviderLibvirt: {
		"keelson-libvirt:index:Domain": {machine, other, []size{{"CPUs", "cpus", 0}, {"memory", "memoryBytes", 1}, {"disk", "systemDiskBytes", 1}}},
		// A system disk is covered by its machine's line.
		"keelson-libvirt:index:Volume": {unlisted, dataDisk, []size{{"disk", "bytes", 1}}},
	},
	config.ProviderOCI: {
		"oci:Core/instance:Instance": {machine, other, []size{
			{"CPUs", "shapeConfig.ocpus", 0}, {"memory", "shapeConfig.memoryInGbs", gib}, {"disk", "sourceDetails.bootVolumeSizeInGbs", gib},
		}},
		"oci:Core/volume:Volume":     {dataDisk, dataDisk, []size{{"disk", "sizeInGbs", gib}}},
		"oci:Core/publicIp:PublicIp": {reservedIP, reservedIP, nil},
		"oci:NetworkLoadBalancer/networkLoadBalancer:NetworkLoadBalancer": {balancer, balancer, nil},
	},
	config.ProviderProxmox: {
		"proxmoxve:index/vmLegacy:VmLegacy": {machine, dataDisk, []size{
			{"CPUs", "cpu.cores", 0}, {"memory", "memory.dedicated", mib}, {"disk", "disks[0].size", gib},
		}},
		"proxmoxve:index/containerLegacy:ContainerLegacy": {machine, dataDisk, []size{
			{"CPUs", "cpu.cores", 0}, {"memory", "memory.dedicated", mib}, {"disk", "disk.size", gib},
		}},
	},
}

func withProviderKinds(all map[string]kind) map[string]kind {
	for _, own := range providerKinds {
		maps.Copy(all, own)
	}
	return all
}
