package oci

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/components/machine"
	"github.com/keelson/keelson/internal/yamltext"
	"github.com/keelson/keelson/providers/oci/core"
)

// Instance is one machine. Name, Account, Login and DiskGiB are required. A flexible shape also needs OCPUs and MemoryGiB.
type Instance struct {
	Name, Account string
	// Login and ImageID apply when the machine is created or replaced; an edit alone changes nothing.
	Login machine.Login
	// ImageID defaults to the newest Ubuntu 24.04.
	ImageID string
	// Address is allocated by Oracle unless given.
	Address netip.Addr
	// AvailabilityDomain counts from 1, its default.
	AvailabilityDomain int

	// Shape defaults to VM.Standard.A1.Flex. OCPUs and MemoryGiB apply to the shapes that end in .Flex.
	Shape                     string
	OCPUs, MemoryGiB, DiskGiB int
	DataDisks                 []DataDisk

	// Generation replaces the machine whenever it changes. Data disks stay.
	Generation int
	// Protect guards the machine against deletion and replacement.
	Protect bool
	// After must finish before the machine is restarted or replaced. That is how a rolling update drains the node first.
	After pulumi.ResourceArrayInput
	// Exists says that an earlier update has created the machine. A preview then warns before it is replaced.
	Exists bool
	// Offline leaves a stopped machine stopped. Otherwise an update starts it once a refresh has found it stopped.
	Offline bool

	account *account
	domain  string
}

func (i *Instance) fillDefaults() {
	i.Shape = cmp.Or(i.Shape, "VM.Standard.A1.Flex")
	i.AvailabilityDomain = cmp.Or(i.AvailabilityDomain, 1)
}

func (i Instance) isFlexible() bool { return strings.HasSuffix(i.Shape, ".Flex") }

func (b *builder) addInstances() error {
	for _, instance := range b.args.Instances {
		m, err := b.addMachine(instance)
		if err != nil {
			return fmt.Errorf("registering the machine %s: %w", instance.Name, err)
		}
		b.fleet.Machines = append(b.fleet.Machines, m)
	}
	return nil
}

func (b *builder) addMachine(spec Instance) (machine.Machine, error) {
	m := machine.Machine{
		Name:     spec.Name,
		Provider: "oci",
		Account:  spec.Account,
		Shape:    spec.machineShape(),
		Keys:     b.args.keysOf(spec),
		Compare:  Compare,

		CloudFirewall: true,
	}
	volumeIDs, volumes, err := b.addVolumes(spec)
	if err != nil {
		return m, err
	}
	if err := b.addBackupPolicies(spec, volumeIDs); err != nil {
		return m, err
	}
	// If an edit would replace a protected volume, the run stops before it has touched the instance.
	instance, err := b.addInstance(spec, pulumi.DependsOn(volumes), b.afterBalancers())
	if err != nil {
		return m, err
	}
	loginDependencies := append([]pulumi.Resource{}, b.connectivity...)
	for i, disk := range spec.DataDisks {
		attachment, err := core.NewVolumeAttachment(b.ctx, b.diskName(spec, disk), core.VolumeAttachmentArgs{
			AttachmentType: pulumi.String("paravirtualized"), // iSCSI would need a login from inside the machine.
			InstanceId:     instance.ID(),
			VolumeId:       volumeIDs[i],
			Device:         pulumi.String(disk.Device),
		}, spec.account.options, pulumi.DeleteBeforeReplace(true))
		if err != nil {
			return m, err
		}
		loginDependencies = append(loginDependencies, attachment)
		m.DataDisks = append(m.DataDisks, disk.DataDisk)
		m.KeepsDisks = m.KeepsDisks || disk.VolumeID != ""
	}

	b.privateIPs[spec.Name] = instance.PrivateIp
	m.ID, m.PrivateIP, m.PublicIP = instance.ID().ToStringOutput(), instance.PrivateIp, instance.PublicIp
	if spec.Address.IsValid() {
		m.PrivateIP = pulumi.String(spec.Address.String()) // Known in a preview too.
	}
	// The SSH address depends on the disks and routes, so that every step waits for them. The machine's ID must not:
	// replacing an attachment or a route would then reinstall the node.
	m.SSH = spec.Login.Endpoint(pulumi.OutputWithDependencies(b.ctx.Context(), instance.PublicIp, loginDependencies...).(pulumi.StringOutput))
	return m, nil
}

