package livecheck

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/stacks/config"
)

// deviceBus names a bus as the API's paths do, and as the slots in a VM's configuration do.
type deviceBus struct {
	name, slots string
	devices     func(*config.ProxmoxNode) []config.HostDevice
}

var deviceBuses = []deviceBus{{"pci", "hostpci", (*config.ProxmoxNode).PCIDevices}, {"usb", "usb", (*config.ProxmoxNode).USBDevices}}

func (b deviceBus) mappings(vm config.Node) []config.HostDevice {
	return slices.DeleteFunc(b.devices(vm.Proxmox), func(device config.HostDevice) bool { return !device.IsMapping() })
}

func (n *needs) hardware(zones []string, vm config.Node) {
	for _, bus := range deviceBuses {
		for _, mapping := range bus.mappings(vm) {
			n.all(fmt.Sprintf("/mapping/%s/%s", bus.name, mapping), "Mapping.Use")
		}
	}
	for _, card := range vm.Proxmox.InterfaceList() {
		n.bridge(zones, card.Bridge, vlanText(card.VLAN))
	}
	if pool := vm.Proxmox.Pool; pool != "" {
		// Without Pool.Audit the plugin takes the VM to be in no pool, and every later update fails to add it.
		n.all("/pool/"+pool, "Pool.Allocate", "Pool.Audit")
	}
	if vm.Proxmox.Startup != nil {
		n.all("/", "Sys.Modify")
	}
}

func vlanText(vlan int) string {
	if vlan == 0 {
		return ""
	}
	return fmt.Sprint(vlan)
}

// resourceMapping has an entry such as "node=pve1,path=0000:01:00.0,id=10de:2204" for each device.
type resourceMapping struct {
	ID  config.HostDevice
	Map []string
}

// devicesOn returns each device's address or port, or else its ID.
func (m resourceMapping) devicesOn(host string) (devices []string) {
	for _, entry := range m.Map {
		if fields := splitFields(entry); fields["node"] == host {
			devices = append(devices, cmp.Or(fields["path"], fields["id"]))
		}
	}
	return devices
}

// checkMappings finds what Proxmox VE notices only when it starts a VM. By then, an update has already stopped that VM.
func (p *proxmoxCheck) checkMappings(ctx context.Context, bus deviceBus) (results checklist.List) {
	if !slices.ContainsFunc(p.vms, func(vm config.Node) bool { return len(bus.mappings(vm)) > 0 }) {
		return nil
	}
	var known []resourceMapping
	if err := p.api.get(ctx, "/cluster/mapping/"+bus.name, &known); err != nil {
		return checklist.List{checklist.Of("mapping", bus.name).Fail(err.Error(), "Resource mappings need Proxmox VE 8 or later.")}
	}
	claimed := map[[2]string]string{}
	for _, vm := range p.vms {
		host := vm.Proxmox.Node
		for _, name := range bus.mappings(vm) {
			result := checklist.Of("mapping", fmt.Sprintf("%s/%s/%s", host, bus.name, name))
			i := slices.IndexFunc(known, func(m resourceMapping) bool { return m.ID == name })
			if i < 0 {
				results = append(results, result.Fail("there is no such mapping, or the login may not see it",
					"Add it under Datacenter > Resource Mappings, and grant Mapping.Use on it."))
				continue
			}
			devices := known[i].devicesOn(host)
			its := [2]string{host, strings.Join(devices, ", ")}
			switch {
			case len(devices) == 0:
				result = result.Fail("it has no device on that host, so "+vm.Name+" would not start", "Add the host's device to the mapping, or move the node.")
			case len(devices) == 1 && claimed[its] != "":
				result = result.Fail(fmt.Sprintf("it is %s, as is %s", its[1], claimed[its]), "Give each node a device of its own.")
			default:
				result = result.OK("it is " + its[1])
			}
			claimed[its] = fmt.Sprintf("the mapping %s of %s", name, vm.Name)
			results = append(results, result)
		}
	}
	return results
}

