package oci

import (
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/providers/oci/core"
)

const reserved = "RESERVED"

// lookUpAddress refuses a PublicIPID that the balancer could not use. It runs before anything changes,
// because a balancer is deleted before its replacement is created.
func (lb *balancer) lookUpAddress() error {
	found, err := core.LookupPublicIp(lb.ctx, &core.LookupPublicIpArgs{Id: lb.PublicIPID}, pulumi.Provider(lb.owner.provider))
	if err := lb.checkFound(lb.owner, found.State, err); err != nil {
		return err
	}
	creator, user := lb.stored.withID("PublicIp", lb.PublicIPID), lb.stored.balancerOn(lb.PublicIPID)
	switch {
	case found.Lifetime != reserved:
		return errors.New("is an ephemeral address, which Oracle can neither move nor reserve; name a reserved one")
	case creator != "" && creator != lb.resourceName:
		return fmt.Errorf("is this stack's address %s, which is released when that balancer goes; "+
			"give that balancer this publicIpId in one `pulumi up`, remove the balancer in a second, and name the address here in a third", creator)
	case user != "" && user != lb.resourceName:
		return fmt.Errorf("is still the address of %s; remove it from that balancer in one `pulumi up`, and name it here in the next", user)
	case user == "" && found.AssignedEntityId != "":
		return fmt.Errorf("(%s) is still assigned to %s; delete the load balancer that has it, or unassign it from its instance", found.IpAddress, found.AssignedEntityId)
	}
	lb.address = pulumi.String(found.IpAddress).ToStringOutput()
	return nil
}

// addAddress returns the ID of the balancer's reserved address. Deleting the balancer only unassigns the address.
func (lb *balancer) addAddress() (pulumi.StringInput, error) {
	ownership := pulumi.Protect(lb.args.Protect)
	if lb.PublicIPID != "" {
		if lb.stored.withID("PublicIp", lb.PublicIPID) == "" {
			return pulumi.String(lb.PublicIPID), nil
		}
		ownership = retainedByUser()
	}
	// The balancer sets privateIpId. After a refresh the plugin would clear it, and so detach the address.
	address, err := core.NewPublicIp(lb.ctx, lb.resourceName, core.PublicIpArgs{
		CompartmentId: lb.owner.compartment,
		DisplayName:   lb.displayName(lb.Name),
		Lifetime:      pulumi.String(reserved),
	}, lb.owner.options, ownership, pulumi.IgnoreChanges([]string{"privateIpId"}))
	if err != nil {
		return nil, err
	}
	lb.address = address.IpAddress
	return address.ID(), nil
}
