package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/keelson/keelson/lab/internal/world"
)

type cloneSource struct {
	VMID        int    `json:"vmId"`
	NodeName    string `json:"nodeName,omitempty"`
	DatastoreID string `json:"datastoreId,omitempty"`
	Full        *bool  `json:"full,omitempty"`
	Retries     int    `json:"retries,omitempty"`
}

// handMade returns a template as the usual guides create it, with its own settings applied on top.
func handMade(id int, t world.ProxmoxTemplate) (guest, error) {
	const debianImageGiB = 2
	g := guest{ID: id, Node: t.Node, Template: true, Storage: t.Storage, GiB: debianImageGiB, HasAgent: t.GuestAgent, MissesIDE: t.MissesIDE}
	g.VM.Disks, g.VM.CDROM.FileID = []disk{{Interface: "scsi0", Size: debianImageGiB}}, "none"
	g.VM.NetworkDevices = []*card{{Bridge: "vmbr0", MACAddress: "BC:24:11:00:00:01"}}
	g.VM.Initialization = &initialization{Interface: "ide2"}
	if t.Settings == nil {
		return g, nil
	}
	err := json.Unmarshal(t.Settings, &g.VM)
	return g, err
}

func (c *cluster) isShared(storage string) bool {
	return slices.Contains([]string{"nfs", "rbd"}, c.StorageTypes[storage])
}

// clone copies a template with all of its settings. If this fails, the plugin stores no ID, even if a VM is left behind.
func (c *cluster) clone(id int, node, pool string, from cloneSource) (guest, error) {
	sourceNode := cmp.Or(from.NodeName, node)
	source, err := c.guest(from.VMID)
	if err != nil || source.Node != sourceNode {
		return guest{}, fmt.Errorf("unable to find configuration file for VM %d on node '%s'", from.VMID, sourceNode)
	}
	g := source
	g.ID, g.Template, g.Storage = id, false, cmp.Or(from.DatastoreID, source.Storage)
	g.VM.PoolID = pool
	if !unlessOff(from.Full) {
		g.Base = source.ID
	}
	// From shared storage, the plugin clones directly to another host. Otherwise it clones on the template's host, and migrates the clone.
	if node != sourceNode {
		if err := cmp.Or(c.requireOnGuest(source.ID, "VM.Audit"), c.requireToSee(source.Storage)); err != nil {
			return g, err
		}
		if c.isShared(source.Storage) {
			g.Node = node
		}
	}
	switch {
	case g.Base != 0 && from.DatastoreID != "":
		return g, errors.New("parameter 'storage' not allowed for linked clones")
	case g.Node != sourceNode && !c.isShared(g.Storage):
		return g, fmt.Errorf("can't clone to non-shared storage '%s'", g.Storage)
	}
	if err := cmp.Or(c.requireOnGuest(source.ID, "VM.Clone"), c.requireOnGuest(id, "VM.Allocate"),
		c.require("/storage/"+g.Storage, "Datastore.AllocateSpace"), c.requireBridges(source.VM.NetworkDevices),
		c.requireDevices(source.VM.board), c.checkPool(pool)); err != nil {
		return g, err
	}
	g.VM.Disks[0].DatastoreID, g.VM.Disks[0].PathInDatastore = g.Storage, ""
	if err := c.whileLocked(g.Storage, func() error { return cmp.Or(c.allocate(g, g.VM.Disks, nil), c.save(g)) }); err != nil || g.Node == node {
		return g, err
	}
	return c.migrate(g, node)
}

func (c *cluster) requireToSee(storage string) error {
	if c.require("/storage/"+storage, "Datastore.AllocateSpace") == nil {
		return nil
	}
	return c.require("/storage/"+storage, "Datastore.Audit")
}

func (c *cluster) migrate(g guest, node string) (guest, error) {
	if err := c.requireOnGuest(g.ID, "VM.Migrate"); err != nil {
		return g, err
	}
	// Thin LVM does not record a volume's base, so it migrates a linked clone like a full one.
	if g.Base != 0 && c.StorageTypes[g.Storage] != "lvmthin" {
		return g, fmt.Errorf("can't migrate '%s:vm-%d-disk-0' as it's a clone of 'base-%d-disk-0'", g.Storage, g.ID, g.Base)
	}
	g.Node = node
	return g, c.save(g)
}

// overlaidOn returns a new VM's settings. Empty inputs are not sent, so the template's values stay.
func (in vmInputs) overlaidOn(template vmInputs) vmInputs {
	in.CPU.Limit, in.CPU.Hotplugged = cmp.Or(in.CPU.Limit, template.CPU.Limit), cmp.Or(in.CPU.Hotplugged, template.CPU.Hotplugged)
	in.CPU.Affinity, in.CPU.Architecture = cmp.Or(in.CPU.Affinity, template.CPU.Affinity), cmp.Or(in.CPU.Architecture, template.CPU.Architecture)
	in.Memory.Shared, in.Memory.Hugepages = cmp.Or(in.Memory.Shared, template.Memory.Shared), cmp.Or(in.Memory.Hugepages, template.Memory.Hugepages)
	in.Memory.KeepHugepages = in.Memory.KeepHugepages || template.Memory.KeepHugepages
	in.Watchdog = cmp.Or(in.Watchdog, template.Watchdog)
	in.Initialization = in.Initialization.overlaidOn(template.Initialization)
	in.Disks = slices.Clone(in.Disks)
	if len(template.Disks) > 0 {
		in.Disks[0].Queues = cmp.Or(in.Disks[0].Queues, template.Disks[0].Queues)
	}
	return in
}

// overlaidOn returns cloud-init's settings after these have been sent. The plugin never deletes a setting, not even in an update.
func (in *initialization) overlaidOn(was *initialization) *initialization {
	if in == nil || was == nil {
		return cmp.Or(in, was)
	}
	is := *in
	is.Interface = cmp.Or(in.Interface, was.Interface, "ide2")
	is.UserAccount = cmp.Or(in.UserAccount, was.UserAccount)
	is.DNS.Domain = cmp.Or(in.DNS.Domain, was.DNS.Domain)
	if in.DNS.Servers == nil {
		is.DNS.Servers = was.DNS.Servers
	}
	if len(was.IPConfigs) > len(in.IPConfigs) {
		is.IPConfigs = slices.Concat(in.IPConfigs, was.IPConfigs[len(in.IPConfigs):])
	}
	// All snippets are in one setting, cicustom.
	if in.UserDataFileID == "" && in.VendorDataFileID == "" {
		is.UserDataFileID, is.VendorDataFileID = was.UserDataFileID, was.VendorDataFileID
	}
	return &is
}
