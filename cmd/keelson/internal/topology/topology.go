// Package topology draws a stack file as a Mermaid flowchart.
package topology

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// providers draws each provider's part of the chart, if it has one.
var providers = map[config.Provider]func(*drawing, []config.Node){
	config.ProviderExisting: (*drawing).existing,
	config.ProviderLibvirt:  (*drawing).libvirt,
	config.ProviderOCI:      (*drawing).oci,
	config.ProviderProxmox:  (*drawing).proxmox,
}

// Mermaid returns the chart's source.
func Mermaid(cfg *config.Config) string {
	d := &drawing{cfg: cfg, ids: map[string]string{}}
	d.line("flowchart TB")
	d.depth++
	for _, provider := range slices.Backward(config.Providers()) {
		providers[provider](d, cfg.NodesOn(provider))
	}
	d.netbox()
	d.vip()
	d.addons()
	d.line("classDef server stroke-width:3px")
	return d.text.String()
}

// addons draws the add-ons, with an arrow for each dependency.
func (d *drawing) addons() {
	if len(d.cfg.Addons) == 0 {
		return
	}
	d.group("addons", "Add-ons", func() {
		for _, name := range sorted.Keys(d.cfg.Addons) {
			addon, kind := d.cfg.Addons[name], "manifest"
			if addon.Chart != nil {
				kind = strings.TrimSpace("chart " + addon.Chart.Version)
			}
			d.line("%s[%s]", d.id("addon", name), label(name, kind))
			for _, earlier := range addon.After {
				d.line("%s --> %s", d.id("addon", earlier), d.id("addon", name))
			}
		}
	})
}

// netbox draws the prefix, with a dotted line to each machine that has an address from it.
func (d *drawing) netbox() {
	if d.cfg.NetBox == nil {
		return
	}
	d.line("netbox([%s])", label("NetBox", strings.TrimSuffix(d.cfg.NetBox.Prefix.String()+" · "+d.cfg.NetBox.VRF, " · ")))
	for _, node := range d.cfg.Machines() {
		if node.Address.NetBox {
			d.line("netbox -.-> %s", d.id("node", node.Name))
		}
	}
}

// vip draws the virtual IP, with a dotted line to each server that may hold it.
func (d *drawing) vip() {
	if !d.cfg.K3s.VIP.IsValid() {
		return
	}
	d.line("vip([%s])", label("Kubernetes API", "virtual IP · "+d.cfg.K3s.VIP.String()))
	for _, server := range d.cfg.Servers() {
		d.line("vip -.- %s", d.id("node", server.Name))
	}
}

func (d *drawing) existing(nodes []config.Node) {
	nodes = slices.DeleteFunc(nodes, func(n config.Node) bool { return d.cfg.OCI.AccountOf(n) != "" })
	if len(nodes) > 0 {
		d.group("existing", "Existing hosts", func() { d.nodes(nodes) })
	}
}

func (d *drawing) libvirt(nodes []config.Node) {
	if len(nodes) == 0 {
		return
	}
	section, network := d.cfg.Libvirt, "NAT network"
	if section.Network.Bridge != "" {
		network = "bridge " + section.Network.Bridge
	} else if section.Network.Name != "" {
		network = "network " + section.Network.Name
	}
	uri, _, _ := strings.Cut(section.URI, "?")
	d.group("libvirt", "libvirt "+uri, func() {
		d.group("libvirt network", withRange(network, section.Network.CIDR), func() { d.nodes(nodes) })
	})
}

func (d *drawing) proxmox(nodes []config.Node) {
	if len(nodes) == 0 {
		return
	}
	section, byHost := d.cfg.Proxmox, map[string][]config.Node{}
	for _, node := range nodes {
		byHost[node.Proxmox.Node] = append(byHost[node.Proxmox.Node], node)
	}
	d.group("proxmox", proxmoxTitle(section.Network), func() {
		for _, host := range sorted.Keys(byHost) {
			d.group("host "+host, "host "+host, func() { d.nodes(byHost[host]) })
		}
	})
}

func withRange(name string, cidr netip.Prefix) string {
	if !cidr.IsValid() {
		return name
	}
	return name + " · " + cidr.String()
}

// nodes draws each with its data disks.
func (d *drawing) nodes(nodes []config.Node) {
	for _, node := range nodes {
		id, class := d.id("node", node.Name), ""
		if node.Role == config.Server {
			class = ":::server"
		}
		d.line("%s[%s]%s", id, label(describe(node)...), class)
		for _, name := range sorted.Keys(node.DataDisks) {
			disk, title := node.DataDisks[name], name
			if disk.Size != 0 {
				title += " · " + disk.Size.String()
			}
			if disk.VolumeID != "" {
				title += " · existing volume"
			}
			title += describeBackups(disk.BackupPolicy)
			d.line("%s --- %s[(%s)]", id, d.id("disk", node.Name+"."+name), label(title, cmp.Or(disk.Mount, "raw")))
		}
	}
}

func describe(node config.Node) []string {
	role := string(node.Role)
	if node.Role == config.None {
		role = "plain machine"
	}
	if node.Address.IP.IsValid() {
		role += " · " + node.Address.IP.String()
	}
	lines := []string{node.Name, role}
	if own := node.Libvirt; own != nil {
		// A URL's query may hold a signature.
		image, _, _ := strings.Cut(own.Image+own.ImageVolume, "?")
		lines = append(lines, "image "+path.Base(image))
	}
	if node.CPUs != nil && node.Memory != nil {
		lines = append(lines, fmt.Sprintf("%d CPU · %s", *node.CPUs, node.Memory))
	}
	if guest := node.Proxmox; guest != nil && guest.VMID != nil {
		lines = append(lines, fmt.Sprintf("%s %d", guest.Kind, *guest.VMID))
		lines = append(lines, describeProxmox(guest)...)
	}
	return lines
}
