package main

import (
	"cmp"
	"context"
	"regexp"
)

const leastVolumeGBs = 50

func checkVolumeSize(was, wanted int) error {
	if least := max(was, leastVolumeGBs); wanted < least || wanted > 32768 {
		return invalid("this volume can have %d to 32768 GB, not %d", least, wanted)
	}
	return nil
}

type volume struct {
	resource
	AvailabilityDomain string `json:"availabilityDomain"`
	GBs                int    `json:"sizeInGBs"`
	VPUsPerGB          int    `json:"vpusPerGB"`
}

var volumes = kind[volume]{
	path: coreAPI + "/volumes", ready: available, ended: terminated,
	defaults:  `{"sizeInGBs": 1024, "vpusPerGB": 10}`,
	updatable: []string{"sizeInGBs", "vpusPerGB"},
	uses:      func(in volume) []string { return []string{in.CompartmentID} },
	save: func(r *request, was, in *volume) error {
		was = cmp.Or(was, &volume{})
		if err := cmp.Or(r.checkDomain(in.AvailabilityDomain), checkVolumeSize(was.GBs, in.GBs)); err != nil {
			return err
		}
		return r.oracle.hardware().SizeVolume(context.Background(), in.ID, in.GBs)
	},
	remove: func(r *request, v volume) error {
		r.unassign(v.ID)
		return r.oracle.hardware().DeleteVolume(v.ID)
	},
}

// bootVolume is only a record: a lab host's system disk has no size.
type bootVolume struct {
	resource
	GBs int `json:"sizeInGBs"`
}

var bootVolumes = kind[bootVolume]{
	updatable: []string{"sizeInGBs"},
	save:      func(_ *request, was, in *bootVolume) error { return checkVolumeSize(was.GBs, in.GBs) },
}

var volumeRoutes = routes{
	"GET " + coreAPI + "/bootVolumes/{id}": bootVolumes.read,
	"PUT " + coreAPI + "/bootVolumes/{id}": bootVolumes.update,
}

type volumeAttachment struct {
	resource
	// A request has a type, and a reply an attachmentType.
	Type           string `json:"type,omitempty"`
	AttachmentType string `json:"attachmentType"`
	InstanceID     string `json:"instanceId"`
	VolumeID       string `json:"volumeId"`
	Device         string `json:"device"`
}

const detached = "DETACHED"

var devicePath = regexp.MustCompile(`^/dev/oracleoci/oraclevd([b-z]|a[a-g])$`)

var attachments = kind[volumeAttachment]{
	path: coreAPI + "/volumeAttachments", ready: "ATTACHING", ended: detached,
	uses: func(in volumeAttachment) []string { return []string{in.VolumeID} },
	save: func(r *request, _, in *volumeAttachment) error {
		owner, err := find[instance](r, in.InstanceID)
		if err := cmp.Or(err, owner.checkSettled(), r.checkAttachment(*in, owner)); err != nil {
			return err
		}
		in.CompartmentID = owner.CompartmentID
		in.AttachmentType = in.Type
		in.Type = ""

		attach := job{subject: in.ID, settled: "ATTACHED", failed: func(c *cloud) error {
			c.end(in.ID, detached)
			return nil
		}}
		// An iSCSI volume would not appear before a login from inside the instance.
		if host := r.host(owner.ID); in.AttachmentType == "paravirtualized" {
			attach.do = func(ctx context.Context) error { return r.oracle.hardware().Attach(ctx, host, in.Device, in.VolumeID) }
		}
		r.start(created, attach)
		return nil
	},
	remove: func(r *request, a volumeAttachment) error {
		return r.oracle.hardware().Detach(r.host(a.InstanceID), a.Device)
	},
}

func (c *cloud) checkAttachment(in volumeAttachment, owner instance) error {
	if !devicePath.MatchString(in.Device) {
		return invalid("%q is not a device path", in.Device)
	}
	if owner.AvailabilityDomain != get[volume](c, in.VolumeID).AvailabilityDomain {
		return invalid("the volume and the instance are in different availability domains")
	}
	for id, other := range all[volumeAttachment](c) {
		if other.VolumeID == in.VolumeID || other.InstanceID == in.InstanceID && other.Device == in.Device {
			return conflict("the volume or the device path is in use by %s", id)
		}
	}
	return nil
}