func (p *proxmoxCheck) checkPools(ctx context.Context) (results checklist.List) {
	var wanted []string
	for _, node := range p.nodes {
		if pool := node.Proxmox.Pool; pool != "" && !slices.Contains(wanted, pool) {
			wanted = append(wanted, pool)
		}
	}
	if wanted == nil {
		return nil
	}
	type pool struct{ PoolID string }
	var known []pool
	err := p.api.get(ctx, "/pools", &known)
	for _, name := range wanted {
		result := checklist.Of("pool", name)
		switch {
		case err != nil:
			result = result.Warn(err.Error(), "Check that `pveum pool list` shows it.")
		case !slices.Contains(known, pool{name}):
			result = result.Fail("there is no such pool, or the login may not see it", "Run `pveum pool add "+name+"`, and grant Pool.Audit on it.")
		default:
			result = result.OK("it exists")
		}
		results = append(results, result)
	}
	return results
}

// bridgeUse is a bridge on a host, and the largest MTU that a guest asks for there.
type bridgeUse struct {
	host, name string
	mtu        int
}

// bridgeUses returns the bridges of additional interfaces, and the main network's bridge if the stack file sets its MTU.
func (p *proxmoxCheck) bridgeUses() (uses []bridgeUse) {
	add := func(host, name string, mtu int) {
		if i := slices.IndexFunc(uses, func(u bridgeUse) bool { return u.host == host && u.name == name }); i >= 0 {
			uses[i].mtu = max(uses[i].mtu, mtu)
		} else {
			uses = append(uses, bridgeUse{host, name, mtu})
		}
	}
	for _, node := range p.nodes {
		if p.Network.MTU != 0 {
			add(node.Proxmox.Node, p.Network.Bridge, p.Network.MTU)
		}
		for _, card := range node.Proxmox.InterfaceList() {
			add(node.Proxmox.Node, card.Bridge, card.MTU)
		}
	}
	return uses
}

type proxmoxBridge struct {
	Iface string
	// MTU comes with or without quotes, and only where the host's configuration sets it.
	MTU json.Number
}

func (p *proxmoxCheck) checkBridges(ctx context.Context) (results checklist.List) {
	for _, use := range p.bridgeUses() {
		result := checklist.Of("bridge", use.host+"/"+use.name)
		var known []proxmoxBridge
		if err := p.api.get(ctx, "/nodes/"+use.host+"/network?type=any_bridge", &known); err != nil {
			results = append(results, result.Warn(err.Error(), "Check that the host has this bridge or VNet."))
			continue
		}
		results = append(results, use.check(result, known))
	}
	return results
}

func (u bridgeUse) check(result checklist.Result, known []proxmoxBridge) checklist.Result {
	const usualMTU, remedy = 1500, "Lower the mtu in the stack file, or raise that of the bridge and its ports."
	i := slices.IndexFunc(known, func(b proxmoxBridge) bool { return b.Iface == u.name })
	if i < 0 {
		return result.Fail("the host has no such bridge or VNet, or the login may not see it", "Create it on that host, and grant SDN.Use on it.")
	}
	switch limit, _ := known[i].MTU.Int64(); {
	case limit == 0 && u.mtu > usualMTU:
		return result.Warn(fmt.Sprintf("it sets no MTU, and unless it has %d from its ports or its zone, no guest starts", u.mtu), remedy)
	case limit != 0 && int64(u.mtu) > limit:
		return result.Fail(fmt.Sprintf("its MTU is %d, so no guest starts with %d", limit, u.mtu), remedy)
	default:
		return result.OK("it exists")
	}
}

// checkFirmware compares the template's firmware with what its clones ask for.
func (p *proxmoxCheck) checkFirmware(result checklist.Result) (results checklist.List) {
	t := p.template
	withBIOS := func(bios config.ProxmoxBIOS) int {
		return slices.IndexFunc(p.vms, func(vm config.Node) bool { return vm.Proxmox.BIOS == bios })
	}
	if i := withBIOS(config.BIOSSeaBIOS); i >= 0 && t.text("bios") == "ovmf" {
		results = append(results, result.Fail("it has UEFI, which the plugin cannot remove from "+p.vms[i].Name, "Remove that node's bios, or use another template."))
	}
	if i := withBIOS(config.BIOSOVMF); i >= 0 && t.text("efidisk0") != "" && t.fields("efidisk0")["efitype"] != "4m" {
		results = append(results, result.Fail("its EFI disk is of the type 2m, and the plugin cannot make that 4m for "+p.vms[i].Name, p.removal("efidisk0")))
	}
	return results
}
