package livecheck

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/keelson/keelson/cmd/keelson/internal/checklist"
	"github.com/keelson/keelson/internal/sorted"
	"github.com/keelson/keelson/stacks/config"
)

// grant is a privilege on a path.
type grant struct{ path, privilege string }

// needs lists what the login must have. Any one grant of an entry is enough; the first is reported if all are missing.
type needs [][]grant

func (n *needs) all(path string, privileges ...string) {
	for _, privilege := range privileges {
		n.any(path, privilege)
	}
}

func (n *needs) any(path string, privileges ...string) {
	var choice []grant
	for _, privilege := range privileges {
		choice = append(choice, grant{path, privilege})
	}
	*n = append(*n, choice)
}

func (n *needs) guest(id int) {
	n.all(guestPath(id), "VM.Allocate", "VM.Audit", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Cloudinit", "VM.Config.Disk",
		"VM.Config.HWType", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options")
}

func (n *needs) disks(storage string) {
	n.all("/storage/"+storage, "Datastore.AllocateSpace")
	n.any("/storage/"+storage, "Datastore.Audit", "Datastore.Allocate")
}

var plainBridge = regexp.MustCompile(`^vmbr\d+$`)

// bridge accepts a grant in any zone for a VNet, because a login that may only use a VNet cannot look up its zone.
func (n *needs) bridge(zones []string, name, vlan string) {
	if plainBridge.MatchString(name) {
		zones = []string{"localnetwork"}
	} else {
		zones = append([]string{"ZONE", "localnetwork"}, zones...)
	}
	var choice []grant
	for _, zone := range zones {
		choice = append(choice, grant{strings.TrimSuffix("/sdn/zones/"+zone+"/"+name+"/"+vlan, "/"), "SDN.Use"})
	}
	*n = append(*n, choice)
}

func guestPath(id int) string { return fmt.Sprint("/vms/", id) }

// needs leaves out containers, which require the root login.
func (p *proxmoxCheck) needs(zones []string) (n needs) {
	n.bridge(zones, p.Network.Bridge, vlanText(p.Network.VLAN))
	for _, group := range p.groups {
		for _, vm := range group.vms {
			group.addVMNeeds(&n, vm)
			n.hardware(zones, vm)
		}
		group.addTemplateNeeds(&n, zones)
	}
	return n
}

func (p *proxmoxCheck) addTemplateNeeds(n *needs, zones []string) {
	n.all(guestPath(*p.Template.VMID), "VM.Clone")
	for _, key := range p.template.keys(`net\d+`) {
		if card := p.template.fields(key); card["bridge"] != "" {
			n.bridge(zones, card["bridge"], card["tag"])
		}
	}
	for _, bus := range deviceBuses {
		for _, key := range p.template.keys(bus.slots + `\d+`) {
			if mapping := p.template.fields(key)["mapping"]; mapping != "" {
				n.all("/mapping/"+bus.name+"/"+mapping, "Mapping.Use")
			}
		}
	}
	if p.buildsTemplate() {
		n.guest(*p.Template.VMID)
		n.disks(p.Datastore)
		n.all("/storage/"+p.FileDatastore, "Datastore.Allocate", "Datastore.AllocateTemplate", "Datastore.Audit")
		download := grant{"/nodes/" + p.Template.Node, "Sys.AccessNetwork"}
		*n = append(*n, []grant{{"/", "Sys.Audit"}, download}, []grant{{"/", "Sys.Modify"}, download})
	}
}

func (p *proxmoxCheck) addVMNeeds(n *needs, vm config.Node) {
	own := guestPath(*vm.Proxmox.VMID)
	n.guest(*vm.Proxmox.VMID)
	n.all(own, "VM.PowerMgmt")
	n.disks(vm.Proxmox.Datastore)
	if len(vm.DataDisks) > 0 {
		// The VMs that hold data disks have IDs from this one up.
		n.guest(900_000_000)
	}
	if vm.Address.DHCP {
		n.any(own, "VM.GuestAgent.Audit", "VM.GuestAgent.Unrestricted", "VM.Monitor")
	}
	if p.needsSnippet(vm) {
		n.all("/storage/"+p.FileDatastore, "Datastore.Allocate", "Datastore.Audit")
	}

	isAway := p.isOnOtherHost(vm)
	if isAway {
		n.all(guestPath(*p.Template.VMID), "VM.Audit")
	}
	if isAway && !p.Template.Shared && !p.isTemplateShared() {
		n.all(own, "VM.Migrate")
	}
	for _, storage := range p.templateStorages() {
		if p.Template.Linked || isAway && p.Template.Shared {
			n.all("/storage/"+storage, "Datastore.AllocateSpace")
		} else if isAway {
			n.any("/storage/"+storage, "Datastore.Audit", "Datastore.AllocateSpace")
		}
	}
}

// permissions maps paths to the privileges there. A privilege's value says only whether it propagates.
type permissions map[string]map[string]perlBool

func (known permissions) zones() (zones []string) {
	for _, path := range sorted.Keys(known) {
		if rest, isInZone := strings.CutPrefix(path, "/sdn/zones/"); isInZone {
			zone, _, _ := strings.Cut(rest, "/")
			zones = append(zones, zone)
		}
	}
	return slices.Compact(zones)
}

// missingPrivileges queries each path that is not in the full list, so that Proxmox VE itself applies propagation and NoAccess.
func (p *proxmoxCheck) missingPrivileges(ctx context.Context) (missing map[string][]string, err error) {
	known := permissions{}
	if err := p.api.get(ctx, "/access/permissions", &known); err != nil {
		return nil, err
	}
	has := func(g grant) bool {
		if _, isKnown := known[g.path]; !isKnown && err == nil {
			var answer permissions
			err = p.api.get(ctx, "/access/permissions?path="+url.QueryEscape(g.path), &answer)
			known[g.path] = answer[g.path]
		}
		_, isGranted := known[g.path][g.privilege]
		return isGranted
	}
	missing = map[string][]string{}
	for _, choice := range p.needs(known.zones()) {
		first := choice[0]
		if !slices.ContainsFunc(choice, has) && !slices.Contains(missing[first.path], first.privilege) {
			missing[first.path] = append(missing[first.path], first.privilege)
		}
	}
	return missing, err
}

func (p *proxmoxCheck) checkPrivileges(ctx context.Context) (results checklist.List) {
	if len(p.vms) == 0 {
		return nil
	}
	missing, err := p.missingPrivileges(ctx)
	if err != nil {
		return checklist.List{checklist.Of("privileges", "proxmox").Warn(err.Error(), "Compare the login's privileges with docs/proxmox.md.")}
	}
	if len(missing) == 0 {
		return checklist.List{checklist.Of("privileges", "proxmox").OK("the login has all that the stack file needs")}
	}
	for _, path := range sorted.Keys(missing) {
		remedy := "Grant a role that has them on that path or above it: `pveum acl modify PATH --users USER --roles ROLE`. " +
			"A token with privilege separation needs the same with --tokens."
		if strings.HasPrefix(path, "/sdn/zones/ZONE/") {
			remedy += " ZONE is the VNet's zone, or localnetwork for a plain bridge."
		}
		results = append(results, checklist.Of("privileges", path).Fail("the login lacks "+strings.Join(missing[path], ", "), remedy))
	}
	return results
}
