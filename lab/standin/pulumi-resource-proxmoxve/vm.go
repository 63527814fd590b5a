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
	Cores int    `json:"cores,omitempty"`
	Type  string `json:"type,omitempty"`
}

type memory struct {
	Dedicated int `json:"dedicated,omitempty"`
	Swap      int `json:"swap,omitempty"`
}

// hardware holds the inputs whose change restarts a VM.
type hardware struct {
	Agent           agentSettings `json:"agent,omitzero"`
	CPU             cpu           `json:"cpu,omitzero"`
	Memory          memory        `json:"memory,omitzero"`
	OperatingSystem typed         `json:"operatingSystem,omitzero"`
	VGA             typed         `json:"vga,omitzero"`
	SCSIHardware    string        `json:"scsiHardware,omitempty"`
	BootOrders      []string      `json:"bootOrders,omitempty"`
	SerialDevices   []struct {
		Device string `json:"device"`
	} `json:"serialDevices,omitempty"`
	Initialization *initialization `json:"initialization,omitempty"`
}

type vmInputs struct {
	hardware
	NodeName      string `json:"nodeName"`
	VMID          int    `json:"vmId"`
	Name          string `json:"name,omitempty"`
	Description   string `json:"description,omitempty"`
	Template      bool   `json:"template,omitempty"`
	Started       *bool  `json:"started,omitempty"`
	OnBoot        *bool  `json:"onBoot,omitempty"`
	StopOnDestroy bool   `json:"stopOnDestroy,omitempty"`
	Clone         *struct {
		VMID        int    `json:"vmId"`
		NodeName    string `json:"nodeName,omitempty"`
		DatastoreID string `json:"datastoreId,omitempty"`
		Full        *bool  `json:"full,omitempty"`
		Retries     int    `json:"retries,omitempty"`
	} `json:"clone,omitempty"`
	CDROM struct {
		FileID    string `json:"fileId,omitempty"`
		Interface string `json:"interface,omitempty"`
	} `json:"cdrom,omitzero"`
	Disks          []disk `json:"disks,omitempty"`
	NetworkDevices []card `json:"networkDevices,omitempty"`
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
		delete: func(c *cluster, ctx context.Context, old vmState) error { return c.destroy(ctx, old.VMID) },
	}.on(s, pluginkit.Resource[vmInputs, vmState]{
		Replaces: []string{
			"vmId", "nodeName", "clone", "clone.vmId", "clone.nodeName", "clone.datastoreId", "clone.full", "clone.retries",
			"initialization.vendorDataFileId", "initialization.userDataFileId",
		},
		DeleteFirst: true,
		CreateOnly:  []string{"disks[*].pathInDatastore"},
	})
}

