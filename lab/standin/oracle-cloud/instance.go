package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/netip"
	"strings"
)

type instance struct {
	resource
	AvailabilityDomain string      `json:"availabilityDomain"`
	Shape              string      `json:"shape"`
	ShapeConfig        shapeConfig `json:"shapeConfig,omitzero"`
	SourceDetails      struct {
		SourceType string `json:"sourceType"`
		ImageID    string `json:"imageId"`
	} `json:"sourceDetails"`
	InstanceOptions struct {
		AreLegacyIMDSEndpointsDisabled bool `json:"areLegacyImdsEndpointsDisabled"`
	} `json:"instanceOptions"`
	Metadata           map[string]string `json:"metadata"`
	ExtendedMetadata   noEntries         `json:"extendedMetadata"`
	SecurityAttributes noEntries         `json:"securityAttributes"`
}

type shapeConfig struct {
	OCPUs     float64 `json:"ocpus"`
	MemoryGBs float64 `json:"memoryInGBs"`
}

// launchDetails holds what a launch says of the instance's VNIC and boot volume, which become objects of their own.
type launchDetails struct {
	SourceDetails struct {
		GBs *int `json:"bootVolumeSizeInGBs"`
	} `json:"sourceDetails"`
	VNIC struct {
		vnic
		AssignPublicIP *bool `json:"assignPublicIp"`
	} `json:"createVnicDetails"`
}

type vnic struct {
	resource
	SubnetID  string     `json:"subnetId"`
	PrivateIP netip.Addr `json:"privateIp"`
	PublicIP  netip.Addr `json:"publicIp,omitzero"`
	GroupIDs  []string   `json:"nsgIds"`
	IsPrimary bool       `json:"isPrimary"`
}

var vnics = kind[vnic]{
	updatable: []string{"nsgIds"},
	uses:      func(in vnic) []string { return append([]string{in.SubnetID}, in.GroupIDs...) },
	save: func(r *request, _, in *vnic) error {
		return r.sameVCN(get[subnet](r.cloud, in.SubnetID).VCNID, in.GroupIDs...)
	},
}

const (
	running = "RUNNING"
	stopped = "STOPPED"

	ampereShape = "VM.Standard.A1.Flex"
	microShape  = "VM.Standard.E2.1.Micro"
)

var instances = kind[instance]{
	path: coreAPI + "/instances", ready: "PROVISIONING", ended: terminated,
	updatable: []string{"shape", "shapeConfig", "sourceDetails", "instanceOptions", "metadata"},
	uses:      func(in instance) []string { return []string{in.CompartmentID} },
	save: func(r *request, was, in *instance) error {
		if !strings.HasSuffix(in.Shape, ".Flex") {
			in.ShapeConfig = shapeConfig{}
		}
		if err := cmp.Or(in.check(), r.checkDomain(in.AvailabilityDomain)); err != nil {
			return err
		}
		if was == nil {
			return r.launch(*in)
		}
		return r.reshape(*was, in)
	},
	remove: func(r *request, i instance) error { return r.oracle.release(r.cloud, i.ID) },
}

var instanceRoutes = routes{
	"POST " + instances.path + "/{id}":          powerInstance,
	"GET " + coreAPI + "/vnics/{id}":            vnics.read,
	"PUT " + coreAPI + "/vnics/{id}":            vnics.update,
	"GET " + coreAPI + "/vnicAttachments":       listAttached[vnic]("vnicId"),
	"GET " + coreAPI + "/bootVolumeAttachments": listAttached[bootVolume]("bootVolumeId"),
}

func (in instance) check() error {
	size, image := in.ShapeConfig, in.SourceDetails.ImageID
	switch {
	case strings.HasSuffix(in.Shape, ".Flex") && size.OCPUs < 1:
		return invalid("the flexible shape %s needs a shapeConfig", in.Shape)
	case size.MemoryGBs < size.OCPUs || size.MemoryGBs > 64*size.OCPUs:
		return invalid("each OCPU takes 1 to 64 GB of memory")
	case in.Shape == ampereShape && (size.OCPUs > 76 || size.MemoryGBs > 472):
		return invalid("%s has up to 76 OCPUs and 472 GB of memory", in.Shape)
	case in.SourceDetails.SourceType != "image" || !strings.HasPrefix(image, "ocid1.image."):
		return invalid("%q is not an image", image)
	case strings.Contains(image, "build") && !strings.Contains(image, architecture(in.Shape)):
		return invalid("the shape %s does not suit the image %s", in.Shape, image)
	}
	if _, err := base64.StdEncoding.DecodeString(in.Metadata["user_data"]); err != nil {
		return invalid("user_data is not in base64")
	}
	return nil
}