func (b *builder) addInstance(spec Instance, opts ...pulumi.ResourceOption) (*core.Instance, error) {
	args, err := b.instanceArgs(spec)
	if err != nil {
		return nil, err
	}
	if spec.Exists && b.ctx.DryRun() {
		warning, err := b.warnOfReplacement(spec)
		if err != nil {
			return nil, err
		}
		opts = append(opts, warning)
	}
	return core.NewInstance(b.ctx, b.name+"-"+spec.Name, args, append(opts,
		spec.account.options,
		machine.Guard(spec.Protect, spec.After),
		pulumi.ReplacementTrigger(pulumi.Int(spec.Generation)),
		// The old and the new instance cannot share the address, the volumes or the free allowance.
		pulumi.DeleteBeforeReplace(true),
		// A new image would swap the boot volume, and a new key or cloud-config would replace the instance.
		pulumi.IgnoreChanges([]string{"sourceDetails.sourceId", "metadata"}),
	)...)
}

func (b *builder) instanceArgs(spec Instance) (core.InstanceArgs, error) {
	cloudConfig, err := userData(spec.Name, spec.Login.User)
	keys := spec.Login.AuthorizedKeys.ToStringArrayOutput().ApplyT(func(keys []string) string { return strings.Join(keys, "\n") })
	args := core.InstanceArgs{
		CompartmentId:      spec.account.compartment,
		DisplayName:        b.displayName(spec.Name),
		AvailabilityDomain: pulumi.String(spec.domain),
		Shape:              pulumi.String(spec.Shape),
		SourceDetails: &core.InstanceSourceDetailsArgs{
			SourceType:          pulumi.String("image"),
			SourceId:            pulumi.String(spec.ImageID),
			BootVolumeSizeInGbs: pulumi.String(strconv.Itoa(spec.DiskGiB)),
		},
		CreateVnicDetails: &core.InstanceCreateVnicDetailsArgs{SubnetId: spec.account.subnetID, AssignPublicIp: pulumi.String("true")},
		InstanceOptions:   &core.InstanceInstanceOptionsArgs{AreLegacyImdsEndpointsDisabled: pulumi.Bool(true)},
		Metadata:          pulumi.StringMap{"user_data": pulumi.String(cloudConfig), "ssh_authorized_keys": keys.(pulumi.StringOutput)},
	}
	if spec.isFlexible() {
		args.ShapeConfig = &core.InstanceShapeConfigArgs{Ocpus: pulumi.Float64(spec.OCPUs), MemoryInGbs: pulumi.Float64(spec.MemoryGiB)}
	}
	if spec.Address.IsValid() {
		args.CreateVnicDetails.PrivateIp = pulumi.String(spec.Address.String())
	}
	if groups := spec.account.groupIDs; groups != nil {
		args.CreateVnicDetails.NsgIds = groups
	}
	if !spec.Offline {
		args.State = pulumi.String("RUNNING") // Oracle stops free instances that it finds idle.
	}
	return args, err
}

// userData renames the image's default user instead of adding one. The default user would otherwise keep
// the original SSH keys after a rotation.
func userData(hostname, login string) (string, error) {
	type user struct {
		Name string `json:"name"`
	}
	text, err := yamltext.Marshal(struct {
		Hostname    string `json:"hostname"`
		EtcHosts    string `json:"manage_etc_hosts"`
		User        user   `json:"user"`
		DisableRoot bool   `json:"disable_root"`
	}{hostname, "localhost", user{login}, login != "root"})
	return base64.StdEncoding.EncodeToString([]byte("#cloud-config\n" + text)), err
}

// warnOfReplacement returns a hook that warns when a preview plans to create a machine that already exists.
func (b *builder) warnOfReplacement(spec Instance) (pulumi.ResourceOption, error) {
	warn := func(*pulumi.ResourceHookArgs) error {
		return b.ctx.Log.Warn(fmt.Sprintf("%s is terminated before its replacement is launched, and stays down if Oracle then has "+
			"no capacity for %s; where that matters, add a new node first", spec.Name, spec.Shape), nil)
	}
	hook, err := b.ctx.RegisterResourceHook(b.name+"-"+spec.Name+"-replacement", warn, &pulumi.ResourceHookOptions{OnDryRun: true})
	return pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeCreate: []*pulumi.ResourceHook{hook}}), err
}
