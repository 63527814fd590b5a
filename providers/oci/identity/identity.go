// Package identity binds Oracle Cloud's policies and availability domains.
//
//nolint:revive // The official SDK spells initialisms as Id, Ip and Tcp.
package identity

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Policy grants permissions.
type Policy struct {
	pulumi.CustomResourceState
}

// PolicyArgs describes a policy.
type PolicyArgs struct {
	CompartmentId pulumi.StringInput      `pulumi:"compartmentId"`
	Name          pulumi.StringInput      `pulumi:"name"`
	Description   pulumi.StringInput      `pulumi:"description"`
	Statements    pulumi.StringArrayInput `pulumi:"statements"`
}

// ElementType makes the arguments a Pulumi input.
func (PolicyArgs) ElementType() reflect.Type { return reflect.TypeFor[PolicyArgs]() }

// NewPolicy registers a policy.
func NewPolicy(ctx *pulumi.Context, name string, args PolicyArgs, opts ...pulumi.ResourceOption) (*Policy, error) {
	policy := &Policy{}
	return policy, ctx.RegisterResource("oci:Identity/policy:Policy", name, args, policy, opts...)
}

// GetAvailabilityDomainsArgs names a tenancy.
type GetAvailabilityDomainsArgs struct {
	CompartmentId string `pulumi:"compartmentId"`
}

// GetAvailabilityDomainsResult holds the region's availability domains.
type GetAvailabilityDomainsResult struct {
	AvailabilityDomains []GetAvailabilityDomainsAvailabilityDomain `pulumi:"availabilityDomains"`
}

// GetAvailabilityDomainsAvailabilityDomain is one domain. Its name differs from tenancy to tenancy.
type GetAvailabilityDomainsAvailabilityDomain struct {
	Name string `pulumi:"name"`
}

// GetAvailabilityDomains lists the availability domains of the provider's region.
func GetAvailabilityDomains(ctx *pulumi.Context, args *GetAvailabilityDomainsArgs, opts ...pulumi.InvokeOption) (*GetAvailabilityDomainsResult, error) {
	result := &GetAvailabilityDomainsResult{}
	return result, ctx.Invoke("oci:Identity/getAvailabilityDomains:getAvailabilityDomains", args, result, opts...)
}
