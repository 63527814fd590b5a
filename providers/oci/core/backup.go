//nolint:revive // The official SDK spells initialisms as Id, Ip and Tcp.
package core

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// VolumeBackupPolicyAssignment has a volume backed up on a policy's schedule. The backups outlive it.
type VolumeBackupPolicyAssignment struct {
	pulumi.CustomResourceState
}

// VolumeBackupPolicyAssignmentArgs describes an assignment. Any change replaces it.
type VolumeBackupPolicyAssignmentArgs struct {
	AssetId  pulumi.StringInput `pulumi:"assetId"`
	PolicyId pulumi.StringInput `pulumi:"policyId"`
}

// ElementType makes the arguments a Pulumi input.
func (VolumeBackupPolicyAssignmentArgs) ElementType() reflect.Type {
	return reflect.TypeFor[VolumeBackupPolicyAssignmentArgs]()
}

// NewVolumeBackupPolicyAssignment registers an assignment.
func NewVolumeBackupPolicyAssignment(ctx *pulumi.Context, name string, args VolumeBackupPolicyAssignmentArgs, opts ...pulumi.ResourceOption) (*VolumeBackupPolicyAssignment, error) {
	assignment := &VolumeBackupPolicyAssignment{}
	return assignment, ctx.RegisterResource("oci:Core/volumeBackupPolicyAssignment:VolumeBackupPolicyAssignment", name, args, assignment, opts...)
}

// GetVolumeBackupPoliciesArgs selects a compartment's policies, or without one Oracle's own.
type GetVolumeBackupPoliciesArgs struct {
	CompartmentId *string `pulumi:"compartmentId"`
}

// GetVolumeBackupPoliciesResult holds the policies that were found.
type GetVolumeBackupPoliciesResult struct {
	VolumeBackupPolicies []GetVolumeBackupPoliciesVolumeBackupPolicy `pulumi:"volumeBackupPolicies"`
}

// GetVolumeBackupPoliciesVolumeBackupPolicy is one policy.
type GetVolumeBackupPoliciesVolumeBackupPolicy struct {
	DisplayName string `pulumi:"displayName"`
	Id          string `pulumi:"id"`
}

// GetVolumeBackupPolicies lists backup policies.
func GetVolumeBackupPolicies(ctx *pulumi.Context, args *GetVolumeBackupPoliciesArgs, opts ...pulumi.InvokeOption) (*GetVolumeBackupPoliciesResult, error) {
	result := &GetVolumeBackupPoliciesResult{}
	return result, ctx.Invoke("oci:Core/getVolumeBackupPolicies:getVolumeBackupPolicies", args, result, opts...)
}

// GetVolumeBackupPolicyAssignmentsArgs names a volume.
type GetVolumeBackupPolicyAssignmentsArgs struct {
	AssetId string `pulumi:"assetId"`
}

// GetVolumeBackupPolicyAssignmentsResult holds one assignment, or none.
type GetVolumeBackupPolicyAssignmentsResult struct {
	VolumeBackupPolicyAssignments []GetVolumeBackupPolicyAssignmentsVolumeBackupPolicyAssignment `pulumi:"volumeBackupPolicyAssignments"`
}

// GetVolumeBackupPolicyAssignmentsVolumeBackupPolicyAssignment is one assignment.
type GetVolumeBackupPolicyAssignmentsVolumeBackupPolicyAssignment struct {
	Id       string `pulumi:"id"`
	PolicyId string `pulumi:"policyId"`
}

// GetVolumeBackupPolicyAssignments finds a volume's assignment.
func GetVolumeBackupPolicyAssignments(ctx *pulumi.Context, args *GetVolumeBackupPolicyAssignmentsArgs, opts ...pulumi.InvokeOption) (*GetVolumeBackupPolicyAssignmentsResult, error) {
	result := &GetVolumeBackupPolicyAssignmentsResult{}
	return result, ctx.Invoke("oci:Core/getVolumeBackupPolicyAssignments:getVolumeBackupPolicyAssignments", args, result, opts...)
}
