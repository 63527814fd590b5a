package main

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/netip"
	"regexp"
	"strings"
)

type instanceArgs struct {
	placed
	AvailabilityDomain string `json:"availabilityDomain"`
	Shape              string `json:"shape"`
	ShapeConfig        struct {
		OCPUs     float64 `json:"ocpus"`
		MemoryGBs float64 `json:"memoryInGbs"`
	} `json:"shapeConfig,omitzero"`
	SourceDetails struct {
		SourceType string `json:"sourceType"`
		SourceID   string `json:"sourceId"`
		GBs        int    `json:"bootVolumeSizeInGbs,string"`
	} `json:"sourceDetails"`
	CreateVNICDetails struct {
		SubnetID       string     `json:"subnetId"`
		AssignPublicIP string     `json:"assignPublicIp,omitempty"`
		PrivateIP      netip.Addr `json:"privateIp,omitzero"`
	} `json:"createVnicDetails"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

type instance struct {
	instanceArgs
	PrivateIP netip.Addr `json:"privateIp"`
	PublicIP  netip.Addr `json:"publicIp"`
}

var instances = kind[instanceArgs, instance]{
	replaces: []string{"availabilityDomain", "createVnicDetails.subnetId", "createVnicDetails.privateIp", "metadata.user_data", "metadata.ssh_authorized_keys"},
	computed: []string{"createVnicDetails.privateIp"},
	stable:   []string{"privateIp", "publicIp"},
	uses:     func(in instanceArgs) []string { return []string{in.CompartmentID, in.CreateVNICDetails.SubnetID} },
	save: func(r *request, known *instance, in instanceArgs) (instance, error) {
		if err := cmp.Or(in.check(), r.checkDomain(in.AvailabilityDomain)); err != nil {
			return instance{}, err
		}
		if known == nil {
			return r.launch(in)
		}
		return r.reshape(in)
	},
	remove: func(r *request, _ instance) error { return r.terminate() },
}

func (in instanceArgs) check() error {
	size, image := in.ShapeConfig, in.SourceDetails.SourceID
	switch {
	case strings.HasSuffix(in.Shape, ".Flex") != (size.OCPUs > 0):
		return invalid("the flexible shapes, and no others, take a shapeConfig; this is %s", in.Shape)
	case size.MemoryGBs < size.OCPUs || size.MemoryGBs > 64*size.OCPUs:
		return invalid("each OCPU takes 1 to 64 GB of memory")
	case in.SourceDetails.SourceType != "image" || !strings.HasPrefix(image, "ocid1.image."):
		return invalid("%q is not an image", image)
	case strings.Contains(image, "build") && !strings.Contains(image, architecture(in.Shape)):
		return invalid("the shape %s does not suit the image %s", in.Shape, image)
	}
	return checkVolumeSize(0, in.SourceDetails.GBs)
}

func (r *request) launch(in instanceArgs) (launched instance, err error) {
	if r.Capacity != nil {
		if *r.Capacity--; *r.Capacity < 0 {
			return launched, errors.New("500-InternalError, Out of host capacity")
		}
	}
	if in.CreateVNICDetails.PrivateIP, err = r.allocate(in.CreateVNICDetails.SubnetID, in.CreateVNICDetails.PrivateIP); err != nil {
		return launched, err
	}
	launched = instance{instanceArgs: in, PrivateIP: in.CreateVNICDetails.PrivateIP}
	if in.CreateVNICDetails.AssignPublicIP != "false" {
		launched.PublicIP = r.publicAddress(r.id)
	}
	return launched, r.boot(in)
}

// boot gives the instance a new boot volume, and starts it.
func (r *request) boot(in instanceArgs) error {
	userData, err := base64.StdEncoding.DecodeString(in.Metadata["user_data"])
	if err != nil {
		return invalid("user_data is not in base64")
	}
	r.later = func() error {
		return r.oracle.hardware.Launch(r.ctx, r.host(r.id), in.DisplayName, string(userData), in.Metadata["ssh_authorized_keys"])
	}
	return nil
}

func (r *request) reshape(in instanceArgs) (instance, error) {
	current := get[instance](r.cloud, r.id)
	was := current.instanceArgs
	current.instanceArgs = in
	switch {
	case in.SourceDetails.SourceID != was.SourceDetails.SourceID:
		if err := r.boot(in); err != nil {
			return current, err
		}
	case in.Shape != was.Shape || in.ShapeConfig != was.ShapeConfig:
		r.later = func() error { return r.oracle.hardware.Restart(r.ctx, r.host(r.id)) }
	}
	return current, checkVolumeSize(was.SourceDetails.GBs, in.SourceDetails.GBs)
}

// terminate also ends the instance's attachments. Their volumes stay.
func (r *request) terminate() error {
	for id, a := range all[attachment](r.cloud) {
		if a.InstanceID == r.id {
			delete(r.Objects, id)
		}
	}
	return r.oracle.hardware.Terminate(r.ctx, r.host(r.id))
}

type volume struct {
	placed
	AvailabilityDomain string `json:"availabilityDomain"`
	GBs                int    `json:"sizeInGbs,string"`
}

func checkVolumeSize(was, wanted int) error {
	if least := max(was, 50); wanted < least || wanted > 32768 {
		return invalid("this volume can have %d to 32768 GB, not %d", least, wanted)
	}
	return nil
}

var volumes = kind[volume, volume]{
	replaces: []string{"availabilityDomain"},
	uses:     func(in volume) []string { return []string{in.CompartmentID} },
	save: func(r *request, _ *volume, in volume) (volume, error) {
		if err := cmp.Or(r.checkDomain(in.AvailabilityDomain), checkVolumeSize(get[volume](r.cloud, r.id).GBs, in.GBs)); err != nil {
			return in, err
		}
		return in, r.oracle.hardware.SizeVolume(r.ctx, r.id, in.GBs)
	},
	remove: func(r *request, _ volume) error { return r.oracle.hardware.DeleteVolume(r.id) },
}

type attachment struct {
	AttachmentType string `json:"attachmentType"`
	InstanceID     string `json:"instanceId"`
	VolumeID       string `json:"volumeId"`
	Device         string `json:"device"`
}

var devicePath = regexp.MustCompile(`^/dev/oracleoci/oraclevd([b-z]|a[a-g])$`)

var attachments = kind[attachment, attachment]{
	replaces: []string{"attachmentType", "instanceId", "volumeId", "device"},
	uses:     func(in attachment) []string { return []string{in.VolumeID} },
	save: func(r *request, _ *attachment, in attachment) (attachment, error) {
		switch {
		case !r.owns(in.InstanceID):
			return in, notFound(in.InstanceID)
		case !devicePath.MatchString(in.Device):
			return in, invalid("%q is not a device path", in.Device)
		case get[instance](r.cloud, in.InstanceID).AvailabilityDomain != get[volume](r.cloud, in.VolumeID).AvailabilityDomain:
			return in, invalid("the volume and the instance are in different availability domains")
		}
		for id, other := range all[attachment](r.cloud) {
			if other.VolumeID == in.VolumeID || other.InstanceID == in.InstanceID && other.Device == in.Device {
				return in, conflict("the volume or the device path is in use by %s", id)
			}
		}
		// An iSCSI volume would not appear before a login from inside the instance.
		if in.AttachmentType == "paravirtualized" {
			r.later = func() error { return r.oracle.hardware.Attach(r.ctx, r.host(in.InstanceID), in.Device, in.VolumeID) }
		}
		return in, nil
	},
	remove: func(r *request, a attachment) error { return r.oracle.hardware.Detach(r.host(a.InstanceID), a.Device) },
}