var dnsName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?$`)

// checkVM refuses what Proxmox VE would, once the plugin has filled in its defaults.
func (c *cluster) checkVM(ctx context.Context, in *vmInputs) error {
	if in.Disks == nil {
		in.Disks = []disk{{Interface: "scsi0"}}
	}
	if !dnsName.MatchString(in.Name) {
		return errors.New("HTTP 400: name: invalid format - value does not look like a valid DNS name")
	}
	if in.CDROM.FileID == "" && !c.isRoot {
		return errors.New("HTTP 403: Permission check failed (/, Sys.Console)")
	}
	if in.Initialization != nil {
		if err := c.checkStorage(cmp.Or(in.Initialization.DatastoreID, defaultStorage), c.DiskStorages); err != nil {
			return err
		}
	}
	for _, d := range in.Disks {
		if err := c.checkStorage(d.storage(), c.DiskStorages); err != nil {
			return err
		}
		if isSet(d.IOThread) && !d.isVirtio() && in.SCSIHardware != "virtio-scsi-single" {
			pluginkit.Warn(ctx, "iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring")
		}
	}
	return nil
}

func (c *cluster) createVM(ctx context.Context, in vmInputs) (string, vmState, error) {
	g := guest{ID: in.VMID, Node: in.NodeName, Template: in.Template}
	if err := cmp.Or(c.checkNew(g.Node, g.ID), c.checkVM(ctx, &in)); err != nil {
		return "", vmState{}, err
	}
	g.Storage, g.GiB = in.Disks[0].storage(), in.Disks[0].gib()
	sourceGiB, err := c.fill(&g, in)
	if err != nil {
		return "", vmState{}, err
	}
	if err := c.whileLocked(g.Storage, func() error { return cmp.Or(c.allocate(g, in.Disks, nil), c.save(g)) }); err != nil {
		return "", vmState{}, err
	}
	if unlessOff(in.Started) && !in.Template {
		if sourceGiB < g.GiB && len(in.SerialDevices) == 0 {
			return "", vmState{}, errors.New("the guest's kernel has panicked: its disk has grown, and it has no serial port")
		}
		if err := cmp.Or(c.connect(ctx, &g, in.NetworkDevices), c.save(g)); err != nil {
			return "", vmState{}, err
		}
		if err := cmp.Or(c.attach(ctx, g, in.Disks, nil), c.startVM(ctx, g, in)); err != nil {
			return "", vmState{}, err
		}
	}
	state, err := c.readVM(ctx, vmState{vmInputs: in})
	return strconv.Itoa(g.ID), state, err
}

// fill takes over what is on the system disk's source, and returns that one's size.
func (c *cluster) fill(g *guest, in vmInputs) (int, error) {
	if from := in.Disks[0].ImportFrom; from != "" {
		source, err := c.readFile(g.Node, from)
		g.HasAgent = slices.Contains(c.AgentImages, source)
		return 0, err
	}
	if in.Clone == nil {
		return g.GiB, nil
	}
	source, err := c.guest(in.Clone.VMID)
	switch isFull := unlessOff(in.Clone.Full); {
	case err != nil || source.Node != cmp.Or(in.Clone.NodeName, g.Node):
		return 0, fmt.Errorf("unable to find configuration file for VM %d on node '%s'", in.Clone.VMID, cmp.Or(in.Clone.NodeName, g.Node))
	case !isFull && in.Clone.DatastoreID != "":
		return 0, errors.New("parameter 'storage' not allowed for linked clones")
	case g.GiB < source.GiB:
		return 0, fmt.Errorf("disk resize failure: requested size (%dG) is lower than current size (%dG)", g.GiB, source.GiB)
	case !isFull && g.Storage == source.Storage:
		g.Base = source.ID
	}
	g.HasAgent = source.HasAgent
	return source.GiB, nil
}

func (c *cluster) readVM(ctx context.Context, old vmState) (vmState, error) {
	g, err := c.guest(old.VMID)
	if err != nil {
		return old, err
	}
	state := vmState{vmInputs: old.vmInputs}
	state.Started, state.NetworkDevices = new(c.host(g).Running()), readBack(old.NetworkDevices)
	for i := range state.Disks {
		// The plugin's inputs and its state differ in this block for ever.
		state.Disks[i].Speed = &struct{}{}
	}
	if init := state.Initialization; init != nil && init.UserAccount != nil && init.UserAccount.Password != "" {
		init.UserAccount.Password = "**********"
	}
	if *state.Started {
		state.report, err = old.Agent.ask(ctx, c.host(g))
	}
	return state, err
}

func (c *cluster) updateVM(ctx context.Context, old vmState, in vmInputs) (vmState, error) {
	g, err := c.guest(in.VMID)
	if err != nil {
		return old, fmt.Errorf("VM %d %v", in.VMID, err) //nolint:errorlint // Only a read may find it gone.
	}
	if err := cmp.Or(c.checkVM(ctx, &in), c.allocate(g, in.Disks, old.Disks)); err != nil {
		return old, err
	}
	if in.Initialization != nil && old.Initialization != nil {
		// Edits to the masked password are suppressed.
		if was, is := old.Initialization.UserAccount, in.Initialization.UserAccount; was != nil && is != nil {
			was.Password = is.Password
		}
	}
	host, started := c.host(g), unlessOff(in.Started) && !in.Template
	if !started || !reflect.DeepEqual(old.hardware, in.hardware) {
		if err := host.PowerOff(ctx); err != nil {
			return old, err
		}
	}
	if started {
		err = cmp.Or(c.connect(ctx, &g, in.NetworkDevices), c.save(g), c.attach(ctx, g, in.Disks, old.Disks))
		if err == nil && !host.Running() {
			err = c.startVM(ctx, g, in)
		}
	}
	if err != nil {
		return old, err
	}
	return c.readVM(ctx, vmState{vmInputs: in})
}
