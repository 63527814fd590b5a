package config

import (
	"cmp"
	"reflect"
)

// TemplateOf returns the template that a VM is cloned from: its own, or else the section's.
func (p *Proxmox) TemplateOf(n Node) *ProxmoxTemplate { return cmp.Or(n.Proxmox.Template, p.Template) }

// TemplateDatastore returns where the template of a VM goes, if it is built. A node's own template may be on a host that lacks the section's.
func (p *Proxmox) TemplateDatastore(n Node) string {
	if n.Proxmox.Template != nil {
		return n.Proxmox.Datastore
	}
	return p.Datastore
}

// templateKey returns the path of a key of a VM's template, or without one that of the template.
func (n *Node) templateKey(keys ...string) path {
	keys = append([]string{"template"}, keys...)
	if n.Proxmox.Template != nil {
		return n.at(append([]string{"proxmox"}, keys...)...)
	}
	return keyPath("proxmox").Key(keys...)
}

// checkTemplates refuses two descriptions of one template, and a guest with the ID of any.
func (p *Proxmox) checkTemplates(c *checker, guests []Node) {
	type description struct {
		at        path
		template  *ProxmoxTemplate
		datastore string
	}
	byID := map[int]description{}
	if p.Template != nil && p.Template.VMID != nil {
		byID[*p.Template.VMID] = description{keyPath("proxmox", "template"), p.Template, p.Datastore}
	}
	for _, n := range guests {
		own := n.Proxmox.Template
		if own == nil || own.VMID == nil {
			continue
		}
		first, isKnown := byID[*own.VMID]
		switch at := n.templateKey("vmId"); {
		case !isKnown:
			byID[*own.VMID] = description{n.templateKey(), own, n.Proxmox.Datastore}
		case own.Node != first.template.Node:
			c.Fault(at, "%d is on %s for %s, and on %s by %s; an ID names one template in the cluster, so give its node, or another ID",
				*own.VMID, own.Node, n.Name, first.template.Node, first.at)
		case !own.isSameAs(*first.template):
			c.Fault(at, "%d has other settings for %s than at %s; make them the same, or use another ID", *own.VMID, n.Name, first.at)
		case own.Image != "" && n.Proxmox.Datastore != first.datastore:
			c.Fault(at, "%d would be built on %s for %s, and on %s by %s; give these nodes one datastore, or each its own template",
				*own.VMID, n.Proxmox.Datastore, n.Name, first.datastore, first.at)
		}
	}
	for _, n := range guests {
		if id := n.Proxmox.VMID; id != nil && byID[*id].template != nil {
			c.Fault(n.at("proxmox", "vmId"), "%s gets %d, which is the template's vmId at %s; use a free one", n.Name, *id, byID[*id].at)
		}
	}
}

// isSameAs ignores Linked, as one template can have both linked and full clones.
func (t ProxmoxTemplate) isSameAs(other ProxmoxTemplate) bool {
	t.Linked = other.Linked
	return reflect.DeepEqual(t, other)
}
