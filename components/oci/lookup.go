package oci

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/oci/core"
)

// platformImage matches Oracle's own Ubuntu images. It excludes the Minimal builds, and custom images, which report the same operating system.
var platformImage = regexp.MustCompile(`^Canonical-Ubuntu-24\.04-(aarch64-)?\d{4}\.\d\d\.\d\d-\d+$`)

// lookUp resolves each instance's shape, image and availability domain, and checks every resource that is named by an ID.
func (b *builder) lookUp() error {
	var errs []error
	b.args.Instances = slices.Clone(b.args.Instances)
	for i := range b.args.Instances {
		instance := &b.args.Instances[i]
		if err := b.resolveInstance(instance); err != nil {
			return fmt.Errorf("the machine %s: %w", instance.Name, err)
		}
		if err := b.checkFitsSubnet(*instance); err != nil {
			errs = append(errs, fmt.Errorf("the machine %s: %w", instance.Name, err))
		}
		errs = append(errs, b.lookUpVolumes(instance), b.lookUpBackupPolicies(*instance))
	}
	for _, host := range b.args.Hosts {
		if err := b.checkHost(host); err != nil {
			errs = append(errs, fmt.Errorf("the existing machine %s: %w", host.Name, err))
		}
	}
	for _, spec := range b.args.LoadBalancers {
		if err := b.resolveBalancer(spec); err != nil {
			errs = append(errs, fmt.Errorf("the load balancer %s: %w", spec.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (b *builder) lookUpVolumes(instance *Instance) error {
	var errs []error
	instance.DataDisks = slices.Clone(instance.DataDisks)
	for i, disk := range instance.DataDisks {
		if disk.VolumeID == "" {
			continue
		}
		if err := b.lookUpVolume(*instance, &instance.DataDisks[i]); err != nil {
			errs = append(errs, fmt.Errorf("the data disk %s of %s: volumeId %s %w", disk.Name, instance.Name, disk.VolumeID, err))
		}
	}
	return errors.Join(errs...)
}

func (b *builder) resolveBalancer(spec LoadBalancer) error {
	owner, err := b.account(spec.Account)
	if err != nil {
		return err
	}
	// Neither the balancer nor its address can move to another account, so the account is part of their resource names.
	lb := &balancer{builder: b, LoadBalancer: spec, owner: owner, resourceName: owner.resourceName + "." + spec.Name}
	b.balancers = append(b.balancers, lb)
	if spec.PublicIPID == "" {
		return nil
	}
	if err := lb.lookUpAddress(); err != nil {
		return fmt.Errorf("publicIpId %s %w", spec.PublicIPID, err)
	}
	return nil
}

func (b *builder) resolveInstance(instance *Instance) (err error) {
	instance.fillDefaults()
	instance.account, err = b.account(instance.Account)
	if err != nil {
		return err
	}
	instance.domain, err = instance.account.domain(instance.AvailabilityDomain)
	if err != nil {
		return err
	}
	if instance.ImageID == "" {
		instance.ImageID, err = instance.account.newestImage(b.ctx, instance.Shape)
	}
	return err
}

func (a *account) domain(number int) (string, error) {
	for _, domain := range a.domains {
		if strings.HasSuffix(domain.Name, "-AD-"+strconv.Itoa(number)) {
			return domain.Name, nil
		}
	}
	return "", fmt.Errorf("there is no availability domain %d, as the region has %d; choose a lower number", number, len(a.domains))
}

func (a *account) newestImage(ctx *pulumi.Context, shape string) (string, error) {
	if id, known := a.images[shape]; known {
		return id, nil
	}
	found, err := core.GetImages(ctx, &core.GetImagesArgs{
		CompartmentId:          string(a.compartment),
		OperatingSystem:        "Canonical Ubuntu",
		OperatingSystemVersion: "24.04",
		Shape:                  shape,
		State:                  "AVAILABLE",
		SortBy:                 "TIMECREATED",
		SortOrder:              "DESC",
	}, pulumi.Provider(a.provider))
	if err != nil {
		return "", fmt.Errorf("cannot list the images of account %s: %w", a.Name, err)
	}
	if len(found.Images) == 0 {
		// The plugin turns Oracle's "not authorized or not found" into an empty list.
		return "", fmt.Errorf("no image is listed for the shape %s; check the shape's name, and that account %s has the compartment %s and may use it",
			shape, a.Name, a.compartment)
	}
	for _, image := range found.Images {
		if platformImage.MatchString(image.DisplayName) {
			a.images[shape] = image.Id
			return image.Id, nil
		}
	}
	return "", fmt.Errorf("no Ubuntu 24.04 image is on offer for the shape %s; check the shape's name, or pin an image", shape)
}
