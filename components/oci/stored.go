package oci

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/keelson/keelson/internal/stackstate"
)

// stored lists the Oracle Cloud resources in the stack's state. The fleet needs it when the arguments name a resource by its ID:
// if the stack has created that resource, the fleet must keep registering it, or Pulumi would delete it.
type stored []storedResource

type storedResource struct {
	// kind is the last word of its type, such as Volume.
	kind, name string
	storedOutputs
}

// storedOutputs is untyped, as the answer holds every resource of the stack, and any may use these names.
type storedOutputs struct {
	ID          any `pulumi:"id"`
	PrivateIP   any `pulumi:"privateIp"`
	ReservedIPs any `pulumi:"reservedIps"`
}

func (a Args) usesExistingResources() bool {
	return slices.ContainsFunc(a.Accounts, func(account Account) bool { return account.SubnetID != "" }) ||
		slices.ContainsFunc(a.LoadBalancers, func(lb LoadBalancer) bool { return lb.PublicIPID != "" }) ||
		slices.ContainsFunc(a.Instances, func(instance Instance) bool {
			return slices.ContainsFunc(instance.DataDisks, func(disk DataDisk) bool { return disk.VolumeID != "" })
		})
}

// readStored registers its stash even in a fleet that names no ID. The first update that names one may follow
// a failed update, which left no outputs, and then only the stash shows that there is a state to read.
func (b *builder) readStored() error {
	existed, err := stackstate.Existed(b.ctx, b.name+".created", pulumi.Parent(b.fleet))
	if err != nil {
		return fmt.Errorf("registering %s: %w", b.name, err)
	}
	hasState := existed || b.args.StackExists
	if !hasState || !b.args.usesExistingResources() {
		return nil
	}
	resources, err := stackstate.Read[storedOutputs](b.ctx)
	for resource, outputs := range resources {
		if strings.Contains(string(resource.QualifiedType()), fleetType+"$oci:") {
			b.stored = append(b.stored, storedResource{resource.Type().Name().String(), resource.Name(), outputs})
		}
	}
	return err
}

// nameOf returns the name of the first resource of a kind that matches, or an empty string.
func (s stored) nameOf(kind string, matches func(storedResource) bool) string {
	for _, resource := range s {
		if resource.kind == kind && matches(resource) {
			return resource.name
		}
	}
	return ""
}

func (s stored) withID(kind, id string) string {
	return s.nameOf(kind, func(r storedResource) bool { return r.ID == id })
}

func (s stored) instanceAt(address netip.Addr) string {
	return s.nameOf("Instance", func(r storedResource) bool { return r.PrivateIP == address.String() })
}

func (s stored) balancerOn(publicIPID string) string {
	return s.nameOf("NetworkLoadBalancer", func(r storedResource) bool {
		addresses, _ := r.ReservedIPs.([]any)
		return slices.ContainsFunc(addresses, func(address any) bool {
			fields, _ := address.(map[string]any)
			return fields["id"] == publicIPID
		})
	})
}

// retainedByUser returns the options for a volume or an address that the stack has created, and that the user now names by its ID.
// The resource stays in the state, but is never changed or deleted. Removing the ID gives it back to the stack.
func retainedByUser(inputs ...string) pulumi.ResourceOption {
	return pulumi.Composite(pulumi.RetainOnDelete(true), pulumi.Protect(false),
		pulumi.IgnoreChanges(append(inputs, "compartmentId", "displayName")))
}
