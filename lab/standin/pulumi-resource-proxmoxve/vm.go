package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/keelson/keelson/internal/pluginkit"
)

type typed struct {
	Type string `json:"type,omitempty"`
}

type cpu struct {
	Cores        int     `json:"cores,omitempty"`
	Type         string  `json:"type,omitempty"`
	Architecture string  `json:"architecture,omitempty"`
	Affinity     string  `json:"affinity,omitempty"`
	Hotplugged   int     `json:"hotplugged,omitempty"`
	Limit        float64 `json:"limit,omitempty"`
}

type serialPort struct {
	Device string `json:"device"`
}

type memory struct {
	Dedicated     int    `json:"dedicated,omitempty"`
	Swap          int    `json:"swap,omitempty"`
	Shared        int    `json:"shared,omitempty"`
	Hugepages     string `json:"hugepages,omitempty"`
	KeepHugepages bool   `json:"keepHugepages,omitempty"`
}

// hardware holds the inputs whose change restarts a VM.
type hardware struct {
	board
	Agent           agentSettings `json:"agent,omitzero"`
	CPU             cpu           `json:"cpu,omitzero"`
	Memory          memory        `json:"memory,omitzero"`
	OperatingSystem typed         `json:"operatingSystem,omitzero"`
	VGA             typed         `json:"vga,omitzero"`
	SCSIHardware    string        `json:"scsiHardware,omitempty"`
	BootOrders      []string      `json:"bootOrders,omitempty"`
	SerialDevices   []serialPort  `json:"serialDevices,omitzero"`
	Watchdog        struct {
		Enabled bool `json:"enabled,omitempty"`
	} `json:"watchdog,omitzero"`
	Initialization *initialization `json:"initialization,omitempty"`
}

type vmInputs struct {
	hardware
	placement
	NodeName      string       `json:"nodeName"`
	VMID          int          `json:"vmId"`
	Name          string       `json:"name,omitempty"`
	Description   string       `json:"description,omitempty"`
	Template      bool         `json:"template,omitempty"`
	Started       *bool        `json:"started,omitempty"`
	OnBoot        *bool        `json:"onBoot,omitempty"`
	StopOnDestroy bool         `json:"stopOnDestroy,omitempty"`
	Clone         *cloneSource `json:"clone,omitempty"`
	CDROM         struct {
		FileID    string `json:"fileId,omitempty"`
		Interface string `json:"interface,omitempty"`
	} `json:"cdrom,omitzero"`
	Disks          []disk  `json:"disks,omitempty"`
	NetworkDevices []*card `json:"networkDevices,omitempty"`
}

type vmState struct {
	vmInputs
	report
}

func vmResource(s settings) pluginkit.Type {
	return operations[vmInputs, vmState]{
		create: (*cluster).createVM,
		read:   (*cluster).readVM,
		update: (*cluster).updateVM,
		delete: func(c *cluster, ctx context.Context, old vmState) error {
			if err := c.requireOnGuest(old.VMID, "VM.Allocate", "VM.PowerMgmt"); err != nil {
				return err
			}
			return c.destroy(ctx, old.VMID)
		},
	}.on(s, pluginkit.Resource[vmInputs, vmState]{
		Replaces: []string{
			"vmId", "nodeName", "clone", "clone.vmId", "clone.nodeName", "clone.datastoreId", "clone.full", "clone.retries",
			"initialization.vendorDataFileId", "initialization.userDataFileId", "efiDisk.type",
		},
		DeleteFirst: true,
		Defaults:    (*vmInputs).fillDefaults,
		Computed:    []string{"initialization.userDataFileId", "initialization.vendorDataFileId", "initialization.interface", "poolId"},
		CreateOnly:  []string{"disks[*].pathInDatastore"},
	})
}