func (r *request) launch(in instance) error {
	var details launchDetails
	if err := r.decode(&details); err != nil {
		return err
	}
	primary := details.VNIC.vnic
	bootGBs := *cmp.Or(details.SourceDetails.GBs, new(leastVolumeGBs))
	network, err := find[subnet](r, primary.SubnetID)
	if err := cmp.Or(err, r.sameVCN(network.VCNID, primary.GroupIDs...), checkVolumeSize(0, bootGBs)); err != nil {
		return err
	}
	if r.Capacity != nil {
		*r.Capacity--
		if *r.Capacity < 0 {
			return &apiError{http.StatusInternalServerError, "InternalError", "Out of host capacity."}
		}
	}
	if primary.PrivateIP, err = r.allocate(primary.SubnetID, primary.PrivateIP); err != nil {
		return err
	}
	if *cmp.Or(details.VNIC.AssignPublicIP, new(true)) {
		if network.IsPrivate {
			return invalid("public IP addresses are prohibited in the subnet %s", network.ID)
		}
		primary.PublicIP = r.publicAddress(in.ID)
	}
	primary.resource = attachedTo[vnic](r.cloud, in)
	primary.IsPrimary = true
	r.addAttached(kindOf[vnic](), primary.ID, primary, vnics.uses(primary))
	boot := bootVolume{attachedTo[bootVolume](r.cloud, in), bootGBs}
	r.addAttached(kindOf[bootVolume](), boot.ID, boot, nil)

	r.start(created, job{
		subject: in.ID, settled: running, do: r.boot(in),
		failed: func(c *cloud) error { return r.oracle.terminate(c, in.ID) },
	})
	return nil
}

// attachedTo returns the common fields of an instance's VNIC or boot volume, which has the instance's serial number.
func attachedTo[S any](c *cloud, owner instance) resource {
	attached := owner.resource
	attached.ID = ocid[S](c.Objects[owner.ID].Serial)
	attached.LifecycleState = available
	return attached
}

func (r *request) addAttached(kind, id string, state any, uses []string) {
	text, _ := json.Marshal(state)
	owner := r.Objects[r.id]
	r.Objects[id] = &object{Kind: kind, Tenancy: r.tenancyID, Serial: owner.Serial, Container: owner.Container, Uses: uses, State: text}
}

// listAttached lists the attachment of an instance's VNIC or boot volume, whose ID is in the named member.
func listAttached[S any](member string) handler {
	return func(r *request) (any, error) {
		attachments := []members{}
		if owner, err := find[instance](r, r.query("instanceId")); err == nil {
			attached := attachedTo[S](r.cloud, owner)
			attachments = append(attachments, members{"instanceId": owner.ID, member: attached.ID, "lifecycleState": "ATTACHED"})
		}
		return attachments, nil
	}
}

// boot gives the instance a new boot volume, and starts it.
func (r *request) boot(in instance) func(context.Context) error {
	host := r.host(in.ID)
	userData, _ := base64.StdEncoding.DecodeString(in.Metadata["user_data"]) // It has been checked.
	return func(ctx context.Context) error {
		return r.oracle.hardware().Launch(ctx, host, in.DisplayName, string(userData), in.Metadata["ssh_authorized_keys"])
	}
}

func (r *request) restart(id string) func(context.Context) error {
	host := r.host(id)
	return func(ctx context.Context) error { return r.oracle.hardware().Restart(ctx, host) }
}

func (in instance) checkSettled() error {
	if in.LifecycleState != running && in.LifecycleState != stopped {
		return conflict("the instance is %s", in.LifecycleState)
	}
	return nil
}

func (r *request) reshape(was instance, in *instance) error {
	if err := was.checkSettled(); err != nil {
		return err
	}
	for _, key := range []string{"user_data", "ssh_authorized_keys"} {
		if in.Metadata[key] != was.Metadata[key] {
			return invalid("the metadata's %s cannot change after the launch", key)
		}
	}
	if in.Shape != was.Shape && (was.Shape == microShape || in.Shape == microShape) {
		return invalid("an instance cannot change to or from the shape %s", microShape)
	}
	switch {
	case in.SourceDetails != was.SourceDetails:
		in.LifecycleState = "STOPPING"
		r.start(updated, job{subject: in.ID, settled: running, do: r.boot(*in)})
	case was.LifecycleState == running && (in.Shape != was.Shape || in.ShapeConfig != was.ShapeConfig):
		in.LifecycleState = "STOPPING"
		r.start(updated, job{subject: in.ID, settled: running, do: r.restart(in.ID)})
	default:
		r.start(updated, job{subject: in.ID})
	}
	return nil
}

func powerInstance(r *request) (any, error) {
	current, err := find[instance](r, r.id)
	if err := cmp.Or(err, current.checkSettled()); err != nil {
		return nil, err
	}
	switch action := r.query("action"); {
	case action == "STOP":
		err = r.oracle.stop(r.cloud, r.id)
	case action != "START":
		err = invalid("the lab has no action %q", action)
	case current.LifecycleState == stopped:
		r.setState(r.id, "STARTING")
		r.start(updated, job{subject: r.id, settled: running, do: r.restart(r.id)})
	}
	return get[instance](r.cloud, r.id), err
}

// stop keeps the instance's addresses and volumes.
func (o *oracle) stop(c *cloud, id string) error {
	c.setState(id, stopped)
	return o.hardware().Stop(context.Background(), c.host(id))
}

func (o *oracle) terminate(c *cloud, id string) error {
	err := o.release(c, id)
	c.end(id, terminated)
	return err
}

// release removes an instance's host, VNIC, boot volume and attachments. The attached volumes stay.
func (o *oracle) release(c *cloud, id string) error {
	for _, a := range all[volumeAttachment](c) {
		if a.InstanceID == id {
			c.end(a.ID, detached)
		}
	}
	serial := c.Objects[id].Serial
	c.end(ocid[vnic](serial), terminated)
	c.end(ocid[bootVolume](serial), terminated)
	return o.hardware().Terminate(context.Background(), c.host(id))
}