var dnsName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?$`)

// checkVM refuses the settings that Proxmox VE would.
func (c *cluster) checkVM(ctx context.Context, in vmInputs) error {
	if !dnsName.MatchString(in.Name) {
		return errors.New("HTTP 400: name: invalid format - value does not look like a valid DNS name")
	}
	if in.CDROM.FileID == "" && !c.isRoot {
		return errors.New("HTTP 403: Permission check failed (/, Sys.Console)")
	}
	if in.Initialization != nil {
		if err := c.checkStorage(in.Initialization.DatastoreID, c.DiskStorages); err != nil {
			return err
		}
	}
	if in.EFIDisk != nil {
		if err := c.checkStorage(in.EFIDisk.DatastoreID, c.DiskStorages); err != nil {
			return err
		}
	}
	for _, d := range in.Disks {
		if err := cmp.Or(c.checkStorage(d.DatastoreID, c.DiskStorages), c.require("/storage/"+d.DatastoreID, "Datastore.AllocateSpace", "Datastore.Audit")); err != nil {
			return err
		}
		if isSet(d.IOThread) && !d.isVirtio() && in.SCSIHardware != "virtio-scsi-single" {
			pluginkit.Warn(ctx, "iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring")
		}
	}
	return cmp.Or(c.requireBridges(in.NetworkDevices), c.requireOnGuest(in.VMID, "VM.Audit", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Cloudinit",
		"VM.Config.Disk", "VM.Config.HWType", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options"))
}

// createVM returns an ID once the VM exists. If anything fails after that, the bridge stores the VM as it was planned.
func (c *cluster) createVM(ctx context.Context, in vmInputs) (string, vmState, error) {
	if err := c.checkNew(in.NodeName, in.VMID); err != nil {
		return "", vmState{}, err
	}
	g, err := c.makeVM(ctx, in)
	if err != nil {
		return "", vmState{}, err
	}
	state := vmState{vmInputs: in}
	if err = c.setUp(ctx, g, in); err == nil {
		state, err = c.readVM(ctx, state)
	}
	return strconv.Itoa(g.ID), state, pluginkit.Partial(err)
}

func (c *cluster) makeVM(ctx context.Context, in vmInputs) (guest, error) {
	if in.Clone != nil {
		return c.clone(in.VMID, in.NodeName, in.PoolID, *in.Clone)
	}
	g := guest{ID: in.VMID, Node: in.NodeName, Template: in.Template, Storage: in.Disks[0].DatastoreID, GiB: in.Disks[0].Size}
	if from := in.Disks[0].ImportFrom; from != "" {
		source, err := c.readFile(g.Node, from)
		if err != nil {
			return g, err
		}
		// A cloud image may well have a kernel without drivers for IDE.
		g.HasAgent, g.MissesIDE = slices.Contains(c.AgentImages, source), true
	}
	if err := cmp.Or(c.requireOnGuest(g.ID, "VM.Allocate"), c.checkVM(ctx, in)); err != nil {
		return g, err
	}
	return g, c.whileLocked(g.Storage, func() error { return c.save(g) })
}

// setUp configures a new VM, gives it its disks and starts it.
func (c *cluster) setUp(ctx context.Context, g guest, in vmInputs) error {
	if err := c.checkVM(ctx, in); err != nil {
		return err
	}
	system := in.Disks[0]
	if system.Size < g.GiB {
		return fmt.Errorf("disk resize failure: requested size (%dG) is lower than current size (%dG)", system.Size, g.GiB)
	}
	if system.DatastoreID != g.Storage {
		g.Base = 0 // A disk that moves becomes a full copy.
	}
	cloned, placed := g.VM.Disks, g.VM.placement
	merged, err := in.board.overlaidOn(g.VM.board)
	if err := cmp.Or(err, c.requireDevices(in.board), c.place(&placed, placement{}, in.placement)); err != nil {
		return err
	}
	g.VM = in.overlaidOn(g.VM)
	g.VM.board, g.VM.placement = merged, placed
	if err := cmp.Or(c.allocate(g, g.VM.Disks, cloned), c.save(g)); err != nil || !unlessOff(in.Started) || in.Template {
		return err
	}
	if g.GiB < system.Size && len(in.SerialDevices) == 0 {
		return errors.New("the guest's kernel has panicked: its disk has grown, and it has no serial port")
	}
	return c.run(ctx, g, nil)
}

// run plugs in a VM's cards and the disks that it did not have, and starts it if it is off.
func (c *cluster) run(ctx context.Context, g guest, formerDisks []disk) error {
	if err := c.connect(ctx, &g, g.VM.NetworkDevices); err != nil {
		return err
	}
	if err := cmp.Or(c.save(g), c.attach(ctx, g, g.VM.Disks, formerDisks)); err != nil || c.host(g).Running() {
		return err
	}
	return c.startVM(ctx, g)
}

func (c *cluster) readVM(ctx context.Context, old vmState) (vmState, error) {
	g, err := c.guest(old.VMID)
	if err != nil {
		return old, err
	}
	state := vmState{vmInputs: old.vmInputs}
	state.hardware, state.Disks, state.NetworkDevices = g.VM.hardware, g.VM.Disks, readBack(g.VM.NetworkDevices)
	state.Started, state.Agent = new(c.host(g).Running()), old.Agent
	state.board, state.placement = g.VM.readBack(old.board), c.readPlacement(g.VM.placement, old.placement)
	for i := range state.Disks {
		// The real plugin's state always has this block, although the inputs do not.
		state.Disks[i].Speed = &struct{}{}
	}
	if init := state.Initialization; init != nil && old.Initialization != nil {
		// A clone's DNS settings are read back only if the inputs have at least one, and then all are read.
		if old.Initialization.DNS.Servers == nil && old.Initialization.DNS.Domain == "" {
			init.DNS = dns{}
		}
		if init.UserAccount != nil && init.UserAccount.Password != "" {
			init.UserAccount.Password = "**********"
		}
	}
	if *state.Started {
		state.report, err = old.Agent.ask(ctx, c.host(g))
	}
	return state, err
}

// If updateVM fails, the bridge still stores the VM as it was planned.
func (c *cluster) updateVM(ctx context.Context, old vmState, in vmInputs) (vmState, error) {
	g, err := c.guest(in.VMID)
	if err != nil {
		return old, fmt.Errorf("VM %d %v", in.VMID, err) //nolint:errorlint // Only a read may find it gone.
	}
	in.Disks = withPathsOf(old.Disks, in.Disks)
	state := vmState{vmInputs: in, report: old.report}
	if err = c.changeVM(ctx, g, old.vmInputs, in); err == nil {
		state, err = c.readVM(ctx, state)
	}
	return state, pluginkit.Partial(err)
}

// changeVM sends only what differs from the state.
func (c *cluster) changeVM(ctx context.Context, g guest, old, in vmInputs) error {
	if err := c.moveToPool(&g, old.PoolID, in.PoolID); err != nil {
		return err
	}
	if err := cmp.Or(c.checkVM(ctx, in), c.place(&g.VM.placement, old.placement, in.placement)); err != nil {
		return err
	}
	if !slices.Equal(old.devices(), in.devices()) {
		if err := cmp.Or(c.requireDevices(g.VM.board), c.requireDevices(in.board)); err != nil {
			return err
		}
	}
	formerDisks := g.VM.Disks
	if !reflect.DeepEqual(old.Disks, in.Disks) {
		g.VM.Disks = slices.Clone(in.Disks)
		if err := c.allocate(g, g.VM.Disks, formerDisks); err != nil {
			return err
		}
	}
	if !reflect.DeepEqual(old.NetworkDevices, in.NetworkDevices) {
		if err := c.requireBridges(g.VM.NetworkDevices); err != nil {
			return err
		}
		g.VM.NetworkDevices = in.NetworkDevices
	}
	if in.Initialization != nil && old.Initialization != nil {
		// Edits to the masked password are suppressed.
		if was, is := old.Initialization.UserAccount, in.Initialization.UserAccount; was != nil && is != nil {
			was.Password = is.Password
		}
	}
	restarts := !reflect.DeepEqual(old.hardware, in.hardware) || old.Disks[0].Queues != in.Disks[0].Queues
	if was := g.VM.hardware; restarts {
		g.VM.hardware = in.hardware
		g.VM.board = was.updated(old.board, in.board)
		g.VM.Initialization, g.VM.CPU.Architecture = in.Initialization.overlaidOn(was.Initialization), cmp.Or(in.CPU.Architecture, was.CPU.Architecture)
	}
	started := unlessOff(in.Started) && !in.Template
	if restarts || !started {
		if err := c.host(g).PowerOff(ctx); err != nil {
			return err
		}
	}
	if err := c.save(g); err != nil || !started {
		return err
	}
	return c.run(ctx, g, formerDisks)
}
